"""Choosing between memory and parts, and opening a graph either way."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vicinal import runtime
from vicinal.errors import InputError, NeedsMemoryError
from vicinal.graph import Graph
from vicinal.graph.schema import Schema, as_list
from vicinal.io.databases.reading import needs_database
from vicinal.io.databases.sources import single_table
from vicinal.io.inputs import open_inputs
from vicinal.io.parts.budget import bytes_in_memory, degree_of
from vicinal.io.parts.placement import Placement, fits, run_of, surely_fits
from vicinal.io.parts.streams import open_stream
from vicinal.io.repeating import schema_alike
from vicinal.io.schema_file import schema_from
from vicinal.runtime.memory import total_memory
from vicinal.runtime.scratch import Scratch, scratch_for


@contextmanager
def opened_graph(
    nodes: Any, edges: Any, options: dict[str, Any], placement: Placement, load: Callable[[], Graph],
    saved: Schema | None = None,
) -> Iterator[Graph]:  # fmt: skip
    """Yield `load()` if the graph fits in memory. If not, yield a sample's window of it, in parts.

    `options` are those of `load_graph`, and `saved` is as for `read_alike`.
    """
    options = dict(options)
    sources = {"nodes": nodes, "edges": edges, "labels": options.pop("labels", None)}
    sources = {role: source for role, source in sources.items() if source is not None}
    if surely_fits(sources):
        yield load()
        return
    set_aside, find_leaks = as_list(options.pop("set_aside", ())), options.pop("find_leaks", saved is None)
    schema = schema_from(options.pop("schema", None), options)
    with ExitStack() as stack:

        def open_scratch(run: Any) -> Scratch:
            scratch = stack.enter_context(scratch_for(run, placement.scratch, placement.resume))
            stack.enter_context(runtime.in_parts())
            scratch.check_shared()
            return scratch

        try:
            if (saved or schema).as_of and not isinstance(nodes, Graph) and not set_aside:
                from vicinal.io.parts.timed.loading import sampled_cases

                graph = sampled_cases(sources, schema, saved, find_leaks, placement, open_scratch)
            else:
                graph = _sampled_nodes(sources, schema, saved, set_aside, find_leaks, placement, open_scratch)
        except NeedsMemoryError as obstacle:
            if placement.is_capped:
                raise InputError(
                    f"This input does not fit in {total_memory() / 2**30:.1f} GiB, and cannot be kept in "
                    f"parts. {obstacle} To run in memory, allow more with --memory."
                ) from None
            graph = None
            stack.close()
        yield graph or load()


def _sampled_nodes(
    sources: dict[str, Any], schema: Schema, saved: Schema | None, set_aside: list[str], find_leaks: bool,
    placement: Placement, open_scratch: Callable[[Any], Scratch],
) -> Graph | None:  # fmt: skip
    """Return None if the graph fits in memory, or cannot be streamed."""
    if (saved and saved.key) or needs_database(sources.get("nodes"), sources.get("edges"), schema):
        return None
    given = {role: open_stream(single_table(source), role) for role, source in sources.items()}
    streams = {role: stream for role, stream in given.items() if stream}
    if given.keys() - streams.keys() - {"labels"}:
        return None
    heads = {role: stream.head for role, stream in streams.items()}
    # Labels that are no stream may be a pipe, which can be read only once.
    own = schema if streams.keys() == given.keys() else replace(schema, label=None)
    tables = open_inputs(heads.get("nodes"), heads.get("edges"), heads.get("labels"), own)
    if tables.nodes is None and "nodes" in streams:  # an edge list alone
        streams["edges"] = streams.pop("nodes")
    if fits(placement.weight * bytes_in_memory(streams.get("nodes"), streams.get("edges"))):
        return None
    obstacles = {
        placement.needs_rows or placement.needs_edges: True,
        "A file of labels that is not Parquet or delimited text": own is not schema,
        "A graph with two kinds of node": schema.bipartite or (saved and saved.bipartite),
        "Labelling the edges": needs_database(tables, None, own),
    }
    if obstacle := next((name for name, holds in obstacles.items() if name and holds), None):
        raise NeedsMemoryError(f"{obstacle} needs the whole graph in memory.")
    from vicinal.io.parts.heads import read_heads
    from vicinal.io.parts.sampling import sample_of, with_richer
    from vicinal.io.parts.storing import store_graph

    schema = schema_alike(saved, schema, tables) if saved else replace(schema, summarised=None)
    settled = read_heads(tables, schema, set_aside, degree_of(streams.get("nodes"), streams.get("edges")))
    scratch = open_scratch(run_of(sources, settled.schema, set_aside, settled.budget, placement.work))
    parts = scratch.kept(("parts",), partial(store_graph, streams, settled, set_aside, scratch))
    name = (tables.labels or tables.tables[0]).name

    def sample(folder: Path) -> bytes:
        return pickle.dumps(sample_of(parts, settled.budget, name, find_leaks, folder))

    with runtime.tracking("Drawing a sample"):
        graph = pickle.loads(scratch.kept(("sample",), sample))
    return graph if saved else with_richer(graph)
