"""Write outputs whole or not at all."""

import importlib
import io
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.io import s3
from vicinal.io.databases.adding import add_table, check_new_table
from vicinal.io.databases.address import EXTENSIONS, Address, address_of, ends_as_folder, is_url, s3_url
from vicinal.io.databases.folders import is_table_of
from vicinal.io.formats.cells import flattened
from vicinal.io.formats.files import COMPRESSORS, PathLike, format_of
from vicinal.io.formats.formulas import escaped
from vicinal.runtime.process import tidy_on_termination

Frame = pl.DataFrame | pl.LazyFrame  # a scan is written a batch at a time

_BATCH_CELLS, _PART_CELLS = 2_000_000, 10_000_000
_TEMPORARY = ".vicinal-"
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
_EXCEL_DIGITS = 15
_NAME_A_TABLE = "To add a table to it, pass it as -o with a name, as in --output-table predictions."


def check_output(path: PathLike | Address, inputs: Iterable[Any] = (), table: bool = False) -> None:
    """Refuse a path that cannot be written, holds an input, or, for a `table`, names no known format."""
    if isinstance(path, Address) and path.table is not None:
        if path.path and not path.path.exists():
            check_output(path.path)
        return check_new_table(path) if table else None
    if table and _is_folder(path):
        return _check_folder(path)
    if url := s3_url(path):
        return _check_url(url, inputs, table)
    path = _file_to_replace(path)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"{path} is a folder. Name a file to write.")
    if table:
        _writer_for(path)
    with reporting_failure(path):
        with suppress(FileNotFoundError):
            path.stat()  # it refuses a name that is too long, which `exists` ignores from Python 3.14
        if any(_holds_input(path, source) for source in inputs):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Choose another name.")
        if not _is_stream(path):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def _check_url(url: str, inputs: Iterable[Any], table: bool) -> None:
    if _is_folder(url):
        raise InputError(f"{url} is a folder. Name a file to write.")
    if table:
        _writer_for(url)
    if url in map(s3_url, inputs):
        raise InputError(f"{url} is also an input, and would be overwritten. Choose another name.")
    s3.check_writable(url)


def _check_folder(folder: Any) -> None:
    url, path = s3_url(folder), Path(folder).expanduser()
    with reporting_failure(path):
        # What a killed run had begun to write does not count.
        held = not url and path.is_dir() and {*path.iterdir()} - {*path.glob(f"{_TEMPORARY}*")}
        if held or (url and not s3.is_empty(url)):
            raise InputError(
                f"{folder} is a folder, and is not empty. Name a file, or a new or empty folder."
            )
        if url:
            return s3.check_writable(f"{url.rstrip('/')}/")
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and not a folder. Choose another name.")
        tempfile.TemporaryFile(dir=path if path.exists() else path.resolve().parent).close()


def _is_folder(output: Any) -> bool:
    if url := s3_url(output):
        return ends_as_folder(url) or "/" not in url.removeprefix("s3://")
    return ends_as_folder(output) or os.path.isdir(_file_to_replace(output))  # noqa: PTH112 (as above)


@contextmanager
def _atomic_folder(folder: Any) -> Iterator[Path]:
    """Yield a place for a folder, whose files go to `folder` if the block succeeds."""
    if url := s3_url(folder):
        with s3.uploaded(url) as temporary:
            yield temporary
        return
    final = Path(folder).expanduser().resolve()
    # One that exists is filled and not replaced: it may be a mount point, or have its own permissions.
    temporary = (final if final.exists() else final.parent) / f"{_TEMPORARY}{secrets.token_hex(6)}"
    with reporting_failure(final), tidy_on_termination(), ExitStack() as undoing:
        undoing.callback(shutil.rmtree, temporary, ignore_errors=True)
        yield temporary
        if temporary.parent == final:
            for file in sorted(temporary.iterdir(), reverse=True):  # _SUCCESS comes last
                undoing.callback(file.rename(final / file.name).unlink)
            temporary.rmdir()
        else:
            temporary.rename(final)
        undoing.pop_all()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    if url := s3_url(path):
        with s3.uploaded(url) as temporary:
            yield temporary
        return
    path = Path(path).expanduser()
    with reporting_failure(path), tidy_on_termination():
        if _is_stream(path):
            yield path
            return
        final = path.resolve()
        temporary = final.with_name(f"{_TEMPORARY}{secrets.token_hex(6)}{final.suffix}")
        try:
            yield temporary
            if final.exists():
                shutil.copymode(final, temporary)
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(text: str, path: PathLike) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_table(frame: Frame, path: PathLike | Address) -> None:
    """Write `frame` in the format that the extension names, as a folder of Parquet, or into a database."""
    if isinstance(path, Address) and path.table is not None:
        return add_table(_in_memory(frame), path)
    if _is_folder(path):
        return _write_parts(frame, path)
    path = s3_url(path) or _file_to_replace(path)
    write = _writer_for(path)
    codec = COMPRESSORS.get(Path(path).suffix.lower())
    opener = importlib.import_module(codec).open if codec else open
    with atomic_path(path) as temporary, opener(temporary, "wb") as stream:
        # Polars would write straight to a compressed stream's file descriptor, past the compression.
        write(frame, _Through(stream) if codec else stream)


