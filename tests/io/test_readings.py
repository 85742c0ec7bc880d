"""Files that can be read in several ways: the evidence picks one, or the question's advice settles it."""

import json
import random
import re
import shlex
from itertools import pairwise

import pytest
import xlsxwriter
from inputs import from_text, labels, links, saved

import vicinal
from vicinal import Graph, InputError
from vicinal.cli import main

_rng = random.Random(0)
PAIRS = sorted({tuple(sorted(_rng.sample(range(60), 2))) for _ in range(200)} | {(0, 59)})
PAIRS = [tuple(_rng.sample(pair, 2)) for pair in PAIRS]
LINKS = {tuple(sorted(pair)): 1 for pair in PAIRS}
NODES = "id,label\n" + "".join(f"{node},{['a', 'b', ''][node % 3]}\n" for node in range(60))
NAMES = "id,label\nann,a\nbob,b\ncy,\ndi,\n"


def edges_as(line, header=""):
    """Write each pair as `line`, in which {a} and {b} are its ends and {n} is a number up to 22."""
    return header + "".join(line.format(a=a, b=b, n=row % 23) + "\n" for row, (a, b) in enumerate(PAIRS))


def read(folder, edges, nodes=NODES, **options):
    return Graph.from_tables(saved(folder, nodes), saved(folder, edges, "txt"), **options)


def lists(separator, after_first=""):
    rows = ([f"{node}{after_first}", *(str(b) for a, b in PAIRS if a == node)] for node in range(60))
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "edges",
    [
        lists(" "),
        lists(","),
        lists(" ", ":"),
        "node neighbours\n" + lists(" "),
        "".join(f"{a}\t{','.join(others)}\n" for a, *others in map(str.split, lists(" ").splitlines())),
        "\n" * 50 + edges_as("{a} {b}") + "#1 70\n",
        "".join(f"{row},{a},{b}\n" for row, (a, b) in enumerate(PAIRS)),
        edges_as("{a}\t{b} 1 1200000000", "% asym positive\n"),
        edges_as("{a}\t{b}", "node_id\tnode_id\n"),
        edges_as("{a} pp {b}"),
        edges_as("{a} {b} 13000000{n:02}"),
        edges_as("13000000{n:02} {a} {b}"),
        edges_as("{a},{b},20{n:02}"),
        edges_as("2024-01-31,{a},{b}", "day,payer,payee\n"),
        edges_as("{a},{b},{n}", "payer,payee,amount\n"),
        edges_as("{a},{b}", "user_id,friend_id\n"),
        edges_as("{a},{b},{n},{n}", "payer,payee,fee,fee_2\n"),
        edges_as("{a},{b},1", "source,target,amount\n") + "Total,,200\n",
        edges_as("1 {a} {b}", "when source target\n") + "# a remark\n",
    ],
    ids=lambda text: text[:24],
)
def test_the_edges_show_how_they_are_laid_out(tmp_path, edges):
    graph = read(tmp_path, edges)
    assert (graph.n_nodes, links(graph)) == (60, LINKS)


@pytest.mark.parametrize("separators", [" \t", "\t "])
def test_tabs_and_spaces_may_change_places_far_down_a_list(tmp_path, separators):
    edges = "".join(edges_as(f"{{a}}{separator}{{b}}") * 2 for separator in separators)
    assert links(read(tmp_path, edges)) == dict.fromkeys(LINKS, 4)


def test_a_list_of_nearest_neighbours_is_an_adjacency_list(tmp_path):
    graph = read(tmp_path, "".join(f"{n} {(n + 1) % 60} {(n + 7) % 60} {(n + 19) % 60}\n" for n in range(60)))
    assert set(graph.degrees) == {6}


@pytest.mark.parametrize("words", ["u,v", "from,to", "id,label"])
def test_a_row_that_is_named_like_a_header_loses_no_rows_above_it(tmp_path, words):
    path = ["a", "b", "c", "d", *words.split(","), "z"]
    edges = "person,friend\n" + "".join(f"{a},{b}\n" for a, b in pairwise(path))
    assert from_text(tmp_path, "node\n" + "\n".join(path), edges).n_edges == 6


