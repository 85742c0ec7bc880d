"""Readers of files and objects that hold a whole graph."""
