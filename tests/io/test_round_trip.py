"""A random graph, saved in a random layout, reads back equal or is asked about."""

import csv
import io
import random
import re

import pytest
from inputs import labels, links

from vicinal import Graph, InputError

WORDS = [
    "u",
    "v",
    "Total",
    "sum",
    "user",
    "node",
    "label",
    "name",
    "id",
    "ann",
    "bob",
    "cy",
    "di",
    "zed",
    "yan",
    "kim",
    "lee",
    "max",
    "ray",
    "NaNa",
    "é",
    "x",
]
IDS = {
    "from 0": lambda rng, n: [*map(str, range(n))],
    "from 1": lambda rng, n: [*map(str, range(1, n + 1))],
    "sparse": lambda rng, n: [*map(str, rng.sample(range(-50, 10**6), n))],
    "padded": lambda rng, n: rng.sample([f"{k:0{width}}" for k in range(10) for width in (1, 2, 3, 4)], n),
    "hashes": lambda rng, n: [rng.choice(["#", "", "%"]) + str(1000 + k) for k in range(n)],
    "words": lambda rng, n: rng.sample(WORDS, min(n, len(WORDS))),
    "coded": lambda rng, n: [f"{rng.choice(['page-', 'user_', 'G'])}{k}" for k in range(n)],
    "punctuated": lambda rng, n: [f"{rng.choice(WORDS)}{rng.choice(' ,;|' + chr(34))}{k}" for k in range(n)],
}
HEADERS = [None, None, ["source", "target"], ["From", "To"], ["payer", "payee"], ["id", "id"], ["wer", "wem"]]


def text_of(rng, header, rows, separator):
    """Write rows with some of: a title, comments, blank lines, quotes and Windows' line ends."""
    quoting = csv.QUOTE_ALL if separator != " " and rng.random() < 0.2 else csv.QUOTE_MINIMAL
    stream, end = io.StringIO(), rng.choice(["\n", "\r\n"])
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator=end)
    if header and separator != " " and rng.random() < 0.2:
        stream.write(f"Exported in May{end}{end}")
    if rng.random() < 0.2:
        stream.write(f"# made by a test{end}")
    writer.writerows([header] if header else [])
    for row in rows:
        writer.writerow(row)
        stream.write(rng.choices(["", end, f"# a remark{end}"], [30, 1, 0.3])[0])
    return stream.getvalue()


def saved_at_random(seed, folder):
    """Return the arguments that read a graph, with its true links and labels."""
    rng = random.Random(seed)
    ids = rng.choice(list(IDS.values()))(rng, rng.randint(8, 40))
    truth = {id: rng.choice(["north", "south", None]) for id in ids} | {ids[0]: "north", ids[1]: "south"}
    pairs = [(a, b) for place, a in enumerate(ids) for b in ids[place + 1 :]]
    pairs = [rng.sample(pair, 2) for pair in rng.sample(pairs, rng.randint(len(ids), 3 * len(ids)))]
    header, shape = rng.choice(HEADERS), rng.choice(["pairs", "weights", "times", "lists"])
    weights = [rng.choice([0.5, 1, 2, 3, 1e-3]) if shape == "weights" else 1 for _ in pairs]
    rows = [list(pair) for pair in pairs]
    if shape == "weights":
        rows, header = (
            [[*row, x] for row, x in zip(rows, weights, strict=True)],
            header and [*header, "weight"],
        )
    elif shape == "times":
        place = rng.choice([0, 2])
        rows = [[*row[:place], 1_600_000_000 + rng.randrange(10**7), *row[place:]] for row in rows]
        header = header and [*header[:place], "when", *header[place:]]
    elif shape == "lists":
        rows, header = [[id, *(b for a, b in pairs if a == id)] for id in ids], None
    nodes, edges = folder / "nodes.txt", folder / "edges.txt"
    edges.write_bytes(text_of(rng, header, rows, rng.choice(",;\t| ")).encode())
    header = rng.choice([None, ["id", "class"], ["who", "class"]])
    nodes.write_bytes(text_of(rng, header, truth.items(), rng.choice(",;\t|")).encode())
    label = "class" if header else "column_2"
    arguments = rng.choice([{"nodes": nodes, "edges": edges}, {"nodes": edges, "labels": nodes}])
    weighted = {frozenset(pair): weight for pair, weight in zip(pairs, weights, strict=True)}
    return arguments | {"label": label}, weighted, truth


def reads_back(seed, folder):
    """Return False if the reader asked a question, and fail if it read another graph."""
    arguments, weighted, truth = saved_at_random(seed, folder)
    try:
        graph = Graph.from_tables(**arguments)
    except InputError as error:
        if not re.search(r" --\w", str(error)):
            raise
        return False
    assert dict(zip(map(str, graph.ids), labels(graph), strict=True)) == truth, seed
    found = {frozenset(map(str, pair)): weight for pair, weight in links(graph).items()}
    assert found == pytest.approx(weighted), seed
    return True


def test_a_graph_never_comes_back_different_and_is_seldom_asked_about(tmp_path):
    assert sum(reads_back(seed, tmp_path) for seed in [*range(200), 952, 2169, 3004, 3202, 5594]) >= 170
