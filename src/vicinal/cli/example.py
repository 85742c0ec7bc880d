"""`vicinal example`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vicinal.cli import interrupt, options
from vicinal.cli.running import announce, running


def example(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the nodes, edges and truth.")],
    nodes: Annotated[int | None, Option(metavar="N", help="How many nodes. Past 50,000, as Parquet.")] = None,
    edges: Annotated[int | None, Option(metavar="M", help="How many edges.")] = None,
    features: Annotated[int | None, Option(metavar="F", help="How many attribute columns.")] = None,
    task: Annotated[
        str, Option(metavar="KIND", help="The kind of label: class, number, tags or positive.")
    ] = "class",
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Write a synthetic graph to try the other commands on.

    \b
    Example:
      vicinal example demo --nodes 10000
    """
    with running("Writing the example", quiet=quiet):
        from vicinal.workflows.example import write_example

        with interrupt.writing:
            paths = write_example(folder, nodes=nodes, edges=edges, features=features, seed=seed, task=task)
    if not quiet:
        announce(paths)
