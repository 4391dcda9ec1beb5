"""A form that opens any of the widgets on uploaded files."""

import html
import inspect
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets

from .._registry import ANALYSES, resolve
from ..core import InputError, Watcher, watch
from ..io import Table, read_table
from .base import AnalysisWidget

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 5, 12
_WHOLE_LABEL = {"description_width": "initial"}


def _spoken(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _as_html(error: Exception) -> str:
    return f'<p role="alert"><b>{html.escape(str(error))}</b></p>'


class _FileField(ipywidgets.VBox):
    """One file: its button, a preview, and a choice of column for each role."""

    def __init__(self, name: str, roles: tuple[str, ...] | None, required: bool) -> None:
        label = f"{_spoken(name)}{'' if required else ' (optional)'}"
        self.button = ipywidgets.FileUpload(description=label, layout={"width": "260px"})
        self.preview = ipywidgets.HTML(layout={"overflow": "auto"})
        self.choices = ipywidgets.HBox(layout={"flex_flow": "row wrap"})
        self.roles, self.required = roles, required
        self.path: Path | None = None
        self._table: Table | None = None
        self._folder = tempfile.TemporaryDirectory()
        super().__init__([self.button, self.preview, self.choices])
        self.button.observe(self._on_upload, "value")

    def _on_upload(self, change: Any) -> None:
        if not change.new:
            return
        self.path = Path(self._folder.name) / Path(change.new[0]["name"]).name
        self.path.write_bytes(change.new[0]["content"])
        self._table, self.choices.children, self.preview.value = None, [], html.escape(self.path.name)
        if self.roles is None:
            return
        try:
            table = self._table = read_table(self.path)
        except InputError as error:  # it may still be a sheet with no header, or an AnnData file
            self.preview.value = f"No preview. {html.escape(str(error))}"
            return
        head = table.frame.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS].to_html(index=False, escape=True, border=0)
        self.preview.value += f": {len(table):,} rows, {len(table.columns):,} columns"
        self.preview.value += f'<div class="jp-RenderedHTMLCommon" style="line-height:1.3">{head}</div>'
        options = [("find it by its name", None), *((name or "(first column)", name) for name in table.columns[:200])]
        self.choices.children = [
            ipywidgets.Dropdown(options=options, description=_spoken(role), style=_WHOLE_LABEL) for role in self.roles
        ]

    def data(self) -> Table | Path | None:
        """The file, or its table with the chosen columns under their roles' names."""
        picks = zip(self.choices.children, self.roles or (), strict=False)
        chosen = [(choice.value, role) for choice, role in picks if choice.value is not None]
        if self._table is None or not chosen:
            return self.path
        if len(roles := dict(chosen)) < len(chosen):
            raise self._table.error("one column is chosen twice.")
        displaced = [name for role in roles.values() if (name := self._table.find(role)) and name not in roles]
        return replace(self._table, frame=self._table.frame.drop(columns=displaced).rename(columns=roles))


class UploadForm(ipywidgets.VBox):
    """Choose an analysis, upload its files, check the preview and the columns, and open its widget.

    Attributes
    ----------
    widget : AnalysisWidget or None
        The widget on the uploaded files, once Analyse has been pressed.
    """

    def __init__(self) -> None:
        titles = [(analysis.title, word) for word, analysis in ANALYSES.items()]
        self.analysis = ipywidgets.Dropdown(options=titles, value="phylotime", description="Analysis")
        self.start = ipywidgets.Button(description="Analyse", button_style="primary")
        self.message = ipywidgets.HTML()
        self.widget: AnalysisWidget | None = None
        super().__init__()
        self.analysis.observe(self._lay_out, "value")
        self.start.on_click(self._analyse)
        self._lay_out()

    def _lay_out(self, _: Any = None) -> None:
        analysis = ANALYSES[self.analysis.value]
        self._parameters = inspect.signature(resolve(analysis.entry)).parameters
        self.files = {
            name: _FileField(name, roles, self._parameters[name].default is inspect.Parameter.empty)
            for name, roles in analysis.files.items()
        }
        self.options = {name: ipywidgets.Text(description=_spoken(name), style=_WHOLE_LABEL) for name in analysis.asks}
        self._form = [self.analysis, *self.files.values(), *self.options.values(), self.start, self.message]
        self.children, self.message.value = self._form, ""

    def _analyse(self, _: Any) -> None:
        def on_progress(label: str, fraction: float | None) -> None:
            self.message.value = html.escape(label) + ("…" if fraction is None else f"… {fraction:.0%}")

        self.message.value = "Working…"
        try:
            with watch(Watcher(on_progress)):
                widget = self._open()
        except InputError as error:
            self.message.value = _as_html(error)
            return
        if self.widget:
            self.widget.close()
        self.widget, self.children, self.message.value = widget, [*self._form, widget], ""

    def _open(self) -> AnalysisWidget:
        word = self.analysis.value
        analysis = ANALYSES[word]
        given: dict[str, Any] = {name: field.data() for name, field in self.files.items()}
        for name, box in self.options.items():
            text = box.value.strip()
            is_number = text and analysis.asks[name] is float
            given[name] = (
                float(read_table({name: [text]}, label="The form").numbers(name)[0]) if is_number else text or None
            )
        for name, parameter in self._parameters.items():
            if parameter.default is parameter.empty and given.get(name) is None:
                raise InputError(f"{_spoken(name)} is needed.")
        in_order = [name for name, p in self._parameters.items() if p.kind is not p.KEYWORD_ONLY and name in given]
        data = [given.pop(name) for name in in_order]
        options = {name: value for name, value in given.items() if value is not None}
        return resolve(f"widgets.{word}:{analysis.widget}")(*data, **options)

    def __repr__(self) -> str:
        return "<UploadForm>"
