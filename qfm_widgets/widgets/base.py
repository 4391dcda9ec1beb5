"""The base of the seven widgets. docs/widget-base.md is the guide to subclassing it."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import anywidget
import pandas as pd
import traitlets
from IPython.display import display

from .._registry import ANALYSES, Analysis, __version__, example_of, resolve
from ..charts.panel import Panel
from ..charts.theme import checked_colours, colouring
from ..core import InputError, Record, check_choice
from ..core.notebook import kernel
from ..io import csv_text, write_bytes
from ..io.store import SavedWidget, saved_bytes, write_text
from .bundle import STATIC, shared_bundle
from .code import python_call
from .codec import Encoder
from .controls import Setting, names, setting
from .drawing import Drawing, encode_control, encode_notes, encode_view
from .figures import Size, panel_bytes
from .first_result import progress_line, until_preview
from .jobs import listen_for_interrupts
from .memo import Memo
from .messages import Listening
from .request import Request
from .rules import Values
from .signature import widget_signature, with_settings_listed
from .state import State, differs
from .still import Still
from .view import View

_serials = itertools.count()


def _checked_tab(name: str, value: Any, spec: Mapping[str, Any]) -> str:
    check_choice(name, value, spec["options"])
    return str(value)


class AnalysisWidget(Listening):
    """Opens on a simulated example, on a result, or on the arguments of the analysis's function.

    Any setting may be given as a keyword. A subclass declares its controls and writes `compute` and `draw`.
    """

    word: ClassVar[str]
    _analysis: ClassVar[Analysis]  # by default, that of its word
    tabs: ClassVar[tuple[str, ...]]
    passes_on: ClassVar[Mapping[str, str]] = {}  # a change of each of these settings sets another in linked widgets
    starts_from: ClassVar[tuple[type[Record], ...]] = ()  # records that `qw.show` hands to `start` as data
    main_slider: ClassVar[str | None] = None  # a report precomputes frames for it
    opens_on_preview: ClassVar[bool] = False  # show the first preview at once, and finish in the background
    display_as: ClassVar[Callable[["AnalysisWidget", dict[str, Any]], dict[str, Any]] | None] = None

    tab: Any = Setting("", _checked_tab, effect="draw", help="The name of the open tab.")
    selection: Any = Setting([], names, effect="draw", help="The names of the selected cells, types or states.")
    colours = setting({}, checked_colours, effect="draw", help="Your own colour for each type: {'B': '#0072b2'}.")
    linked = setting((), effect="draw", saved=False)  # the results of the linked widgets
    upstream = setting(None, saved=False)  # the newest result of the widget that this one follows

    _esm = (STATIC / "loader.js").read_text(encoding="utf-8")
    _bundle = anywidget.WidgetTrait().tag(sync=True)
    _still = traitlets.Unicode().tag(sync=True)
    _arguments: ClassVar[Mapping[str, inspect.Parameter]]  # of the analysis's function

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "word" in vars(cls):
            cls._analysis = vars(cls).get("_analysis") or ANALYSES[cls.word]
            cls._arguments = inspect.signature(resolve(cls._analysis.entry)).parameters
            cls.__signature__ = widget_signature(cls._arguments, cls._settings)
            cls.__doc__ = with_settings_listed(cls.__doc__ or "", cls._settings)

    def __init__(self, *data: Any, **options: Any) -> None:
        self.peers: list[AnalysisWidget] = []
        self.leader: AnalysisWidget | None = None  # the linked widget whose result this one is computed from
        self.serial = next(_serials)
        self.memo = Memo()
        self._encoder = Encoder()
        with progress_line():
            super().__init__(self._open(data, options))
        self._bundle = shared_bundle()
        self.still = Still()
        self._still = self.still.name
        listen_for_interrupts()
        if self.state().result is self.state().first_result and self.state().milestone.is_preview:
            self._finish_preview()

    # What a subclass writes, besides the methods of `Rules`

    def start(self, *data: Any, **options: Any) -> Any:
        """The first result, from the user's data. By default, that of the analysis's main function."""
        return resolve(self._analysis.entry)(*data, **options)

    def draw(self, state: State) -> View:
        """The panels of `state.tab`."""
        raise NotImplementedError

    def cell_types(self, state: State) -> Iterable[str]:
        """All the names that have a colour, shown or not, so that each keeps its own when others are left out."""
        return ()

    def follows(self, state: State, result: Any) -> bool:
        """Whether this widget was opened on `result`. Once linked to its widget, it then gets `state.upstream`."""
        return False

    def report_stops(self, stops: list[float]) -> list[float]:
        """Those of the main slider's values, nearest first, that are cheap enough for a report to compute."""
        return stops

    # For users

    def update(self, **values: Any) -> None:
        """Change several settings at once, with one computation.

        Parameters
        ----------
        **values
            New values, by the settings' names. A refused value raises `InputError`.
        """
        for edits in self._parameters_first(values):
            state = self.state()
            if any(name not in state.values or differs(value, state.values[name]) for name, value in edits.items()):
                self._ask_now(Request(next(iter(edits)), partial(self._edited, edits=edits)))

    def press(self, name: str) -> None:
        """Press a button and wait for it. `widget.fit()` is short for `widget.press("fit")`.

        Parameters
        ----------
        name : str
            The name of the button's method.
        """
        self._ask_now(self._pressing(name))

    @property
    def panels(self) -> dict[str, Panel]:
        """The open tab's panels by title. `panel.chart()` is an Altair chart."""
        return {panel.title: panel for panel in self.drawing().view.panels}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables behind the open tab, by name."""
        return self.drawing().csv_tables()

    def to_newick(self) -> str:
        """The open tab's tree as Newick text. `qw.save(widget, "tree.nwk")` writes it to a file."""
        tree = self.drawing().view.tree
        if tree is None:
            raise InputError(f"The tab {self.tab!r} shows no tree.")
        return tree.to_newick()

    def to_record(self) -> SavedWidget:
        """What `qw.save` writes: the result, and the settings that it does not stand for."""
        state = self._current()
        fresh = self._first_state(state.result).values
        kept = [name for name, one in self._settings.items() if one.saved and differs(state.values[name], fresh[name])]
        return SavedWidget(state.result, {name: state.values[name] for name in {*kept, "selection"}})

    def save_figure(
        self,
        path: str | os.PathLike[str],
        panel: str | None = None,
        *,
        width: int | str = 640,
        height: int | str | None = None,
        font_size: float = 7.0,
        dpi: int = 300,
    ) -> None:
        """Save a figure of the open tab, as the widget draws it. In SVG and PDF, text stays text.

        Parameters
        ----------
        path : str or path
            A file that ends in ".svg", ".png" or ".pdf".
        panel : str, optional
            The figure's title. By default, the first.
        width : int or str
            The whole figure's width: a number of pixels, or a printed width such as "89 mm".
        height : int or str, optional
            The height of the plot, without its axes and legend, in either way. By default, as on the screen.
        font_size : float
            With a width in millimetres, the size of the labels in points.
        dpi : int
            The dots to an inch of a PNG.
        """
        drawing = self.drawing()
        figures = [shown.title for shown in drawing.view.panels if shown.kind != "table"]
        if not figures:
            raise InputError(f"The tab {self.tab!r} shows no figure.")
        title = panel or figures[0]
        check_choice("panel", title, figures)
        size = Size.of(width, height, font_size, dpi)
        write_bytes(path, panel_bytes(drawing, title, size, Path(path).suffix.lower()))

    def save_table(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Save a table behind the open tab as CSV.

        Parameters
        ----------
        path : str or path
            The file to write.
        table : str, optional
            A name among `tables()`. By default, the first.
        """
        tables = self.tables()
        name = table or next(iter(tables), "")
        check_choice("table", name, tables)
        write_text(path, csv_text(tables[name]))

    def code(self) -> str:
        """The Python that gives the present state."""
        return python_call(self, self._current(), self._arguments)

    def drawing(self, **values: Any) -> Drawing:
        """What the widget would show with these settings. The widget itself does not change."""
        return self.drawings([values.pop("tab", self.tab)], **values)[0]

    def drawings(self, tabs: Sequence[str], **values: Any) -> list[Drawing]:
        """`drawing` for each of several tabs, from one computation."""
        state = self._with(self._current(), values)
        return [self.drawing_of(state, tab) for tab in tabs]

    def drawing_of(self, state: State, tab: str) -> Drawing:
        """One tab of a computed state."""
        return self._render(self._edited(state, {"tab": tab}))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.state().result.summary()}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        live = super()._repr_mimebundle_(**kwargs)
        display_as = AnalysisWidget.display_as
        return (display_as(self, live[0]), live[1]) if live and display_as else live

    def _ipython_display_(self) -> None:
        forms, metadata = self._repr_mimebundle_()
        display(forms, metadata=metadata, raw=True)
        if kernel() and not AnalysisWidget.display_as:
            self.still.display(partial(resolve("export.static:without_a_browser"), self))

    def _take_still(self, message: dict[str, Any], buffers: Any) -> None:
        self.still.update(message, buffers, f"{self._analysis.title}: {self._picture.message['summary']}")

    def _whole_file(self, kind: str) -> tuple[str, bytes]:
        if kind == "saved":
            return f"{self.word}.nc", saved_bytes(self)
        linked = sorted([self, *self.peers], key=lambda widget: widget.serial)
        return f"{self.word}.html", resolve("export.page:page")(linked, self._analysis.title).encode()

    # The first state

    def _open(self, data: tuple[Any, ...], options: dict[str, Any]) -> State:
        data, options = self._data_in_order(data, options)
        if len(data) == 1 and isinstance(data[0], SavedWidget):
            saved = {name: value for name, value in data[0].values.items() if name in self._settings}
            return self._with(self._open((data[0].result,), saved), options)
        if not data:
            return self._with(self._first_state(example_of(self.word)), options)
        if len(data) == 1 and isinstance(data[0], self.shows):
            return self._with(self._first_state(data[0], data_names=("result",)), options)
        own = {name: options.pop(name) for name in self._settings if name in options and name not in self._arguments}
        start = partial(self.start, *data, **options)
        result, is_final = until_preview(start) if self.opens_on_preview else (start(), True)
        data_names = tuple(self._arguments)[: len(data)]
        return self._with(
            self._first_state(result, data_names=data_names, options=options, is_preview=not is_final), own
        )

    def _data_in_order(self, data: tuple[Any, ...], options: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Data that are given by name, or as the dict that `qw.datasets.load` returns, take their places."""
        first = next(iter(self._arguments))
        given = list(data)
        if given and isinstance(given[0], dict) and first in given[0] and given[0].keys() <= self._arguments.keys():
            options = {**given[0], **options}
            given[0] = None
        for place, (name, argument) in enumerate(self._arguments.items()):
            if argument.kind is argument.KEYWORD_ONLY:
                break
            if place == len(given):
                given.append(None)
            if given[place] is None:
                given[place] = options.pop(name, None)
        while given and given[-1] is None:
            given.pop()
        return tuple(given), options

    def _defaults(self) -> dict[str, Any]:
        return super()._defaults() | {"tab": self.tabs[0]}

    def _finish_preview(self) -> None:
        def ask_for_all(state: State) -> State:
            return replace(state, computed=dict.fromkeys(state.computed, NotImplemented))

        self._preview = self.state().result
        self._ask_later(Request("result", ask_for_all))

    def _parameters_first(self, values: Values) -> list[Values]:
        """The other settings come second, since their options may depend on the new result."""
        parameters = {name: value for name, value in values.items() if name in self._parameters}
        return [parameters, {name: value for name, value in values.items() if name not in parameters}]

    def _with(self, state: State, values: Values) -> State:
        for edits in self._parameters_first(values):
            state = self._computed(self._edited(state, edits))
        return state

    # Drawing

    def _specs(self, state: State) -> dict[str, Mapping[str, Any]]:
        specs = super()._specs(state)
        return specs | {"tab": {**specs["tab"], "options": self.tabs}}

    def _render(self, state: State) -> Drawing:
        own_colours = {**getattr(state.result, "colours", {}), **state.colours}
        with colouring(self.cell_types(state), own_colours):
            view = self.draw(state)
        message, tables = encode_view(view, self._encoder)
        about = state.result if view.about is None else view.about
        analysis = self._analysis
        message |= {
            "title": analysis.title,
            "summary": view.summary or about.summary(),
            "simulated": bool(getattr(about, "simulated", False)),
            "notes": encode_notes([*getattr(about, "notes", ()), *view.notes]),
            "receipt": list(getattr(about, "receipt", ())),
            "tabs": list(self.tabs),
            "tab": state.tab,
            "controls": [
                encode_control(name, spec)
                for name, spec in self._specs(state).items()
                if "kind" in spec and not spec.get("hidden") and state.tab in (spec["tabs"] or self.tabs)
            ],
            "newick": view.tree is not None,
            "code": python_call(self, state, self._arguments),
            "credit": f"qfm-widgets {__version__}. Method: {analysis.citation}.",
        }
        return Drawing(state, view, message, tables)

    # A widget that follows another is out of date while that one is

    def _current(self) -> State:
        if self.leader:
            self.leader._current()
        return super()._current()

    def _sketched(self) -> State:
        # An old result goes with the linked results of its time.
        return super()._sketched().with_values({"linked": self._settled.state.linked})

    def _picture_is(self) -> str:
        return "outdated" if self.leader and self.leader.state().changed else super()._picture_is()

    def _publish(self) -> None:
        super()._publish()
        for peer in self.peers:
            if peer.leader is self:
                peer._publish()
