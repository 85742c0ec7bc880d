"""The histories of `--as-of`, where the tables or the cases' attributes do not fit in memory."""
