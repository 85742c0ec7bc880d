"""From the edge records of each part to the tiles of the adjacency."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from vicinal.graph.adjacency import link_fields
from vicinal.graph.tables import EdgeRecords
from vicinal.graph.tiles import Tile, Tiled
from vicinal.runtime.parted import Division


@dataclass(frozen=True)
class Tiling:
    """
    Attributes:
        records: the folder that `Numbering.sorted_edges` gave.
        folder: where the tiles go.
        most: the records that a job may sort at once.
    """

    division: Division
    records: Path
    folder: Path
    directed: bool
    types: tuple[str, ...]
    most: int

    def tiled(self) -> tuple[Tiled, bool]:
        """Return the adjacency, and whether any weight is other than 1."""
        tiles: list[list[tuple[int, Path]]] = [[] for _ in range(len(self.division))]
        found = sorted(tile for own in self.division.each(self._write) for tile in own)
        for part, other, path, _ in found:
            tiles[part].append((other, path))
        blank = Tile(
            csr_array((0, 0), dtype=np.float32),
            np.empty(0, np.float32) if self.directed else None,
            csr_array((0, len(self.types)), dtype=np.float32) if self.types else None,
            self.types,
        )
        return Tiled(self.division, tiles, blank), any(is_weighted for *_, is_weighted in found)

    def _write(self, low: int) -> list[tuple[int, int, Path, bool]]:
        """Write the tiles between this part and the later ones, both ways."""
        if not (files := sorted(self.records.glob(f"part={low}/*"))):
            return []
        records, written = pl.scan_parquet(files, glob=False, hive_partitioning=False), []
        pieces = -(-records.select(pl.len()).collect().item() // self.most)
        for piece in range(pieces):
            # All the records of one pair fall in one piece, whichever way they run.
            own = records.filter((pl.col("source") ^ pl.col("target")) % pieces == piece).collect(
                engine="streaming"
            )
            highs = self.division.parts_of(np.maximum(own["source"].to_numpy(), own["target"].to_numpy()))
            for (high,), pair in own.with_columns(high=highs).partition_by("high", as_dict=True).items():
                for part, other, tile in self._tiles(low, high, pair):
                    tile.write(path := self.folder / f"{part}-{other}-{piece}")
                    written.append((part, other, path, bool((tile.adjacency.data != 1).any())))
        return written

    def _tiles(self, low: int, high: int, records: pl.DataFrame) -> list[tuple[int, int, Tile]]:
        """Merge the records as a graph of these two parts alone, and cut that in two."""
        starts = self.division.starts
        size, others = starts[low + 1] - starts[low], (starts[high + 1] - starts[high]) * (high > low)
        ends = (records[end].to_numpy() for end in ("source", "target"))
        shifts = np.int32(starts[low]), np.int32(starts[high] - size)
        sources, targets = (end - np.where(end < starts[low + 1], *shifts) for end in ends)
        weights = records["weight"].to_numpy() if "weight" in records else None
        links = EdgeRecords(sources, targets, weights, records["type"] if self.types else None)
        fields = link_fields(links, int(size + others), self.directed)[0]
        whole, types = fields["adjacency"], None
        if self.types:
            codes = np.searchsorted(self.types, fields.get("edge_type_names", ())).astype(np.int32)
            own = fields.get("edge_types", csr_array((whole.nnz, 0), dtype=np.float32))
            types = csr_array((own.data, codes[own.indices], own.indptr), (whole.nnz, len(self.types)))
        tile = Tile(whole, fields["outgoing"], types, self.types)
        if high == low or not whole.nnz:
            return [(low, low, tile)] if whole.nnz else []
        cut = whole.indptr[size]
        upper = (whole.data[:cut], whole.indices[:cut] - np.int32(size), whole.indptr[: size + 1])
        lower = (whole.data[cut:], whole.indices[cut:], whole.indptr[size:] - cut)
        return [
            (low, high, tile.with_entries(csr_array(upper, (size, others)), slice(cut))),
            (high, low, tile.with_entries(csr_array(lower, (others, size)), slice(cut, None))),
        ]
