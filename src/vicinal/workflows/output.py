"""Let a workflow write its table, to a file or into a database."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from vicinal.errors import InputError
from vicinal.io.databases.adding import destination
from vicinal.io.writing import check_output, write_table
from vicinal.runtime.scratch import resumable
from vicinal.workflows.results.result import Result

_Answer = TypeVar("_Answer")
_INPUTS = ("model", "nodes", "edges", "labels", "schema")


def takes_output(workflow: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """Add the options `output` and `output_table`, which are checked before any work."""

    @functools.wraps(workflow)
    def writing(*inputs: Any, output: Any = None, output_table: str | None = None, **options: Any) -> _Answer:
        if output is None and output_table is not None:
            raise InputError("output_table needs the database to add it to, as in output='bank.db'.")
        if output is None:
            return workflow(*inputs, **options)
        place = destination(output, output_table)
        check_output(place, [*inputs, *map(options.get, _INPUTS)], table=True)
        with resumable():
            answer = workflow(*inputs, **options)
            write_table(answer.rows if isinstance(answer, Result) else answer, place)  # type: ignore[arg-type]
        return answer

    return writing
