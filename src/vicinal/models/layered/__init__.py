"""Full-batch networks, with their gradients written out over a few fused steps."""
