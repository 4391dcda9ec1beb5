"""From tracks to a checked lineage, and from a lineage to pairs in which no cell appears twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from ..core import Floats, InputError, Ints, Note, check_choice, check_limit, counted, listing, remark
from .lineage import NONE, Lineage
from .traces import COUSINS, FEWEST_PAIRS, MAX_VALUES, MOTHER_DAUGHTER, SISTERS, Traces, assemble, check_size


@dataclass(frozen=True)
class Track:
    name: str
    parent: str  # "" for a founder
    start: int  # the film's frame
    values: Floats  # (frame,)

    @property
    def stop(self) -> int:
        return self.start + len(self.values)


def lineage_of(tracks: list[Track], interval: float | None) -> Lineage:
    notes: list[Note] = []
    known = {track.name for track in tracks}
    if absent := list(dict.fromkeys(track.parent for track in tracks if track.parent not in known and track.parent)):
        text = f"{counted(len(absent), 'mother has', 'mothers have')} no values: {listing(absent, 3)}."
        notes.append(remark("layout", f"{text} Cells that name the same one are still sisters."))
        first = min(track.start for track in tracks)
        tracks = [*(Track(name, "", first, np.empty(0)) for name in absent), *tracks]
    tracks = _mothers_first(tracks)
    if interval is not None:
        if len({track.start for track in tracks}) == 1:
            notes.append(remark("layout", "All cells start at the same time, so the times are taken as their ages."))
            tracks = _on_one_clock(tracks)
        tracks, buds = _split_at_buds(tracks)
        if buds:
            text = f"At {counted(buds, 'division')} the mother's track goes on, as in budding. From there it counts as"
            notes.append(remark("layout", f"{text} a new cell, the sister of her daughter."))
    frames = max(len(track.values) for track in tracks)
    check_limit("values (cells × frames of the longest)", len(tracks) * frames, MAX_VALUES, "Read fewer families.")
    values = np.full((len(tracks), frames), np.nan)
    for row, track in zip(values, tracks, strict=True):
        row[: len(track.values)] = track.values
    place = {track.name: number for number, track in enumerate(tracks)}
    parents = np.array([place.get(track.parent, NONE) for track in tracks])
    if (parents == NONE).all():
        raise InputError("No cell has a parent, so there are no relatives to compare. Check the column of parents.")
    return Lineage(
        values=xr.DataArray(values, {"cell": np.array(list(place), dtype=object)}, ("cell", "frame")),
        parents=parents,
        starts=np.array([track.start for track in tracks]),
        frame_interval=interval,
        notes=tuple(notes),
    )


def _daughters(tracks: list[Track]) -> dict[str, list[Track]]:
    by_parent = defaultdict(list)
    for track in tracks:
        by_parent[track.parent].append(track)
    return by_parent


def _mothers_first(tracks: list[Track]) -> list[Track]:
    daughters = _daughters(tracks)
    ordered = daughters[""]
    for track in ordered:  # the list grows as it is read
        ordered.extend(daughters[track.name])
    if len(ordered) < len(tracks):
        looped = sorted({track.name for track in tracks} - {track.name for track in ordered})
        raise InputError(f"The cells {listing(looped, 3)} descend from themselves. Check the column of parents.")
    return ordered


def _on_one_clock(tracks: list[Track]) -> list[Track]:
    moved: dict[str, Track] = {}
    for track in tracks:
        moved[track.name] = replace(track, start=moved[track.parent].stop if track.parent else 0)
    return list(moved.values())


def _split_at_buds(tracks: list[Track]) -> tuple[list[Track], int]:
    """Cut a mother's track wherever a daughter appears before its end. Also returns the number of cuts."""
    daughters = _daughters(tracks)
    parent_of = {track.name: track.parent for track in tracks}
    pieces = []
    for track in tracks:
        births = {daughter.start for daughter in daughters[track.name]}
        if min(births, default=track.start) < track.start:
            raise InputError(
                f"A daughter of {track.name!r} appears before her. Check the columns of cells and parents."
            )
        # Some trackers let mother and daughters share the frame of the division.
        cuts = sorted(birth for birth in births if birth < track.stop - 1)
        names = [track.name, *(f"{track.name} (after bud {number})" for number in range(1, len(cuts) + 1))]
        parents = [parent_of[track.name], *names]
        for name, parent, start, stop in zip(names, parents, [track.start, *cuts], [*cuts, track.stop], strict=False):
            pieces.append(Track(name, parent, start, track.values[start - track.start : stop - track.start]))
        for daughter in daughters[track.name]:
            parent_of[daughter.name] = names[np.searchsorted(cuts, daughter.start)]
    return pieces, len(pieces) - len(tracks)


def pairs_from(lineage: Lineage, relation: str | None, trim: Sequence[int]) -> Traces:
    """Sisters by default; or mothers and daughters, if only one daughter of each cell was followed."""
    check_choice("relation", relation, [None, SISTERS, MOTHER_DAUGHTER, COUSINS])
    assert lineage.frame_interval is not None
    if relation is None:
        relation = SISTERS if len(_places(lineage, SISTERS)) >= FEWEST_PAIRS else MOTHER_DAUGHTER
    cells = _places(lineage, relation)
    if len(cells) < FEWEST_PAIRS:
        raise InputError(f"At least {FEWEST_PAIRS} pairs are needed, but as {relation} the lineage has {len(cells)}.")
    origins = lineage.starts[cells].min(axis=1)
    delays = lineage.starts[cells] - origins[:, None]
    values = lineage.values.to_numpy()
    frames = (delays + lineage.lengths[cells]).max()
    check_size(len(cells), frames)
    grid = np.full((len(cells), 2, frames), np.nan)
    for place, cell in np.ndenumerate(cells):
        grid[place][delays[place] : delays[place] + lineage.lengths[cell]] = values[cell, : lineage.lengths[cell]]
    names = lineage.names[cells[:, 1]]
    traces = assemble(
        grid, names, lineage.frame_interval, relation=relation, trim=trim, notes=lineage.notes, origins=origins
    )
    return replace(traces, lineage=lineage, gene=lineage.gene, receipt=lineage.receipt, simulated=lineage.simulated)


def _places(lineage: Lineage, relation: str) -> Ints:
    """The cells of each pair, over (pair, cell)."""
    daughters = defaultdict(list)
    for cell in np.flatnonzero(lineage.parents != NONE):
        daughters[lineage.parents[cell]].append(cell)
    sisters = [cells[:2] for cells in daughters.values() if len(cells) > 1]
    if relation == SISTERS:
        pairs = sisters
    elif relation == COUSINS:
        pairs = [list(pair) for one, two in sisters for pair in zip(daughters[one], daughters[two], strict=False)]
    else:
        pairs = []
        taken: set[int] = set()
        # A founder's birth was not seen, so her age is unknown. She is used only where there are no granddaughters.
        earliest = 2 if lineage.generations.max() > 1 else 1
        for cell in np.flatnonzero(lineage.generations >= earliest)[::-1]:
            pair = [lineage.parents[cell], cell]
            if taken.isdisjoint(pair):
                taken.update(pair)
                pairs.insert(0, pair)
    return np.array(pairs, dtype=int).reshape(-1, 2)
