"""What GraphML, GEXF, GML, Excel, Parquet and pandas mean by their rarer forms."""

from datetime import UTC, date, datetime, time

import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from inputs import assert_same, from_text, labels, links, saved

import vicinal
from vicinal import Graph, InputError


def graphml(folder, keys, body, edges="undirected", encoding="utf-8"):
    text = (
        f'<?xml version="1.0" encoding="{encoding}"?><graphml xmlns:y="http://www.yworks.com/xml/graphml">'
        f'{keys}<graph edgedefault="{edges}">{body}</graph></graphml>'
    )
    return saved(folder, text, "graphml", encoding)


def gexf(folder, attributes, nodes):
    text = f"<gexf><graph><attributes>{attributes}</attributes><nodes>{nodes}</nodes></graph></gexf>"
    return saved(folder, text, "gexf")


def test_graphmls_empty_data_is_not_the_default(tmp_path):
    key = '<key id="k" for="node" attr.name="kind"><default>plain</default></key>'
    path = graphml(tmp_path, key, '<node id="a"><data key="k"/></node><node id="b"/>')
    assert labels(Graph.from_tables(path, label="kind")) == [None, "plain"]


@pytest.mark.parametrize(("default", "flag"), [("undirected", "1"), ("directed", "0")])
def test_graphmls_directed_may_be_a_digit(tmp_path, default, flag):
    body = f'<node id="a"/><node id="b"/><edge source="a" target="b" directed="{flag}"/>'
    assert Graph.from_tables(graphml(tmp_path, "", body, default)).outgoing.tolist() == [1, flag == "0"]


