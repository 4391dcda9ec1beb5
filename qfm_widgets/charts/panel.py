"""A panel is one figure or table: a spec that is built once, and the tables that fill it."""

import json
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar

import altair as alt
import numpy as np
import pandas as pd
from altair.utils.schemapi import debug_mode

from ..core import InputError
from .theme import CONFIG

# Vega expressions on a row's `pick`. The browser keeps `selected` (names) and `hovered` (a name) up to date.
PICKED = "(indexof(selected, datum.pick) >= 0 || datum.pick === hovered)"
NONE_PICKED = "(length(selected) === 0)"

_VALIDATION = threading.RLock()


@contextmanager
def _unvalidated() -> Iterator[None]:
    """Skip checking each object against the schema, which is most of Altair's time.

    The switch is global, and restores what it found: two threads that overlapped would leave it off.
    """
    with _VALIDATION, debug_mode(False):
        yield


def chart(table: str) -> alt.Chart:
    """A chart on one of the panel's tables."""
    return alt.Chart(alt.NamedData(table))


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions among `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def if_picked(picked: Any, otherwise: Any) -> Any:
    """An encoding that takes one value for selected or hovered rows and another for the rest."""
    return alt.condition(PICKED, alt.value(picked), alt.value(otherwise))


def emphasis(normal: float = 1.0, dimmed: float = 0.15) -> Any:
    """An opacity that fades the rows outside the selection, if there is one."""
    rules = [{"test": PICKED, "value": 1}, {"test": NONE_PICKED, "value": normal}]
    return {"condition": rules, "value": dimmed}


@dataclass(frozen=True)
class Panel:
    title: str  # unique in its tab
    caption: str  # one line on how to read it
    build: Callable[..., Any] | None  # a module-level function of `options` that returns an Altair chart
    tables: Mapping[str, pd.DataFrame]
    options: tuple[Hashable, ...] = ()  # a change here redraws from nothing, and loses the zoom
    params: Mapping[str, Any] = field(default_factory=dict)  # values that Vega expressions may name
    span: float = 1.0  # share of a wide widget's width
    height: int = 240  # of the plot, or of each facet

    kind: ClassVar[str] = "chart"

    def spec(self) -> str:
        """The Vega-Lite spec as JSON, without data or size."""
        return _spec(self.build, self.options) if self.build else ""

    def chart(self, width: int = 560, selection: tuple[str, ...] = ()) -> alt.TopLevelMixin:
        """The panel as a plain Altair chart that holds its data."""
        if self.build is None:
            raise InputError(f"{self.title!r} is a table, not a figure.")
        values = {**self.params, "selected": list(selection), "hovered": "", "saving": True}
        with _unvalidated():
            built = self.build(*self.options).add_params(*(alt.param(name, value) for name, value in values.items()))
        is_facet = isinstance(built, alt.FacetChart)
        plot, columns = (built.spec, built.columns) if is_facet else (built, 1)
        plot.width, plot.height = width // (columns if isinstance(columns, int) else 1), self.height
        built.title = self.title
        built.config = CONFIG
        built.datasets = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in self.tables.items()
        }
        return built


class TablePanel(Panel):
    kind = "table"


def table_panel(title: str, caption: str, frame: pd.DataFrame, *, span: float = 1.0, height: int = 320) -> Panel:
    """A table whose headers are the frame's column names. A column `pick` is hidden and makes rows selectable."""
    return TablePanel(title, caption, None, {"rows": frame}, span=span, height=height)


@lru_cache(maxsize=256)
def _spec(build: Callable[..., Any], options: tuple[Hashable, ...]) -> str:
    with _unvalidated():
        spec = build(*options).to_dict(validate=False)
    return json.dumps({**spec, "config": CONFIG}, separators=(",", ":"))
