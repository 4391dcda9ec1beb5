"""What the figures call nodes, transitions and pairs."""

from typing import Any

import numpy as np

from ...clinc.hierarchy import Hierarchy

_LONGEST_LABEL = 18


def node_labels(tree: Hierarchy) -> np.ndarray:
    """A long clade is called by its first and last type in the tree's order."""
    order = tree.leaf_order

    def label(name: str, types: np.ndarray) -> str:
        return name if len(types) < 3 or len(name) <= _LONGEST_LABEL else f"{types[0]} … {types[-1]}"

    members = [tree.types[order[row]] for row in tree.inside[:, order]]
    return np.array(list(map(label, tree.names, members)), dtype=object)


def transition_name(source: Any, target: Any) -> Any:
    return source + " -> " + target


def pair_name(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(a < b, a + " & " + b, b + " & " + a)


def plot_height(n_types: int) -> int:
    """Room for a legible name on each row."""
    return int(np.clip(30 * n_types, 220, max(330, 13 * n_types)))
