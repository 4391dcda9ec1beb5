"""Whether the lineages of one group of types join those of a second more readily than those of a third.

On a map that is a tree, an outsider has no preference between two related groups. A lineage belongs to each type in
part: it is half of each of its two daughters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import Floats, Ints, kernel
from .encounters import APART, BINS, FOUNDERS, Timeline

_PERIODS = 24
_STEPS = BINS // _PERIODS


@dataclass(frozen=True, eq=False)
class Preferences:
    joins: Floats  # (group, group, period), in the mean draw
    chances: Floats  # (group, group, period): in proportion to the joins that no preference would give

    @classmethod
    def of(cls, timeline: Timeline) -> "Preferences":
        """With each type as a group."""
        return cls(*count_type_joins(timeline.codes, timeline.joins, len(timeline.types)))

    def grouped(self, members: Floats) -> "Preferences":
        """`members` is (group, type): 1 where the type is in the group."""

        def summed(table: Floats) -> Floats:
            return np.ascontiguousarray((members @ table.transpose(2, 0, 1) @ members.T).transpose(1, 2, 0))

        return Preferences(summed(self.joins), summed(self.chances))

    @cached_property
    def _best_chances(self) -> Floats:
        """(group, period): of joining any one group."""
        return self.chances.max(axis=1)

    def highest_z(self, favoured: int) -> Floats:
        """For each group that chooses, a bound on its `z` against any other, from the log-sum inequality."""
        odds_against = self._best_chances / np.maximum(self.chances[:, favoured], 1e-200)
        return np.sqrt(2 * (self.joins[:, favoured] * np.log1p(odds_against)).sum(axis=1))

    def z(self, chooser: int, favoured: int, other: int) -> float:
        return preference_z(self.joins[chooser], self.chances[chooser], favoured, other, 0.0)


@kernel
def preference_z(joins: Floats, chances: Floats, favoured: int, other: int, least: float) -> float:
    """The binomial z-score of a preference, at its highest over the times from which the joins are counted.

    One below `least` may be given as lower still.

    joins, chances: (group, period), those of the group that chooses.
    """
    chosen = 0.0
    total = 0.0
    expected = 0.0
    deviance = 0.0
    for period in range(joins.shape[1] - 1, -1, -1):
        both = joins[favoured, period] + joins[other, period]
        if both <= 0:
            continue
        chosen += joins[favoured, period]
        total += both
        expected += both * chances[favoured, period] / (chances[favoured, period] + chances[other, period])
        # Pearson's chi-square is at least half the squared z-score, and needs no logarithm.
        if chosen > expected + 1e-9 and 2 * (chosen - expected) ** 2 * total > least**2 * expected * (total - expected):
            rest = max(total - chosen, 1e-12)
            deviance = max(deviance, chosen * np.log(chosen / expected) + rest * np.log(rest / (total - expected)))
    return np.sqrt(2 * deviance)


@kernel
def shared_preferences(joins: Floats, chances: Floats, kind: int, pairs: Ints, least: float) -> Floats:
    """(pair, 2): how strongly each group of a pair prefers `kind` to the other; 0 unless both z-scores pass `least`.

    joins, chances: (group, group, period). pairs: (pair, 2).
    """
    scores = np.zeros((len(pairs), 2))
    for row in range(len(pairs)):
        first = pairs[row, 0]
        second = pairs[row, 1]
        of_first = preference_z(joins[first], chances[first], kind, second, least)
        if of_first > least:
            of_second = preference_z(joins[second], chances[second], kind, first, least)
            if of_second > least:
                scores[row, 0] = of_first
                scores[row, 1] = of_second
    return scores


@kernel
def count_type_joins(codes: Ints, times: Floats, n_types: int) -> tuple[Floats, Floats]:
    """The `joins` and `chances` of `Preferences`. codes, times: (draw, place), as in `Timeline`."""
    n_draws, n_places = codes.shape
    joins = np.zeros((n_types, n_types, _PERIODS))
    chances = np.zeros((n_types, n_types, _PERIODS))
    parts = np.empty((n_places + 1, n_types))  # of each clade that waits for its sister, and of the present one
    open_times = np.empty(n_places)
    open_ends = np.empty(n_places, np.int64)
    changes = np.zeros((BINS + 1, n_types))  # from bin to bin, in the lineages of each type
    n_joins = np.zeros(BINS)
    for draw in range(n_draws):
        depth = 0
        for place in range(n_places):
            for kind in range(n_types):
                parts[depth, kind] = kind == codes[draw, place]
            ends = BINS
            while depth > 0 and open_times[depth - 1] >= times[draw, place]:
                depth -= 1
                here = int(max(open_times[depth], 0.0))
                left = parts[depth]
                right = parts[depth + 1]
                if open_times[depth] != FOUNDERS:
                    n_joins[here] += 1 / n_draws
                    _add_pairs(joins, left, right, 1 / n_draws, here // _STEPS)
                for kind in range(n_types):
                    changes[here, kind] += left[kind] + right[kind]
                    changes[open_ends[depth], kind] -= left[kind]
                    changes[ends, kind] -= right[kind]
                    left[kind] = (left[kind] + right[kind]) / 2
                ends = here
            if times[draw, place] != APART:
                open_times[depth] = times[draw, place]
                open_ends[depth] = ends
                depth += 1
            elif ends < BINS:
                _add_chances(chances, changes, n_joins)
    return joins, chances


@kernel
def _add_pairs(table: Floats, left: Floats, right: Floats, weight: float, period: int) -> None:
    """table: (type, type, period). left, right: (type)."""
    for a in range(len(left)):
        if left[a] > 0:
            for b in range(len(right)):
                if right[b] > 0:
                    table[a, b, period] += weight * left[a] * right[b]
                    table[b, a, period] += weight * left[a] * right[b]


@kernel
def _add_chances(chances: Floats, changes: Floats, n_joins: Floats) -> None:
    """Share out one individual's joins among its pairs of lineages, and clear its counts."""
    lineages = np.zeros(changes.shape[1])
    for here in range(BINS):
        total = 0.0
        for kind in range(len(lineages)):
            lineages[kind] += changes[here, kind]
            changes[here, kind] = 0
            total += lineages[kind]
        if n_joins[here]:
            _add_pairs(chances, lineages, lineages, n_joins[here] / total**2, here // _STEPS)
        n_joins[here] = 0
