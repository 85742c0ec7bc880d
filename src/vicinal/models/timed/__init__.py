"""Fits that keep to the past, under `--as-of`."""
