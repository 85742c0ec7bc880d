"""Files and foreign objects, to and from `Graph`."""
