"""Attributes, edges, nearby labels and linked rows, as numeric matrices."""
