"""Adjacency matrices in Matrix Market's and MATLAB's files. Nodes are numbered from 1, as both do."""

import io
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy
from scipy.sparse import coo_array, csr_array, issparse, tril

from vicinal.errors import InputError
from vicinal.io.formats import headers
from vicinal.io.formats.base import check_fits, unreadable
from vicinal.io.formats.files import as_bytes, content
from vicinal.io.formats.graphs.whole import WholeGraph, apart_from
from vicinal.text import listed

_ADJACENCY_NAMES = ("network", "adjacency", "adj", "a", "homo", "graph", "w")
_LABEL_NAMES = ("label", "labels", "group", "groups", "class", "gnd", "y")
# The option came with SciPy 1.15, and later versions warn without it.
_AS_ARRAYS = {} if scipy.__version__.startswith("1.14.") else {"spmatrix": False}


def read_matrix_market(path: Path) -> WholeGraph:
    from scipy.io import mminfo, mmread

    data = b"%%" + as_bytes(content(path)).lstrip(b"%")  # Network Repository's files start with one %
    try:
        rows, columns, entries, _, _, symmetry = mminfo(io.BytesIO(data))
        check_fits(8 * (rows + columns) + 24 * entries, str(path))
        matrix = coo_array(mmread(io.BytesIO(data), **_AS_ARRAYS))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise unreadable(str(path), error) from error
    edges = _edges(matrix if symmetry == "general" else tril(matrix), path)
    ids = _numbers(rows)
    if rows != columns:  # the columns are then another kind of node
        edges = edges.with_columns(pl.col("source").cast(pl.String), target=pl.format("column:{}", "target"))
        ids = pl.concat([ids.cast(pl.String), "column:" + _numbers(columns).cast(pl.String)])
    return WholeGraph(str(path), ids.to_frame("id"), edges, untyped=False)


def read_matlab(path: Path) -> WholeGraph:
    """Read the square matrices as edges, and whatever else has a row for each node as its columns."""
    variables = dict(_variables(path))
    square = [name for name, value in variables.items() if _is_square(value)]
    sparse = [name for name in square if issparse(variables[name])]
    usual = headers.usual_column(square, _ADJACENCY_NAMES)
    networks = [usual] if usual else sparse or square
    if len({variables[name].shape for name in networks}) != 1:
        found = listed(list(map(repr, networks)) or ["none"])
        raise InputError(
            f"{path} needs one square matrix of edges, and has {found}. "
            "Save it under the name 'network', or pass it to Graph.from_arrays in Python."
        )
    count = variables[networks[0]].shape[0]
    parts = [_edges(variables[name], path).with_columns(relation=pl.lit(name)) for name in networks]
    edges = pl.concat(parts, how="diagonal") if parts[1:] else parts[0].drop("relation")
    columns, remarks = [_numbers(count)], {}
    for name, value in variables.items():
        if name in networks:
            continue
        is_network = name in square and value.shape[0] == count
        if count in value.shape and value.ndim <= 2 and not is_network:
            columns += _columns(apart_from(["id"], name), value if value.shape[0] == count else value.T, path)
        elif prod(value.shape) > 1:
            reason = f"the edges are {networks[0]!r}" if is_network else "it has no row for each node"
            remarks[name] = f"The variable {name!r} was left out: {reason}."
    return WholeGraph(str(path), pl.DataFrame(columns), edges, untyped=False, remarks=remarks)


def _variables(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each array by name, those in a struct included."""
    from scipy.io import loadmat, whosmat

    data = io.BytesIO(as_bytes(content(path)))
    try:
        check_fits(sum(8 * prod(shape) for _, shape, kind in whosmat(data) if kind == "double"), str(path))
        found = loadmat(data, simplify_cells=True, **_AS_ARRAYS)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's format 7.3. Save it again with the option '-v7'.") from error
    except Exception as error:  # a damaged file raises errors of many kinds
        raise unreadable(str(path), error) from error
    for name, value in found.items():
        for inner, array in value.items() if isinstance(value, dict) else [(name, value)]:
            if issparse(array) or isinstance(array, np.ndarray):
                yield inner, array


def _is_square(value: Any) -> bool:
    return value.ndim == 2 and value.shape[0] == value.shape[1] > 1 and value.dtype.kind in "biufc"


def _numbers(count: int) -> pl.Series:
    return pl.int_range(1, count + 1, eager=True).alias("id")


def _edges(matrix: Any, path: Path) -> pl.DataFrame:
    entries = coo_array(matrix)
    if entries.dtype.kind == "c":
        raise InputError(
            f"{path} holds complex numbers, which cannot be weights. Save their absolute values."
        )
    rows, columns = (index.astype(np.int64) + 1 for index in entries.coords)
    weights = {"weight": entries.data.astype(np.float64)} if (entries.data != 1).any() else {}
    return pl.DataFrame({"source": rows, "target": columns, **weights})


def _columns(name: str, values: Any, path: Path) -> list[pl.Series]:
    if values.dtype.kind not in "biuf":
        return [pl.Series(name, [str(cell).strip() if np.size(cell) else None for cell in values], pl.String)]
    check_fits(values.dtype.itemsize * prod(values.shape), str(path))
    table = (values.toarray() if issparse(values) else values).reshape(values.shape[0], -1)
    if table.shape[1] == 1:
        return [pl.Series(name, table[:, 0])]
    if headers.bare(name) in _LABEL_NAMES and np.isin(table, (0, 1)).all():  # a column for each class
        marks = csr_array(table)
        classes = pl.Series(name, [row.tolist() for row in np.split(marks.indices + 1, marks.indptr[1:-1])])
        return [classes if (np.diff(marks.indptr) > 1).any() else classes.list.first()]
    return pl.from_numpy(
        table, [f"{name}_{place + 1}" for place in range(table.shape[1])], orient="row"
    ).get_columns()
