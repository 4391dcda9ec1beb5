"""Who joins whom, and when, in the tree of some types' cells.

Before two fates part, a lineage of one is as likely to be the sister of a lineage of the other as of its own kind.
Afterwards it is not, except by an error in the tree. The time at which such joins stop dates the commitment.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...core import Floats, Ints, kernel

BINS = 96
MIDDLES: Floats = np.arange(0.5, BINS)
# Joins are tallied by the share of the pairs of lineages that lie across two groups, between these values.
SHARES: Floats = np.array([0, 0.1, 0.25, 0.4, 0.5, 0.58, 2 / 3, 1])

# In place of the time of a join:
FOUNDERS = -1.0  # the two cells descend from different founders of one tissue
APART = -2.0  # they belong to different individuals

_FEWEST_IN_CLADE = 10  # fewer cells may form a clade by chance

Group = tuple[int, ...]  # of types, sorted


def in_steps(time: Floats, start: float, end: float, between_clones: float) -> Floats:
    """One individual's `Timeline.joins`, from times that are minus infinity between its clones."""
    # Rounded, so that a node on the edge of a bin falls the same way in any unit of time.
    steps = np.clip(np.round(BINS * (time - start) / (end - start), 7), 0, BINS - 1e-7)
    joins = np.where(np.isinf(time), between_clones, steps)
    joins[:, -1] = APART
    return joins


@dataclass(frozen=True, eq=False)
class Timeline:
    """The draws of all the trees, on one grid of time. A step is the unit of time of everything fitted on it."""

    types: pd.Index
    cells: Ints  # (draw, place): the cell's number
    codes: Ints  # (draw, place): its position in `types`
    joins: Floats  # (draw, place): when the cell joins the next one, in steps
    start: float
    end: float
    has_doubt: bool = False  # the draws are from a posterior, and not just orders of polytomies
    _encounters: dict[tuple[Group, Group], Floats] = field(default_factory=dict)
    _coalescences: dict[Group, Floats] = field(default_factory=dict)

    @property
    def step(self) -> float:
        return (self.end - self.start) / BINS

    @property
    def individuals(self) -> int:
        return int((self.joins[0] == APART).sum())

    def at(self, steps: Floats) -> Floats:
        return self.start + self.step * steps

    def encounters(self, first: Group, second: Group) -> Floats:
        """(1 + share, bin), in the mean draw: the joins across the groups, and then all joins by each of `SHARES`.

        A lineage belongs half to the group of each of its daughters, so a misplaced cell makes one false join, and
        soon fades from its ancestors. Cells of other types are ignored.
        """
        pair = (min(first, second), max(first, second))
        if pair not in self._encounters:
            self._encounters[pair] = count_encounters(self.codes, self.joins, self._sides(*pair), SHARES)
        return self._encounters[pair]

    def coalescences(self, group: Group) -> Floats:
        """(3, bin), in the mean draw of a group's cells: its joins, its pairs of lineages, and its lineages.

        Joins and pairs are summed over the individuals. Lineages are those before the bin, in the mean individual.
        """
        if group not in self._coalescences:
            counts = count_coalescences(self.codes, self.joins, self._sides(group, ()))
            counts[2] /= self.individuals
            self._coalescences[group] = counts
        return self._coalescences[group]

    def clade_share(self, group: Group) -> float:
        """The share of the draws in which a group's cells are all the descendants of one cell in each individual."""
        inside = self._sides(group, ())[self.codes] == 0
        next_inside = np.roll(inside, -1, axis=1)
        within = inside & next_inside & (self.joins != APART)
        cells = inside[0].sum()
        if cells < _FEWEST_IN_CLADE * self.individuals:
            return 0.0
        one_run = cells - within.sum(axis=1) <= self.individuals
        first_within = np.where(within, self.joins, BINS).min(axis=1)
        last_outside = np.where((inside | next_inside) & ~within, self.joins, FOUNDERS).max(axis=1)
        return float(np.mean(one_run & (first_within > last_outside)))

    def _sides(self, first: Group, second: Group) -> Ints:
        side = np.full(len(self.types), -1, dtype=np.int8)
        side[list(first)] = 0
        side[list(second)] = 1
        return side


@kernel
def _chosen_cells(codes: Ints, joins: Floats, side: Ints, sides: Ints, chosen_joins: Floats) -> int:
    """Fill in the sides and joins of the cells whose type has a side, and return their number.

    codes, joins, sides, chosen_joins: (place). side: (type), -1 to leave a type out.
    """
    count = 0
    earliest = 0.0
    for place in range(len(codes)):
        # Written without a branch, which the processor could not predict.
        here = side[codes[place]]
        chosen = here >= 0
        earliest = joins[place] if chosen else min(earliest, joins[place])
        sides[count] = here
        count += chosen
        chosen_joins[count - 1] = earliest
    return count


