import bz2
import gzip
import lzma
import zipfile
from importlib import import_module

import polars as pl
import pytest
import xlsxwriter
from inputs import assert_same, from_text, labels, links, saved

from vicinal import Graph, InputError
from vicinal.io.formats import files, headers
from vicinal.io.formats.files import decoded
from vicinal.io.formats.opening import read_table

CLEAN = "id,label,size,city\n1,café,1.5,Köln\n2,,20.25,São Paulo\n3,tea,,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "semicolons and decimal commas": (SEMICOLONS, "utf-8"),
    "a separator line": ("sep=;\n" + SEMICOLONS, "cp1252"),
    "tabs": (CLEAN.replace(",", "\t"), "utf-16"),
    "pipes": (CLEAN.replace(",", "|"), "utf-8"),
    "a byte-order mark": (CLEAN, "utf-8-sig"),
    "Windows": (CLEAN.replace("\n", "\r\n"), "cp1252"),
    "carriage returns": (CLEAN.replace("\n", "\r"), "utf-8"),
    "a title": ("Customers\nExported 1 May, 2024\n\n" + CLEAN, "utf-8"),
    "a row of group names": ("Who,,What,More\n" + CLEAN, "utf-8"),
    "Markdown's fence": (f"```csv\n{CLEAN}```\n", "utf-8"),
    "a padded title": ("Customers;;;\n;;;\n" + SEMICOLONS, "utf-8"),
    "comments": ("# made by hand, in May, for you, again\n" + CLEAN + "# the end\n", "utf-8"),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"), "utf-8"),
    "stray spaces and case": (CLEAN.replace("id,label,size", " ID ,Label , size"), "utf-8"),
    "spaces after commas": (CLEAN.replace(",", ", ").replace("Köln", '"Köln"'), "utf-8"),
    "trailing separators": (CLEAN.replace("\n", ",\n"), "utf-8"),
    "trailing separators below the header": (CLEAN.replace("\n", ",\n").replace("city,", "city"), "utf-8"),
    "short rows": (CLEAN.replace("tea,,", "tea"), "utf-8"),
    "files joined end to end": (CLEAN.replace("\n3,", "\nid,label,size,city\n3,"), "utf-8"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_messy_file_reads_as_the_clean_one(tmp_path, name):
    text, encoding = VARIANTS[name]
    graph = Graph.from_tables(saved(tmp_path, text, encoding=encoding), label="label")
    assert (graph.ids.to_list(), labels(graph)) == ([1, 2, 3], ["café", None, "tea"])
    assert graph.attributes.to_dict(as_series=False) == {
        "size": [1.5, 20.25, None],
        "city": ["Köln", "São Paulo", None],
    }
    assert graph.notes == ()


@pytest.mark.parametrize(
    ("extension", "codec"),
    [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", import_module(files.COMPRESSORS[".zst"]))],
)
def test_compressed_files(tmp_path, extension, codec):
    path = tmp_path / f"nodes [1].csv.{extension}"
    path.write_bytes(codec.compress(SEMICOLONS.encode("utf-16")))
    assert_same(Graph.from_tables(path), from_text(tmp_path, CLEAN))
    path.write_bytes(codec.compress(CLEAN.encode() * 5000)[:-12])
    with pytest.raises(InputError, match="cannot be unpacked"):
        Graph.from_tables(path)


def test_a_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "nodes.zip", "w") as archive:
        archive.writestr("nodes.csv", CLEAN)
    assert_same(Graph.from_tables(tmp_path / "nodes.zip"), from_text(tmp_path, CLEAN))


def test_a_windows_letter_far_down_a_file(tmp_path):
    text = "id,name\n" + f"1,{'a' * 99}\n" * 45_000 + "2,Zoë\n"
    assert read_table(saved(tmp_path, text, encoding="cp1252")).row(-1) == (2, "Zoë")


def test_quotes(tmp_path):
    text = 'id,x\n1,"a, ""b""\nc"\n2,5" disk\n3,z\n4,3" disk\n'
    assert read_table(saved(tmp_path, text))["x"].to_list() == ['a, "b"\nc', '5" disk', "z", '3" disk']


@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.parametrize(
    ("fault", "message"), [("9,a,b,c", "has 4 cells"), ('9,"a,b\n10,c,d', "has a quote")]
)
def test_a_broken_row_is_named(tmp_path, rows, fault, message):
    text = "id,x,y\n" + "".join(f"{n + 20},a,b\n" for n in range(rows)) + fault + "\n"
    with pytest.raises(InputError, match=f"line {rows + 2} {message}"):
        from_text(tmp_path, text, ignore=["y"])


def test_rs_row_names(tmp_path):
    graph = from_text(tmp_path, '"id","x"\n"1","a",5\n"2","b",NA\n')
    assert (graph.ids.to_list(), graph.attributes.rows()) == (["a", "b"], [(5,), (None,)])


def test_a_workbook_with_a_title_and_a_sheet_for_each_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "graph.xlsx") as workbook:
        sheets = {
            "About": [["Made in May"]],
            "Edges": [["Source", "Target"], [7, "007"]],
            "Nodes": [
                [],
                ["Customers"],
                [],
                ["ID ", "label", "x"],
                [7, 1, 0.123456789012],
                [],
                ["007", 0, "n/a"],
            ],
        }
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    graph = Graph.from_tables(tmp_path / "graph.xlsx", label="label")
    assert (links(graph), labels(graph)) == ({("7", "007"): 1}, [1, 0])
    assert graph.attributes["x"].to_list() == [pytest.approx(0.123456789012), None]


