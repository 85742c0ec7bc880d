"""Tables in text files: CSV, TSV, and edge lists split by spaces."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib.util import find_spec, module_from_spec
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import Table, check_fits
from vicinal.io.formats.cells import parsed
from vicinal.io.formats.files import as_bytes, content, decoded, format_of
from vicinal.io.formats.formulas import unescaped

# A private instance of the csv module's core: raising the shared one's cell limit would affect other code.
csv: Any = module_from_spec(find_spec("_csv"))  # type: ignore[arg-type]
csv.__loader__.exec_module(csv)
csv.field_size_limit(2**31 - 1)

_SAMPLE_BYTES, _SAMPLE_ROWS = 2**22, 200
_COMMENT = re.compile(r"\s*[#%]([\s#%]|$)")
_NETWORKX_DATA = re.compile(r"\{(?:.*'weight': ([^,}]+))?.*\}\s*$")


class DelimitedTable(Table):
    """The first rows show the layout. Polars then streams the file, if it is regular enough."""

    untyped = text_only = True

    def __init__(self, path: Path, header: bool | None = None) -> None:
        self.path, self.name = path, str(path)
        self._data = content(path)
        lines = self._first_lines()
        self._separator = _separator(lines, format_of(path))
        # "#tag" may well be an id. Among ids that are numbers, it cannot be.
        numbered = all(re.match(r"\s*(-?\d|[#%]|$)", line) for line in lines)
        self._comment = (
            re.compile(r"\s*[#%]") if numbered and any(line[0].isdigit() for line in lines) else _COMMENT
        )
        numbers, rows = self._sample(lines)
        start = headers.first_table_row(rows)
        first, body = rows[start], [row for row in rows[start + 1 :] if headers.span(row)]
        self.has_header = headers.is_header(first, body) if header is None else header
        self._skipped_lines = numbers[start + self.has_header]
        self.first_row = self._skipped_lines + 1
        if not self.has_header:
            first = [""] * max(map(headers.span, [first, *body]))
        elif (
            body
            and all(headers.span(row) == len(row) == len(first) + 1 for row in body)
            and _counts_rows(body)
        ):
            first = ["", *first]  # R writes no name above its row names
        names = pl.DataFrame({"name": first}).select(unescaped(pl.col("name"))).to_series()
        self.columns = headers.column_names(names.to_list(), self.name)
        self.semicolons = self._separator == ";"
        self._is_regular = not any(self._needs_tidying(line) for line in lines[self._skipped_lines :])

    def without_header(self) -> Table:
        return DelimitedTable(self.path, header=False) if self.path.is_file() else self

    def _read(self, columns: Sequence[str], verbatim: Collection[str]) -> pl.DataFrame:
        def read(data: Path | bytes, separator: str, skip_lines: int, comment: str | None) -> pl.DataFrame:
            text = pl.scan_csv(
                data,
                has_header=False,
                separator=separator,
                skip_lines=skip_lines,
                comment_prefix=comment,
                schema=dict.fromkeys(self.columns, pl.String),
                raise_if_empty=False,
                glob=False,
            )
            positions = {name: position for position, name in enumerate(self.columns)}
            return parsed(text.select(pl.nth(*map(positions.__getitem__, columns))), verbatim)

        size = len(self._data) if isinstance(self._data, bytes) else self._data.stat().st_size
        check_fits(size / 2 * len(columns) / len(self.columns), self.name)
        try:
            comment = None if self.has_header else "# " if self._comment is _COMMENT else "#"
            frame = (
                read(self._data, self._separator, self._skipped_lines, comment) if self._is_regular else None
            )
        except pl.exceptions.PolarsError:
            frame = None
        if frame is None or self._repeats_header(frame):
            frame = read(self._tidied(), ",", 0, None)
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
        lines = list(islice(io.StringIO(text[:_SAMPLE_BYTES], newline=""), _SAMPLE_ROWS))
        return lines[:-1] if len(lines) > 1 and len(head) == _SAMPLE_BYTES else lines

    def _sample(self, lines: list[str]) -> tuple[list[int], list[list[str]]]:
        """Return the rows in `lines`, and how many lines lie before each and before the end."""
        numbers, rows = [0], []
        for number, row in _rows(lines, self._separator):
            numbers.append(number)
            rows.append(row)
        width = Counter(len(row) for row in rows if row and not self._comment.match(row[0])).most_common(1)
        in_preamble = True
        for position, row in enumerate(rows):
            if row and self._comment.match(row[0]):
                is_full = self._separator != " " and width and len(row) == width[0][0] > 1
                is_prose = _COMMENT.match(row[0]) and row[0].strip() not in "#%"
                if not is_full or (in_preamble and is_prose) or re.match(r"\s*[#%]-?\d", row[0]):
                    rows[position] = []
            in_preamble &= not rows[position]
        if not any(map(headers.span, rows)):
            raise InputError(f"{self.name} is empty. It needs a header row and a row for each node or edge.")
        return numbers, rows

    def _needs_tidying(self, line: str) -> bool:
        if line.endswith("\r") or self._comment.match(line):
            return True
        if self._separator == " ":
            return bool(re.search(r"^ |  |\t| \r?$|[{#]", line))
        return f'{self._separator} "' in line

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
        line = self._skipped_lines
        try:
            for read, row in _rows(
                islice(text, self._skipped_lines, None), self._separator, strict=True, **dialect
            ):
                if row and self._comment.match(row[0]) and (len(row) != width or not self.has_header):
                    row = []
                if width > 1 and row == self.columns:
                    row = []
                if headers.span(row) > width:
                    raise InputError(
                        f"{self.name}: line {line + 1} has {headers.span(row)} cells, and the table has "
                        f"{width} columns. Put quotes around text that holds a {self._separator!r}."
                    )
                writer.writerow([*row, *[""] * width][:width])
                line = self._skipped_lines + read
        except csv.Error as error:
            if self._separator == "\t" and not dialect:  # many TSV files give quotes no meaning
                return self._tidied(quoting=csv.QUOTE_NONE)
            raise InputError(
                f"{self.name}: line {line + 1} has a quote that is not closed properly ({error}). "
                "Put quotes around the whole cell, and double those inside it."
            ) from error
        return tidy.getvalue().encode()


def _rows(lines: Iterable[str], separator: str, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    """Yield each row, after the number of lines read so far."""
    if separator == " ":
        lines = (
            _NETWORKX_DATA.sub(r"\1", line.replace("\t", " ").partition(" # ")[0]).strip() for line in lines
        )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
    return ((reader.line_num, row) for row in reader)


def _separator(lines: list[str], extension: str) -> str:
    """Return the separator under which most rows are equally wide, and the header most like them."""
    lines = [line for line in lines if line.strip() and not _COMMENT.match(line)]

    def regularity(separator: str) -> float:
        widths = Counter(len(row) for _, row in _rows(lines, separator))
        width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
        return rows / widths.total() if width > 1 else 0

    # Commas come last: a row such as 1;0,5 splits evenly on them too.
    scores = {
        separator: regularity(separator) for separator in "\t;|," if any(separator in line for line in lines)
    }
    best = max(scores, key=scores.__getitem__, default=",")
    is_numbers = all(re.fullmatch(r"[\d\s.eE+-]+", line) for line in lines)
    may_be_spaces = is_numbers or extension not in (".csv", ".tsv") or headers.usual_ends(lines[0].split())
    return (
        " " if may_be_spaces and scores.get(best, 0) < 0.9 and regularity(" ") > scores.get(best, 0) else best
    )


def _counts_rows(body: list[list[str]]) -> bool:
    return [row[0] for row in body] == [str(number) for number in range(1, len(body) + 1)]
