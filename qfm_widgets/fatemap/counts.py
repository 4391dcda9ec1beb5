"""The count graph: how many cells of each state live in each cell cycle, and where they came from."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..core import InputError, Ints, counted, natural_order
from ..tree import FateMap, fates_of

MAX_POPULATION = 10**15
MAX_CYCLES = 1_000  # of one state
MIN_COMMITTED = 4  # cells to each daughter state, where there are that many
_ON_TIME = 1e-9  # of a cycle: a time that equals a division's up to rounding counts as that division


class Source(NamedTuple):
    """The cells `first:first + cells` of an earlier cohort, each of which puts `brood` cells into this one."""

    cohort: int
    first: int
    cells: int
    brood: int


class Cohort(NamedTuple):
    """The cells of one state that survive one cell cycle."""

    state: int
    start: float
    end: float
    size: int
    sources: tuple[Source, ...]

    @property
    def mothers(self) -> int:
        return sum(source.cells for source in self.sources) or 1


class Commitment(NamedTuple):
    """One cycle's part of a state's commitment."""

    cohort: int
    asymmetric: bool
    time: float
    size: float  # the cells that divide at `time` and whose daughters commit


@dataclass
class CountGraph:
    fate_map: FateMap
    cohorts: list[Cohort] = field(default_factory=list)  # sources come first
    final: dict[int, int] = field(default_factory=dict)  # the sampled cohort of each terminal type
    commitments: dict[int, list[Commitment]] = field(default_factory=lambda: defaultdict(list))
    inflow: dict[int, list[Source]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    @lru_cache(maxsize=4)  # an edit in the widget asks for the same map's graph several times
    def of(cls, fate_map: FateMap) -> "CountGraph":
        graph = cls(fate_map)
        for state in range(len(fate_map.names)):
            graph._grow(state)
        return graph

    @property
    def type_sizes(self) -> Ints:
        return np.array([self.cohorts[cohort].size for cohort in self.final.values()], dtype=np.int64)

    def _grow(self, state: int) -> None:
        fate_map = self.fate_map
        name = fate_map.names[state]
        doubling = float(fate_map.doubling_time[state])
        terminal = fate_map.tree.is_leaf[state]
        asked = float(fate_map.tree.time[state])
        births = [self.cohorts[source.cohort].end for source in self.inflow[state]] or [0.0]
        start = births[0]

        def cycle_at(time: float) -> int:
            return math.floor(min((time - start) / doubling, MAX_CYCLES + 1) + _ON_TIME)

        # Cells that commit in a later wave fall in step with those of the first.
        arrivals: dict[int, list[Source]] = defaultdict(list)
        for source, birth in zip(self.inflow[state], births, strict=False):
            arrivals[cycle_at(birth)].append(source)
        last = cycle_at(asked)
        if last < cycle_at(births[-1]):
            raise InputError(
                f"{name!r} {'is sampled' if terminal else 'commits'} at {asked:.4g}, but its cells are born at "
                f"{births[-1]:.4g}, one cell cycle after {fate_map.names[fate_map.tree.parent[state]]!r} commits. "
                "Move the two further apart."
            )
        if last > MAX_CYCLES:
            raise InputError(f"{name!r} would divide more than {MAX_CYCLES:,} times. Check its doubling_time.")
        waves = 0 if terminal else int(fate_map.cycles[state])
        sources: list[Source] = []
        for cycle in range(last + max(waves, 1)):
            sources += arrivals[cycle]
            born = sum(source.cells * source.brood for source in sources) if state or cycle else 1
            size = born - math.floor(born * fate_map.death[state])
            if not 0 < size <= MAX_POPULATION:
                fault = f"grows past {MAX_POPULATION:.0e} cells" if size else "dies out"
                raise InputError(f"{name!r} {fault}. Check its doubling_time and death.")
            begins = start + cycle * doubling
            here = len(self.cohorts)
            self.cohorts.append(Cohort(state, begins, begins + doubling, size, tuple(sources)))
            leaving = round(size / (last + waves - cycle)) if waves and cycle >= last else 0
            if leaving:
                self._commit(here, leaving)
            resting = math.floor((size - leaving) * fate_map.resting[state])
            parts = Source(here, leaving, size - leaving - resting, 2), Source(here, size - resting, resting, 1)
            sources = [part for part in parts if part.cells]
        if terminal:
            self.final[state] = len(self.cohorts) - 1

    def _commit(self, here: int, leaving: int) -> None:
        """Share out the first `leaving` cells of a cohort among the daughter states."""
        fate_map = self.fate_map
        cohort = self.cohorts[here]
        children = fate_map.children[cohort.state]
        mixed = round(leaving * fate_map.asymmetric[cohort.state])
        pure = leaving - mixed
        if not mixed and pure < len(children):
            raise InputError(
                f"{fate_map.names[cohort.state]!r} has only {counted(pure, 'cell')} to commit at {cohort.start:.4g}, "
                f"too few for its {len(children)} daughter states. Let it commit later or divide faster."
            )
        shares = fate_map.share[children]
        least = 0 if mixed else min(MIN_COMMITTED, pure // len(children))
        counts = [max(least, round(pure * share)) for share in shares]
        counts[shares.argmax()] += pure - sum(counts)
        while min(counts) < least:  # among many daughters, the floor can leave the largest short
            counts[np.argmax(counts)] -= 1
            counts[np.argmin(counts)] += 1
        first = mixed
        for child, count in zip(children, counts, strict=True):
            parts = Source(here, 0, mixed, 1), Source(here, first, count, 2)
            self.inflow[child] += [part for part in parts if part.cells]
            first += count
        # Fates part at the division before a symmetric commitment, and at the asymmetric division itself.
        self.commitments[cohort.state] += [
            Commitment(here, False, cohort.start, cohort.mothers * pure / cohort.size),
            Commitment(here, True, cohort.end, mixed),
        ]

    def truth(self) -> xr.Dataset:
        fate_map = self.fate_map
        tree = self.fate_map.tree
        time, size = np.full((2, len(tree.parent)), np.nan)
        size[tree.leaves] = self.type_sizes
        for state, parts in self.commitments.items():
            size[state] = sum(part.size for part in parts)
            time[state] = sum(part.time * (part.size / size[state]) for part in parts)
        received = np.array([sum(s.cells * s.brood for s in self.inflow[state]) / 2 for state in range(len(size))])
        received[0] = np.nan
        bias = received / np.append(np.bincount(tree.parent[1:], received[1:], len(size)), 1)[tree.parent]
        variables = {
            "parent": ("state", np.append(fate_map.names, "")[tree.parent]),
            "fates": ("state", np.array(["+".join(natural_order(fates)) for fates in fates_of(tree)], dtype=object)),
            "terminal": ("state", tree.is_leaf),
            "commitment_time": ("state", time, {"units": fate_map.time_unit}),
            "population_size": ("state", size, {"units": "cells"}),
            "committed_cells": ("state", received, {"units": "cells"}),
            "bias": ("state", bias),
        }
        return xr.Dataset(variables, {"state": fate_map.names})

    def growth(self) -> xr.Dataset:
        states, starts, ends, sizes, _ = zip(*self.cohorts, strict=True)
        unit = {"units": self.fate_map.time_unit}
        variables = {
            "state": ("cycle", self.fate_map.names[list(states)]),
            "start": ("cycle", np.array(starts), unit),
            "end": ("cycle", np.minimum(ends, self.fate_map.sampling_time), unit),
            "cells": ("cycle", np.array(sizes, dtype=np.int64), {"units": "cells"}),
        }
        return xr.Dataset(variables)
