"""The keys, links and times of public databases, where a copy of them is at hand."""

import json
import os
from pathlib import Path

import pytest

from vicinal.graph.schema import Schema
from vicinal.io.databases.reading import read_database

TASKS = Path(os.environ.get("VICINAL_TASKS", Path(__file__).parents[4] / "shared" / "tasks"))


@pytest.mark.parametrize(
    "name",
    ["tables/acm", "tables/dblp", "tables/freebase", "timed/bitcoin", "timed/f1", "timed/stack"],
)
def test_the_labels_alone_give_the_published_schema(name):
    folder = TASKS / name
    if not folder.is_dir():
        pytest.skip("Set VICINAL_TASKS to the folder of tasks.")
    right = json.loads((folder / "schema.json").read_text())
    task, about = next(iter(right["tasks"].items()))
    schema = Schema(label="label", as_of="as_of" if right["times"] else None)
    database, cases, _ = read_database(folder / "tables", None, folder / f"{task}.parquet", schema, [])
    tables = database.tables.items()
    assert {name: "+".join(table.key.columns) for name, table in tables if table.key.width} == right["keys"]
    assert {link.name: link.parent for link in database.links} == right["links"]
    assert {name: table.time_name for name, table in tables if table.time_name} == right["times"]
    assert cases.table == about["table"]
