"""What a widget's `draw` returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..charts.panel import Panel
from ..tree import Tree


@dataclass(frozen=True)
class View:
    """One tab of a widget."""

    panels: Sequence[Panel]
    summary: str = ""  # the headline; by default the result's summary
    notes: Sequence[str] = ()  # added to the result's own; a plain string counts as a remark
    related: pd.DataFrame | None = None  # columns name, also: selecting `name` lights up `also` too
    about: Any = None  # the result behind the headline, badge, notes and CSV files, if it is not the widget's own
    tables: Callable[[], Mapping[str, pd.DataFrame]] | None = None  # the CSV files, if they are not the result's
    tree: Tree | None = None  # offered as Newick
