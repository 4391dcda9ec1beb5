"""Trees to and from the objects of other programs, which are recognised by shape and never imported."""

import os
from typing import Any, TypeAlias

import numpy as np

from ..core import InputError, listing
from ..io import as_anndata, slot
from ..io.entries import as_name
from . import newick
from .tree import Tree

# A Tree, Newick text or path, a result with `.tree`, TreeData, a Cassiopeia tree or a networkx DiGraph.
TreeLike: TypeAlias = Any


def as_tree(source: TreeLike, *, key: str | None = None, root_time: float | None = None) -> Tree:
    """Take a tree of cells from any program, as a `Tree`.

    Parameters
    ----------
    source : str, path, Tree, result, TreeData, Cassiopeia tree or networkx DiGraph
        Text and files may be Newick, NEXUS (BEAST's included), .h5td, .h5ad or .zarr. A graph's times come from its
        nodes' "time", else from its edges' "length" or "branch_length", else from its nodes' "depth".
    key : str, optional
        The name of one of several trees in a TreeData or a NEXUS file.
    root_time : float, optional
        The time of the root, in place of the length of the root edge.

    Returns
    -------
    Tree
        With times from the founder (0) to sampling, or NaN if the source has none.

    Examples
    --------
    >>> as_tree("((A:1,B:1):1,C:2):0.5;").sampling_time
    2.5
    """
    if isinstance(source, Tree):
        tree = source
    elif (annotated := as_anndata(source)) is not None:
        tree = _from_graph(_only_graph(annotated, key))
    elif isinstance(source, str | os.PathLike):
        text, label = newick.read_text(source)
        tree = Tree.from_lengths(*newick.parse(text, label, key)).with_checked_names(label)
    elif hasattr(source, "get_tree_topology"):
        tree = _from_graph(source.get_tree_topology())
    elif hasattr(source, "pred") and hasattr(source, "nodes"):
        tree = _from_graph(source)
    elif hasattr(source, "tree"):
        tree = as_tree(source.tree)
    else:
        raise InputError(
            "A tree must be Newick text or a path, a qw.Tree, a result with a tree, a TreeData, a Cassiopeia tree "
            f"or a networkx DiGraph, not {type(source).__name__}."
        )
    return tree.with_root_time(root_time)


def to_graph(tree: Tree, **node_values: Any) -> Any:
    """Hand a tree to pycea or Cassiopeia.

    Parameters
    ----------
    tree : Tree
        The tree to convert.
    **node_values : array
        Values over the tree's nodes, each of which becomes an attribute.

    Returns
    -------
    networkx.DiGraph
        With "time" on its nodes and "length" on its edges.

    Examples
    --------
    >>> to_graph(as_tree("(A:1,B:1):2;")).nodes["A"]
    {'time': 3.0}
    """
    import networkx  # comes with treedata

    labels = _node_labels(tree)
    timed = tree.has_times
    columns = {"time": tree.time} if timed else {}
    lists = {name: np.asarray(values).tolist() for name, values in (columns | node_values).items()}
    graph = networkx.DiGraph()
    graph.add_nodes_from((label, {name: lists[name][node] for name in lists}) for node, label in enumerate(labels))
    edges = zip(tree.parent[1:].tolist(), labels[1:], tree.lengths[1:].tolist(), strict=True)
    graph.add_edges_from((labels[above], label, {"length": length} if timed else {}) for above, label, length in edges)
    return graph


def _node_labels(tree: Tree) -> list[str]:
    """A distinct name for every node. Inner names may be absent or repeat, as support values do."""
    labels = tree.names.tolist()
    taken = {"", *tree.leaf_names}
    for node in np.flatnonzero(~tree.is_leaf):
        label = labels[node] if labels[node] not in taken else f"node{node}"
        while label in taken:
            label += "_"
        labels[node] = label
        taken.add(label)
    return labels


def _only_graph(annotated: Any, key: str | None) -> Any:
    # A subset keeps the trees of the cells that it dropped, with no nodes.
    keys = [name for name, graph in getattr(annotated, "obst", {}).items() if len(graph.nodes)]
    if not keys:
        raise InputError("The AnnData holds no tree. Pass a TreeData with a tree in .obst.")
    if key is None and len(keys) > 1:
        raise InputError(f"The TreeData holds the trees {listing(keys)}. Pick one with qw.tree.as_tree(data, key=...).")
    return slot(annotated, "obst", key or keys[0])


def _from_graph(graph: Any) -> Tree:
    if graph is None or not len(graph.nodes):
        raise InputError("The tree has no nodes. If it is a Cassiopeia tree, run a solver on it first.")
    nodes = list(graph.nodes)
    position = {node: i for i, node in enumerate(nodes)}
    if merges := [node for node in nodes if len(graph.pred[node]) > 1]:
        raise InputError(f"The graph is not a tree: {listing(merges)} has more than one parent.")
    links: list[tuple[Any, Any]] = [next(iter(graph.pred[node].items()), (None, {})) for node in nodes]
    parent = [position.get(above, -1) for above, _ in links]
    names = [as_name(node) for node in nodes]
    try:
        time = np.array([graph.nodes[node].get("time") for node in nodes], dtype=float)
        length = np.array([edge.get("length", edge.get("branch_length")) for _, edge in links], dtype=float)
        if np.isnan(time).any() and np.isnan(length).sum() > 1:  # the root has no edge
            time = np.array([graph.nodes[node].get("depth") for node in nodes], dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The graph's times and lengths must be numbers: {error}.") from error
    tree = Tree.build(parent, time, names) if np.isfinite(time).all() else Tree.from_lengths(parent, length, names)
    return tree.with_checked_names("The graph")
