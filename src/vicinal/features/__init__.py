"""Attribute columns to a numeric matrix."""
