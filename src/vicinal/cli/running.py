"""What a command does around its workflow: checking outputs, bounding threads, and showing progress."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from vicinal.cli import terminal
from vicinal.errors import InputError
from vicinal.io.databases.address import Address


@contextmanager
def running(activity: str, jobs: int | None = None, quiet: bool = False) -> Iterator[None]:
    """Run the block on at most `jobs` cores, with progress shown. Import workflows inside it."""
    from vicinal import runtime
    from vicinal.runtime.limits import limit_threads

    if jobs is not None:
        limit_threads(jobs)
    from vicinal.runtime.scratch import resumable  # only now, since it imports NumPy

    with (
        terminal.progress_bars(activity, quiet) as bars,
        runtime.using(jobs=jobs, progress=bars),
        resumable(),
    ):
        yield


def check_outputs(inputs: Sequence[Path | None], table: Path, *others: Path | None) -> list[Path]:
    """Refuse, before any work, outputs that cannot all be written. Return those that were asked for."""
    from vicinal.io.writing import check_output

    outputs = [table, *filter(None, others)]
    for number, path in enumerate(outputs):
        check_output(path, inputs, table=path is table)
        if _file_of(path) in map(_file_of, outputs[:number]):
            raise InputError(f"{path} is named for two outputs. Give each its own name.")
    return outputs


def _file_of(output: Path | Address | str) -> Path | None:
    path = output.path if isinstance(output, Address) else Path(output)
    return path and path.resolve()


def announce(outputs: Sequence[Path]) -> None:
    terminal.say(terminal.console(stderr=True), f"Wrote {', '.join(map(str, outputs))}.")
