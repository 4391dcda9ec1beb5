"""The direct fit: a tree and transitions whose exact covariances best match the measured ones.

Off the diagonal, C_ab is the sum over nodes v of g_v A_av A_bv, where A_av is the share of a's ancestry that passes
through v. The g are found by non-negative least squares, weighted by the covariances' joint sampling error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ..core import Record, checkpoint, stage
from .hierarchy import Hierarchy, Ints
from .moments import Floats, Moments
from .symmetry import SUPPORT_RESAMPLES
from .transitions import Edge, Transition

MAX_FIT_TYPES = 24
MAX_SHARE = 0.5  # beyond it, the source would be the parent
MOST_TRANSITIONS = 6
_LEVEL = 0.02  # the chance of adding a transition to a true tree
_LEAF_CHARGE = 4.0  # a leaf's free g lets it mimic its parent as a source
_TIE = 2.0  # of chi-square
_FIRST_SHARE, _SHORTLIST, _BEAM, _CHUNK = 0.2, 12, 4, 128


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Record):
    kind = "clinc.fit"
    parent: Ints
    edges: tuple[tuple[Edge, ...], ...]  # each transition, then its alternatives
    share: tuple[float, ...]
    share_error: tuple[float, ...]
    support: tuple[float, ...]
    shift: Floats  # what the transitions add to the covariances
    chi2: float
    dof: int

    @property
    def transitions(self) -> list[Transition]:
        return [Transition(edge, tuple(others)) for edge, *others in self.edges]

    def summary(self) -> str:
        return f"chi-square {self.chi2:,.0f} on {self.dof} degrees of freedom"


@dataclass(frozen=True)
class _Model:
    tree: Hierarchy
    edges: tuple[Edge, ...] = ()
    shares: tuple[float, ...] = ()
    chi2: float = np.inf

    @property
    def shape(self) -> tuple[frozenset[int], frozenset[tuple[int, ...]]]:
        masks = self.tree.masks.tolist()
        return frozenset(masks), frozenset((masks[source], masks[target]) for source, target in self.edges)

    def flipped(self, index: int) -> "_Model":
        """The target moves next to its source, and is fed from where it was."""
        source, target = self.edges[index]
        parent, sibling = self.tree.parent.copy(), self.tree.sibling(target)
        fork = parent[target]
        if parent[fork] < 0:  # the root stays the last node
            return self
        parent[sibling] = parent[fork]
        parent[fork], parent[source] = parent[source], fork
        edges = (*self.edges[:index], (sibling, target), *self.edges[index + 1 :])
        return _Model(Hierarchy(parent, self.tree.types), edges, self.shares)

    def without(self, index: int) -> "_Model":
        kept = [other for other in range(len(self.edges)) if other != index]
        return _Model(self.tree, tuple(self.edges[i] for i in kept), tuple(self.shares[i] for i in kept))


def ancestry(parent: Ints, edges: Ints, shares: Floats) -> Floats:
    """[model, u, v]: the share of u's ancestry that passes through v. A cycle shows as a diagonal above 1."""
    n_models, n_nodes = parent.shape
    models, step = np.arange(n_models), np.zeros((n_models, n_nodes, n_nodes))
    step[models[:, None], np.arange(n_nodes - 1), parent[:, :-1]] = 1
    for (source, target), share in zip(edges.transpose(1, 2, 0), shares.T, strict=True):
        step[models, target, source] += share
        step[models, target, parent[models, target]] -= share
    return np.linalg.inv(np.eye(n_nodes) - step)


