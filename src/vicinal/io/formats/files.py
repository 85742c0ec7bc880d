"""From a path to its bytes and its text."""

import importlib
import math
import os
import re
import sys
import zipfile
from collections import Counter
from pathlib import Path
from typing import IO

from vicinal.errors import InputError, suggest

PathLike = str | os.PathLike[str]

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".parquet", ".pq", ".arrow", ".feather", ".jsonl", ".ndjson", *WORKBOOKS)
_PERHAPS_TABLES = (".json", ".txt", ".tab", ".psv", ".dat", ".edges", ".edgelist")
_ABOUT_THE_DATA = r"(?i)(readme|licen[cs]e|citation|changelog|schema|manifest|metadata|datapackage)\b"
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 256 * 2**20  # any file may unpack to this much
_BLOCK_BYTES = 2**24


def format_of(path: Path) -> str:
    """Return the extension that names the format: ".csv" for "Nodes.CSV.gz"."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (*COMPRESSORS, ".zip")


def existing_file(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        beside = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        raise InputError(
            f"{path}: no such file. {suggest(path.name, beside) if beside else 'Check the path.'}"
        )
    if path.is_dir() and not table_files(path):
        raise InputError(f"{path} is a folder, and holds no tables. Name a file.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} may not be read. Check its permissions.")
    return path


def parquet_parts(folder: Path) -> list[Path]:
    """Return a folder's Parquet files, whatever their names."""
    return list(filter(_is_parquet, _visible_files(folder)))


def table_files(folder: Path) -> list[Path]:
    """Return the files that hold tables, in a folder and below it."""
    return [path for path in _visible_files(folder) if _holds_table(path)]


def _visible_files(folder: Path) -> list[Path]:
    """Leave out hidden files, those that Spark and Hive hide, and the lock files of Office."""
    files = []
    for entry in sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else ():
        if entry.name[0] not in "._~" or "=" in entry.name:
            is_folder = entry.is_dir() and not entry.is_symlink()  # a link could lead in a circle
            files += _visible_files(entry) if is_folder else [entry] * entry.is_file()
    return files


def _is_parquet(path: Path) -> bool:
    return format_of(path) == ".parquet" or (os.access(path, os.R_OK) and as_bytes(path, 4) == b"PAR1")


def _holds_table(path: Path) -> bool:
    extension = format_of(path)
    if extension in TABLES:
        return path.stat().st_size > 0
    if extension not in _PERHAPS_TABLES or re.match(_ABOUT_THE_DATA, path.name):
        return _is_parquet(path)
    start = first_bytes(path, 2**16).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if extension == ".json":
        return bool(re.match(rb"\[\s*\{|\{.*\}\s*\n\{", start))
    lines = [line for line in start.splitlines()[:50] if line.strip() and line[:1] not in b"#%"]
    counts = (Counter(filter(None, (line.count(mark) for line in lines))) for mark in b",;\t| ")
    return any(max(seen.values(), default=0) >= max(2, 0.7 * len(lines)) for seen in counts)


def content(path: Path) -> Path | bytes:
    """Return a plain file's path, so that it can be streamed, or else the bytes that it unpacks to."""
    if not is_compressed(path):
        return path if path.is_file() else path.read_bytes()  # a pipe can be read only once
    blocks: list[bytes] = []
    try:
        with _unpacking(path) as stream:
            while block := stream.read(_BLOCK_BYTES):
                blocks.append(block)
                check_expansion(path, sum(map(len, blocks)))
    except InputError:
        raise
    except Exception as error:  # each codec has errors of its own
        raise InputError(f"{path} cannot be unpacked: {error}. Copy or compress it again.") from error
    return b"".join(blocks)


def as_bytes(data: Path | bytes, size: int = -1) -> bytes:
    """Return the first `size` bytes of what `content` gave, or all."""
    if isinstance(data, bytes):
        return data if size < 0 else data[:size]
    with data.open("rb") as stream:
        return stream.read(size)


def first_bytes(path: Path, size: int = 2**16) -> bytes:
    """Return the start of a file, unpacked; of a pipe or a damaged archive, nothing."""
    if not (path.is_file() and is_compressed(path)):
        return as_bytes(path, size) if path.is_file() else b""
    try:
        with _unpacking(path) as stream:
            return stream.read(size)
    except Exception:  # reading the whole file gives the message
        return b""


def text_of(path: Path) -> str:
    return decoded(as_bytes(content(path)), path)


def lines_of(path: Path) -> list[str]:
    return re.split(r"\r\n?|\n", text_of(path))


def decoded(raw: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    matches = from_bytes(raw, cp_isolation=encodings, threshold=math.inf)  # ids may look like noise
    # The library ranks by likeness to prose, and so can pass over valid UTF-8.
    match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset and b"\0" not in raw, default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def check_expansion(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it first, or save it as CSV or Parquet."
        )


def opened(path: Path) -> IO[bytes]:
    return _unpacking(path) if is_compressed(path) else path.open("rb")


def _unpacking(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return importlib.import_module(COMPRESSORS[path.suffix.lower()]).open(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it, and name the one to read.")
        return archive.open(members[0])
