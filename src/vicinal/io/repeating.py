"""Read new files as a saved model's training files were read."""

from dataclasses import replace
from typing import Any

from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.schema import Schema, as_list
from vicinal.io.databases.reading import read_database
from vicinal.io.inputs import OpenTables, has_column, open_inputs
from vicinal.io.loading import database_graph, load_graph, read_inputs
from vicinal.io.schema_file import schema_from


def read_alike(saved: Schema | None, nodes: Any, edges: Any, options: dict[str, Any]) -> Graph:
    """Read a graph with the `options` that have a value, and else with the choices made in training."""
    at, options = options.get("at"), given_options(options)
    if at is not None and (isinstance(nodes, Graph) or not (saved and saved.as_of)):
        raise InputError("--at is for tables, and a model that was trained with --as-of. Leave it out.")
    # Nothing is learnt here, so nothing can leak; and a telling column may well be empty on new nodes.
    if isinstance(nodes, Graph) or saved is None:
        return load_graph(nodes, edges, find_leaks=False, **options)
    labels = options.pop("labels", None)
    asked = schema_from(options.pop("schema", None), options)
    if saved.key:  # it was trained on a database
        database, cases, schema = read_database(nodes, edges, labels, asked, [], at, saved)
        return database_graph(database, cases, replace(schema, keep=saved.keep), find_leaks=False)
    inputs = open_inputs(nodes, edges, labels, replace(asked, keep=saved.keep))
    return read_inputs(inputs, schema_alike(saved, asked, inputs), [], find_leaks=False)


def given_options(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in options.items()
        if name != "at" and (name == "labels" or as_list(value))
    }


def schema_alike(saved: Schema, asked: Schema, inputs: OpenTables) -> Schema:
    """Return the choices that were `asked` for, and else those of training that suit these tables."""
    if has_column(inputs.beside, saved.label) and not has_column(inputs.nodes, saved.label):
        inputs.labels = inputs.labels or inputs.beside
    tables = {"label": inputs.labels or inputs.nodes, "id": inputs.nodes, "label_id": inputs.labels}
    tables |= {"source": inputs.edges, "target": inputs.edges}
    kept = {
        role: getattr(saved, role)
        for role, table in tables.items()
        if has_column(table, getattr(saved, role))
    }
    kept |= {name: getattr(saved, name) for name in ("task", "directed", "first_id")}
    if inputs.edges and saved.source:  # a column that the model learnt from is needed, and no other is used
        kept |= {"weight": saved.weight or "", "edge_type": saved.edge_type or ""}
    ignored = [name for name in saved.ignore if any(has_column(table, name) for table in inputs.tables)]
    return replace(
        asked,
        **{name: value for name, value in kept.items() if getattr(asked, name) is None},
        bipartite=saved.bipartite or asked.bipartite or False,  # it may name the end described
        ignore=(*ignored, *asked.ignore),
        # A file of format 1 has no spellings, so a class such as "unknown" would be asked about again.
        unlabelled=(*saved.unlabelled, *asked.unlabelled, *([] if saved.spellings else [""])),
        notation=saved.notation | asked.notation,
        spellings=saved.spellings | asked.spellings,
        summarised=saved.summarised or {},
        keep=(*asked.keep, *saved.keep) if saved.summarised else asked.keep,
    )
