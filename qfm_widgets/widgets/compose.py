"""Finding the widget for a result, and joining widgets."""

from itertools import pairwise, permutations

import traitlets

from .._registry import ANALYSES, SHOWN_BY, resolve
from ..core import InputError, Record
from .base import AnalysisWidget


def show(result: Record, **traits: object) -> AnalysisWidget:
    """The widget that matches a result, with no refit."""
    package = result.kind.partition(".")[0] if isinstance(result, Record) else ""
    word = SHOWN_BY.get(package, package)
    widget = resolve(f"widgets.{word}:{ANALYSES[word].widget}") if word in ANALYSES else None
    if widget is None or not isinstance(result, widget.shows):
        raise InputError(f"No widget shows a {type(result).__name__}. Pass the result of an analysis.")
    return widget(result, **traits)


def link(*widgets: AnalysisWidget) -> None:
    """Share one selection between widgets, in a notebook and in a report."""
    if len(widgets) < 2 or not all(isinstance(widget, AnalysisWidget) for widget in widgets):
        raise InputError("qw.link takes two or more widgets. For a result, make its widget with qw.show.")
    for first, second in pairwise(widgets):
        traitlets.link((first, "selection"), (second, "selection"))
    for widget, peer in permutations(widgets, 2):
        widget.peers.append(peer)
        widget.on_link(peer)