@pytest.mark.parametrize(("outer", "inner"), [("undirected", "directed"), ("directed", "undirected")])
def test_a_nested_edgedefault_stays_inside(tmp_path, outer, inner):
    body = f'<node id="a"><graph edgedefault="{inner}"><node id="b"/></graph></node>'
    body += '<edge source="b" target="a"/>'
    outgoing = Graph.from_tables(graphml(tmp_path, "", body, outer)).outgoing
    assert outgoing is None if outer == "undirected" else outgoing.tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["Shift_JIS", "EUC-JP", "GB2312", "Big5", "UTF-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    assert Graph.from_tables(graphml(tmp_path, "", '<node id="日本"/>', encoding=encoding)).ids[0] == "日本"


@pytest.mark.parametrize(("names", "kept"), [("label x y size r g b", ["label"]), ("x y", ["x", "y"])])
def test_gephis_layout_is_no_attribute(tmp_path, names, kept):
    keys = "".join(f'<key id="{name}" attr.name="{name}" for="node"/>' for name in names.split())
    data = "".join(f'<data key="{name}">1</data>' for name in names.split())
    graph = Graph.from_tables(graphml(tmp_path, keys, f'<node id="a">{data}</node>'))
    assert graph.attributes.columns == kept
    assert ("'x', 'y'" in "".join(graph.notes)) == ("x" not in kept)


def test_the_names_that_yed_draws_come_back_with_the_predictions(tmp_path):
    names = ["Ann", "Bob", "007", None, "Ann", "Eve"]
    nodes = "".join(
        f'<node id="n{id}"><data key="k">{"xxyy  "[id]}</data><data key="g"><y:ShapeNode>'
        f"<y:NodeLabel>{name or ''}</y:NodeLabel></y:ShapeNode></data></node>"
        f'<edge source="n{id}" target="n{(id + 1) % 6}"/>'
        for id, name in enumerate(names)
    )
    path = graphml(tmp_path, '<key id="k" attr.name="kind"/><key id="g" yfiles.type="nodegraphics"/>', nodes)
    result = vicinal.predict(path, label="kind", model="lp")
    assert result.predictions.select("id", "node name").rows() == [(f"n{n}", names[n]) for n in range(6)]
    assert result.graph.attributes.columns == []


def test_a_node_table_may_go_by_the_names_that_yed_draws(tmp_path):
    node = (
        '<node id="n{}"><data key="g"><y:ShapeNode><y:NodeLabel>{}</y:NodeLabel></y:ShapeNode></data></node>'
    )
    body = node.format(0, "Ann") + node.format(1, "Bob") + '<edge source="n0" target="n1"/>'
    assert links(Graph.from_tables({"id": ["Bob", "Ann"]}, graphml(tmp_path, "", body))) == {
        ("Bob", "Ann"): 1
    }


@pytest.mark.parametrize("titles", [["0", "1", "1", "0"], ["a", "1", "b", "b"], ["0", "1", "two", "three"]])
def test_a_gexf_label_may_equal_its_id(tmp_path, titles):
    nodes = "".join(f'<node id="{id}" label="{title}"/>' for id, title in enumerate(titles))
    assert list(map(str, labels(Graph.from_tables(gexf(tmp_path, "", nodes), label="label")))) == titles


@pytest.mark.parametrize("classes", [["x", "y", "x", None], ["x", "y", None], [1, None, 0, 1, 0, None]])
def test_the_id_that_networkx_writes_for_no_label_is_no_class(tmp_path, classes):
    network = nx.empty_graph(len(classes))
    nx.set_node_attributes(network, {id: one for id, one in enumerate(classes) if one is not None}, "label")
    nx.write_gexf(network, tmp_path / "graph.gexf")
    found = labels(Graph.from_tables(tmp_path / "graph.gexf", label="label"))
    assert found[2:] == classes[2:]
    assert found[1] == classes[1]


@pytest.mark.parametrize(
    ("current", "past"),
    [
        ('start="10"', 'start="2" end="9"'),
        ('start="10" end="11"', 'start="2" endopen="10"'),
        ('start="2010-01-01"', 'end="2009-12-31"'),
        ('timestamp="2010-01-01T00:00:00Z"', 'timestamp="2009-06-01T00:00:00Z"'),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_dynamic_attribute_has_its_current_value(tmp_path, current, past, step):
    values = [f'<attvalue for="0" value="now" {current}/>', f'<attvalue for="0" value="then" {past}/>'][
        ::step
    ]
    path = gexf(
        tmp_path,
        '<attribute id="0" title="k"/>',
        f'<node id="a"><attvalues>{"".join(values)}</attvalues></node>',
    )
    assert Graph.from_tables(path).attributes["k"].to_list() == ["now"]


@pytest.mark.parametrize(
    ("kind", "text", "items"),
    [
        ("liststring", "a b|c", ["a b", "c"]),
        ("liststring", "[a, 'b, c']", ["a", "b, c"]),
        ("liststring", "alone", ["alone"]),
        ("listdouble", "[0.5, 2]", [0.5, 2]),
    ],
)
def test_gexfs_lists(tmp_path, kind, text, items):
    node = f'<node id="a"><attvalues><attvalue for="0" value="{text}"/></attvalues></node>'
    path = gexf(tmp_path, f'<attribute id="0" title="k" type="{kind}"/>', node)
    assert Graph.from_tables(path).attributes["k"].to_list() == [items]


def test_gml_unescapes_whole_entities_only(tmp_path):
    text = 'graph [ node [ id 1 url "?a=1&copy=1&amp;b&#233;&eacute;&copyright;" ] ]'
    assert (
        Graph.from_tables(saved(tmp_path, text, "gml")).attributes["url"][0] == "?a=1&copy=1&béé&copyright;"
    )


def test_gmls_lists_and_blocks(tmp_path):
    columns = {
        "tags": [["a"], ["it's, so", "c"], []],
        "vector": [[0.5], [1.5], [2.0]],
        "home.floor": [0, 1, 2],
    }
    network = nx.Graph()
    for node in range(3):
        network.add_node(
            node, tags=columns["tags"][node], vector=columns["vector"][node], home={"floor": node}
        )
    nx.write_gml(network, tmp_path / "graph.gml")
    assert Graph.from_tables(tmp_path / "graph.gml").attributes.to_dict(as_series=False) == columns


def workbook(folder, rows):
    with xlsxwriter.Workbook(folder / "nodes.xlsx") as book:
        sheet = book.add_worksheet()
        formats = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            time: book.add_format({"num_format": "hh:mm"}),
        }
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell, formats.get(type(cell)))
    return folder / "nodes.xlsx"


def test_excels_values_are_exact_beside_words(tmp_path):
    rows = [
        ["id", "x", "day", "at", "late"],
        ["007", 1.23e-11, date(2024, 1, 2), time(8, 30), time(8, 30)],
        [7, 1 / 4096, date(2024, 1, 3), time(0, 1), time(0, 0)],
        [8, "?", "?", None, "?"],
    ]
    graph = Graph.from_tables(workbook(tmp_path, rows))
    assert graph.ids.to_list() == ["007", "7", "8"]
    assert graph.attributes.rows() == [
        (1.23e-11, date(2024, 1, 2), 30600, 30600),
        (1 / 4096, date(2024, 1, 3), 60, 0),
        (None, None, None, None),
    ]


@pytest.mark.parametrize("unlabelled", ["", "None"])
def test_excels_labels_read_as_those_of_the_same_csv(tmp_path, unlabelled):
    path = workbook(tmp_path, [["id", "label"], [1, 1], [2, 2], [3, "None"]])
    options = {"label": "label", "unlabelled": unlabelled}
    assert_same(
        Graph.from_tables(path, **options), from_text(tmp_path, "id,label\n1,1\n2,2\n3,None\n", **options)
    )
    with pytest.raises(InputError, match="None"):
        Graph.from_tables(path, label="label")


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "string", "category", "int64[pyarrow]"])
def test_pandas_extension_arrays(dtype):
    values = pd.Series([1, None, 2], dtype="Int64").astype(dtype).values
    full = pd.Series([4, 5, 6]).astype(dtype).values
    from_arrays = Graph.from_arrays([[0, 1], [1, 2], [0, 2]], labels=values, ids=full, edge_types=full)
    from_columns = Graph.from_tables({"id": full, "label": values}, label="label")
    for graph in (from_arrays, from_columns):
        assert [label and float(label) for label in labels(graph)] == [1, None, 2]
        assert list(map(float, graph.ids)) == [4, 5, 6]


