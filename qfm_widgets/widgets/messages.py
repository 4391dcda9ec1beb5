"""The browser's messages, turned into requests. js/src/widget.ts sends them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..core import InputError, watch
from ..io import csv_text
from .controls import Action, Button
from .jobs import LOCK
from .reactive import Reactive
from .request import Request
from .rules import Values
from .state import State, differs


class Listening(Reactive):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.on_msg(self._on_message)

    def drag(self, state: State, name: str, x: float, y: float, begins: bool) -> Values:
        """New values, as a mark with a `drag` column is moved to (x, y) in the units of the axes."""
        return {}

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Take the values that the browser sent. One that is refused is explained, and sent back."""
        sent = {name: value for name, value in sync_data.items() if name in self._in_browser}
        with LOCK:
            self._forget_messages()
            self._in_browser |= sent
            for name, value in sent.items():
                self._try(self._setting(name, value))
            taken = {name: value for name, value in sent.items() if not differs(value, self.state().values[name])}
            super().set_state(taken)  # changes nothing, but echoes the values to the widget's other pages
            self._advance()

    def _setting(self, name: str, value: Any) -> Request:
        kind = self._settings[name].spec.get("kind")
        if kind == "sliders" and isinstance(value, Mapping):  # the browser sends them all
            before = self.state().values[name]
            value = {key: number for key, number in value.items() if number != before.get(key)}
            gesture = (name, *value)
        else:
            gesture = (name,) if kind == "slider" else ()
        return Request(name, partial(self._edited, edits={name: value}, in_browser=True), gesture=gesture)

    def _pressing(self, name: str) -> Request:
        button = self._members.get(name)
        if not isinstance(button, Button):
            raise InputError(f"{type(self).__name__} has no button {name!r}.")

        def apply(state: State) -> State:
            if reason := self._specs(state)[name].get("disabled"):
                raise InputError(reason)
            if isinstance(button, Action):
                return state
            after = self._updated(state, button.method(self, state))
            if after.result is state.result and not any(map(differs, after.values.values(), state.values.values())):
                raise InputError("There is nothing to change.")
            return after

        return Request(name, apply, button if isinstance(button, Action) else None)

    def _on_message(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        try:
            match message["type"]:
                case "ping":
                    self.send({"type": "pong"})
                case "tables" | "csv" | "newick":
                    self._send_file(message)
                case "saved" | "report":
                    self._send_whole(message)
                case "still":
                    self._take_still(message, buffers)
                case _:
                    with LOCK:
                        self._forget_messages()
                        self._obey(message)
                        self._advance()
        except Exception as error:  # the browser is the only place where the user would see it
            with LOCK:
                self._explain(message["type"], error)
                self._advance()

    def _obey(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "cancel"}:
                self._cancel()
            case {"type": "action", "name": name}:
                self._try(self._pressing(name))
            case {"type": "drag", "name": name, "x": x, "y": y, "begins": begins}:
                # Worked out once: the mark goes where the user saw it go.
                if updates := self.drag(self.state(), name, x, y, begins):
                    self._try(Request(name, partial(self._updated, updates=updates), gesture=(name, *updates)))

    def _send_file(self, message: dict[str, Any]) -> None:
        """Send what the picture shows, even if a newer one is on its way."""
        drawing = self._picture
        if message["type"] == "newick" and drawing.view.tree is not None:
            reply: dict[str, Any] = {"file": "tree.nwk", "text": f"{drawing.view.tree.to_newick()}\n"}
        elif (name := message.get("name")) in (tables := drawing.csv_tables()):
            reply = {"file": f"{name}.csv", "text": csv_text(tables[name])}
        else:
            reply = {"names": list(tables)}
        self.send({"id": message["id"], **reply})

    def _send_whole(self, message: dict[str, Any]) -> None:
        try:
            with watch():
                name, content = self._whole_file(message["type"])
            self.send({"id": message["id"], "file": name}, [content])
        except Exception:
            self.send({"id": message["id"]})  # the menu stops waiting, and the error is shown as any other
            raise

    def _whole_file(self, kind: str) -> tuple[str, bytes]:
        """The name and content of the "saved" widget, or of its "report"."""
        raise NotImplementedError

    def _take_still(self, message: dict[str, Any], buffers: Any) -> None:
        raise NotImplementedError
