"""Tree models, on summaries of each node's neighbourhood."""