@kernel
def count_encounters(codes: Ints, joins: Floats, side: Ints, shares: Floats) -> Floats:
    """See `Timeline.encounters`. codes, joins: (draw, place). side: (type), 0, 1, or -1 to leave a type out."""
    n_draws, n_places = codes.shape
    counts = np.zeros((1 + len(shares), BINS))
    sides = np.empty(n_places + 1, np.int8)
    times = np.empty(n_places + 1)
    open_cells = np.empty(n_places, np.int64)  # each is the last of a clade that waits for its sister on the right
    open_parts = np.empty(n_places)  # how far that clade belongs to side 1
    open_ends = np.empty(n_places, np.int64)  # the bin in which its own branch ends
    lineages = np.zeros(BINS + 1)  # the changes from bin to bin in their number,
    of_second = np.zeros(BINS + 1)  # in how many of them belong to side 1,
    torn = np.zeros(BINS + 1)  # and in the sum of part x (1 - part)
    n_joins = np.zeros(BINS)
    for draw in range(n_draws):
        depth = 0
        for cell in range(_chosen_cells(codes[draw], joins[draw], side, sides, times)):
            part = float(sides[cell])
            ends = BINS
            while depth > 0 and times[open_cells[depth - 1]] >= times[cell]:
                depth -= 1
                other = open_parts[depth]
                when = times[open_cells[depth]]
                here = int(max(when, 0.0))
                for share, until in ((part, ends), (other, open_ends[depth])):
                    lineages[here] += 1
                    lineages[until] -= 1
                    of_second[here] += share
                    of_second[until] -= share
                    torn[here] += share * (1 - share)
                    torn[until] -= share * (1 - share)
                if when != FOUNDERS:
                    n_joins[here] += 1
                    counts[0, here] += part * (1 - other) + other * (1 - part)
                part = (part + other) / 2
                ends = here
            if times[cell] != APART:
                open_cells[depth] = cell
                open_parts[depth] = part
                open_ends[depth] = ends
                depth += 1
            elif ends < BINS:
                _tally_by_share(lineages, of_second, torn, n_joins, shares, counts[1:])
    return counts / n_draws


@kernel
def _tally_by_share(
    lineages: Floats, of_second: Floats, torn: Floats, n_joins: Floats, shares: Floats, tally: Floats
) -> None:
    """Add one individual's joins to `tally` (share, bin), and clear the counts of `count_encounters`."""
    count = 0.0
    second = 0.0
    with_itself = 0.0
    for here in range(BINS):
        count += lineages[here]
        second += of_second[here]
        with_itself += torn[here]
        if n_joins[here]:
            share = 2 * (second * (count - second) - with_itself) / (count * (count - 1))
            above = 1
            while above < len(shares) - 1 and shares[above] < share:
                above += 1
            weight = (share - shares[above - 1]) / (shares[above] - shares[above - 1])
            tally[above, here] += weight * n_joins[here]
            tally[above - 1, here] += (1 - weight) * n_joins[here]
        lineages[here] = 0
        of_second[here] = 0
        torn[here] = 0
        n_joins[here] = 0


@kernel
def count_coalescences(codes: Ints, joins: Floats, side: Ints) -> Floats:
    """See `Timeline.coalescences`. codes, joins: (draw, place). side: (type), -1 to leave a type out."""
    n_draws, n_places = codes.shape
    counts = np.zeros((3, BINS))
    sides = np.empty(n_places + 1, np.int8)
    times = np.empty(n_places + 1)
    in_bin = np.zeros(BINS)
    for draw in range(n_draws):
        lineages = 1.0
        for cell in range(_chosen_cells(codes[draw], joins[draw], side, sides, times)):
            if times[cell] >= 0:
                in_bin[int(times[cell])] += 1
            elif times[cell] == FOUNDERS:
                lineages += 1
            else:
                for here in range(BINS):
                    # The mean number of pairs, with the bin's joins evenly spread over it.
                    added = in_bin[here]
                    middle = lineages + added / 2
                    counts[0, here] += added
                    counts[1, here] += (middle * (middle - 1) + added * (added + 2) / 12) / 2
                    counts[2, here] += lineages
                    lineages += added
                    in_bin[here] = 0
                lineages = 1.0
    return counts / n_draws
