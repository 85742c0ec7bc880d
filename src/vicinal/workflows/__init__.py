"""Whole jobs, from a graph to plain data."""
