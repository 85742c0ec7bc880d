"""Linear, kernel and propagation models."""
