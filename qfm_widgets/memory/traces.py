"""Checked traces: two cells a pair, on one grid of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core import (
    InputError,
    Note,
    Result,
    RngLike,
    caution,
    check_choice,
    check_count,
    check_limit,
    counted,
    input_repr,
    listing,
    remark,
    seed_from,
    stream,
)
from .posterior.kalman import Floats

SISTERS, MOTHER_DAUGHTER, NEIGHBOURS, RANDOM = RELATIONS = ("sisters", "mother-daughter", "neighbours", "random")
MAX_PAIRS, MAX_VALUES = 20_000, 40_000_000
FEWEST_PAIRS, FEWEST_FRAMES = 3, 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Traces(Result):
    """A reporter's level in pairs of related cells: what `read` returns, and every function of this package takes.

    Attributes
    ----------
    values : DataArray (pair, cell, frame)
        The signal, in the camera's units; NaN in gaps and after a trace's end.
    ages : array (pair, cell)
        Each cell's age in frames at frame 0. It is above 0 for the elder of two neighbours.
    frame_interval : float
        The hours from one frame to the next.
    relation : str
        "sisters", "mother-daughter", "neighbours" or "random".
    gene : str
        The gene's name, or "" if none was given.
    receipt : tuple of str
        What was taken from the input.

    Examples
    --------
    >>> from qfm_widgets.memory import Model, simulate
    >>> simulate(Model(), 20, rng=0).values.sizes["pair"]
    20
    """

    kind = "memory.traces"
    values: xr.DataArray
    ages: np.ndarray
    frame_interval: float
    relation: str = SISTERS
    gene: str = ""

    @property
    def pair_names(self) -> NDArray[np.object_]:
        return self.values["pair"].to_numpy().astype(object)

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """For each pair and cell, the number of frames up to its last value."""
        return ends_of(self.values.to_numpy())[1]

    @property
    def cycle(self) -> float:
        """The median length of a trace, in hours."""
        return float(np.median(self.lengths - 1) * self.frame_interval)

    def trimmed(self, trim: Sequence[int]) -> "Traces":
        """Without that many frames at the start and at the end of each trace."""
        cut = assemble(self.values.to_numpy(), self.pair_names, self.frame_interval, relation=self.relation, trim=trim)
        ages = self.ages[pd.Index(self.pair_names).get_indexer(cut.pair_names)]
        return replace(self, values=cut.values, ages=ages, notes=tuple(dict.fromkeys(self.notes + cut.notes)))

    def tables(self) -> dict[str, pd.DataFrame]:
        long = self.values.to_series().dropna().rename("value").reset_index()
        long.insert(2, "time", long.pop("frame") * self.frame_interval)
        return {"traces": long}

    def summary(self) -> str:
        kind = {SISTERS: "sister", NEIGHBOURS: "neighbour"}.get(self.relation, self.relation)
        return f"{self.gene}{': ' if self.gene else ''}{len(self.values):,} {kind} pairs"

    def __repr__(self) -> str:
        return input_repr(super().__repr__().partition("\n")[0], self.receipt, self.notes)


def check_size(pairs: int, frames: float) -> None:
    check_limit("pairs", pairs, MAX_PAIRS, "Fit a random sample of them.")
    advice = "Check the times and the frame interval, or fit fewer pairs."
    check_limit("values (2 × pairs × frames of the longest pair)", 2 * pairs * frames, MAX_VALUES, advice)


def ends_of(values: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first frame of each trace, and the one after its last."""
    seen = ~np.isnan(values)
    return seen.argmax(axis=-1), values.shape[-1] - seen[..., ::-1].argmax(axis=-1)


