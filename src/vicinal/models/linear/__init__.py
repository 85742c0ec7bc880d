"""Linear and propagation models."""
