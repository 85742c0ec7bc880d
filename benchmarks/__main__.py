"""python -m benchmarks [NAME...] [--graphs a,b]: with no name, every timing but the largest graphs'."""

import argparse
import importlib

TIMINGS = ["lstm_epoch", "gcn_epoch", "models", "workflows", "auto", "cliffs"]
OTHERS = [
    "lstm_epoch_avx2",
    "scale",
    "unseen",
    "parts_cluster",
    "sources",
    "accuracy",
    "few_labels",
    "sweep",
    "estimate",
    "decisions",
    "tasks",
    "databases",
    "histories",
    "banks",
    "reasons",
    "published",
    "study",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TIMINGS + OTHERS))
parser.add_argument("--graphs", type=lambda text: text.split(","), default=())
arguments = parser.parse_args()
for name in arguments.names or TIMINGS:
    benchmark = importlib.import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n\n{benchmark.__doc__}")
    benchmark.main(arguments.graphs)
