"""Attributes that are worked out from linked tables: summaries, and histories up to a moment."""
