"""Text, tables and progress bars. Whatever passes through here is shown as it is, never obeyed."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from vicinal.text import printable

_WIDEST = 110
_WIDEST_CELL = 60


def console(stderr: bool = False) -> Console:
    """Return a console on standard output, for a command's answer, or on standard error, for messages."""
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    # A file or a pipe has no edge: its sentences stay on one line, for grep.
    screen.width = min(screen.width, _WIDEST) if screen.is_terminal else 10_000
    return screen


def say(screen: Console, *sentences: str, style: str = "") -> None:
    for sentence in sentences:
        screen.print(Text(printable(sentence), style))


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        console(stderr=True).print(Text.assemble(("Note: ", "yellow"), printable(note)))


def error(message: str) -> None:
    console(stderr=True).print(
        Text.assemble(("Error: ", "bold red"), "\n".join(map(printable, message.split("\n")))), soft_wrap=True
    )


def show_table(screen: Console, rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> None:
    """Print a header and rows, then a blank line. The columns in `left` hold words, the others figures."""
    if len(rows) < 2:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(rows[0]):
        table.add_column(_cell(title), justify="left" if number in left else "right", overflow="fold")
    for row in rows[1:]:
        table.add_row(*map(_cell, row))
    screen.print(Padding(table, (0, 0, 0, 2), expand=False), "")


def as_json(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


@contextmanager
def progress_bars(activity: str, quiet: bool) -> Iterator[Progress]:
    """Show `activity` and yield the place for bars under it. Nothing is drawn off a terminal."""
    screen = console(stderr=True)
    bars = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=screen,
        transient=True,
        refresh_per_second=4,
        disable=quiet or not screen.is_terminal,
    )
    with (
        nullcontext() if bars.disable else bars
    ):  # older versions of Rich end even hidden bars with a newline
        bars.add_task(activity, total=None)
        yield bars


def _cell(text: str) -> Text:
    cell = Text(printable(text))
    cell.truncate(_WIDEST_CELL, overflow="ellipsis")
    return cell
