"""Folders as outputs, and s3:// URLs. A file system in memory stands in for S3."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from parts import in_parts
from polars.testing import assert_frame_equal

import vicinal as library
from vicinal.errors import InputError
from vicinal.io import writing
from vicinal.io.formats.opening import read_table

FRAME = pl.DataFrame({"id": range(25), "label": "a"})
OPTIONS = "--label label --model lr --no-estimate"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(writing, "_PART_CELLS", 20)


@pytest.fixture
def bucket(demo, monkeypatch):
    """Hold the example in s3://data. Afterwards, no copy of anything may be left."""
    memory = pytest.importorskip("fsspec.implementations.memory").MemoryFileSystem
    monkeypatch.setattr(memory, "store", {})
    monkeypatch.setattr(memory, "pseudo_dirs", [""])
    monkeypatch.setitem(sys.modules, "s3fs", SimpleNamespace(S3FileSystem=memory))
    (scratch := demo / "scratch").mkdir()
    monkeypatch.setattr("vicinal.runtime.scratch._usual_root", lambda: scratch)
    for name in ("nodes.csv", "edges.csv", "truth.csv"):
        memory().put_file(name, f"data/{name}")
    yield memory()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("frame", [FRAME, FRAME.lazy(), FRAME.clear()], ids=["frame", "scan", "empty"])
def test_a_folder_gets_parquet_parts(tmp_path, frame, exists):
    writing.write_table(frame, tmp_path if exists else f"{tmp_path}/new/")
    folder, frame = tmp_path if exists else tmp_path / "new", frame.lazy().collect()
    assert len(list(folder.iterdir())) == (4 if frame.height else 2)
    assert_frame_equal(pl.read_parquet(folder), frame)
    assert_frame_equal(read_table(folder), frame)
    with pytest.raises(InputError, match="is not empty"):
        writing.check_output(folder, table=True)


@pytest.mark.parametrize("name", ["", "new/"])
def test_a_folder_is_written_whole_or_not_at_all(tmp_path, monkeypatch, name):
    def fail_at_the_last(batch, _):
        if batch.height < 10:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(writing, "_write_parquet", fail_at_the_last)
    with pytest.raises(InputError, match="No space"):
        writing.write_table(FRAME, f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())


def test_the_commands_write_a_folder_and_read_it(vicinal, monkeypatch):
    monkeypatch.setattr(writing, "_PART_CELLS", 1000)
    assert vicinal(f"predict nodes.csv edges.csv {OPTIONS} -o out/").status == 0
    assert Path("out/part-00001.parquet").exists()
    assert "Scored" in vicinal("score out truth.csv").out
    assert "is a file" in vicinal(f"predict nodes.csv edges.csv {OPTIONS} -o truth.csv/").err


def test_every_input_and_output_may_be_on_s3(vicinal, bucket, monkeypatch):
    monkeypatch.setattr(writing, "_PART_CELLS", 1000)
    edges, nodes = pl.read_csv("edges.csv"), pl.read_csv("nodes.csv")
    writing.write_table(edges, "s3://data/edges/")
    writing.write_table(nodes.select("id", "label"), "s3://data/labels.csv.gz")
    writing.write_table(nodes.drop("label"), "s3://data/bare.parquet")
    graph = "s3://data/bare.parquet s3://data/edges --labels s3://data/labels.csv.gz"
    outputs = "-o s3://data/out.csv --save s3://data/m.vicinal --summary s3://data/summary.json"
    run = vicinal(f"predict {graph} {OPTIONS} {outputs}")
    assert "Wrote s3://data/out.csv, s3://data/summary.json, s3://data/m.vicinal." in run.err
    assert json.loads(bucket.cat("data/summary.json"))["edges"] == edges.height
    bucket.get("data/", "copy/", recursive=True)
    vicinal(f"predict {graph.replace('s3://data', 'copy')} {OPTIONS} --save m.vicinal")
    assert bucket.cat("data/out.csv") == Path("predictions.csv").read_bytes()
    assert bucket.cat("data/m.vicinal") == Path("m.vicinal").read_bytes()
    with in_parts():
        assert vicinal(f"apply s3://data/m.vicinal {graph} -o s3://data/parts/").status == 0
    assert bucket.exists("data/parts/_SUCCESS")
    assert library.score("s3://data/parts/", "s3://data/truth.csv")["accuracy"] == pytest.approx(
        library.score("predictions.csv", "truth.csv")["accuracy"]
    )
    assert not [name for name in bucket.find("data") if ".vicinal-" in name]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("s3://data/absent.csv", "s3://data/absent.csv cannot be read: there is no such file"),
        ("s3://data/nodes.csv --id absent", "s3://data/nodes.csv"),
        ("s3://data/nodes.csv -o s3://data/nodes.csv", "also an input"),
        ("nodes.csv -o s3://data/", "is not empty"),
        ("nodes.csv -o s3://data/out.doc", "s3://data/out.doc: the extension"),
        ("nodes.csv -o s3://data/new/ --output-table t", "adds no table on S3"),
        ("nodes.csv --summary s3://data/new/", "is a folder"),
        ("s3://data/nodes.csv?X-Amz-Signature=SECRET", "holds a bucket"),
        ("nodes.csv -o s3://KEY:SECRET@data/out/", "holds a bucket"),
        ("s3://SECRET:SEC/RET@data/nodes.csv", "holds a bucket"),
        ("nodes.csv --labels s3://data/truth.csv?X-Amz-Signature=SECRET", "holds a bucket"),
    ],
)
def test_faults_name_the_url_and_no_credential(vicinal, bucket, arguments, message):
    run = vicinal(f"predict {arguments} {OPTIONS}")
    assert (run.status, message in run.err, "SEC" in run.err) == (2, True, False)


def test_a_failed_upload_is_undone_and_quotes_nothing(bucket, monkeypatch):
    put = type(bucket).put_file

    def refuse_the_last(store, path, key):
        if key.endswith("part-00000.parquet"):
            raise PermissionError("the token SECRET has expired")
        put(store, path, key)

    monkeypatch.setattr(type(bucket), "put_file", refuse_the_last)
    with pytest.raises(InputError, match="access was denied") as caught:
        writing.write_table(FRAME, "s3://data/out/")
    assert "SECRET" not in str(caught.value)
    assert not bucket.find("data/out")


def test_the_extra_is_named(vicinal, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert "needs the 's3' extra" in vicinal(f"predict s3://data/nodes.csv {OPTIONS}").err
