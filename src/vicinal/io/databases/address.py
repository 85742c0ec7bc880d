"""Where a SQL database is: a file, or a server whose password must never be shown."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from vicinal.errors import InputError, without_password

EXTENSIONS = {
    **dict.fromkeys((".db", ".sqlite", ".sqlite3", ".db3"), "sqlite"),
    **dict.fromkeys((".duckdb", ".ddb"), "duckdb"),
}
_HEADER_BYTES = 20
_SCHEMES = {
    **{name: name for name in ("postgresql", "mysql", "sqlite", "duckdb")},
    "postgres": "postgresql",
    "mariadb": "mysql",
}
# SQLAlchemy names a driver after a plus. A `Path` keeps one slash of two.
_URL = re.compile(r"(?is)(?:jdbc:)?([a-z]\w+)(?:\+\w+)?:[/\\]/?(.*)")
# People paste passwords as they are, so the last @ before any option ends one.
_LOGIN = re.compile(r"(?s)([^:/?]*)(?::((?:(?![?&]\w+=).)*|(?!\d+[/?]).*))?@(.*)")


@dataclass(frozen=True)
class Address:
    """A database, or one of its tables. Its text is safe to print.

    Attributes:
        dialect: "sqlite", "duckdb", "postgresql" or "mysql".
        location: a path, or a URL without its password.
        table: the name after a #, as in "bank.db#cases".
    """

    dialect: str
    location: str
    table: str | None = None
    password: str | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.location + ("" if self.table is None else f"#{self.table}")

    @property
    def path(self) -> Path | None:
        return Path(self.location) if self.dialect in EXTENSIONS.values() else None

    @property
    def database(self) -> "Address":
        return replace(self, table=None)

    def censored(self, text: str) -> str:
        """Return a driver's message without the password."""
        for spelling in filter(None, [self.password, quote(self.password or "", safe="")]):
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
        return without_password(text)


def ends_as_folder(name: Any) -> bool:
    """A `Path` would drop the slash that shows it."""
    return isinstance(name, str) and name.endswith(("/", os.sep))


def is_url(text: str) -> bool:
    return bool(_URL.match(text)) and not os.path.exists(text)  # noqa: PTH110 (a name may be too long)


def s3_url(source: Any) -> str | None:
    """Return the s3:// URL that `source` is, if it is one."""
    text = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if not (is_url(text) and (found := _URL.match(text)) and found[1].lower() in ("s3", "s3a")):
        return None
    if not re.fullmatch(r"(?s)\w[\w.-]*(/.*)?", found[2]) or re.search(r"\?[\w-]+=|/\.\.(/|$)", found[2]):
        raise InputError(
            "An s3:// URL holds a bucket and a path alone, as in s3://bucket/nodes.parquet. Put credentials "
            "in the environment, or in AWS's own settings files."
        )
    return f"s3://{found[2]}"


def address_of(source: Any) -> Address | None:
    """Return the SQL database that a URL or a path names, if it names one."""
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Address) else None
    text = os.fspath(source)
    if s3_url(text):
        return None
    if not is_url(text):
        return _file(text)
    scheme, rest = _URL.match(text).groups()  # type: ignore[union-attr]
    if scheme.lower() not in _SCHEMES:
        raise InputError(
            f"vicinal does not read {scheme}:// addresses. "
            "Pass a file, or an s3://, postgresql:// or mysql:// URL."
        )
    dialect = _SCHEMES[scheme.lower()]
    if dialect not in EXTENSIONS.values():
        return _server(dialect, rest)
    path = rest.removeprefix("/").partition("?")[0]  # sqlite:///relative.db and sqlite:////absolute.db
    return _file(path) or _file(rest) or Address(dialect, path)


def _server(dialect: str, rest: str) -> Address:
    user, password = "", None
    if login := _LOGIN.fullmatch(rest):
        user, password, rest = f"{quote(unquote(login[1]), safe='')}@", login[2], login[3]
    rest, _, table = rest.partition("#")
    place, _, query = rest.partition("?")
    options = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name.lower() in ("password", "passwd", "pwd"):
            password = value
        elif "password" in name.lower():
            raise InputError(f"A URL may not hold {name}. Put it in the driver's own settings file.")
        else:
            options.append(option)
    location = f"{dialect}://{user}{place}{'?' * bool(options)}{'&'.join(options)}"
    return Address(dialect, location, unquote(table) or None, password and unquote(password))


def _file(text: str) -> Address | None:
    whole = os.path.expanduser(text)  # noqa: PTH111 (as above)
    ends = [len(whole), *(mark.start() for mark in re.finditer("#", whole))]
    end = next((end for end in ends if os.path.isfile(whole[:end])), None)  # noqa: PTH113
    dialect = None if end is None else _dialect_of(Path(whole[:end]))
    return Address(dialect, whole[:end], whole[end + 1 :] or None) if dialect and end else None


def _dialect_of(path: Path) -> str | None:
    start = header_of(path)
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" else EXTENSIONS.get(path.suffix.lower())


def header_of(path: Path) -> bytes:
    """Return a file's first bytes, or none if it may not be read.

    On POSIX, closing a file drops every lock that the process has on it. So where the caller has the database
    open, read through the caller's own descriptor.
    """
    import psutil

    real = os.path.realpath(path)
    with suppress(OSError, psutil.Error):
        for held in psutil.Process().open_files() if hasattr(os, "pread") else ():
            if held.path == real:
                return os.pread(held.fd, _HEADER_BYTES, 0)
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(_HEADER_BYTES)
    return b""
