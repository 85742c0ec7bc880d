"""Arguments that name a file or a database."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from vicinal.io.databases.address import address_of, is_url

_TABLE = Option(metavar="NAME", help="With a database as -o: the new table to add. Nothing is replaced.")


def place(typed: str | Path) -> Any:
    """Return a path; or, for a URL, an address whose text holds no password."""
    return address_of(typed) if isinstance(typed, str) and is_url(typed) else Path(typed)


def writes_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command --output-table. It reaches the command as part of `output`."""
    own = list(inspect.signature(command, eval_str=True).parameters.values())
    after = [parameter.name for parameter in own].index("output") + 1
    added = own[after - 1].replace(
        name="output_table", default=None, annotation=Annotated[str | None, _TABLE]
    )

    @functools.wraps(command)
    def with_table(*, output: Any, output_table: str | None, **values: Any) -> None:
        if output_table is not None or "#" in str(output):
            from vicinal.io.databases.adding import destination

            output = destination(output, output_table)
        command(output=output, **values)

    with_table.__signature__ = inspect.Signature([*own[:after], added, *own[after:]])  # type: ignore[attr-defined]
    return with_table