def _nnls(designs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    solved = [
        nnls(design, target, maxiter=50 * design.shape[1]) for design, target in zip(designs, targets, strict=True)
    ]
    return np.array([x for x, _ in solved]), np.array([norm for _, norm in solved]) ** 2


class _Search:
    def __init__(self, moments: Moments, errors: Floats) -> None:
        self.n_types = len(moments.types)
        self.a, self.b = np.triu_indices(self.n_types, 1)
        scale = np.sqrt(np.diag(errors))
        values, vectors = np.linalg.eigh(errors / scale / scale[:, None])
        self.whiten = (vectors / np.sqrt(np.maximum(values, 1e-10))).T / scale
        self.target = self.whitened(moments.covariance)
        self.penalty = 2 * np.log((2 * self.n_types - 2) * (2 * self.n_types - 5) / _LEVEL)

    def whitened(self, covariance: Floats) -> Floats:
        return (covariance[..., self.a, self.b] + 1) @ self.whiten.T  # the 1 lets the root's g go down to -1

    def score(self, model: _Model) -> float:
        return model.chi2 + sum(self.penalty + _LEAF_CHARGE * (source < self.n_types) for source, _ in model.edges)

    def linearised(self, models: Sequence[_Model]) -> tuple[Floats, Floats, Floats]:
        """Each model's chi-square, its design for g, and its slopes along the shares."""
        parent = np.array([model.tree.parent for model in models])
        edges = np.array([model.edges for model in models], dtype=np.intp).reshape(len(models), -1, 2)
        flow = ancestry(parent, edges, np.array([model.shares for model in models]))
        leaves, each = flow[:, : self.n_types], np.arange(len(models))
        design = self.whiten @ (leaves[:, self.a] * leaves[:, self.b])
        g, chi2 = _nnls(design, np.broadcast_to(self.target, design.shape[:2]))
        slopes = np.zeros((len(models), len(self.a), edges.shape[1]))
        for index, (source, target) in enumerate(edges.transpose(1, 2, 0)):
            gain = np.einsum("mav,mv->ma", leaves, g * (flow[each, source] - flow[each, parent[each, target]]))
            below = leaves[each, :, target]
            slopes[:, :, index] = below[:, self.a] * gain[:, self.b] + below[:, self.b] * gain[:, self.a]
        impossible = (np.einsum("mvv->mv", flow) > 1 + 1e-9).any(axis=1) | (flow < -1e-9).any(axis=(1, 2))
        return np.where(impossible, np.inf, chi2), design, self.whiten @ slopes

    def stepped(self, models: Sequence[_Model]) -> tuple[list[_Model], list[_Model]]:
        """The models with their chi-squares, and after a Gauss-Newton step on the shares, with forecast ones."""
        checkpoint()
        chi2, design, slopes = self.linearised(models)
        shares = np.array([model.shares for model in models])
        solution, forecast = _nnls(np.dstack([design, slopes]), self.target + np.einsum("mpt,mt->mp", slopes, shares))
        moved = np.clip(solution[:, design.shape[2] :], 1e-3, MAX_SHARE)
        forecast[np.isinf(chi2)] = np.inf
        return (
            [_Model(m.tree, m.edges, m.shares, value) for m, value in zip(models, chi2, strict=True)],
            [_Model(m.tree, m.edges, tuple(w), value) for m, w, value in zip(models, moved, forecast, strict=True)],
        )

    def tuned(self, models: Sequence[_Model], steps: int = 4) -> list[_Model]:
        """The models at their best shares, best first."""
        best, trial = self.stepped(models)
        for _ in range(steps - 1 if models[0].edges else 0):
            exact, trial = self.stepped(trial)
            best = [new if new.chi2 < old.chi2 else old for old, new in zip(best, exact, strict=True)]
        return sorted(best, key=self.score)

    def shortlist(self, models: Sequence[_Model], keep: int) -> list[_Model]:
        forecasts = [m for at in range(0, len(models), _CHUNK) for m in self.stepped(models[at : at + _CHUNK])[1]]
        return self.tuned(sorted(forecasts, key=self.score)[:keep]) if models else []

    def additions(self, model: _Model) -> list[_Model]:
        edges = [(s, t) for s, t in np.argwhere(model.tree.crossings).tolist() if (s, t) not in model.edges]
        grown = [_Model(model.tree, (*model.edges, edge), (*model.shares, _FIRST_SHARE)) for edge in edges]
        return self.shortlist(grown, _SHORTLIST)

    def climbed(self, model: _Model) -> _Model:
        """After nearest-neighbour interchanges and flips, for as long as one helps."""
        while True:
            parent = model.tree.parent
            trees = [
                model.tree.exchanged(node, model.tree.sibling(parent[node]))
                for node in range(len(parent) - 1)
                if parent[parent[node]] >= 0
            ]
            moved = [replace(model, tree=tree) for tree in trees] + list(map(model.flipped, range(len(model.edges))))
            moved = [each for each in moved if all(each.tree.crossings[edge] for edge in each.edges)]
            best = min([model, *self.shortlist(moved, _BEAM)], key=self.score)
            if self.score(best) > self.score(model) - 1e-3:
                return model
            model = best

    def grown(self, model: _Model) -> list[_Model]:
        return [self.climbed(each) for each in self.additions(model)[:_BEAM]]

    def may_beat(self, model: _Model, leader: _Model) -> bool:
        """Whether one more transition could make `model` the leader, even with a perfect fit."""
        return self.score(model) - model.chi2 + self.penalty < self.score(leader)

    def best(self, models: Sequence[_Model]) -> list[_Model]:
        return sorted({model.shape: model for model in models}.values(), key=self.score)[:_BEAM]

    def revised(self, model: _Model) -> _Model:
        """Drop or choose again each transition in turn, for as long as that helps."""
        index = 0
        while index < len(model.edges):
            rest = self.tuned([model.without(index)])[0]
            best = min([self.climbed(rest), *self.grown(rest)], key=self.score)
            model, index = (best, 0) if self.score(best) < self.score(model) - 0.1 else (model, index + 1)
        return model

    def alternatives(self, model: _Model, index: int) -> list[Edge]:
        rivals = self.additions(model.without(index))
        close = [rival.edges[-1] for rival in rivals if self.score(rival) < self.score(model) + _TIE]
        return [edge for edge in close if edge != model.edges[index]]

    def support(self, model: _Model, index: int, resampled: NDArray[np.float32]) -> float:
        """The share of resamples in which the transition earns its penalty."""
        if not len(resampled):
            return np.nan
        rest, targets = self.tuned([model.without(index)])[0], self.whitened(resampled)
        scores = []
        for each in (model, rest):
            _, design, slopes = self.linearised([each])
            designs = np.repeat(np.dstack([design, slopes]), len(targets), axis=0)
            chi2 = _nnls(designs, targets + slopes[0] @ np.array(each.shares))[1]
            scores.append(chi2 + self.score(each) - each.chi2)
        return float(np.mean(scores[0] < scores[1]))

    def shift(self, model: _Model) -> Floats:
        design = self.linearised([model])[1]
        g, plain = _nnls(design, self.target[None])[0][0], self.linearised([_Model(model.tree)])[1]
        shift = np.zeros((self.n_types, self.n_types))
        shift[self.a, self.b] = np.linalg.solve(self.whiten, (design - plain)[0] @ g)
        return shift + shift.T

    def share_errors(self, model: _Model) -> Floats:
        _, (design,), (slopes,) = self.linearised([model])
        free = slopes - design @ np.linalg.lstsq(design, slopes)[0]
        return np.sqrt(np.diag(np.linalg.inv(free.T @ free + 1e-9 * np.eye(len(model.edges)))))


def fit(moments: Moments, errors: Floats, start: Hierarchy) -> Fit:
    search = _Search(moments, errors)
    spare = len(search.a) - (search.n_types - 1)
    with stage("Fitting the tree and its transitions") as advance:
        joined = search.tuned([_Model(start)])[0]
        model = search.climbed(joined)
        # The best single transition is often not one of the best two, so several models are grown side by side.
        beam = search.best([model, joined])
        for count in range(min(MOST_TRANSITIONS, spare - 1)):
            advance(count / MOST_TRANSITIONS)
            beam = search.best([grown for each in beam if search.may_beat(each, model) for grown in search.grown(each)])
            if not beam or search.score(beam[0]) >= search.score(model):
                break
            model = search.revised(beam[0])
            beam = search.best([model, *beam])
        each = range(len(model.edges))
        return Fit(
            model.tree.parent,
            tuple((model.edges[index], *search.alternatives(model, index)) for index in each),
            tuple(map(float, model.shares)),
            tuple(search.share_errors(model).tolist()) if model.edges else (),
            tuple(search.support(model, index, moments.resampled[:SUPPORT_RESAMPLES]) for index in each),
            search.shift(model),
            float(model.chi2),
            spare - sum(1 + (source < search.n_types) for source, _ in model.edges),
        )
