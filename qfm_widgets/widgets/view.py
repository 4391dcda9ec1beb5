"""What a widget's `compute` and `draw` are given, and what `draw` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..charts.panel import Panel


def differs(new: Any, old: Any) -> bool:
    """Whether a trait has changed. Tables compare cell by cell, so two that are not one object count as different."""
    return new is not old and bool(getattr(new, "shape", ()) or getattr(old, "shape", ()) or new != old)


@dataclass(frozen=True)
class State:
    """A snapshot of a widget, safe to read on another thread. Each trait is an attribute: `state.fdr`."""

    result: Any
    values: Mapping[str, Any]
    changed: frozenset[str] = frozenset()  # the parameters that `result` does not yet reflect

    def __getattr__(self, name: str) -> Any:
        try:
            return self.values[name]
        except KeyError:
            raise AttributeError(name) from None


@dataclass(frozen=True)
class View:
    """One tab of a widget."""

    panels: Sequence[Panel]
    summary: str = ""  # the headline; by default the result's summary
    notes: Sequence[str] = ()  # shown after the result's own notes
    related: pd.DataFrame | None = None  # columns name, also: selecting `name` lights up `also` too
    about: Any = None  # the result behind the headline, badge and notes, if it is not the widget's own
