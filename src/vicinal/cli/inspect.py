"""`vicinal inspect`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from vicinal.cli import options, terminal
from vicinal.cli.running import running
from vicinal.errors import flag
from vicinal.text import counted, figure, listed

_LONGEST_RUN = 8  # of columns read alike, before they share a row
_ROLES = "table id label task source target weight edge_type as_of horizon known_at"
_SHAPE = {
    "isolated": "isolated nodes",
    "components": "components",
    "largest_component": "nodes in the largest component",
    "out_of_reach": "nodes in components with no label",
    "max_degree": "most neighbours",
    "repeats": "repeated edges",
    "self_loops": "self-loops",
}
_SHOWN_IF_ANY = {
    "listed_both_ways": "edges listed both ways",
    "zero_weights": "edges of weight zero",
    "added_nodes": "nodes seen only in edges",
}


@options.reads_graph
def inspect(
    nodes: options.Nodes,
    edges: options.Edges = None,
    *,
    label: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None,
    save_schema: Annotated[
        Path | None, Option(metavar="FILE", help="Write the reader's choices as TOML, to edit for --schema.")
    ] = None,
    as_json: options.AsJson = False,
    **reading: Any,
) -> None:
    """Show how the files were read, and what the graph is like.

    \b
    Example:
      vicinal inspect papers.csv cites.csv --label topic
      vicinal inspect shop.db
    """
    with running("Reading"):
        from vicinal.workflows.inspect import inspect

        facts = inspect(nodes, edges, label=label, save_schema=save_schema, **reading)
    if as_json:
        print(terminal.as_json(facts), end="")
        return
    screen = terminal.console()
    terminal.say(screen, _headline(facts), style="bold")
    terminal.say(screen, *_roles(facts), "")
    if database := facts["database"]:
        terminal.show_table(screen, _tables(database), left=(0, 2, 3, 4))
        terminal.show_table(screen, _links(database), left=(0, 1))
        terminal.show_table(screen, [["left out", "why"], *database["left_out"].items()], left=(0, 1))
    else:
        terminal.show_table(screen, _columns(facts["columns"]), left=(0, 1, 4))
        terminal.show_table(screen, _shape(facts))
    terminal.show_table(screen, _classes(facts))
    if values := facts["values"]:
        terminal.show_table(
            screen, [["the labels", "value"], *([name, figure(values[name])] for name in values)]
        )
    if (agreement := facts["agreement"]) and agreement["same_label"] is None:
        terminal.say(
            screen, f"The labels at an edge's two ends have a correlation of {figure(agreement['adjusted'])}."
        )
    elif agreement:
        terminal.say(
            screen,
            f"Of {counted(agreement['edges'], 'edge')} between labelled nodes, {agreement['same_label']:.0%} "
            f"join the same class; chance would give {agreement['by_chance']:.0%}.",
        )
    terminal.warn(facts["warnings"])


def _headline(facts: dict[str, Any]) -> str:
    if database := facts["database"]:
        counts = [counted(len(database[f"{noun}s"]), noun) for noun in ("table", "link")]
        return listed([*counts, counted(facts["known"], "known label")]) + "."
    edge = "directed edge" if facts["directed"] else "edge"
    nouns = {"nodes": "node", "edges": edge, "known": "known label"}
    return listed([counted(facts[key], noun) for key, noun in nouns.items()]) + "."


def _roles(facts: dict[str, Any]) -> list[str]:
    roles = [
        flag(role.replace("_", "-"), column)
        for role in _ROLES.split()
        if (column := facts["reading"].get(role))
    ]
    lines = [f"Read with {' '.join(roles)}."] if roles else []
    for role, rows in facts["rows"].items():
        lines.append(
            f"Rows of the {role}: {', '.join(f'{count:,} {kind}' for kind, count in rows.items() if count)}."
        )
    has_types = facts["edge_types"] and not facts["database"]
    return lines + ([f"Edge types: {listed(facts['edge_types'])}."] if has_types else [])


def _tables(database: dict[str, Any]) -> list[list[str]]:
    rows = [["table", "rows", "key", "time", "columns to learn from"]]
    for table in database["tables"]:
        parts = "+".join(table["key"]), table["time"], ", ".join(table["columns"])
        rows.append([table["name"], figure(table["rows"]), *(part or "-" for part in parts)])
    return rows


def _links(database: dict[str, Any]) -> list[list[str]]:
    rows = [["link", "points at", "empty or dangling"]]
    for link in database["links"]:
        rows.append(
            [f"{link['table']}.{'+'.join(link['columns'])}", link["parent"], figure(link["unlinked"])]
        )
    return rows


def _columns(columns: list[dict[str, Any]]) -> list[list[str]]:
    table = [["column", "read as", "features", "empty cells", "left out"]]
    for (kind, left_out), alike in groupby(columns, lambda column: (column["kind"], column["left_out"])):
        run = list(alike)
        for group in [run] if len(run) > _LONGEST_RUN else [[column] for column in run]:
            name = group[0]["name"]
            if len(group) > 1:
                name += f" to {group[-1]['name']} ({len(group):,} columns)"
            totals = [figure(sum(column[key] or 0 for column in group)) for key in ("features", "empty")]
            table.append([name, kind, *totals, left_out or ""])
    return table if any(column["left_out"] for column in columns) else [row[:-1] for row in table]


def _shape(facts: dict[str, Any]) -> list[list[str]]:
    names = _SHAPE | {key: name for key, name in _SHOWN_IF_ANY.items() if facts[key]}
    return [
        ["the network", "count"],
        ["median neighbours", f"{facts['median_degree']:,g}"],
        *([name, figure(facts[key])] for key, name in names.items()),
    ]


def _classes(facts: dict[str, Any]) -> list[list[str]]:
    table = [
        ["tag" if facts["task"] == "tags" else "class", "known", "share", "labelled neighbours that agree"]
    ]
    for row in facts["classes"]:
        figures = row["known"], row["known"] / facts["known"], row["agreement"]
        table.append([str(row["class"]), *map(figure, figures)])
    return table
