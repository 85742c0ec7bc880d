"""What every source of several tables comes to."""

from dataclasses import dataclass, field
from typing import Any

from vicinal.io.formats.base import Table

# A child table, its columns, the parent table, and the parent's columns in the same order.
DeclaredLink = tuple[str, tuple[str, ...], str, tuple[str, ...]]


@dataclass(frozen=True)
class Opened:
    """Tables whose columns are known and whose cells may not yet be read, with what their source declares.

    Attributes:
        name: what messages call it. It holds no password.
        keys: primary keys, by table.
        links: foreign keys.
        views: those of the tables that are views of others.
        notes: what the user should know about what was passed over.
        origins: by table, the path, frame or address at which it can be opened alone.
    """

    name: str
    tables: dict[str, Table]
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    links: list[DeclaredLink] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    views: frozenset[str] = frozenset()
    origins: dict[str, Any] = field(default_factory=dict)
