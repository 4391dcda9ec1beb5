"""A track: one value for each cell of the tree, as a colour. js/src/tree/tracks.ts is the other half."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..core import natural_order
from ..io.cell_data import is_measure
from ..io.entries import as_name
from .theme import MUTED, colouring, type_colours

_MOST_CATEGORIES = 96
_STEPS = 48
_TAIL = 0.01  # the share of cells beyond each end of the scale, so that a few extremes do not flatten it
# Viridis, less the palest yellow, in which a branch would vanish on white.
_RAMP = ("440154", "482878", "3e4989", "31688e", "26828e", "1f9e89", "35b779", "6ece58", "b5de2b", "dfe318")


@dataclass(frozen=True)
class Track:
    spec: dict[str, Any]
    cells: pd.DataFrame  # `code`, a row of `levels`, and the `value` if that row does not tell it
    levels: pd.DataFrame  # `label` and `colour`; the last is for cells without a value


def number_track(name: str, values: pd.Series, unit: str) -> Track:
    numbers = values.to_numpy(dtype=np.float32, na_value=np.nan)
    is_known = np.isfinite(numbers)
    known = numbers[is_known] if is_known.any() else np.zeros(1)
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:  # a gene that few cells express
        low = known.min()
        high = known.max()
    steps = np.clip((numbers - low) / ((high - low) or 1) * _STEPS, 0, _STEPS - 1)
    ends = [f"{'≤ ' if known.min() < low else ''}{_short(low)}", f"{'≥ ' if known.max() > high else ''}{_short(high)}"]
    levels = pd.DataFrame({"label": "", "colour": [*_ramp(), MUTED]})
    return _track({"name": name, "unit": unit, "range": ends}, np.where(is_known, steps, _STEPS), numbers, levels)


def category_track(name: str, values: pd.Series, own_colours: Mapping[str, str]) -> Track:
    codes, distinct = pd.factorize(values)
    labels = np.array([*map(as_name, distinct), ""], dtype=object)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)), labels).drop("")
    coloured = natural_order(set(counts.nlargest(_MOST_CATEGORIES).index))
    with colouring((), own_colours):
        colours = type_colours(coloured)
    level = pd.Index(coloured, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    level[level < 0] = len(coloured)
    rest = "other" if len(coloured) < len(counts) else "no value"
    levels = pd.DataFrame({"label": [*coloured, rest], "colour": [*colours.values(), MUTED]})
    unlisted = labels[codes] if len(coloured) < len(counts) else None
    return _track({"name": name, "unit": "", "range": None}, level[codes], unlisted, levels)


def track_of(name: str, values: pd.Series, unit: str, own_colours: Mapping[str, str]) -> Track:
    return number_track(name, values, unit) if is_measure(values) else category_track(name, values, own_colours)


def track_tables(tracks: Sequence[Track]) -> dict[str, pd.DataFrame]:
    return {
        **{f"track{place}": track.cells for place, track in enumerate(tracks)},
        **{f"levels{place}": track.levels for place, track in enumerate(tracks)},
    }


def _track(spec: dict[str, Any], codes: np.ndarray, values: np.ndarray | None, levels: pd.DataFrame) -> Track:
    cells = pd.DataFrame({"code": codes.astype(np.uint8)})
    if values is not None:
        cells["value"] = values
    cells.attrs["changes_often"] = True
    return Track(spec, cells, levels)


def _short(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.12g}".replace("-", "−")


def _ramp() -> list[str]:
    anchors = np.array([list(bytes.fromhex(colour)) for colour in _RAMP])
    places = np.linspace(0, len(anchors) - 1, _STEPS)
    channels = np.column_stack([np.interp(places, np.arange(len(anchors)), channel) for channel in anchors.T])
    return [f"#{bytes(colour).hex()}" for colour in channels.round().astype(np.uint8)]
