"""The DCI paper's study, on the public graphs that have two classes. It redraws docs/images/study-*.png."""

from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import vicinal
from benchmarks.common import folder, show

IMAGES = Path(__file__).parents[1] / "docs" / "images"
RIVALS = ["dci", "rncc", "plem", "plem+n2v", "lr", "lr+n2v", "lp"]
VARIANTS = ["dci", "dci-r", "dci-wsb", "dci-st", "dci-a", "dci-d", "dci-10-wsb", "dri-wsb"]
SMALL, LARGE = ["polblogs", "imdb", "twitch_en", "minesweeper", "reddit"], ["tolokers", "github"]
COLOURS = [
    "#000000",
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#CC79A7",
    "#0072B2",
    "#D55E00",
    "#999999",
]  # Okabe and Ito


def means(name):
    """The variants run on the smaller graphs only, as in the paper."""
    truth = pl.read_parquet(folder(name) / "truth.parquet")["label"]
    nodes = pl.read_parquet(folder(name) / "nodes.parquet").with_columns(truth)
    models, trials = (list(dict.fromkeys(RIVALS + VARIANTS)), 5) if name in SMALL else (RIVALS, 2)
    comparison = vicinal.compare(
        nodes,
        folder(name) / "edges.parquet",
        label="label",
        models=models,
        settings={"lift": False},  # the paper's label propagation is the plain vote
        trials=trials,
        validation=(0.12, 0.03),
    )
    return comparison.means.with_columns(graph=pl.lit(name))


def plot(results, models, path):
    graphs = results.partition_by("graph", maintain_order=True)
    columns = len(graphs) // 2 + 1
    figure = Figure((3.2 * columns, 6), layout="constrained")
    panels = figure.subplots(2, columns).ravel()
    for panel, rows in zip(panels, graphs, strict=False):
        for model, colour, marker in zip(models, COLOURS, "osD^v<>P", strict=False):
            line = rows.filter(model=model)
            panel.errorbar(
                line["fraction"], line["bae"], line["bae_se"], color=colour, marker=marker, ms=4, label=model
            )
        panel.set(
            title=rows["graph"][0], xlabel="share labelled", ylabel="BAE", xticks=rows["fraction"].unique()
        )
    for spare in panels[len(graphs) :]:
        spare.axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(path, dpi=90, metadata={"Software": None})


def tables(results):
    """Print each metric's mean over the fractions, and how much less BAE `dci` has than each model."""
    averaged = results.group_by("model", "graph", maintain_order=True).agg(
        pl.col("bae", "balanced_accuracy", "roc_auc").mean()
    )
    cells = pl.format(
        "{} / {} / {}", *((100 * pl.col(name)).round(1) for name in ("bae", "balanced_accuracy", "roc_auc"))
    )
    show(averaged.with_columns(cell=cells).pivot("graph", index="model", values="cell").iter_rows(named=True))
    paired = results.join(results.filter(model="dci"), on=["graph", "fraction"], maintain_order="left")
    reductions = paired.select("model", "graph", percent=100 * (1 - pl.col("bae_right") / pl.col("bae")))
    table = reductions.pivot("graph", index="model", aggregate_function="mean")
    show(table.with_columns(mean=pl.mean_horizontal(pl.exclude("model"))).iter_rows(named=True))


def main(graphs=()):
    results = pl.concat(map(means, graphs or SMALL + LARGE))
    for title, models, names in (("rivals", RIVALS, SMALL + LARGE), ("variants", VARIANTS, SMALL)):
        chosen = results.filter(pl.col("model").is_in(models), pl.col("graph").is_in(names))
        tables(chosen)
        plot(chosen, models, IMAGES / f"study-{title}.png")
