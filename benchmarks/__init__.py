"""Timings beside peers, and scores on the public graphs. See docs/benchmarks.md."""
