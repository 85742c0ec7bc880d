"""Building histories on the stack database: against the peer's joins, and Featuretools on a sample.

Featuretools needs an older pandas, so FEATURETOOLS_PYTHON names the Python of an environment that has it.
"""

import os
import subprocess
import sys
from contextlib import suppress
from unittest.mock import patch

from benchmarks.common import SHARED, fastest, show
from vicinal.graph.schema import Schema
from vicinal.io.databases.reading import read_database
from vicinal.io.databases.viewing import graph_of

FOLDER = SHARED / "tasks" / "timed" / "stack"
FEATURETOOLS = """
import json, sys, time, warnings
import featuretools, pandas
warnings.simplefilter("ignore")
folder = sys.argv[1]
schema, database = json.load(open(f"{folder}/schema.json")), featuretools.EntitySet()
del schema["links"]["Posts.ParentId"]  # it takes no cycles
links = [(*child.split("."), parent) for child, parent in schema["links"].items()]
for name, key in schema["keys"].items():
    table = pandas.read_parquet(f"{folder}/tables/{name}.parquet")
    table = table.drop(columns=["LastAccessDate", "ClosedDate", "ParentId", "Title"], errors="ignore")
    table = table.fillna({column: -9 for child, column, _ in links if child == name})
    table = table.astype({column: "int64" for child, column, _ in links if child == name})
    database.add_dataframe(table, name, index=key, time_index=schema["times"][name])
for child, column, parent in links:
    database.add_relationship(parent, schema["keys"][parent], child, column)
rows = pandas.read_parquet(f"{folder}/active.parquet").iloc[:, :2].set_axis(["instance_id", "time"], axis=1)
moments = rows["time"].unique()
sample = rows[rows["time"] == moments[len(moments) // 2]]
start = time.perf_counter()
for window in (91, 364, 1456, None):
    featuretools.dfs(
        entityset=database, target_dataframe_name="Users", cutoff_time=sample, max_depth=2,
        training_window=window and f"{window} days", trans_primitives=[],
    )
print((time.perf_counter() - start) * len(rows) / len(sample))
"""


def peers_joins():
    """Return a call that runs the peer up to its first fit, on tables that are already read."""
    sys.path.insert(0, str(SHARED / "tasks"))
    import task_peers

    database = task_peers.Database(FOLDER, "active")

    def joins():
        with (
            patch.object(task_peers, "Database", return_value=database),
            patch.object(task_peers, "boosted", side_effect=InterruptedError),
            suppress(InterruptedError),
        ):
            next(task_peers.timed(FOLDER, "active"))

    return joins


def main(graphs=()):
    if not FOLDER.exists():
        return
    schema = Schema(label="label", as_of="as_of", horizon="91d")
    read = read_database(FOLDER / "tables", None, FOLDER / "active.parquet", schema, [])
    ours, joins = fastest(lambda: graph_of(*read), peers_joins(), repeats=3)
    row = {"columns": len(graph_of(*read).derived), "seconds": ours, "peer's joins over ours": joins / ours}
    if python := os.environ.get("FEATURETOOLS_PYTHON"):
        output = subprocess.run([python, "-c", FEATURETOOLS, FOLDER], check=True, capture_output=True).stdout
        row["Featuretools, from one moment, over ours"] = float(output.split()[-1]) / ours
    show([row])


if __name__ == "__main__":
    main()
