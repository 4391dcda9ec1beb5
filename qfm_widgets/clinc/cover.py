"""Exact weighted set cover: shrink the problem, then solve what is left as an integer program."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import LinearConstraint, milp

from ..core import Bools, Floats, Ints, announce, checkpoint, kernel

TIME_LIMIT = 5.0  # seconds


def cheapest_cover(sets: Bools, cost: Floats) -> tuple[Ints, bool]:
    """The rows of `sets` that hold every coverable column at the least cost, and whether that is proven.

    Of two rows with the same members and cost, the earlier is taken.

    >>> cheapest_cover(np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0]], dtype=bool), np.array([1.5, 1.0, 1.0]))
    (array([1, 2]), True)
    """
    rows = np.arange(len(sets))
    sets = sets[:, sets.any(axis=0)]
    if not sets.size:
        return rows[:0], True
    shape = None
    while shape != sets.shape:
        checkpoint()
        shape = sets.shape
        # A set is needless if one that costs no more holds it; so is a member that comes with some other member.
        useful = np.sort(_not_held_by_earlier(sets, np.lexsort((-sets.sum(axis=1), cost[rows]))))
        rows = rows[useful]
        sets = sets[useful]
        sets = sets[:, _not_held_by_earlier(~sets.T, np.argsort(sets.sum(axis=0), kind="stable"))]
    if (sets.sum(axis=0) == 1).all():
        return rows[sets.any(axis=1)], True

    if sets.size > 10_000:
        announce("Searching for the cheapest set of transitions")
    options = {"time_limit": TIME_LIMIT, "mip_rel_gap": 0}
    solved = milp(cost[rows], constraints=LinearConstraint(sets.T, 1), integrality=1, bounds=(0, 1), options=options)
    return rows[_greedy(sets, cost[rows]) if solved.x is None else solved.x > 0.5], solved.status == 0


def _greedy(sets: Bools, cost: Floats) -> Bools:
    taken = np.zeros(len(sets), dtype=bool)
    while sets.size:
        best = (sets.sum(axis=1) / cost).argmax()
        taken[best] = True
        sets = sets[:, ~sets[best]]
    return taken


def _not_held_by_earlier(sets: Bools, order: Ints) -> Ints:
    packed = np.zeros((len(sets), -(-sets.shape[1] // 64) * 8), dtype=np.uint8)
    packed[:, : -(-sets.shape[1] // 8)] = np.packbits(sets, axis=1)
    kept = order.copy()
    return kept[: _keep_unheld(packed.view(np.uint64), kept)]


@kernel
def _keep_unheld(words: NDArray[np.uint64], order: Ints) -> int:
    """Move to the front of `order` the sets that are no subset of an earlier one, and count them.

    words: (set, word), a bit for each member. order: (set,).
    """
    kept = 0
    for place in range(len(order)):
        held = False
        for earlier in range(kept):
            held = True
            for word in range(words.shape[1]):
                if words[order[place], word] & ~words[order[earlier], word]:
                    held = False
                    break
            if held:
                break
        if not held:
            order[kept] = order[place]
            kept += 1
    return kept