def test_json_lines_as_python_writes_them(tmp_path):
    text = '{"id": "1", "x": NaN, "at": {"y": 1}}\n\n{"id": "2", "x": 2.5, "late": true}\n'
    table = read_table(saved(tmp_path, text, "jsonl", "utf-8-sig"))
    assert table.to_dict(as_series=False) == {
        "id": ["1", "2"],
        "x": [None, 2.5],
        "at.y": [1, None],
        "late": [None, True],
    }


@pytest.mark.parametrize("ids", [[1, "a"], [2**64 + 1, 2**64 + 2], [2**63 + 1, 1]])
def test_json_ids_are_not_rounded_or_lost(tmp_path, ids):
    text = "".join(f'{{"id": {id!r}}}\n'.replace("'", '"') for id in ids)
    assert read_table(saved(tmp_path, text, "jsonl"))["id"].cast(pl.String).to_list() == list(map(str, ids))


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        ("jsonl", '{"id": 1}\n{"id": }\n', "line 2 is not JSON"),
        ("jsonl", "1\n2\n", "not objects"),
        ("jsonl", '{"id": ' + "[" * 5000 + "]" * 5000 + "}", "levels deep"),
        ("parquet", "id,x\n1,2\n", "cannot be read"),
        ("xlsx", "id,x\n1,2\n", "cannot be read"),
        ("csv", "PAR1\0\0\0\x15\0\1", "not text"),
        ("npz", "", "from_arrays"),
        ("csv", ",".join(f"c{n}" for n in range(headers.MAX_COLUMNS + 1)), "limit is 100,000"),
    ],
    ids=lambda value: value[:12].replace("\0", ""),
)
def test_bad_files_get_a_message(tmp_path, extension, text, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(saved(tmp_path, text, extension))


@pytest.mark.parametrize("name", ["nodes.csv.gz", "nodes.xlsx"])
def test_a_file_that_expands_too_far_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "FREE_EXPANSION_BYTES", 2**20)
    if name.endswith("gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"0" * 2**22))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sheet.xml", b"0" * 2**22)
    with pytest.raises(InputError, match="500 times its size"):
        Graph.from_tables(tmp_path / name)


def test_column_names_are_never_patterns(tmp_path):
    graph = from_text(tmp_path, "id,*,^a.*$,misfit,index\n1,5,x,0.5,a\n2,6,y,,a\n", label="^a.*$")
    assert (labels(graph), graph.attributes.rows()) == (["x", "y"], [(5, 0.5, "a"), (6, None, "a")])


def test_a_tsv_file_whose_quotes_mean_nothing(tmp_path):
    table = read_table(saved(tmp_path, 'id\tx\n1\t"Hi" she said\n2\t"so\n3\tz\n', "tsv"))
    assert table["x"].to_list() == ['"Hi" she said', '"so', "z"]


@pytest.mark.parametrize("names", [("Links", "People"), ("Sheet1", "Sheet2")])
def test_a_workbooks_edges_are_found_by_the_sheets_name_or_header(tmp_path, names):
    sheets = [[["from", "to"], ["a", "b"]], [["id", "label"], ["a", "x"], ["b", "y"]]]
    with xlsxwriter.Workbook(tmp_path / "graph.xlsx") as workbook:
        for name, rows in zip(names, sheets, strict=True):
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    graph = Graph.from_tables(tmp_path / "graph.xlsx", label="label")
    assert (links(graph), labels(graph)) == ({("a", "b"): 1}, ["x", "y"])


@pytest.mark.parametrize("text", ["id,label\n½日,0\n", "id,label\nüaΩ,0\néßü,1\n"])
def test_valid_utf_8_is_read_as_such_however_unlike_prose(text, tmp_path):
    assert decoded(text.encode(), tmp_path) == text
