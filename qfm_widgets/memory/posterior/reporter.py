"""An uncertain half-life, integrated out on a grid.

The half-life and tau trade off along a curved ridge, which the quadratics of `laplace` cannot follow. So the model is
fitted at several fixed half-lives. The likelihood's slope at each gives the half-life's posterior, and the other
parameters move with it as their modes do.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

from ...core import Floats
from .kalman import HALF_LIFE, N_OWN
from .laplace import approximate
from .problem import Problem

_NODES = (1, 2, -1, -2)  # in prior SDs, and in this order so that each starts from a neighbour
_POINTS = 401
_CLOSEST = 0.15  # nodes that are nearer, in the log, would add nothing


@dataclass(frozen=True)
class Ridge:
    modes: Floats  # (point, global parameter), by rising half-life
    chances: Floats  # (point,)

    def quantile(self, share: float) -> float:
        """Of the log of the half-life, over the centre of its prior."""
        return float(self.modes[np.searchsorted(self.chances.cumsum(), share), HALF_LIFE])

    def shifts(self, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        """What to add to draws that were made at the median half-life, over (*shape, global parameter)."""
        middle = self.modes[np.searchsorted(self.chances.cumsum(), 0.5)]
        return self.modes[random.choice(len(self.modes), shape, p=self.chances)] - middle


def along_ridge(problem: Problem, prior_sd: float) -> tuple[Problem, Ridge]:
    """The problem at the posterior's median half-life, and how everything moves with the half-life."""
    fitted: dict[float, Problem] = {}
    slopes: dict[float, float] = {}

    def moved_to(node: float) -> Problem:
        nearest = fitted[min(fitted, key=lambda other: abs(other - node))] if fitted else problem
        start = nearest.start.copy()
        start[HALF_LIFE] = node
        return replace(nearest, start=start)

    def visit(node: float) -> None:
        moved = moved_to(node)
        found = approximate(moved, sampled=False)
        fitted[node] = replace(moved, start=moved.whole(found.mode), start_own=found.gaussians.centre)
        slopes[node] = found.gaussians.slopes[:, N_OWN + HALF_LIFE].sum()

    def ridge() -> Ridge:
        nodes = sorted(fitted)
        grid = np.linspace(nodes[0], nodes[-1], _POINTS)
        log_likelihood = PchipInterpolator(nodes, [slopes[node] for node in nodes]).antiderivative()(grid)
        modes = PchipInterpolator(nodes, [fitted[node].start for node in nodes])(grid)
        return Ridge(modes, softmax(log_likelihood - (grid / prior_sd) ** 2 / 2))

    for sds in (0, *_NODES):
        visit(sds * prior_sd)
    # Many pairs make the posterior narrower than the grid, so two more nodes go where it lies.
    coarse = ridge()
    for node in (coarse.quantile(0.1), coarse.quantile(0.9)):
        if min(abs(node - other) for other in fitted) > _CLOSEST:
            visit(node)
    return moved_to(ridge().quantile(0.5)), ridge()