def assemble(
    values: Floats,
    names: Sequence[str] | NDArray[np.object_],
    frame_interval: float,
    *,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    notes: Sequence[Note] = (),
) -> Traces:
    """Check an array (pair, cell, frame) in which each pair is on its own clock, and line up its cells."""
    check_choice("relation", relation, [None, *RELATIONS])
    if len(trim) != 2:
        raise InputError(f"trim must be two numbers of frames, for the start and the end, not {trim!r}.")
    head, tail = (check_count("trim", frames, 0, MAX_VALUES) for frames in trim)
    pairs, found = np.asarray(names, dtype=object), list(notes)
    first, stop = ends_of(values)
    if relation is None:
        relation = _relation_of(first, stop)
        found += [remark("layout", f"The cells start at different times, so they are taken as {relation}.")] * (
            relation != SISTERS
        )
    born = np.minimum(first, first[:, ::-1]) if relation == SISTERS else first
    begin = (np.maximum(born, born[:, ::-1]) if relation == NEIGHBOURS else born) + head
    frames = begin[..., None] + np.arange(max(1, (stop - tail - begin).max()))
    lined = np.take_along_axis(values, np.minimum(frames, values.shape[-1] - 1), axis=-1)
    lined[frames >= (stop - tail)[..., None]] = np.nan
    highest, lowest = np.fmax.reduce(lined, axis=-1), np.fmin.reduce(lined, axis=-1)
    usable = (((~np.isnan(lined)).sum(axis=-1) >= FEWEST_FRAMES) & (highest > lowest)).all(axis=1)
    if not usable.all():
        found.append(
            remark(
                "left_out",
                f"Left out {counted((~usable).sum(), 'pair')} in which a cell is absent, "
                f"constant or has under {FEWEST_FRAMES} "
                f"values: {listing(pairs[~usable], 3)}.",
            )
        )
    if usable.sum() < FEWEST_PAIRS:
        raise InputError(" ".join([f"At least {FEWEST_PAIRS} pairs are needed, not {usable.sum()}.", *found]))
    lined, pairs = lined[usable, :, : ends_of(lined[usable])[1].max()], pairs[usable]
    return Traces(
        values=xr.DataArray(lined, {"pair": pairs, "cell": [1, 2]}, ("pair", "cell", "frame")),
        ages=(begin - head - born)[usable].astype(float),
        frame_interval=float(frame_interval),
        relation=relation,
        notes=(*found, *_duplicates(values[usable], pairs)),
    )


def _relation_of(first: NDArray[np.intp], stop: NDArray[np.intp]) -> str:
    if np.mean(first[:, 0] != first[:, 1]) <= 0.25:
        return SISTERS
    return MOTHER_DAUGHTER if np.mean(first.max(axis=1) >= stop.min(axis=1) - 1) > 0.5 else NEIGHBOURS


def _duplicates(values: Floats, pairs: NDArray[np.object_]) -> list[Note]:
    traces = pd.Series([trace[~np.isnan(trace)].tobytes() for trace in values.reshape(2 * len(pairs), -1)])
    again = traces.duplicated().to_numpy().reshape(-1, 2)
    if not again.any():
        return []
    return [
        caution(
            "repeated",
            f"{counted(again.sum(), 'trace repeats', 'traces repeat')} an earlier one, in "
            f"{counted(again.any(axis=1).sum(), 'pair')}: {listing(pairs[again.any(axis=1)], 3)}. "
            "They are counted as independent, which makes the intervals somewhat too narrow.",
        )
    ]


def random_pairs(traces: Traces, *, rng: RngLike = None) -> Traces:
    """A control: each first cell gets another pair's second cell, with about as similar a cycle as its sister's.

    >>> from qfm_widgets.memory import example
    >>> random_pairs(example().traces, rng=0).summary()
    '50 random pairs'
    """
    random, (first, second) = stream(seed_from(rng)), traces.lengths.T
    wanted = np.argsort(first + random.normal(0, np.std(first - second), len(first)))
    offered = np.argsort(second + random.random(len(first)))
    for place in np.flatnonzero(wanted == offered):
        if wanted[place] == offered[place]:
            other = place + 1 if place + 1 < len(wanted) else place - 1
            offered[[place, other]] = offered[[other, place]]
    partner = offered[np.argsort(wanted)]
    values, ages = traces.values.copy(), traces.ages.copy()
    values.data[:, 1], ages[:, 1] = values.data[partner, 1], ages[partner, 1]
    return replace(traces, values=values, ages=ages, relation=RANDOM)
