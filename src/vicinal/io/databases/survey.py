"""What is known so far about a database that is being read."""

from dataclasses import dataclass, field

from vicinal.errors import InputError
from vicinal.graph.database import Link
from vicinal.graph.schema import Schema
from vicinal.io.databases.drafts import Columns, Draft, Drafts
from vicinal.io.databases.links import Reference
from vicinal.io.databases.opened import Opened
from vicinal.io.databases.times import Chosen
from vicinal.io.formats.base import Table

IGNORED = "--ignore names it"


@dataclass
class Survey:
    """
    Attributes:
        repeats: `schema` is that of training, so nothing is inferred.
        is_plain: the input is a node table and an edge table.
        file: the labels, if they are in a table of their own. Its `file_ids` name the rows, if evident.
        keyed: the tables whose key, or lack of one, is declared.
        faulty_keys: by table, what is wrong with its key. It matters only if the key is needed.
        table: the table to label, once it is known.
        versions: a table that lists each of its ids at many moments.
        earlier: under `--as-of`, the dated tables without their later rows, until the links are found.
        listed: how many rows the node table had, if the edges added to them.
        link_entries, times: the choices made, for the schema.
        left_out: by table, why it is not read.
    """

    schema: Schema
    set_aside: list[str]
    repeats: bool
    source: Opened
    is_plain: bool
    drafts: Drafts
    file: Table | None = None
    file_ids: Columns = ()
    faulty_keys: dict[str, InputError] = field(default_factory=dict)
    keyed: set[str] = field(default_factory=set)
    table: Draft | None = None
    versions: Draft | None = None
    earlier: Drafts = field(default_factory=dict)
    listed: int | None = None
    references: list[Reference] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    link_entries: list[str] = field(default_factory=list)
    times: Chosen = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def given(self) -> list[Draft]:
        """The tables that the source has, by name: not those made of a column's distinct values."""
        return [draft for name, draft in sorted(self.drafts.items()) if name in self.source.tables]

    def leave_out(self, table: str, why: str) -> None:
        self.left_out[table] = why
        self.drafts.pop(table, None)
        self.references = [one for one in self.references if table not in (one.child, one.parent)]
