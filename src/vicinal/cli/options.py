"""The arguments and options that commands share."""

import csv
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vicinal.cli.places import file, file_or_folder, output, place

_READING, _MODEL, _RUN, _QUEUE = "Reading the graph", "The model", "The run", "The queue"

Nodes = Annotated[
    Any,
    Argument(
        parser=place, metavar="DATA", help="A table of nodes, a whole graph, an edge list, or a database."
    ),
]
Edges = Annotated[
    Any, Argument(parser=place, metavar="EDGES", help="A table with a row an edge, or a whole graph.")
]
Label = Annotated[
    str | None, Option(metavar="COL", help="The column to predict. An empty cell means no label.")
]
_TO_WRITE = "The table to write: .csv, .tsv, .parquet, .xlsx, .jsonl, or FOLDER/."
OutputFile = Annotated[Any, Option("--output", "-o", parser=file_or_folder, metavar="FILE", help=_TO_WRITE)]
Output = Annotated[
    Any,
    Option("--output", "-o", parser=output, metavar="FILE", help=f"{_TO_WRITE} Or a database to add it to."),
]
Summary = Annotated[Any, Option(parser=file, metavar="FILE", help="Write the summary as JSON.")]
Report = Annotated[Any, Option(parser=file, metavar="FILE", help="Write a report, as one HTML page.")]
AsJson = Annotated[bool, Option("--json", metavar="", help="Print JSON instead of tables.")]

Top = Annotated[
    int | None,
    Option(metavar="N", min=1, help="The N likeliest rows alone, best first.", rich_help_panel=_QUEUE),
]
Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="What is sought. By default, the rarer of two.", rich_help_panel=_QUEUE),
]
Explain = Annotated[
    bool,
    Option("--explain", metavar="", help="Give up to three reasons for each row.", rich_help_panel=_QUEUE),
]
Cost = Annotated[
    str | None,
    Option(
        metavar="FP,FN",
        help="The costs of a false positive and a false negative, which set the cut-off.",
        rich_help_panel=_QUEUE,
    ),
]

Model = Annotated[
    str, Option(metavar="NAME", help="auto, dci, gcn, sgc, lp, lr, plem and others.", rich_help_panel=_MODEL)
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting of the model. Repeat it for more.",
        rich_help_panel=_MODEL,
    ),
]
Effort = Annotated[
    str,
    Option(metavar="LEVEL", help="How hard auto tries: quick, standard or thorough.", rich_help_panel=_MODEL),
]
Seed = Annotated[
    int, Option(metavar="N", min=0, help="The same seed gives the same result.", rich_help_panel=_RUN)
]
Device = Annotated[str, Option(metavar="NAME", help="cpu or cuda. auto is the CPU.", rich_help_panel=_RUN)]
Jobs = Annotated[
    int | None, Option(metavar="N", min=1, help="Use at most N cores. By default, all.", rich_help_panel=_RUN)
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.", rich_help_panel=_RUN)
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Use at most this, such as 8GiB. A larger graph is kept on disk.",
        rich_help_panel=_RUN,
    ),
]
Scratch = Annotated[
    Path | None,
    Option(
        metavar="FOLDER",
        help="Where to keep it. A cluster's machines must all share it.",
        rich_help_panel=_RUN,
    ),
]
Resume = Annotated[
    bool,
    Option("--resume", metavar="", help="Go on from what a killed run left there.", rich_help_panel=_RUN),
]
Quiet = Annotated[
    bool, Option("--quiet", "-q", metavar="", help="Print nothing but errors.", rich_help_panel=_RUN)
]


def _reading(kind: Any, metavar: str, help: str, *flags: str) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=help, rich_help_panel=_READING)]


_READING_OPTIONS = {
    "task": _reading(str, "KIND", "class, number, tags or positive, if it is not evident."),
    "labels": _reading(str, "FILE", "Ids and labels in a file of their own, or the known positives' ids."),
    "schema": _reading(Path, "FILE", "The reader's choices, as inspect --save-schema writes them."),
    "id": _reading(str, "COL", "The nodes' ids. Usual column names need no flag."),
    "label_id": _reading(str, "COL", "The ids in the file of labels."),
    "first_id": _reading(int, "0|1", "The number by which the edges refer to the first node."),
    "source": _reading(str, "COL", "The node at one end of an edge."),
    "target": _reading(str, "COL", "The node at the other end."),
    "weight": _reading(str, "COL", "The edges' weights."),
    "edge_type": _reading(str, "COL", "The edges' types."),
    "ignore": _reading(list[str], "COL,...", "Columns not to learn from."),
    "keep": _reading(list[str], "COL,...", "Columns to learn from, though they seem to give the label away."),
    "unlabelled": _reading(list[str], "VALUE,...", "Labels that mean no label, such as NA."),
    "directed": _reading(bool, "", "Tell incoming edges from outgoing.", "--directed/--undirected"),
    "bipartite": _reading(
        bool, "", "Keep the ids of an edge's two ends apart.", "--bipartite/--no-bipartite"
    ),
    "text_model": _reading(str, "NAME", "A sentence-transformers model for text columns."),
    "table": _reading(str, "NAME", "The table whose rows are labelled, if it is not evident."),
    "key": _reading(list[str], "TABLE.COL", "A table's key, if it is not evident."),
    "link": _reading(list[str], "COL[=TABLE]", "Join rows that share a value, or declare a foreign key."),
    "time": _reading(list[str], "TABLE.COL", "When a table's rows came to exist, if it is not evident."),
    "as_of": _reading(str, "COL", "Each label's moment. A prediction sees nothing later."),
    "horizon": _reading(str, "SPAN", "How long after its moment a label is known, such as 30d."),
    "known_at": _reading(str, "COL", "When each label became known."),
}


def reads_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options. Those that the user typed reach it as `**reading`."""
    *own, _ = inspect.signature(command, eval_str=True).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING_OPTIONS.items()
    ]

    @functools.wraps(command)
    def with_reading(**values: Any) -> None:
        typed = {name: value for name in _READING_OPTIONS if (value := values.pop(name)) is not None}
        if "unlabelled" in typed:
            typed["unlabelled"] = items(*typed["unlabelled"])
        if inputs := [typed[name] for name in ("labels", "schema") if name in typed]:
            from vicinal.io.writing import check_output

            for name in filter(values.get, ("output", "summary", "report", "save")):
                check_output(values[name], inputs, table=name == "output")
        command(**values, **typed)

    with_reading.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return with_reading


def items(*texts: str) -> list[str]:
    """Split at commas, but for those within double quotes."""
    return [item for row in csv.reader(texts, skipinitialspace=True) for item in row or [""]]
