"""A `Schema` as TOML, for people to read and edit."""

from dataclasses import asdict, replace
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from vicinal.errors import InputError, suggest
from vicinal.graph.schema import Schema
from vicinal.io.formats.cells import NOTATIONS
from vicinal.io.formats.files import PathLike, as_bytes, content, decoded, existing_file
from vicinal.io.writing import write_text

# For each key: a type, a list of the values allowed, or a table of keys, where "*" stands for any.
_FLAG = [True, False]
_LAYOUT = {"separator": str, "skip": int, "header": _FLAG, "comments": _FLAG, "lists": _FLAG}
_ALLOWED = {
    **dict.fromkeys(("label", "task", "id", "label_id", "text_model"), str),
    **dict.fromkeys(("source", "target", "weight", "edge_type"), str),
    **dict.fromkeys(("table", "as_of", "horizon", "known_at"), str),
    **dict.fromkeys(("ignore", "keep", "unlabelled", "key", "link", "time"), list),
    **dict.fromkeys(("directed", "totals"), _FLAG),
    "bipartite": [*_FLAG, "source", "target"],
    "first_id": [0, 1],
    "layout": dict.fromkeys(("nodes", "edges", "labels"), _LAYOUT),
    "notation": {"*": list(NOTATIONS)},
    "spellings": {"*": str},
}


def schema_from(source: Schema | PathLike | None, options: dict[str, Any]) -> Schema:
    """Return the schema in `source`, where each of the `options` that has a value replaces its own."""
    if source is None:
        return Schema(**options)
    schema = source if isinstance(source, Schema) else _read(source)
    if options.get("label") not in (None, schema.label):
        schema = replace(schema, task=None, spellings={})  # they were about another column
    return replace(schema, **{name: value for name, value in options.items() if value is not None})


def write_schema(schema: Schema, path: PathLike) -> None:
    choices = asdict(schema)
    del choices["summarised"], choices["window"]  # learnt from the data, like a model's weights
    if schema.source:  # TOML has no null, and an absent key would leave the choice open
        choices |= {"weight": schema.weight or "", "edge_type": schema.edge_type or ""}
    for name in ("key", "link", "time"):
        choices[name] = tomlkit.item(list(choices[name])).multiline(True) if choices[name] else None
    made = {name: value for name, value in choices.items() if value not in (None, {})}
    write_text(
        "# Pass this file as --schema. Delete a line to let vicinal choose.\n" + tomlkit.dumps(made), path
    )


def _read(source: PathLike) -> Schema:
    path = existing_file(source)
    try:
        choices = tomlkit.parse(decoded(as_bytes(content(path)), path)).unwrap()
    except TOMLKitError as error:
        raise InputError(
            f"{path} is not TOML: {error}. `inspect --save-schema` writes an example."
        ) from error
    _check(choices, _ALLOWED, f"{path}: ")
    return Schema(**choices)


def _check(choices: dict[str, Any], allowed: dict[str, Any], where: str) -> None:
    for key, value in choices.items():
        kind = allowed.get(key, allowed.get("*"))
        if kind is None:
            raise InputError(f"{where}{key} is not a setting. {suggest(key, allowed)}")
        if isinstance(kind, dict) and isinstance(value, dict):
            _check(value, kind, f"{where}{key}.")
        elif not (value in kind if isinstance(kind, list) else type(value) is kind):
            names = {str: "text in quotes", int: "a whole number", list: "a list"}
            wanted = f"one of {tomlkit.item(kind).as_string()}" if isinstance(kind, list) else "a table"
            raise InputError(f"{where}{key} must be {names[kind] if isinstance(kind, type) else wanted}.")