def _write_parts(frame: Frame, folder: Any) -> None:
    """As Spark does, mark a whole folder with an empty file."""
    _check_folder(folder)  # it may have been filled during the run
    with _atomic_folder(folder) as temporary:
        temporary.mkdir()
        for number, batch in enumerate(_batches(frame.lazy(), _PART_CELLS)):
            with (temporary / f"part-{number:05}.parquet").open("wb") as stream:
                _write_parquet(batch, stream)
        (temporary / "_SUCCESS").touch()


class _Through:
    def __init__(self, stream: IO[bytes]) -> None:
        self.write, self.flush = stream.write, stream.flush


def _batches(frame: Frame, cells: int | None = None) -> Iterator[pl.DataFrame]:
    if isinstance(frame, pl.DataFrame):
        yield frame
        return
    rows = max(1, (cells or _BATCH_CELLS) // len(frame.collect_schema()))
    for first in range(0, frame.select(pl.len()).collect().item() or 1, rows):
        yield frame.slice(first, rows).collect()


def _in_memory(frame: Frame) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else frame.collect()


def _write_delimited(frame: Frame, stream: IO[bytes], separator: str) -> None:
    for number, batch in enumerate(_batches(frame)):
        names = pl.DataFrame({"name": batch.columns}).select(escaped(pl.col("name"))).to_series()
        batch = flattened(batch).with_columns(escaped(cs.string()))
        batch.columns = names.to_list()
        batch.write_csv(stream, separator=separator, include_header=not number)


def _write_json_lines(frame: Frame, stream: IO[bytes]) -> None:
    for batch in _batches(frame):
        batch.write_ndjson(stream)


def _write_parquet(frame: Frame, stream: IO[bytes]) -> None:
    (frame.write_parquet if isinstance(frame, pl.DataFrame) else frame.sink_parquet)(stream)


def _write_excel(frame: Frame, stream: IO[bytes]) -> None:
    import xlsxwriter

    frame = flattened(_in_memory(frame.head(_EXCEL_ROWS + 1))).with_columns(
        cs.float().cast(pl.String).cast(pl.Float64).fill_nan(None), cs.datetime().dt.replace_time_zone(None)
    )
    longest = max((column.str.len_chars().max() or 0 for column in frame.select(cs.string())), default=0)
    if frame.height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS or longest > _EXCEL_CHARACTERS:  # type: ignore[operator]
        raise InputError(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns and "
            f"{_EXCEL_CHARACTERS:,} characters a cell. Write this table as .csv or .parquet."
        )
    too_long = [
        column.name
        for column in frame.select(cs.integer())
        if (column.cast(pl.Float64).abs() >= 10**_EXCEL_DIGITS).any()
    ]
    frame = frame.cast(dict.fromkeys(too_long, pl.String))
    options = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    packed = io.BytesIO()  # a zip file that fails halfway complains again when it is collected
    with tempfile.TemporaryDirectory() as scratch:
        workbook = xlsxwriter.Workbook(packed, options | {"tmpdir": scratch})
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)  # never a formula, a link or a number
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns)
        for number, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(number, 0, row)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    stream.write(packed.getbuffer())


_TEXT_WRITERS: dict[str, Callable[[Frame, Any], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
_BINARY_WRITERS: dict[str, Callable[[Frame, Any], None]] = {
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}


def _writer_for(path: Path | str) -> Callable[[Frame, Any], None]:
    suffix = Path(path).suffix.lower()
    writers = _TEXT_WRITERS | _BINARY_WRITERS
    writer = _TEXT_WRITERS.get(format_of(Path(path))) if suffix in COMPRESSORS else writers.get(suffix)
    if suffix in EXTENSIONS:
        raise InputError(f"{path} would be a database. {_NAME_A_TABLE}")
    if writer is None:
        raise InputError(
            f"{path}: the extension picks the format, and this one names none. Use {', '.join(writers)}; "
            f"the text formats may end in {', '.join(COMPRESSORS)}. For a folder of Parquet, end it in /."
        )
    return writer


def _file_to_replace(output: Any) -> Path:
    if address := address_of(output):
        raise InputError(f"{address.database} is a database, and is never replaced. {_NAME_A_TABLE}")
    return Path(output).expanduser()


def _holds_input(path: Path, source: Any) -> bool:
    if isinstance(source, Mapping):
        return any(_holds_input(path, one) for one in source.values())
    if not isinstance(source, str | os.PathLike) or is_url(os.fspath(source)):
        return False
    source = Path(source).expanduser()
    return is_table_of(path, source) if source.is_dir() else _same_file(path, source)


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _is_stream(path: Path) -> bool:
    """A device or a pipe is written in place: a rename would replace it."""
    return path.is_char_device() or path.is_fifo()


@contextmanager
def reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(
            f"{path} cannot be written: the folder {path.parent} does not exist. Create it."
        ) from error
    except (OSError, pl.exceptions.ComputeError) as error:  # Polars wraps some of the system's errors
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be written: {reason}. Make room, or choose another place."
        ) from error
