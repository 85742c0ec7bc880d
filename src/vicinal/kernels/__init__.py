"""Hot loops over plain arrays."""
