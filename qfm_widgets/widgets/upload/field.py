"""One file of the form: its button, a menu for each column's role, and the options for reading it."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ipywidgets

from ...core import InputError
from ...io import Table, read_table
from .catalogue import File
from .chooser import FileChooser
from .options import WHOLE_LABEL, options_of, values_of

_MOST_COLUMNS = 300  # in a menu
_LABELS = {
    "decimal": "Decimal mark",
    "header": "Has a header",
    "missing": "Entries that mean none",
    "keep": "Names to keep",
}


def wrapping(children: Any = ()) -> ipywidgets.HBox:
    return ipywidgets.HBox(list(children), layout={"flex_flow": "row wrap"})


class FileField(ipywidgets.VBox):
    def __init__(self, file: File, on_change: Callable[[], None]) -> None:
        self.file = file
        self.chooser = FileChooser(file.label if file.required else f"{file.label} (optional)")
        self.options = {} if file.roles is None else options_of(read_table, _LABELS, without=())
        self.menus: dict[str, ipywidgets.Dropdown] = {}
        self._on_change = on_change
        self._table: Table | None = None
        self._reading = ipywidgets.Accordion([wrapping(self.options.values())], titles=[f"How to read “{file.label}”"])
        super().__init__([self.chooser])
        self.chooser.observe(self._list_columns, "path")
        for option in self.options.values():
            option.box.observe(self._list_columns, "value")

    @property
    def path(self) -> Path | None:
        return self.chooser.path

    @property
    def columns(self) -> dict[str, str]:
        """The chosen header of each role."""
        return {role: menu.value for role, menu in self.menus.items() if menu.value is not None}

    def data(self, renamed: Any = ()) -> Table | Path | None:
        """What the analysis's reader gets. The chosen columns of the roles in `renamed` take those roles' names."""
        given = values_of(self.options)
        # A header's brackets hold its unit.
        names = {
            header: role + "".join(re.findall(r" *[(\[].*", header))
            for role, header in self.columns.items()
            if role in renamed
        }
        if self.path is None or not (given or names):
            return self.path
        table = self._table or read_table(self.path, **given)
        kept = [header for header in table.columns if header in names or header not in map(table.find, renamed)]
        return table.with_frame(table.frame[kept], [names.get(header, header) for header in kept]) if names else table

    def _list_columns(self, _: Any) -> None:
        chosen = self.columns
        self._table = None
        self.menus = {}
        if self.path and self.file.roles is not None:
            with suppress(InputError):  # the analysis's own reader may still take it, and otherwise says why not
                self._table = read_table(self.path, **values_of(self.options))
        headers = self._table.columns[:_MOST_COLUMNS] if self._table else []
        items = [("find it by its name", None), *((header or "(first column)", header) for header in headers)]
        for role in (self.file.roles or ()) if headers else ():
            label = role.replace("_", " ").capitalize()
            value = chosen.get(role) if chosen.get(role) in headers else None
            self.menus[role] = ipywidgets.Dropdown(
                options=items, value=value, description=label, style=WHOLE_LABEL, layout={"width": "240px"}
            )
            self.menus[role].observe(lambda _: self._on_change(), "value")
        self.children = (
            [self.chooser, wrapping(self.menus.values()), self._reading]
            if self.path and self.options
            else [self.chooser]
        )
        self._on_change()
