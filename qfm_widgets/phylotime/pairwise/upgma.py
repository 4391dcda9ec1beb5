"""Trees by average linkage. Equal distances are settled by the order of the model's cells."""

from concurrent.futures import Executor

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from ...tree import Tree
from ...tree.forest import joined
from ..model import Model
from .pairs import check_pairs, condensed_times


def pair_time_tree(model: Model, executor: Executor | None = None) -> Tree:
    """The paper's tree, from time 0 to 1."""
    if len(model.states) == 1:
        return Tree.build([-1], [1.0], model.cell_names)
    return _from_heights(linkage(condensed_times(model, executor), "average"), model)


def pair_time_forest(model: Model, executor: Executor | None = None) -> Tree:
    """The paper's tree of each clone, joined at time 0."""
    by_clone = np.split(np.argsort(model.clone, kind="stable"), np.cumsum(np.bincount(model.clone))[:-1])
    return joined([pair_time_tree(model.of_cells(rows), executor) for rows in by_clone])


def hamming_distance_tree(model: Model) -> Tree:
    """The tree on the share of differing sites among those that both cells have, scaled to put the root at 0."""
    check_pairs(len(model.states))
    unread = model.states < 0
    sites = unread.shape[1]
    distances = pdist(np.maximum(model.states, -1), "hamming") * sites
    if unread.any():
        one_only = pdist(unread, "hamming") * sites
        counts = unread.sum(axis=1)
        either = np.concatenate([counts[cell] + counts[cell + 1 :] for cell in range(len(counts))])
        common = np.rint(sites - (either + one_only) / 2)
        distances = np.where(common > 0, np.rint(distances - one_only) / np.maximum(common, 1), 1.0)
    merges = linkage(distances, "average")
    merges[:, 2] /= merges[-1, 2] or 1.0
    return _from_heights(merges, model)


def _from_heights(merges: np.ndarray, model: Model) -> Tree:
    merges[:, 2] = np.clip(merges[:, 2], 0, 1)  # an average of ones can round to just above one
    return Tree.from_linkage(merges, model.cell_names, 1.0)
