"""Arguments that name a file or a database."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from vicinal.errors import InputError
from vicinal.io.databases.address import address_of, ends_as_folder, is_url, s3_url

_TABLE = Option(metavar="NAME", help="With a database as -o: the new table to add. Nothing is replaced.")


def place(typed: str | Path) -> Any:
    """Return a path; or, for a URL, an address whose text holds no password."""
    named = file(typed)
    return (isinstance(typed, str) and is_url(typed) and address_of(typed)) or named


def file(typed: str | Path) -> Any:
    """Return a path, or an s3:// URL."""
    try:
        return s3_url(typed) or Path(typed)
    except InputError as error:  # older versions of Typer would quote the URL, with any credential in it
        raise BadParameter(str(error)) from None


def file_or_folder(typed: str | Path) -> Any:
    return typed if ends_as_folder(typed) and not is_url(str(typed)) else file(typed)


def output(typed: str | Path) -> Any:
    return place(typed) if is_url(str(typed)) else file_or_folder(typed)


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
