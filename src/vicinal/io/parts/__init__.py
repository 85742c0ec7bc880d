"""Reading a graph that does not fit in memory, in a stream, into parts on disk."""
