"""The base of the seven widgets."""

import inspect
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import anywidget
import traitlets

from .._registry import ANALYSES, __version__, example_of, resolve
from ..charts.figures import save_figure
from ..charts.panel import Panel
from ..core import InputError, Record, check_choice
from ..io import csv_text, replacing
from .bundle import STATIC, shared_bundle
from .codec import Encoder
from .controls import Action, Control
from .drawing import Drawing, encode_control, encode_view
from .memo import Memo
from .opening import opening_notice, until_preview
from .reactive import Reactive
from .recipe import Recipe
from .view import State, View, differs

_serials = itertools.count()


class AnalysisWidget(Reactive):
    """Opens on a simulated example, on a result, or on the arguments of the analysis's function.

    Any trait may be given as a keyword. A subclass declares its controls and writes `compute` and `draw`.
    """

    word: ClassVar[str]
    shows: ClassVar[tuple[type[Record], ...]]  # the results that it opens on
    tabs: ClassVar[tuple[str, ...]]
    main_slider: ClassVar[str | None] = None  # a report precomputes frames for it
    opens_on_preview: ClassVar[bool] = False  # show the first preview at once, and finish in the background
    display_as: ClassVar[Callable[["AnalysisWidget", dict[str, Any]], dict[str, Any]] | None] = None

    tab = traitlets.Unicode().tag(sync=True, effect="draw")
    selection = traitlets.List(traitlets.CUnicode()).tag(sync=True, effect="draw")

    _esm = (STATIC / "loader.js").read_text(encoding="utf-8")
    _bundle = anywidget.WidgetTrait().tag(sync=True)
    _view = traitlets.Dict().tag(sync=True)
    _heavy = traitlets.Dict().tag(sync=True)
    _control_overrides: Mapping[str, Mapping[str, Any]] = {}

    def __init__(self, *data: Any, **options: Any) -> None:
        super().__init__()
        self.peers: list[AnalysisWidget] = []
        self.serial = next(_serials)
        self.memo = Memo()
        self._encoder = Encoder()
        try:
            with opening_notice():
                self._open(data, options)
        except BaseException:
            self.close()
            raise
        self._bundle = shared_bundle()
        self.observe(self._on_result, "result")
        self.on_msg(self._on_message)

    def start(self, *data: Any, **options: Any) -> Any:
        """The first result, from the user's data. By default, that of the analysis's main function."""
        return resolve(ANALYSES[self.word].entry)(*data, **options)

    def adopt(self, result: Any) -> dict[str, Any]:
        """The trait values that a result stands for. By default, its settings."""
        return {name: value for name, value in getattr(result, "settings", {}).items() if name in self._parameters}

    def settings_for(self, state: State) -> dict[str, Any]:
        """The last result's settings, with the present values of the traits that share their names."""
        settings = state.result.settings
        return {**settings, **{name: state.values[name] for name in self._parameters if name in settings}}

    def controls(self, state: State) -> Mapping[str, Mapping[str, Any]]:
        """Changes to controls that depend on the data: options, items, low, high, label, disabled, hidden."""
        return {}

    def draw(self, state: State) -> View:
        """The panels of `state.tab`. It may run on another thread."""
        raise NotImplementedError

    def drag(self, state: State, name: str, x: float, y: float, begins: bool) -> Mapping[str, Any]:
        """New trait values, as a mark with a `drag` column is moved to (x, y) in the units of the axes."""
        return {}

    def on_link(self, peer: "AnalysisWidget") -> None:
        """Called when `qw.link` joins this widget to another."""

    @property
    def panels(self) -> dict[str, Panel]:
        """The present tab's panels by title. `panel.chart()` is an Altair chart."""
        return {panel.title: panel for panel in self.drawing().view.panels}

    def save_figure(self, path: str | os.PathLike[str], panel: str | None = None, *, width: int = 640) -> None:
        """Save a figure of the present tab, by default the first, as SVG, PNG or PDF."""
        figures = {title: shown for title, shown in self.panels.items() if shown.kind != "table"}
        title = panel or next(iter(figures), "")
        check_choice("panel", title, figures)
        save_figure(figures[title].chart(width, tuple(self.selection)), path)

    def save_table(self, path: str | os.PathLike[str], table: str | None = None) -> None:
        """Save one of `result.tables()`, by default the first, as CSV."""
        tables = self.result.tables()
        name = table or next(iter(tables))
        check_choice("table", name, tables)
        with replacing(path) as scratch:
            scratch.write_text(csv_text(tables[name]), encoding="utf-8")

    def code(self) -> str:
        """The Python that reproduces the present state."""
        return self._recipe.text(self.state().values)

    def drawing(self, **values: Any) -> Drawing:
        """What the widget would show with these trait values. The widget itself does not change."""
        return self.drawings([values.get("tab", self.tab)], **values)[0]

    def drawings(self, tabs: Sequence[str], **values: Any) -> list[Drawing]:
        """`drawing` for each of several tabs, from one computation."""
        self._settle()
        now = self._drawn_state()
        changed = frozenset(
            name for name in self._parameters if name in values and differs(values[name], now.values[name])
        )
        state = State(now.result, {**now.values, **values}, changed)
        result = self.compute(state) if changed else state.result
        return [self._render(State(result, {**state.values, "tab": tab})) for tab in tabs]

    def run_action(self, name: str) -> None:
        self._settle()
        before = self.state()
        self._take(getattr(type(self), name).method(self, before))
        self._record(name, before.values)
        self._refresh_now()

    def _record(self, action: str, before: Mapping[str, Any]) -> None:
        if getattr(type(self), action).in_code:
            self._recipe.actions.append((action, before, self.state().values))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._result.summary() if self._result else 'empty'}>"

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        live = super()._repr_mimebundle_(**kwargs)
        display_as = AnalysisWidget.display_as
        return (display_as(self, live[0]), live[1]) if live and display_as else live

    def _open(self, data: tuple[Any, ...], options: dict[str, Any]) -> None:
        entry = inspect.signature(resolve(ANALYSES[self.word].entry)).parameters
        # Data given by name, as from `qw.datasets.load`, take their places.
        for name, parameter in list(entry.items())[len(data) :]:
            if parameter.kind is parameter.KEYWORD_ONLY or name not in options:
                break
            data += (options.pop(name),)
        is_ready = not data or (len(data) == 1 and isinstance(data[0], self.shows))
        passed = {k: v for k, v in options.items() if k not in self._inputs or (k in entry and not is_ready)}
        if is_ready and passed:
            raise TypeError(f"{type(self).__name__} has no trait {next(iter(passed))!r}.")
        final = True
        if is_ready:
            result, names = (data[0], ["result"]) if data else (example_of(self.word), [])
        else:
            start, names = partial(self.start, *data, **passed), list(entry)[: len(data)]
            result, final = until_preview(start) if self.opens_on_preview else (start(), True)
        self._set_quietly({"tab": self.tabs[0]})
        self._adopt(result, names, passed)
        self._set_quietly({name: value for name, value in options.items() if name not in passed})
        self._refresh_now()
        if not final:
            self._finish_later(start)

    def _adopt(self, result: Any, data: list[str], options: Mapping[str, Any]) -> None:
        adopted = self.adopt(result)
        state = State(result, {**self.state().values, **adopted})
        self._control_overrides = self.controls(state)
        self._set_quietly(self._with_valid_choices(state, self._control_overrides).values)
        self._recipe = Recipe(type(self).__name__, data, options, self.state().values)
        self._keep(result, self.state())

    def _take(self, updates: Mapping[str, Any]) -> None:
        if "result" in updates:  # the values that come with a result are checked against its controls
            self._control_overrides = self.controls(State(updates["result"], {**self.state().values, **updates}))
        super()._take(updates)

    @traitlets.validate("result")
    def _check_result(self, proposal: Any) -> Any:
        if not isinstance(proposal.value, Record if proposal.value is self._result else self.shows):
            raise InputError(f"{type(self).__name__} cannot show a {type(proposal.value).__name__}.")
        return proposal.value

    @traitlets.validate("tab")
    def _check_tab(self, proposal: Any) -> str:
        check_choice("tab", proposal.value, self.tabs)
        return proposal.value

    def _on_result(self, change: Any) -> None:
        if change.new is not self._result:  # set by the user
            self._computing.drop()
            self._acting.drop()
            self._adopt(change.new, ["result"], {})
            self._refresh_now()

    def _control_specs(self, overrides: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
        """Controls and buttons, in the order in which the class declares them."""
        members = {name: member for owner in reversed(type(self).__mro__) for name, member in vars(owner).items()}
        declared = {name: member for name, member in members.items() if isinstance(member, Control | Action)}
        return {name: {**member.spec, **overrides.get(name, {})} for name, member in declared.items()}

    def _with_valid_choices(self, state: State, overrides: Mapping[str, Mapping[str, Any]]) -> State:
        lapsed = {
            name: next(iter(spec["options"]))
            for name, spec in self._control_specs(overrides).items()
            if spec["kind"] == "choice" and len(spec["options"]) and state.values[name] not in spec["options"]
        }
        return replace(state, values={**state.values, **lapsed})

    def _render(self, state: State) -> Drawing:
        overrides = self.controls(state)
        state = self._with_valid_choices(state, overrides)
        view, analysis = self.draw(state), ANALYSES[self.word]
        message, tables = encode_view(view, self._encoder)
        about = state.result if view.about is None else view.about
        message |= {
            "title": analysis.title,
            "summary": view.summary or about.summary(),
            "simulated": bool(getattr(about, "simulated", False)),
            "notes": [*getattr(about, "notes", ()), *view.notes],
            "tabs": list(self.tabs),
            "tab": state.tab,
            "controls": [
                encode_control(name, spec)
                for name, spec in self._control_specs(overrides).items()
                if not spec.get("hidden") and state.tab in (spec["tabs"] or self.tabs)
            ],
            "code": self._recipe.text(state.values),
            "credit": f"qfm-widgets {__version__}. Method: {analysis.citation}.",
        }
        return Drawing(state, view, overrides, message, tables)

    def _show(self, drawing: Drawing) -> None:
        self._control_overrides = drawing.overrides
        now = self.state()
        valid = self._with_valid_choices(now, drawing.overrides).values
        with self.hold_sync():
            self._set_quietly({name: value for name, value in valid.items() if value is not now.values[name]})
            heavy = drawing.contents(heavy=True)
            if not heavy.keys() <= self._heavy.keys():
                self._heavy = heavy
            self._view = {**drawing.message, "tables": drawing.contents(heavy=False)}

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """A value that the browser sent and a trait refuses is explained in the widget, and taken back."""
        try:
            super().set_state(sync_data)
        except InputError as error:
            self._say(error)
            self.send_state([name for name in sync_data if name in self.keys])

    def _on_message(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        try:
            self._answer(message)
        except Exception as error:  # the browser is the only place where the user would see it
            self._say(error)

    def _answer(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "cancel"}:
                self._cancel()
            case {"type": "action", "name": name} if isinstance(button := getattr(type(self), name, None), Action):
                self._act_later(partial(button.method, self), partial(self._record, name, self.state().values))
            case {"type": "drag", "name": name, "x": x, "y": y, "begins": begins}:
                if updates := self.drag(self.state(), name, x, y, begins):
                    self._take(updates)
                    self._refresh_later()
            case {"type": "tables", "id": asker}:
                self.send({"id": asker, "names": list(self._result.tables())})
            case {"type": "csv", "id": asker, "name": name}:
                self.send({"id": asker, "csv": csv_text(self._result.tables()[name])})
