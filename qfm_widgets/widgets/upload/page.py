"""One analysis's page of the form: files, options, what was understood, and then its widget."""

import html
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets

from ... import icefase
from ..._registry import ANALYSES, resolve
from ...core import InputError, Watcher, cautions_first, watch
from ..base import AnalysisWidget
from ..compose import link, show
from .catalogue import Entry
from .field import FileField, wrapping
from .options import in_the_forms_words, options_of, values_of

_OLD = '<p role="status"><b>The result below is from earlier files or options.</b> Press Analyse again.</p>'


class Page(ipywidgets.VBox):
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.widget: AnalysisWidget | None = None
        self.fate_map: AnalysisWidget | None = None  # that follows a tree
        self.files = {name: FileField(file, self._preview) for name, file in entry.files.items()}
        self._reader = resolve(entry.reader)
        self._of_reader = options_of(self._reader, entry.asks, without=[*entry.files, "method"])
        self._of_analysis = options_of(
            resolve(ANALYSES[entry.word].entry), entry.asks, without=[*entry.files, *self._of_reader]
        )
        self.options = self._of_reader | self._of_analysis
        for option in self._of_reader.values():
            option.box.observe(lambda _: self._preview(), "value")
        for option in self._of_analysis.values():
            option.box.observe(lambda _: self._mark_old(), "value")
        more = wrapping(option for name, option in self.options.items() if name not in entry.asks)
        self.receipt = ipywidgets.HTML()
        self.message = ipywidgets.HTML()
        self._age = ipywidgets.HTML()
        self._results = ipywidgets.VBox()
        self._checked: Any = None  # what the reader made of the present files
        super().__init__(
            [
                *self.files.values(),
                wrapping(self.options[name] for name in entry.asks),
                ipywidgets.Accordion([more], titles=["More options"]),
                self.receipt,
                self._button("Analyse", self.analyse, self.message),
                self.message,
                self._age,
                self._results,
            ]
        )

    def analyse(self) -> None:
        if lacking := [field.file.label for field in self.files.values() if field.file.required and not field.path]:
            raise InputError(f"The file “{lacking[0]}” is needed.")
        checked = self._read() if self._checked is None else self._checked
        rest = self._arguments([name for name in self.files if name not in self._files_of_reader])
        widget = resolve(f"widgets.{self.entry.word}:{ANALYSES[self.entry.word].widget}")
        opened = widget(checked, **rest, **values_of(self._of_analysis))
        for old in filter(None, (self.widget, self.fate_map)):
            old.close()
        self.widget = opened
        self.fate_map = None
        self._age.value = ""
        onward = []
        if self.entry.word == "phylotime":
            message = ipywidgets.HTML()  # the page's own is out of sight, above the tree
            onward = [self._button("Go on to a fate map", self.go_on, message), message]
        self._results.children = [opened, *onward]

    def go_on(self) -> None:
        """From the tree to ICE-FASE."""
        assert self.widget is not None
        tree = self.widget.result
        if not tree.cells:
            raise InputError("A fate map needs each cell's type. Upload the file “Cells”, and press Analyse again.")
        self.fate_map = show(icefase.infer(tree))
        link(self.widget, self.fate_map)
        self._results.children = [self.widget, self.fate_map]

    @property
    def _files_of_reader(self) -> list[str]:
        first, *others = self.files
        return [first, *(name for name in others if name in inspect.signature(self._reader).parameters)]

    def _arguments(self, names: list[str]) -> dict[str, Any]:
        """The files that are there, and `columns`. That names one header a role, so others are renamed instead."""
        fields = {name: self.files[name] for name in names if self.files[name].path}
        roles = [role for field in fields.values() for role in field.file.roles or ()]
        shared = {role for role in roles if roles.count(role) > 1}
        arguments: dict[str, Any] = {name: field.data(shared) for name, field in fields.items()}
        columns = {
            role: header for field in fields.values() for role, header in field.columns.items() if role not in shared
        }
        return arguments | {"columns": columns} if columns else arguments

    def _read(self) -> Any:
        arguments = self._arguments(self._files_of_reader)
        return self._reader(arguments.pop(self._files_of_reader[0]), **arguments, **values_of(self._of_reader))

    def _preview(self) -> None:
        self._mark_old()
        self._checked = None
        self.receipt.value = ""
        with self._reporting("Reading", self.message):
            if self.files[self._files_of_reader[0]].path:
                self._checked = checked = self._read()
                notes = [self._in_words(note) for note in cautions_first(getattr(checked, "notes", ()))]
                lines = "".join(f"<li>{html.escape(line)}</li>" for line in [*checked.receipt, *notes])
                head = f"<b>What was read:</b> {html.escape(checked.summary())}"
                self.receipt.value = f'<div class="qfm-preview" style="line-height:1.4">{head}<ul>{lines}</ul></div>'

    def _mark_old(self) -> None:
        self._age.value = _OLD if self.widget else ""

    def _in_words(self, text: str) -> str:
        options = {
            name: option for field in self.files.values() for name, option in field.options.items()
        } | self.options
        labels = {name: field.file.label for name, field in self.files.items()}
        return in_the_forms_words(text, labels | {name: option.label for name, option in options.items()})

    def _button(self, label: str, act: Callable[[], None], message: ipywidgets.HTML) -> ipywidgets.Button:
        def pressed(_: Any) -> None:
            with self._reporting("Working", message):
                act()

        button = ipywidgets.Button(description=label, button_style="primary", layout={"width": "190px"})
        button.on_click(pressed)
        return button

    @contextmanager
    def _reporting(self, label: str, message: ipywidgets.HTML) -> Iterator[None]:
        """Show progress, and then any error: the page is the only place where the user would see it."""

        def on_progress(label: str, fraction: float | None) -> None:
            message.value = html.escape(label) + ("…" if fraction is None else f"… {fraction:.0%}")

        on_progress(label, None)
        try:
            with watch(Watcher(on_progress)):
                yield
        except Exception as error:
            text = self._in_words(str(error)) if isinstance(error, InputError) else f"Something went wrong: {error!r}"
            message.value = f'<p role="alert" style="line-height:1.4"><b>{html.escape(text)}</b></p>'
        else:
            message.value = ""
