"""Trees as plain arrays, which a model file can hold and a kernel scores quickly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from vicinal.kernels.forest import add_leaves
from vicinal.kernels.threads import spread
from vicinal.models.base import require_fit


@dataclass(frozen=True)
class Forest:
    """See `add_leaves` for the arrays."""

    splits: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    trees: np.ndarray

    @classmethod
    def of_booster(cls, booster: Any, outputs: int, first_round: int) -> "Forest":
        """Return the trees that LightGBM has grown from `first_round` on. Its inputs have no gaps."""
        nodes: list[Any] = []

        def add(node: dict[str, Any]) -> tuple[int, int]:
            place = len(nodes)
            nodes.append((0, place, place, 0.0, node.get("leaf_value")))
            if "leaf_value" in node:
                return place, 0
            (left, left_depth), (right, right_depth) = add(node["left_child"]), add(node["right_child"])
            nodes[place] = (node["split_feature"], left, right, node["threshold"], 0.0)
            return place, 1 + max(left_depth, right_depth)

        # With two classes, every tree adds to the second one's score.
        trees = [
            (*add(tree["tree_structure"]), 1 if outputs == 2 else at % outputs)
            for at, tree in enumerate(booster.dump_model(start_iteration=first_round)["tree_info"])
        ]
        table = np.array(nodes)
        return cls(
            table[:, :3].astype(np.uint32),
            table[:, 3].copy(),
            table[:, 4:].astype(np.float32),
            np.array(trees, np.uint32),
        )

    @classmethod
    def of_tree(cls, fitted: Any, outputs: int) -> "Forest":
        """Return a scikit-learn tree, whose leaves hold the mean targets."""
        tree = fitted.tree_
        places, is_leaf = np.arange(tree.node_count), tree.children_left < 0
        children = [np.where(is_leaf, places, side) for side in (tree.children_left, tree.children_right)]
        splits = np.column_stack([np.maximum(tree.feature, 0), *children]).astype(np.uint32)
        values = np.zeros((tree.node_count, outputs), np.float32)
        values[:, fitted.classes_ if is_classifier(fitted) else slice(None)] = tree.value.reshape(
            len(values), -1
        )
        return cls(splits, tree.threshold.copy(), values, np.array([[0, tree.max_depth, 0]], np.uint32))

    @classmethod
    def joined(cls, forests: list["Forest"]) -> "Forest":
        starts = np.cumsum([0, *(len(forest.values) for forest in forests)]).tolist()
        shifted = [
            (
                part.splits + np.array([0, at, at], np.uint32),
                part.thresholds,
                part.values,
                part.trees + np.array([at, 0, 0], np.uint32),
            )
            for part, at in zip(forests, starts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def sums(self, inputs: np.ndarray, outputs: int) -> np.ndarray:
        """Return (rows, outputs): the sum of the leaves that each row reaches."""
        nodes, last_column = (
            min(map(len, (self.splits, self.thresholds, self.values))),
            outputs - self.values.shape[1],
        )
        require_fit(self.splits.dtype == self.trees.dtype == np.uint32)
        require_fit(bool((self.splits < (inputs.shape[1], nodes, nodes)).all()))
        require_fit(bool((self.trees < (nodes, nodes, last_column + 1)).all()))
        sums, arrays = (
            np.zeros((len(inputs), outputs)),
            (self.splits, self.thresholds, self.values, self.trees),
        )
        spread(add_leaves, len(inputs), len(inputs) * int(self.trees[:, 1].sum()), inputs, *arrays, sums)
        return sums
