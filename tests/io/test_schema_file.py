import tomllib
from datetime import date

import pytest
from inputs import assert_same, labels, links, saved

import vicinal
from vicinal import Graph, InputError


def test_a_saved_schema_makes_every_choice_again(tmp_path):
    nodes = "Who;Class;seen\na;fraud;13/01/2024\nb;Fraud;\nc;fraud;\nd;?;\ne;ok;\n"
    paths = saved(tmp_path, nodes), saved(tmp_path, "a b 0\nb c 1\n", "txt")
    options = {"label": "class", "unlabelled": "?", "edge_type": "column_3", "directed": True}
    vicinal.inspect(*paths, save_schema=tmp_path / "schema.toml", **options)
    written = tomllib.loads((tmp_path / "schema.toml").read_text())
    assert (written["id"], written["weight"], written["notation"]) == ("Who", "", {"seen": "day first"})
    assert written["layout"]["edges"] == {"separator": " ", "header": False}
    first, again = (
        Graph.from_tables(*paths, **options),
        Graph.from_tables(*paths, schema=tmp_path / "schema.toml"),
    )
    assert_same(again, first)
    assert again.schema == first.schema


def test_the_schema_overrides_the_evidence_and_options_override_the_schema(tmp_path):
    schema = """
        label = "column_2"
        directed = true
        notation.column_3 = "month first"
        spellings = {x = "y"}
        layout.nodes = {separator = ":", skip = 1, header = false}
        layout.edges = {lists = true}
    """
    paths = saved(tmp_path, "9:z:\n1:x:01/02/2024\n2:y:\n3:z:\n"), saved(tmp_path, "1,2,3\n")
    graph = Graph.from_tables(*paths, schema=saved(tmp_path, schema, "toml"), directed=False)
    assert (labels(graph), links(graph), graph.outgoing) == (["y", "y", "z"], {(1, 2): 1, (1, 3): 1}, None)
    assert graph.attributes["column_3"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label = ", "is not TOML"),
        ('lable = "x"', "Did you mean 'label'"),
        ('directed = "yes"', r"directed must be one of \[true, false\]"),
        ("layout.nodes.skip = true", "layout.nodes.skip must be a whole number"),
        ('layout.nodes.separator = "::"', "one plain character"),
        ("layout.nodes.skip = 9", "is empty"),
        ("notation = 3", "must be a table"),
    ],
)
def test_faults_in_a_schema_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Graph.from_tables(saved(tmp_path, "id,x\n1,2\n"), schema=saved(tmp_path, text, "toml"))