def test_a_node_named_like_a_column_is_no_header_after_a_blank_line(tmp_path):
    graph = from_text(tmp_path, "id,class\nnode,north\n\nlabel,south\nid,south\n", label="class")
    assert graph.ids.to_list() == ["node", "label", "id"]


def test_a_first_edge_between_unlisted_nodes_is_kept_if_they_are_spelled_like_ids(tmp_path):
    assert from_text(tmp_path, "id\np-1\np-2\np-3\n", "p-8,p-9\np-1,p-2\np-2,p-3\n").n_edges == 3


def test_a_sheet_with_no_header_keeps_its_first_edge(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "edges.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["ann", "bob"])
        sheet.write_row(1, 0, ["cy", "di"])
    assert Graph.from_tables(saved(tmp_path, NAMES), tmp_path / "edges.xlsx").n_edges == 2


@pytest.mark.parametrize("edges", ["1004,#1001\n#1001,#1002\n", "#1001 1004\n#1002 #1001\n"])
def test_ids_may_start_like_comments(tmp_path, edges):
    graph = read(tmp_path, edges, "id,x\n#1001,5\n#1002,6\n1004,7\n")
    assert links(graph) == {("#1001", "#1002"): 1, ("#1001", "1004"): 1}


@pytest.mark.parametrize(
    ("last", "edges", "nodes"),
    [("Total,a,1,9", "BP,Shell", 3), ("Total,,1,3", "BP,Total", 3), ("Total,,1,3", "BP,Shell", 2)],
)
def test_a_last_row_holds_totals_only_if_it_cannot_be_a_node(tmp_path, last, edges, nodes):
    table = f"id,label,oil,x\nShell,a,0,1\nBP,b,1,2\n{last}\n"
    graph = from_text(tmp_path, table, f"source,target\n{edges}\n", label="label")
    assert graph.attributes["x"].count() == graph.n_nodes == nodes


def test_every_row_is_accounted_for(tmp_path):
    nodes = "Customers\n\nid,x\n1,5\n\n# gone\n2,6\nTotal,11\n"
    rows = vicinal.inspect(saved(tmp_path, nodes), saved(tmp_path, "1,2\n"))["rows"]
    assert rows["nodes"] == {"data": 2, "header": 1, "title": 2, "comment": 1, "total": 1, "blank": 1}
    assert sum(rows["edges"].values()) == rows["edges"]["data"] == 1


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_networkxs_weights_may_be_numpys_numbers_or_absent(tmp_path, separator):
    lines = ["0 1 {'kind': 'x', 'weight': np.float64(0.5)}", "1 2 {}", "2 3 {'weight': 4}"]
    edges = "".join(line.replace(" ", separator, 2) + "\n" for line in lines)
    assert links(read(tmp_path, edges)) == {(0, 1): 0.5, (1, 2): 1, (2, 3): 4}


@pytest.mark.parametrize("spelling", ["1e+05", "1.0E+5", "1e5", "100,000", "100 000", "100000,0", "+100000"])
def test_an_id_matches_in_any_spelling_of_its_number(spelling):
    graph = Graph.from_tables({"id": [7, 100_000]}, {"source": ["7"], "target": [spelling]})
    assert (graph.n_nodes, links(graph)) == (2, {(7, 100_000): 1})


def test_dots_group_thousands_if_an_id_would_else_not_be_whole():
    graph = Graph.from_tables({"id": [1, 1000, 1234]}, {"source": ["1.000"], "target": ["1.234"]})
    assert links(graph) == {(1000, 1234): 1}


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(InputError, match="has rounded"):
        Graph.from_tables({"id": [7, 123456789012]}, {"source": ["7"], "target": ["1.23457E+11"]})


def test_rows_without_ids_count_from_one_if_the_edges_do(tmp_path):
    graph = read(tmp_path, "1,2\n2,4\n", "\n1\n2\n1\n", label="label")
    assert (labels(graph), links(graph)) == ([None, 1, 2, 1], {(1, 2): 1, (2, 4): 1})


def test_the_label_of_a_table_with_no_header_is_its_only_column_of_words(tmp_path):
    graph = read(tmp_path, "p-1 p-2\n", "p-1\t0\t1\tnorth\np-2\t1\t1\tsouth\n", label="group")
    assert (graph.classes.name, labels(graph), graph.n_edges) == ("group", ["north", "south"], 1)


def test_cytoscapes_tables_join_on_names(tmp_path):
    nodes = "SUID,name,group\n70,G0,x\n71,G1,y\n72,G (2),\n"
    graph = from_text(tmp_path, nodes, "SUID,interaction,name\n9,pp,G0 (pp) G1\n8,pd,G1 (pd) G (2)\n")
    assert links(graph) == {("G0", "G1"): 1, ("G1", "G (2)"): 1}
    assert (graph.edge_type_names, graph.attributes.columns) == (("pd", "pp"), ["group"])


def test_strings_links_are_weighted_by_their_score(tmp_path):
    text = "protein1 protein2 combined_score\n9606.P1 9606.P2 490\n9606.P2 9606.P1 490\n"
    assert links(Graph.from_tables(saved(tmp_path, text, "txt"))) == {("9606.P1", "9606.P2"): 490}


@pytest.mark.parametrize("ids", [["n0", "n1", "n2"], ["ann", "bob", "cy"]])
def test_a_whole_graph_may_be_the_edges_under_its_ids_or_its_names(tmp_path, ids):
    nodes = "".join(
        f'node [ id "n{n}" name "{name}" age {n}.5 ]' for n, name in enumerate(["ann", "bob", "cy"])
    )
    whole = saved(tmp_path, f'graph [ directed 1 {nodes} edge [ source "n0" target "n1" ] ]', "gml")
    graph = Graph.from_tables({"id": ids[1::-1], "label": ["b", "a"]}, whole, label="label")
    assert (graph.ids.to_list(), labels(graph)) == ([ids[1], ids[0], ids[2]], ["b", "a", None])
    assert (graph.attributes["age"].to_list(), graph.outgoing.tolist()) == ([1.5, 0.5, 2.5], [0, 1])


QUESTIONS = {  # the nodes, the edges, and what each piece of advice gives in turn
    "a header or an edge": (NAMES, "zed,yan\nann,bob\ncy,di\n", {"edges": [2, 3]}),
    "a quote in the header": (NAMES + "o'hara,\n", "it's,yan\nann,bob\ncy,o'hara\n", {"edges": [2, 3]}),
    "a step first": (NODES, edges_as("{n},{a},{b}", "step,payer,payee\n"), {"edges": [len(PAIRS)]}),
    "a third id": (NODES, edges_as("{a},{b},{n}", "user_id,friend,game_id\n"), {"edges": [len(PAIRS)]}),
    "two kinds": (NODES, edges_as("{a},{n}", "user_id,product_id\n"), {"nodes": [83, 60]}),
    "two numberings": (NODES, edges_as("{a},{n}", "kunde,produkt\n"), {"nodes": [83, 60]}),
    "types or weights": (NODES, "1,2,0\n2,3,1\n", {"edges": [2, 1, 2]}),
    "a shifted count": (NODES, "1,2\n59,60\n", {"nodes": [60, 61]}),
    "an open count": ("x,label\n0.5,a\n0.1,b\n0.2,\n", "1,2\n", {"out_of_reach": [0, 1]}),
    "a placeholder": (NODES.replace(",b", ",-1", 1), "1,2\n", {"known": [39, 40]}),
    "a dash": (NODES.replace(",b", ",--", 1), "1,2\n", {"known": [39, 40]}),
}
_ADVICE = re.compile(r"(?:pass|as in|or) (--[a-z-]+(?: '(?:[^']|'\\'')*'| \d)?(?: --\w+ '(?:[^']|'\\'')*')?)")


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_advice_in_a_question_works_when_pasted(tmp_path, capsys, name):
    nodes, edges, expected = QUESTIONS[name]
    paths = [saved(tmp_path, text) for text in (nodes, edges)]
    with pytest.raises(InputError) as question:
        Graph.from_tables(*paths, label="label")
    ((key, values),), found = expected.items(), []
    for advice in _ADVICE.findall(str(question.value)):
        with pytest.raises(SystemExit) as ending:
            main(["inspect", *map(str, paths), "--label", "label", "--json", *shlex.split(advice)])
        assert ending.value.code == 0
        found.append(json.loads(capsys.readouterr().out)[key])
    assert found == values
