"""A coder for each kind of column."""
