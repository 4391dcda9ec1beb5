"""Checked traces: two cells a pair, on one grid of frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core import (
    Floats,
    InputError,
    Ints,
    Names,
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
from .lineage import Lineage

SISTERS = "sisters"
MOTHER_DAUGHTER = "mother-daughter"
COUSINS = "cousins"
NEIGHBOURS = "neighbours"
RANDOM = "random"
RELATED = "related"  # sisters, or mothers and daughters: a sheet does not say which
RELATIONS = (SISTERS, MOTHER_DAUGHTER, COUSINS, NEIGHBOURS, RANDOM, RELATED)
MAX_PAIRS = 20_000
MAX_VALUES = 40_000_000
FEWEST_PAIRS = 3
FEWEST_FRAMES = 5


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
        "sisters", "mother-daughter", "cousins", "neighbours", "random", or "related" if that is not known.
    starts : array (pair, cell) or None
        The film's frame at each trace's frame 0.
    lineage : Lineage or None
        The tracked cells from which the pairs were formed. Each pair then has the name of its second cell.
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
    starts: np.ndarray | None = None
    lineage: Lineage | None = None

    @property
    def clock(self) -> Ints:
        """`starts`; or if those are not known, the ages, as if all cells were born together."""
        return (self.ages if self.starts is None else self.starts).astype(int)

    @property
    def independent_groups(self) -> Ints:
        """A number for each pair. Pairs of one family, or with a trace in common, have the same."""
        if self.lineage is not None:
            return self.lineage.independent_groups[pd.Index(self.lineage.names).get_indexer(self.pair_names)]
        trace = _trace_codes(self.values.to_numpy())
        links = coo_array((np.ones(len(trace)), tuple(trace.T)), shape=(trace.size, trace.size))
        groups = connected_components(links, directed=False)[1][trace[:, 0]]
        return groups if len(set(groups)) >= FEWEST_PAIRS else np.arange(len(groups))

    @property
    def pair_names(self) -> Names:
        return self.values["pair"].to_numpy().astype(object)

    @cached_property
    def lengths(self) -> Ints:
        """For each pair and cell, the number of frames up to its last value."""
        return ends_of(self.values.to_numpy())[1]

    @property
    def cycle(self) -> float:
        """The median length of a trace, in hours."""
        return float(np.median(self.lengths - 1) * self.frame_interval)

    def trimmed(self, trim: Sequence[int]) -> "Traces":
        """Without that many frames at the start and at the end of each trace."""
        cut = assemble(self.values.to_numpy(), self.pair_names, self.frame_interval, relation=self.relation, trim=trim)
        return self._cut_to(cut, trim[0])

    def thinned(self, step: int) -> "Traces":
        """With only every `step`-th frame."""
        values = self.values.to_numpy()[..., ::step]
        cut = assemble(values, self.pair_names, step * self.frame_interval, relation=SISTERS)
        kept = self._cut_to(cut, 0)
        return replace(kept, ages=kept.ages // step, starts=kept.clock // step, frame_interval=cut.frame_interval)

    def _cut_to(self, cut: "Traces", frames_dropped: int) -> "Traces":
        kept = pd.Index(self.pair_names).get_indexer(cut.pair_names)
        notes = tuple(dict.fromkeys(self.notes + cut.notes))
        starts = self.clock[kept] + frames_dropped
        return replace(self, values=cut.values, ages=self.ages[kept], starts=starts, notes=notes)

    def tables(self) -> dict[str, pd.DataFrame]:
        long = self.values.to_series().dropna().rename("value").reset_index()
        long.insert(2, "time", long.pop("frame") * self.frame_interval)
        return {"traces": long}

    def summary(self) -> str:
        kind = {SISTERS: "sister", NEIGHBOURS: "neighbour", COUSINS: "cousin"}.get(self.relation, self.relation)
        return f"{self.gene}{': ' if self.gene else ''}{len(self.values):,} {kind} pairs"

    def __repr__(self) -> str:
        return input_repr(super().__repr__().partition("\n")[0], self.receipt, self.notes)


def check_size(pairs: int, frames: float) -> None:
    check_limit("pairs", pairs, MAX_PAIRS, "Fit a random sample of them.")
    advice = "Check the times and the frame interval, or fit fewer pairs."
    check_limit("values (2 × pairs × frames of the longest pair)", 2 * pairs * frames, MAX_VALUES, advice)


def ends_of(values: Floats) -> tuple[Ints, Ints]:
    """The first frame of each trace, and the one after its last."""
    seen = ~np.isnan(values)
    return seen.argmax(axis=-1), values.shape[-1] - seen[..., ::-1].argmax(axis=-1)


def assemble(
    values: Floats,
    names: Sequence[str] | Names,
    frame_interval: float,
    *,
    relation: str | None = None,
    trim: Sequence[int] = (0, 0),
    notes: Sequence[Note] = (),
    origins: Ints | int = 0,
    if_together: str = SISTERS,
) -> Traces:
    """Check an array (pair, cell, frame) in which each pair is on its own clock, and line up its cells.

    `origins` is the film's frame at each pair's frame 0, and `if_together` the relation of cells that start together.
    """
    check_choice("relation", relation, [None, *RELATIONS])
    if len(trim) != 2:
        raise InputError(f"trim must be two numbers of frames, for the start and the end, not {trim!r}.")
    head, tail = (check_count("trim", frames, 0, MAX_VALUES) for frames in trim)
    pairs = np.asarray(names, dtype=object)
    found = list(notes)
    first, stop = ends_of(values)
    if relation is None:
        relation = _relation_of(first, stop, if_together)
        if relation == RELATED:
            text = "A sheet does not say whether its pairs are sisters or mothers and daughters. Pass relation= to say."
            found.append(remark("layout", text))
        elif relation != if_together:
            found.append(remark("layout", f"The cells start at different times, so they are taken as {relation}."))
    born = np.minimum(first, first[:, ::-1]) if relation in (SISTERS, RELATED) else first
    begin = (np.maximum(born, born[:, ::-1]) if relation in (NEIGHBOURS, COUSINS) else born) + head
    frames = begin[..., None] + np.arange(max(1, (stop - tail - begin).max()))
    lined = np.take_along_axis(values, np.minimum(frames, values.shape[-1] - 1), axis=-1)
    lined[frames >= (stop - tail)[..., None]] = np.nan
    highest = np.fmax.reduce(lined, axis=-1)
    lowest = np.fmin.reduce(lined, axis=-1)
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
    lined = lined[usable, :, : ends_of(lined[usable])[1].max()]
    pairs = pairs[usable]
    return Traces(
        values=xr.DataArray(lined, {"pair": pairs, "cell": [1, 2]}, ("pair", "cell", "frame")),
        ages=(begin - head - born)[usable].astype(float),
        starts=(begin + np.reshape(origins, (-1, 1)))[usable],
        frame_interval=float(frame_interval),
        relation=relation,
        notes=(*found, *_duplicates(values[usable], pairs)),
    )


def _relation_of(first: Ints, stop: Ints, if_together: str) -> str:
    # Up to a quarter of sisters may lack a first frame; in the paper's sheets of neighbours, nearly all pairs differ.
    if np.mean(first[:, 0] != first[:, 1]) <= 0.25:
        return if_together
    return MOTHER_DAUGHTER if np.mean(first.max(axis=1) >= stop.min(axis=1) - 1) > 0.5 else NEIGHBOURS


def _trace_codes(values: Floats) -> Ints:
    """Over (pair, cell): equal for equal traces."""
    traces = pd.Series([trace[~np.isnan(trace)].tobytes() for trace in values.reshape(2 * len(values), -1)])
    return pd.factorize(traces)[0].reshape(-1, 2)


def _duplicates(values: Floats, pairs: Names) -> list[Note]:
    again = pd.Series(_trace_codes(values).ravel()).duplicated().to_numpy().reshape(-1, 2)
    if not again.any():
        return []
    return [
        caution(
            "repeated",
            f"{counted(again.sum(), 'trace repeats', 'traces repeat')} an earlier one, in "
            f"{counted(again.any(axis=1).sum(), 'pair')}: {listing(pairs[again.any(axis=1)], 3)}. "
            "The default fit allows for that; method='paper' counts them as independent.",
        )
    ]


def random_pairs(traces: Traces, *, rng: RngLike = None) -> Traces:
    """What would unrelated cells give? Give each first cell another pair's second cell, as a control.

    Parameters
    ----------
    traces : Traces
        From `read`. A new partner was filmed at about the same time or, if all were, for about as long.
    rng : int or Generator, optional
        The seed.

    Returns
    -------
    Traces
        The same cells, with the relation "random".

    Examples
    --------
    >>> from qfm_widgets.memory import example
    >>> random_pairs(example().traces, rng=0).summary()
    '50 random pairs'
    """
    partner = random_partners(traces, stream(seed_from(rng)))
    return replace(
        traces,
        values=traces.values.copy(data=with_partners(traces.values.to_numpy(), partner)),
        ages=with_partners(traces.ages, partner),
        starts=with_partners(traces.clock, partner),
        relation=RANDOM,
        lineage=None,
    )


def with_partners(array: Floats, partner: Ints) -> Floats:
    """An array over (pair, cell, ...), with each second cell taken from the pair `partner`."""
    return np.stack([array[:, 0], array[partner, 1]], axis=1)


def random_partners(traces: Traces, random: np.random.Generator) -> Ints:
    """For each pair, the other pair whose second cell it gets."""
    first, second = traces.lengths.T
    wanted = np.argsort(first + random.normal(0, np.std(first - second), len(first)))
    offered = np.argsort(second + random.random(len(first)))
    if traces.relation != NEIGHBOURS and np.ptp(traces.clock[:, 0]) > np.median(first) / 2:
        # Close relatives are born at nearly the same time too, so the match is only to a tenth of a trace.
        wanted, offered = np.argsort(traces.clock[:, 0] + random.normal(0, np.median(first) / 10, (2, len(first))))
    for place in np.flatnonzero(wanted == offered):
        if wanted[place] == offered[place]:
            other = place + 1 if place + 1 < len(wanted) else place - 1
            offered[[place, other]] = offered[[other, place]]
    return offered[np.argsort(wanted)]