def test_a_parquet_folder_as_spark_and_hive_leave_it(tmp_path):
    folder = tmp_path / "run=1" / "nodes [all]"
    for id, name in enumerate(
        ["side=a/part-0.snappy.parquet", "side=b/000000_0", "_temporary/0/part.parquet"]
    ):
        (folder / name).parent.mkdir(parents=True)
        pl.DataFrame({"id": [id]}).write_parquet(folder / name)
    (folder / "_SUCCESS").touch()
    (folder / "side=a" / ".part-0.snappy.parquet.crc").write_bytes(b"crc\0")
    graph = Graph.from_tables(folder, pl.DataFrame({"source": [0], "target": [1]}), label="side")
    assert (links(graph), labels(graph)) == ({(0, 1): 1}, ["a", "b"])


def test_a_time_zone_given_as_an_offset(tmp_path):
    table = pa.table({"id": [1], "seen": pa.array([0], pa.timestamp("ms", "+05:30"))})
    pq.write_table(table, tmp_path / "nodes.parquet")
    for source in (table, tmp_path / "nodes.parquet"):
        assert Graph.from_tables(source).attributes["seen"][0] == datetime(1970, 1, 1, tzinfo=UTC)


def test_a_model_that_learnt_from_a_layout_still_gets_it(tmp_path):
    drawn = nx.cycle_graph(20)
    for id, values in drawn.nodes.items():
        values.update(
            dict.fromkeys(["x", "y", "size", "r", "g", "b"], id * 1.5), side="pq"[id < 10] * (id % 4 > 0)
        )
    nx.write_graphml(drawn, path := tmp_path / "drawn.graphml")
    result = vicinal.predict(path, label="side", model="lr", keep=["x"])
    vicinal.save(result, tmp_path / "model")
    assert result.graph.attributes.columns == ["x"]
    assert vicinal.apply(tmp_path / "model", path).predictions.equals(result.predictions)
