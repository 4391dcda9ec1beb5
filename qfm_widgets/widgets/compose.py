"""Finding the widget for a result, and joining widgets."""

from functools import partial
from itertools import permutations
from typing import Any

from .._registry import ANALYSES, OWN_WIDGETS, SHOWN_BY, resolve
from ..core import InputError, Record
from ..io.store import SavedWidget
from .base import AnalysisWidget
from .jobs import LOCK
from .request import Request
from .state import differs


def show(result: Record, **settings: object) -> AnalysisWidget:
    """Explore a result in its widget, with no refit.

    Parameters
    ----------
    result : result
        The result of any of the analyses, or a saved widget from `qw.load`.
    **settings
        Settings of the widget, such as `tab` or `colours`.

    Returns
    -------
    AnalysisWidget
        The widget that matches the result.

    Examples
    --------
    >>> import qfm_widgets as qw
    >>> qw.show(qw.datasets.example("clinc"), tab="Clones").tab
    'Clones'
    """
    shown = result.result if isinstance(result, SavedWidget) else result
    package = shown.kind.partition(".")[0] if isinstance(shown, Record) else ""
    word = SHOWN_BY.get(package, package)
    widget = resolve(f"widgets.{word}:{ANALYSES[word].widget}") if word in ANALYSES else None
    if package and shown.kind in OWN_WIDGETS:
        widget = resolve(OWN_WIDGETS[shown.kind])
    if widget is None or not isinstance(shown, widget.shows + widget.starts_from):
        raise InputError(f"No widget shows a {type(shown).__name__}. Pass the result of an analysis.")
    return widget(result, **settings)


def link(*widgets: AnalysisWidget) -> None:
    """See the same cells in several widgets at once, in a notebook and in a report.

    The widgets share one selection. A fate map that was opened on a Phylotime widget's result is also computed again
    whenever that tree changes, and the gene that is chosen in a memory widget colours the tree.

    Parameters
    ----------
    *widgets : AnalysisWidget
        Two or more widgets.

    Examples
    --------
    >>> import qfm_widgets as qw
    >>> tree = qw.PhylotimeWidget()
    >>> fate_map = qw.IceFaseWidget(tree.result)
    >>> qw.link(tree, fate_map)
    >>> tree.total_time = 20
    >>> round(fate_map.result.topology.sampling_time, 1)
    20.6
    """
    if len(set(widgets)) < 2 or not all(isinstance(widget, AnalysisWidget) for widget in widgets):
        raise InputError("qw.link takes two or more widgets. For a result, make its widget with qw.show.")
    with LOCK:
        for widget, peer in permutations(dict.fromkeys(widgets), 2):
            if peer not in widget.peers:
                _join(widget, peer)
        for widget in widgets:
            _pass_on(widget, "selection", widgets[0].selection)
            _pass_results(widget)


def follows(widget: AnalysisWidget, peer: AnalysisWidget) -> bool:
    """Whether `widget` was opened on the result that `peer` has, or on the one that it began with."""
    theirs = peer.state()
    return any(widget.follows(widget.state(), result) for result in (theirs.result, theirs.first_result))


def _join(widget: AnalysisWidget, peer: AnalysisWidget) -> None:
    widget.peers.append(peer)
    if widget.leader is None and follows(widget, peer):
        widget.leader = peer
    peer.observe(lambda change: _pass_on(widget, "selection", peer.selection), "selection")
    peer.observe(lambda change: _pass_results(widget), "result")
    for theirs, own in peer.passes_on.items():
        if widget.has_trait(own):
            peer.observe(lambda change, own=own: _pass_on(widget, own, change.new), theirs)


def _pass_results(widget: AnalysisWidget) -> None:
    if widget.leader:
        state = widget.state()
        newest = widget.leader.state().result
        if state.upstream is not None or not widget.follows(state, newest):
            _pass_on(widget, "upstream", newest)
    _pass_on(widget, "linked", tuple(peer.state().result for peer in widget.peers))


def _pass_on(widget: AnalysisWidget, name: str, value: Any) -> None:
    """In the background, so that neither widget waits for the other's work."""
    if widget.comm is not None and differs(value, widget.state().values[name]):
        widget._ask_later(Request(name, partial(widget._edited, edits={name: value}), gesture=(name,)))
