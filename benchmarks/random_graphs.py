"""Synthetic graphs of any size, density, skew, kind of label and kind of column."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Recipe:
    """`tail` is the Pareto index of the degrees: the lower, the larger the hubs. `words` is a mean a node."""

    nodes: int = 8000
    degree: int = 15
    tail: float = 2.5
    agreement: float = 0.3
    classes: int = 3
    labelled: float = 0.2
    task: str = "class"
    numbers: int = 20
    levels: int = 0
    vocabulary: int = 0
    words: int = 0
    seed: int = 0

    @staticmethod
    def drawn(seed):
        rng = np.random.default_rng(seed)

        def between(low, high, chance=1.0):
            return round(np.exp(rng.uniform(np.log(low), np.log(high)))) * int(rng.random() < chance)

        nodes, vocabulary = between(500, 12_000), between(50, 8000, 0.5)
        return Recipe(
            nodes=nodes,
            degree=between(2, 80),
            tail=round(rng.uniform(1.1, 4), 1),
            agreement=round(rng.uniform(0, 0.9), 1),
            classes=between(2, 60),
            labelled=max(between(2, 900) / 1000, round(40 / nodes, 3)),
            task=str(rng.choice(["class", "class", "class", "number", "tags", "positive"])),
            numbers=between(1, 400, 0.6),
            levels=between(2, 2000, 0.4),
            vocabulary=vocabulary,
            words=min(between(3, 400), vocabulary // 3),
            seed=seed,
        )

    def write(self, folder):
        """Write nodes.parquet, edges.parquet and truth.parquet, and return the folder."""
        rng = np.random.default_rng(self.seed)
        codes, folder = rng.integers(self.classes, size=self.nodes), Path(folder)
        truth = pl.DataFrame({"id": np.arange(self.nodes), "label": self._labels(codes, rng)})
        shown = pl.Series(rng.random(self.nodes) < self.labelled)
        nodes = truth.with_columns(label=pl.when(shown).then("label"), **self._columns(codes, rng))
        folder.mkdir(exist_ok=True)
        for name, table in {"nodes": nodes, "edges": self._edges(codes, rng), "truth": truth}.items():
            table.write_parquet(folder / f"{name}.parquet")
        return folder

    def _labels(self, codes, rng):
        if self.task == "number":
            return codes + rng.normal(size=self.nodes)
        if self.task == "positive":
            return ["yes" if code < self.classes / 3 else None for code in codes]
        if self.task == "tags":
            return [
                sorted({f"t{code}", f"t{other}"})
                for code, other in zip(codes, rng.permutation(codes), strict=True)
            ]
        return [f"c{code:03}" for code in codes]

    def _edges(self, codes, rng):
        shares = rng.pareto(self.tail, self.nodes) + 1
        sources, targets = rng.choice(self.nodes, (2, self.nodes * self.degree // 2), p=shares / shares.sum())
        agree = rng.random(len(sources)) < self.agreement
        for code in np.unique(codes):
            chosen = agree & (codes[sources] == code)
            targets[chosen] = rng.choice(np.flatnonzero(codes == code), chosen.sum())
        return pl.DataFrame({"source": sources, "target": targets})

    def _columns(self, codes, rng):
        means = 0.35 * rng.normal(size=(self.classes, self.numbers))
        columns = {f"x{at}": mean[codes] + rng.normal(size=self.nodes) for at, mean in enumerate(means.T)}
        if self.levels:
            columns["kind"] = [f"k{level}" for level in rng.integers(self.levels, size=self.nodes)]
        if self.vocabulary:
            # A word's rate follows its rank, the node's class, and one of 30 topics that tell nothing.
            names = np.array([f"w{word}" for word in range(self.vocabulary)])
            by_class, by_topic = (
                np.exp(0.2 * rng.normal(size=(self.classes, len(names)))),
                np.exp(0.6 * rng.normal(size=(30, len(names)))),
            )
            by_class /= np.arange(len(names)) + len(names) / 20
            rates = (by_class[code] * by_topic[rng.integers(30)] for code in codes)
            columns["text"] = [
                " ".join(names[rng.random(len(names)) < self.words * rate / rate.sum()]) for rate in rates
            ]
        return {name: pl.Series(values) for name, values in columns.items()}
