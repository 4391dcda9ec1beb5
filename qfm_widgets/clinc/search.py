"""The steps of the direct fit: the chi-square of a tree with transitions, and the moves that lower it.

Off the diagonal, C_ab is the sum over nodes v of g_v A_av A_bv, where A_av is the share of a's ancestry that passes
through v. The g are found by non-negative least squares, weighted by the covariances' joint sampling error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ..core import Bools, Floats, Ints, checkpoint
from .hierarchy import Hierarchy
from .label_error import random_confusion, unmixed
from .moments import Moments
from .transitions import Edge

# These were set on simulations of 10 types and 5,000 clones.
MAX_SHARE = 0.5  # beyond it, the source would be the parent
_LEVEL = 0.005  # the nominal chance of adding a transition to a true tree; uneven clones raise it severalfold
_LEAF_CHARGE = 4.0  # of chi-square: a leaf's free g lets it mimic its parent as a source
_TIE = 2.0  # of chi-square: a rival this close is listed as an alternative
_FIRST_SHARE = 0.2  # where the search for a new transition's share starts
_SHORTLIST = 12  # new transitions whose shares are fitted in full
_BEAM = 4  # models that are grown side by side
_CHUNK = 128  # models in one array


@dataclass(frozen=True)
class Model:
    tree: Hierarchy
    edges: tuple[Edge, ...] = ()
    shares: tuple[float, ...] = ()
    chi2: float = np.inf

    @property
    def shape(self) -> tuple[frozenset[int], frozenset[tuple[int, ...]]]:
        masks = self.tree.masks.tolist()
        return frozenset(masks), frozenset((masks[source], masks[target]) for source, target in self.edges)

    def flipped(self, index: int) -> "Model":
        """The target moves next to its source, and is fed from where it was."""
        source, target = self.edges[index]
        parent = self.tree.parent.copy()
        sibling = self.tree.sibling(target)
        fork = parent[target]
        if parent[fork] < 0:  # the root stays the last node
            return self
        parent[sibling] = parent[fork]
        parent[fork] = parent[source]
        parent[source] = fork
        edges = (*self.edges[:index], (sibling, target), *self.edges[index + 1 :])
        return Model(Hierarchy(parent, self.tree.types), edges, self.shares)

    def without(self, index: int) -> "Model":
        kept = [other for other in range(len(self.edges)) if other != index]
        return Model(self.tree, tuple(self.edges[i] for i in kept), tuple(self.shares[i] for i in kept))


def ancestry(parent: Ints, edges: Ints, shares: Floats) -> Floats:
    """[model, u, v]: the share of u's ancestry that passes through v. A cycle shows as a diagonal above 1."""
    n_models, n_nodes = parent.shape
    models = np.arange(n_models)
    step = np.zeros((n_models, n_nodes, n_nodes))
    step[models[:, None], np.arange(n_nodes - 1), parent[:, :-1]] = 1
    for (source, target), share in zip(edges.transpose(1, 2, 0), shares.T, strict=True):
        step[models, target, source] += share
        step[models, target, parent[models, target]] -= share
    return np.linalg.inv(np.eye(n_nodes) - step)


