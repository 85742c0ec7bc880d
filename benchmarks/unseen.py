"""`auto` beside the six peers, on classes that chose none of its settings."""

from benchmarks import auto
from benchmarks.common import recast_graphs


def main(graphs=()):
    auto.main(graphs or recast_graphs())
