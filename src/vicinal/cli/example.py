"""`vicinal example`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vicinal.cli import interrupt, options
from vicinal.cli.running import announce, running
from vicinal.errors import InputError


def example(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the nodes, edges and truth.")],
    nodes: Annotated[int | None, Option(metavar="N", help="How many nodes. Past 50,000, as Parquet.")] = None,
    edges: Annotated[int | None, Option(metavar="M", help="How many edges.")] = None,
    features: Annotated[int | None, Option(metavar="F", help="How many attribute columns.")] = None,
    task: Annotated[
        str, Option(metavar="KIND", help="The kind of label: class, number, tags or positive.")
    ] = "class",
    database: Annotated[
        bool,
        Option("--database", metavar="", help="Write a bank instead, with N accounts and M payments."),
    ] = False,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Write a synthetic graph or database to try the other commands on.

    \b
    Example:
      vicinal example demo --nodes 10000
      vicinal example bank --database
    """
    if database and (features is not None or task != "class"):
        raise InputError("The bank has its own columns and label. Leave out --features and --task.")
    with running("Writing the example", quiet=quiet):
        from vicinal.workflows.example import write_bank, write_example

        with interrupt.writing:
            if database:
                paths = write_bank(folder, nodes, edges, seed)
            else:
                paths = write_example(folder, nodes, edges, features, seed, task)
    if not quiet:
        announce(paths)
