"""SQL databases: a file for each dialect, and what they share."""