def _nnls(designs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Each problem's solution, and its sum of squares."""
    solved = [
        nnls(design, target, maxiter=50 * design.shape[1]) for design, target in zip(designs, targets, strict=True)
    ]
    return np.array([x for x, _ in solved]), np.array([norm for _, norm in solved]) ** 2


def _whitening(errors: Floats) -> Floats:
    """The matrix that makes errors with this covariance independent, and of size 1."""
    scale = np.sqrt(np.diag(errors))
    values, vectors = np.linalg.eigh(errors / scale / scale[:, None])
    return (vectors / np.sqrt(np.maximum(values, 1e-10))).T / scale


class Search:
    """Scores models against the covariances of the types that are not `apart`, at one rate of label error."""

    def __init__(self, moments: Moments, errors: Floats, apart: Bools, label_error: float = 0.0) -> None:
        self.n_types = len(moments.types)
        self.apart = apart
        self.covariance = moments.covariance
        self.a, self.b = np.triu_indices(self.n_types, 1)
        used = ~(apart[self.a] | apart[self.b])
        self.whiten_measured = _whitening(errors[np.ix_(used, used)]) @ np.eye(len(used))[used]

        # [a, c]: the share of the cells labelled a that are truly c. The model's covariances are mixed by it.
        mean, raw = unmixed(moments, label_error)
        makeup = random_confusion(self.n_types, label_error) * mean / moments.mean[:, None]
        of_a = makeup[self.a]
        of_b = makeup[self.b]
        self.whiten = self.whiten_measured @ (of_a[:, self.a] * of_b[:, self.b] + of_a[:, self.b] * of_b[:, self.a])
        # The 1 lets the root's g go down to -1.
        self.target = self.whiten @ ((raw / np.outer(mean, mean))[self.a, self.b] + 1)

        n_used = int((~apart).sum())
        self.spare = int(used.sum()) - (n_used - 1)  # the degrees of freedom of a plain tree
        self.penalty = 2 * np.log(max((2 * n_used - 2) * (2 * n_used - 5), 1) / _LEVEL)

    def is_from_type(self, edge: Edge) -> bool:
        source, _ = edge
        return source < self.n_types

    def score(self, model: Model) -> float:
        from_types = sum(map(self.is_from_type, model.edges))
        return model.chi2 + self.penalty * len(model.edges) + _LEAF_CHARGE * from_types

    def is_allowed(self, model: Model) -> bool:
        """Its transitions cross the tree, and the types that stand apart stay outside the clade of all the others."""
        if self.apart.any() and not (model.tree.inside == ~self.apart).all(axis=1).any():
            return False
        return all(model.tree.crossings[edge] for edge in model.edges)

    def linearised(self, models: Sequence[Model]) -> tuple[Floats, Floats, Floats]:
        """Each model's chi-square, its design for g, and its slopes along the shares."""
        parent = np.array([model.tree.parent for model in models])
        edges = np.array([model.edges for model in models], dtype=np.intp).reshape(len(models), -1, 2)
        flow = ancestry(parent, edges, np.array([model.shares for model in models]))
        leaves = flow[:, : self.n_types]
        each = np.arange(len(models))
        design = self.whiten @ (leaves[:, self.a] * leaves[:, self.b])
        g, chi2 = _nnls(design, np.broadcast_to(self.target, design.shape[:2]))
        slopes = np.zeros((len(models), len(self.a), edges.shape[1]))
        for index, (source, target) in enumerate(edges.transpose(1, 2, 0)):
            gain = np.einsum("mav,mv->ma", leaves, g * (flow[each, source] - flow[each, parent[each, target]]))
            below = leaves[each, :, target]
            slopes[:, :, index] = below[:, self.a] * gain[:, self.b] + below[:, self.b] * gain[:, self.a]
        impossible = (np.einsum("mvv->mv", flow) > 1 + 1e-9).any(axis=1) | (flow < -1e-9).any(axis=(1, 2))
        return np.where(impossible, np.inf, chi2), design, self.whiten @ slopes

    def stepped(self, models: Sequence[Model]) -> tuple[list[Model], list[Model]]:
        """The models with their chi-squares, and after a Gauss-Newton step on the shares, with forecast ones."""
        checkpoint()
        chi2, design, slopes = self.linearised(models)
        shares = np.array([model.shares for model in models])
        solution, forecast = _nnls(np.dstack([design, slopes]), self.target + np.einsum("mpt,mt->mp", slopes, shares))
        moved = np.clip(solution[:, design.shape[2] :], 1e-3, MAX_SHARE)
        forecast[np.isinf(chi2)] = np.inf
        return (
            [Model(m.tree, m.edges, m.shares, value) for m, value in zip(models, chi2, strict=True)],
            [Model(m.tree, m.edges, tuple(w), value) for m, w, value in zip(models, moved, forecast, strict=True)],
        )

    def tuned(self, models: Sequence[Model], steps: int = 4) -> list[Model]:
        """The models at their best shares, best first."""
        best, trial = self.stepped(models)
        for _ in range(steps - 1 if models[0].edges else 0):
            exact, trial = self.stepped(trial)
            best = [new if new.chi2 < old.chi2 else old for old, new in zip(best, exact, strict=True)]
        return sorted(best, key=self.score)

    def shortlist(self, models: Sequence[Model], keep: int) -> list[Model]:
        forecasts = [m for at in range(0, len(models), _CHUNK) for m in self.stepped(models[at : at + _CHUNK])[1]]
        return self.tuned(sorted(forecasts, key=self.score)[:keep]) if models else []

    def additions(self, model: Model) -> list[Model]:
        movable = ~model.tree.holds(self.apart)
        crossings = np.argwhere(model.tree.crossings & movable & movable[:, None]).tolist()
        edges = [(source, target) for source, target in crossings if (source, target) not in model.edges]
        grown = [Model(model.tree, (*model.edges, edge), (*model.shares, _FIRST_SHARE)) for edge in edges]
        return self.shortlist(grown, _SHORTLIST)

    def climbed(self, model: Model) -> Model:
        """After nearest-neighbour interchanges and flips, for as long as one helps."""
        while True:
            parent = model.tree.parent
            trees = [
                model.tree.exchanged(node, model.tree.sibling(parent[node]))
                for node in range(len(parent) - 1)
                if parent[parent[node]] >= 0
            ]
            moved = [replace(model, tree=tree) for tree in trees] + list(map(model.flipped, range(len(model.edges))))
            moved = list(filter(self.is_allowed, moved))
            best = min([model, *self.shortlist(moved, _BEAM)], key=self.score)
            if self.score(best) > self.score(model) - 1e-3:
                return model
            model = best

    def grown(self, model: Model) -> list[Model]:
        return [self.climbed(each) for each in self.additions(model)[:_BEAM]]

    def may_beat(self, model: Model, leader: Model) -> bool:
        """Whether one more transition could make `model` the leader, even with a perfect fit."""
        return self.score(model) - model.chi2 + self.penalty < self.score(leader)

    def best(self, models: Sequence[Model]) -> list[Model]:
        return sorted({model.shape: model for model in models}.values(), key=self.score)[:_BEAM]

    def revised(self, model: Model) -> Model:
        """Drop or choose again each transition in turn, for as long as that helps."""
        index = 0
        while index < len(model.edges):
            rest = self.tuned([model.without(index)])[0]
            best = min([self.climbed(rest), *self.grown(rest)], key=self.score)
            if self.score(best) < self.score(model) - 0.1:
                model = best
                index = 0
            else:
                index += 1
        return model

    def alternatives(self, model: Model, index: int) -> list[Edge]:
        rivals = self.additions(model.without(index))
        close = [rival.edges[-1] for rival in rivals if self.score(rival) < self.score(model) + _TIE]
        return [edge for edge in close if edge != model.edges[index]]

    def support(self, model: Model, index: int, resampled: NDArray[np.float32]) -> float:
        """The share of resamples in which the transition earns its penalty."""
        if not len(resampled):
            return np.nan
        rest = self.tuned([model.without(index)])[0]
        targets = self.target + (resampled - self.covariance)[:, self.a, self.b] @ self.whiten_measured.T
        scores = []
        for each in (model, rest):
            _, design, slopes = self.linearised([each])
            designs = np.repeat(np.dstack([design, slopes]), len(targets), axis=0)
            chi2 = _nnls(designs, targets + slopes[0] @ np.array(each.shares))[1]
            scores.append(chi2 + self.score(each) - each.chi2)
        return float(np.mean(scores[0] < scores[1]))

    def shift(self, model: Model) -> Floats:
        """(type, type): what the transitions add to the covariances."""
        _, design, _ = self.linearised([model])
        (g,), _ = _nnls(design, self.target[None])

        def covariance(edges: Sequence[Edge], shares: Sequence[float]) -> Floats:
            ends = np.array(edges, dtype=np.intp).reshape(1, -1, 2)
            leaves = ancestry(model.tree.parent[None], ends, np.array([shares]))[0, : self.n_types]
            return (leaves * g) @ leaves.T

        return covariance(model.edges, model.shares) - covariance((), ())

    def share_errors(self, model: Model) -> Floats:
        _, (design,), (slopes,) = self.linearised([model])
        free = slopes - design @ np.linalg.lstsq(design, slopes)[0]
        return np.sqrt(np.diag(np.linalg.inv(free.T @ free + 1e-9 * np.eye(len(model.edges)))))
