"""Tables in text files: CSV, TSV, and edge lists split by spaces."""

import codecs
import io
import re
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from copy import copy
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.io.formats import dialects, headers
from vicinal.io.formats.base import Table, check_fits
from vicinal.io.formats.cells import parsed
from vicinal.io.formats.dialects import MARKED, PROSE, csv
from vicinal.io.formats.files import as_bytes, content, decoded, format_of
from vicinal.io.formats.formulas import unescaped

_SAMPLE_BYTES, _SAMPLE_ROWS = 2**22, 200


class DelimitedTable(Table):
    """The first rows show the layout, where it is not stated. Polars then streams the file, if it is regular.

    Args:
        separator: one character. A space stands for any run of spaces and tabs.
        skip: the number of lines above the table.
        header: whether the first row names the columns.
        comments: whether a full row is a comment if it starts like "#12".
        lists: each line is an id and any number of values. It is read as a row for each value.
    """

    untyped = text_only = True

    def __init__(self, path: Path, data: Path | bytes | None = None, **stated: Any) -> None:
        self.path, self.name, self._stated = path, str(path), stated
        self._data, self._most_rows = content(path) if data is None else data, sys.maxsize
        lines = self._first_lines()
        self._separator = stated.get("separator") or dialects.likeliest_separator(lines, format_of(path))
        if len(self._separator.encode()) > 1 or self._separator in '"\r\n' or stated.get("skip", 0) < 0:
            raise InputError(
                f"{path}: the schema's separator must be one plain character, and skip at least 0."
            )
        self._weighted = dialects.networkx_weights(lines)
        self._numbered = all(re.match(r"\s*(-?\d|[#%]|$)", line) for line in lines)
        numbers, rows = self._sample(lines[stated.get("skip", 0) :])
        start = next(position for position, row in enumerate(rows) if headers.span(row))
        if "skip" not in stated and not stated.get("lists"):
            start = headers.first_table_row(rows)
        self.top = first, *body = [row for row in rows[start:] if headers.span(row)]
        self.preamble = [row for row in rows[:start] if headers.span(row)]
        self.has_header = stated.get("header", not stated.get("lists") and headers.is_header(first, body))
        while start and not self.has_header and not lines[numbers[start] - 1].strip(f"{self._separator}\r\n"):
            start -= 1  # where row numbers are the ids, a blank first row is a node
        self._skipped_lines = stated.get("skip", 0) + numbers[start + self.has_header]
        self.first_row = self._skipped_lines + 1
        self.layout = {"separator": self._separator, "header": self.has_header} | stated
        if stated.get("lists"):
            first = first[:2] if self.has_header else ["", ""]
        elif not self.has_header:
            first = [""] * max(map(headers.span, self.top))
        elif _has_row_names(first, body):
            first = ["", *first]
        names = pl.DataFrame({"name": first}).select(unescaped(pl.col("name"))).to_series()
        self.columns = headers.column_names(names.to_list(), self.name)
        self.semicolons = self._separator == ";"
        self._is_regular = not any(map(self._needs_tidying, lines[self._skipped_lines :]))

    def relaid(self, **layout: Any) -> Table:
        return DelimitedTable(self.path, self._data, **self._stated | layout) if layout else self

    def head(self, rows: int) -> Table:
        sample = copy(self)
        sample._most_rows, sample.notation, sample.remarks = rows, {}, {}
        return sample

    def block(self, data: bytes, lines_before: int) -> Table:
        """Return the table in some whole lines of the file. It shares this one's `notation` and `remarks`."""
        some = copy(self)
        some._data, some.notation, some.remarks = data, self.notation, self.remarks
        if lines_before:
            some._skipped_lines, some.first_row, some.preamble = 0, lines_before + 1, ()
        return some

    def _read(self, columns: Sequence[str], verbatim: Collection[str]) -> pl.DataFrame:
        def read(data: Path | bytes, separator: str, skip_lines: int) -> pl.DataFrame:
            text = pl.scan_csv(
                data,
                has_header=False,
                separator=separator,
                skip_lines=skip_lines,
                n_rows=None if self._most_rows == sys.maxsize else self._most_rows,
                schema=dict.fromkeys(self.columns, pl.String),
                raise_if_empty=False,
                glob=False,
            )
            positions = {name: position for position, name in enumerate(self.columns)}
            wanted = [pl.nth(*map(positions.__getitem__, columns))]
            if first not in columns:  # only its comment marks matter
                wanted.append(pl.when(pl.nth(0).str.contains(MARKED)).then(pl.nth(0)))
            return parsed(text.select(wanted), [*verbatim, *{first}.difference(columns)])

        first = self.columns[0]
        size = len(self._data) if isinstance(self._data, bytes) else self._data.stat().st_size
        check_fits(size / 2 * len(columns) / len(self.columns), self.name)
        try:
            frame = read(self._data, self._separator, self._skipped_lines) if self._is_regular else None
        except pl.exceptions.PolarsError:
            frame = None
        if frame is not None and self._mixes_tabs_and_spaces(frame):
            frame, self._separator = None, " "
        if frame is None or self._repeats_header(frame[columns]) or self._may_have_comments(frame):
            frame = read(self._tidied(), ",", 0)
        frame = frame[columns]
        marked = [column.name for column in frame.select(cs.string()) if column.str.starts_with("'").any()]
        return frame.with_columns(unescaped(cs.by_name(marked)))

    def _first_lines(self) -> list[str]:
        head = as_bytes(self._data, _SAMPLE_BYTES)
        try:
            text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            text = decoded(as_bytes(self._data), self.path)
            self._data = text.encode()
        if "\0" in text:
            raise InputError(
                f"{self.name} holds NUL bytes, so it is not text. Check its extension, or save it as CSV."
            )
        text_lines = io.StringIO(text[:_SAMPLE_BYTES], newline="")
        lines = list(takewhile(lambda line: re.match(PROSE, line), text_lines))  # comments may run for pages
        text_lines.seek(0)
        lines = list(islice(text_lines, len(lines) + self._stated.get("skip", 0) + _SAMPLE_ROWS))
        return lines[:-1] if len(lines) > 1 and len(head) == _SAMPLE_BYTES else lines

    def _sample(self, lines: list[str]) -> tuple[list[int], list[list[str]]]:
        """Return the rows in `lines`, with comments blank, and how many lines lie before each and the end."""
        numbers, rows = [0], []
        for number, row in dialects.split(lines, self._separator, self._weighted):
            numbers.append(number)
            rows.append(row)
        widths = Counter(len(row) for row in rows if row and not re.match(PROSE, row[0]))
        width, in_preamble = max(widths, key=widths.__getitem__, default=0), True
        for position, row in enumerate(rows):
            rows[position] = [] if self._is_comment(row, width, in_preamble) else row
            in_preamble &= not rows[position]
        if not any(map(headers.span, rows)):
            raise InputError(f"{self.name} is empty. It needs a header row and a row for each node or edge.")
        return numbers, rows

    def _is_comment(self, row: list[str], width: int, expects_prose: bool) -> bool:
        """A row that starts with # or % is data if it has all its cells, and does not read as prose."""
        if not row or not re.match(MARKED, row[0]):
            return False
        is_full = len(row) == width or self._stated.get("lists", False)
        if re.match(PROSE, row[0]):
            is_bare = row[0].strip() in "#%" and self._separator != " " and width > 1
            return not is_full or (not is_bare and (expects_prose or width == 1 or self._separator == " "))
        if is_full or re.fullmatch(r"[#%]\d+", row[0]):
            return self._stated.get("comments", False)
        return self._numbered or self._separator == " " or " " in row[0].strip()

    def _needs_tidying(self, line: str) -> bool:
        if line.endswith("\r") or self._weighted is not None or self._stated.get("lists"):
            return True
        if self._separator == " ":
            return bool(re.search(r"^ |  |\t| \r?$| # ", line))
        return f'{self._separator} "' in line

    def _mixes_tabs_and_spaces(self, frame: pl.DataFrame) -> bool:
        """A list of numbers may change from one to the other far below the first rows."""
        are_numbers = all(headers.is_number(cell) for row in self.top[self.has_header :] for cell in row[:9])
        other = {" ": r"\t", "\t": r"^\d+ +\d" if are_numbers else None}.get(self._separator)
        return other is not None and any(text.str.contains(other).any() for text in frame.select(cs.string()))

    def _may_have_comments(self, frame: pl.DataFrame) -> bool:
        first = frame[self.columns[0]]
        if first.dtype != pl.String or not (marked := first.str.contains(MARKED)).any():
            return False
        is_short = frame.filter(marked).null_count().sum_horizontal().item()
        return bool(is_short or self._stated.get("comments") or first.str.contains(PROSE).any())

    def _repeats_header(self, frame: pl.DataFrame) -> bool:
        """Files that were joined end to end have their headers among the rows."""
        return frame.width > 1 and all(
            column.dtype == pl.String and column.name in column for column in frame
        )

    def _tidied(self, **dialect: Any) -> bytes:
        """Rewrite the rows below the header as plain CSV. This is slower, and names the line at fault."""
        text = io.StringIO(decoded(as_bytes(self._data), self.path), newline="")
        tidy, width = io.StringIO(), len(self.columns)
        writer = csv.writer(tidy, lineterminator="\n")
        line, self.comment_rows = self.first_row - 1, 0
        # As in a file that needs no tidying, a cell keeps its spaces unless they hide a quote.
        dialect["skipinitialspace"] = self._separator == " " or f'{self._separator} "' in text.getvalue()
        rows = dialects.split(
            islice(text, self._skipped_lines, None), self._separator, self._weighted, strict=True, **dialect
        )
        try:
            for read, row in islice(rows, self._most_rows):
                row = row if any(map(str.strip, row)) else []
                if self._is_comment(row, width, not self.has_header) or (width > 1 and row == self.columns):
                    row, self.comment_rows = [], self.comment_rows + 1
                if row and self._stated.get("lists"):
                    values = [cell for cell in row[1:] if cell.strip()] or [""]
                    writer.writerows([row[0].removesuffix(":"), value] for value in values)
                elif headers.span(row) > width:
                    raise InputError(
                        f"{self.name}: line {line + 1} has {headers.span(row)} cells, and the table has "
                        f"{width} columns. Put quotes around text that holds a {self._separator!r}."
                    )
                else:
                    writer.writerow([*row, *[""] * width][:width])
                line = self.first_row - 1 + read
        except csv.Error as error:
            if self._separator == "\t" and "quoting" not in dialect:  # many TSV files give quotes no meaning
                return self._tidied(quoting=csv.QUOTE_NONE)
            raise InputError(
                f"{self.name}: line {line + 1} has a quote that is not closed properly ({error}). "
                "Put quotes around the whole cell, and double those inside it."
            ) from error
        return tidy.getvalue().encode()


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """R numbers its rows from 1, and writes no name above the numbers."""
    are_wider = all(headers.span(row) == len(row) == len(header) + 1 for row in body)
    return bool(body) and are_wider and all(row[0] == str(number) for number, row in enumerate(body, 1))
