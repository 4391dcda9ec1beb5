"""One look for every figure."""

import colorsys
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any, Final

import altair as alt

from ..core import InputError, natural_order

# The neutrals stand for roles: js/theme.ts swaps exactly these four on a dark page.
INK, MUTED, FAINT, PAPER = "#1f2429", "#646d76", "#dfe3e7", "#fffffe"

# Okabe and Ito's and Paul Tol's colour-blind-safe sets, less the colours that vanish on white or on black.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#7b5cc4", "#999933", "#a03a68", "#44aa99", "#8c613c", "#8d99a6")
SEQUENTIAL: Final = "viridis"
DIVERGING: Final = "blueorange"

FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
_LABELS = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": 400}


def shortened(text: str) -> str:
    """A Vega expression that cuts a long name in the middle, since names often differ only at the end.

    A saved figure has no tooltips, so there the name is whole.
    """
    return f"saving ? '' + {text} : truncate('' + {text}, 24, 'center', '…')"


def _limit(pixels: int) -> dict[str, str]:
    return {"expr": f"saving ? 0 : {pixels}"}


CONFIG: dict[str, Any] = {
    "font": FONT,
    "background": PAPER,
    "padding": 6,
    "aria": False,  # the panel's title and caption describe it; a label on every mark only slows the page
    "view": {"stroke": None},
    "axis": {**_LABELS, "domainColor": MUTED, "tickColor": MUTED, "gridColor": FAINT, "grid": False, "labelLimit": 140},
    "axisDiscrete": {"labelExpr": shortened("datum.label"), "labelLimit": _limit(170)},
    "axisQuantitative": {"tickCount": 6, "labelSeparation": 4},
    "legend": {
        **_LABELS,
        "orient": "bottom",
        "direction": "horizontal",
        "offset": 10,
        "labelLimit": _limit(150),
        "titleLimit": 320,
        "columnPadding": 14,
        "labelOverlap": "greedy",
        "labelSeparation": 8,
        "gradientLength": 150,
        "gradientThickness": 9,
        "symbolOpacity": 1,
    },
    "header": _LABELS,
    "title": {"color": INK, "subtitleColor": MUTED, "fontSize": 13, "anchor": "start"},
    "mark": {"color": BLUE},
    "text": {"color": INK, "fontSize": 11},
    "rule": {"color": MUTED},
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
    "range": {"category": list(PALETTE), "heatmap": {"scheme": SEQUENTIAL}, "ramp": {"scheme": SEQUENTIAL}},
}

_chosen: ContextVar[Mapping[str, str]] = ContextVar("colours", default=MappingProxyType({}))


def palette_colour(slot: int) -> str:
    """The palette, continued with ever other shades of it."""
    lap, base = divmod(slot, len(PALETTE))
    if not lap:
        return PALETTE[base]
    hue, light, saturation = colorsys.rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(PALETTE[base][1:])))
    light = 0.28 + (light + 0.36 * 0.618 * lap - 0.28) % 0.36  # a lighter line would vanish on white
    shade = colorsys.hls_to_rgb((hue + 0.03 * lap) % 1, light, min(saturation, 0.55))
    return "#" + bytes(round(255 * channel) for channel in shade).hex()


def type_colours(names: Iterable[str]) -> dict[str, str]:
    """The colour of each cell type: the chosen one, or else the next free one in the order of the names."""
    wanted = [str(name) for name in names]
    colours = dict(_chosen.get())
    taken = {colours[name] for name in wanted if name in colours}
    free = (colour for colour in map(palette_colour, itertools.count()) if colour not in taken)
    colours.update(zip(natural_order(set(wanted) - colours.keys()), free, strict=False))
    return {name: colours[name] for name in wanted}


def chosen_colours() -> Mapping[str, str]:
    return _chosen.get()


@contextmanager
def colouring(types: Iterable[str], own: Mapping[str, str]) -> Iterator[None]:
    """Fix the colours of all of a result's types, so that a chart of only some of them shows the same ones."""
    token = _chosen.set(own)
    try:
        _chosen.set({**type_colours(types), **own})
        yield
    finally:
        _chosen.reset(token)


def checked_colours(colours: object) -> dict[str, str]:
    """A mapping from names to colours, each "#rrggbb" or a CSS name.

    >>> checked_colours({"B": "#1F77B4FF", "T": "#f00", "NK": "teal"})
    {'B': '#1f77b4', 'T': '#ff0000', 'NK': 'teal'}
    """
    if not isinstance(colours, Mapping):
        raise InputError(f"colours must map names to colours, as in {{'Neuron': '#0072b2'}}, not {colours!r}.")
    return {str(name): _checked_colour(name, str(colour).lower()) for name, colour in colours.items()}


def _checked_colour(name: object, colour: str) -> str:
    if re.fullmatch("#[0-9a-f]{3}", colour):
        return "#" + "".join(2 * digit for digit in colour[1:])
    if re.fullmatch("#[0-9a-f]{6}([0-9a-f]{2})?", colour):
        return colour[:7]
    if colour not in alt.ColorName.resolve_references()["enum"]:
        raise InputError(
            f"The colour of {name!r} is {colour!r}. Write it as '#0072b2', or by a CSS name such as 'teal'."
        )
    return colour


def colour_scale(colours: dict[str, str]) -> alt.Scale:
    """A fixed scale, and so a legend, from names to colours."""
    return alt.Scale(domain=list(colours), range=list(colours.values()))
