"""LightGBM's trees as plain arrays, which a model file can hold and a kernel scores several times faster."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vicinal.errors import InputError
from vicinal.kernels.forest import add_leaves
from vicinal.kernels.threads import spread


@dataclass(frozen=True)
class Forest:
    """See `add_leaves` for the arrays. With two classes, every tree adds to the second one's score."""

    splits: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    trees: np.ndarray
    classes: int

    @classmethod
    def of(cls, booster: Any, classes: int, first_round: int = 0) -> "Forest":
        """Return the trees that a booster has grown from `first_round` on. Its inputs have no gaps."""
        nodes: list[Any] = []

        def add(node: dict[str, Any]) -> tuple[int, int]:
            place = len(nodes)
            nodes.append((0, place, place, 0.0, node.get("leaf_value")))
            if "leaf_value" in node:
                return place, 0
            (left, left_depth), (right, right_depth) = add(node["left_child"]), add(node["right_child"])
            nodes[place] = (node["split_feature"], left, right, node["threshold"], 0.0)
            return place, 1 + max(left_depth, right_depth)

        grown = booster.dump_model(start_iteration=first_round)["tree_info"]
        trees = [
            (*add(tree["tree_structure"]), 1 if classes == 2 else at % classes)
            for at, tree in enumerate(grown)
        ]
        table = np.array(nodes).reshape(-1, 5)
        thresholds, values = table[:, 3].copy(), table[:, 4].copy()
        return cls(
            table[:, :3].astype(np.uint32),
            thresholds,
            values,
            np.array(trees, np.uint32).reshape(-1, 3),
            classes,
        )

    @classmethod
    def joined(cls, forests: list["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(forest.values) for forest in forests)]).tolist()
        shifted = [
            (
                part.splits + np.uint32([0, at, at]),
                part.thresholds,
                part.values,
                part.trees + np.uint32([at, 0, 0]),
            )
            for part, at in zip(forests, starts, strict=False)
        ]
        splits, thresholds, values, trees = map(np.concatenate, zip(*shifted, strict=True))
        return cls(splits, thresholds, values, trees, forests[0].classes)

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Return (rows, classes) logits."""
        nodes = min(len(self.splits), len(self.thresholds), len(self.values))
        if (self.splits >= (inputs.shape[1], nodes, nodes)).any() or (
            self.trees >= (nodes, nodes, self.classes)
        ).any():
            raise InputError("The model's trees do not fit its own columns. Train and save it again.")
        scores = np.zeros((len(inputs), self.classes))
        arrays = (self.splits, self.thresholds, self.values, self.trees)
        spread(add_leaves, len(inputs), len(inputs) * int(self.trees[:, 1].sum()), inputs, *arrays, scores)
        return scores
