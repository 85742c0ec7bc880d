"""A file of finished work, so that an interrupted run can go on."""

import json
from pathlib import Path
from typing import Any

from vicinal.errors import InputError
from vicinal.io.formats.files import PathLike
from vicinal.io.writing import check_output, reporting_failure, write_text

Row = dict[str, Any]


class Journal:
    """JSON lines: a description of the run, then a row for each finished job.

    Attributes:
        rows: those that an earlier run finished.
    """

    def __init__(self, path: PathLike, description: dict[str, Any], resume: bool) -> None:
        check_output(path)
        self._path = Path(path).expanduser()
        self._description = json.loads(json.dumps(description, default=repr))
        self.rows = self._recover(resume) if self._path.exists() else []

    def add(self, row: Row) -> None:
        if not self._path.exists():
            write_text(json.dumps(self._description) + "\n", self._path)
        with reporting_failure(self._path), self._path.open("a") as stream:
            stream.write(json.dumps(row) + "\n")

    def _recover(self, resume: bool) -> list[Row]:
        if not resume:
            raise InputError(
                f"{self._path} holds an earlier comparison's work. Pass --resume to continue it, "
                "or delete the file to start again."
            )
        whole_lines, _, _ = self._path.read_bytes().rpartition(b"\n")  # a kill may have cut the last one
        try:
            description, *rows = (dict(json.loads(line)) for line in whole_lines.split(b"\n"))
        except (TypeError, ValueError):
            raise InputError(
                f"{self._path} is not a journal, or is damaged. Delete it to start again."
            ) from None
        if changed := [key for key, value in self._description.items() if description.get(key) != value]:
            raise InputError(
                f"{self._path} is from another comparison, which differs in: {', '.join(changed)}. "
                "Repeat the first command to continue it, or delete the file to start again."
            )
        with self._path.open("r+b") as stream:
            stream.truncate(len(whole_lines) + 1)
        return rows
