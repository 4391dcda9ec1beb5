"""The Python call that reproduces a widget's present state."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .view import differs


def is_literal(value: Any) -> bool:
    if isinstance(value, Mapping):
        return is_literal([*value, *value.values()])
    if isinstance(value, list | tuple):
        return len(value) <= 200 and all(map(is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


@dataclass
class Recipe:
    widget: str
    data: Sequence[str]  # the data stand under their arguments' names, so that no path is shown
    options: Mapping[str, Any]
    opened_with: Mapping[str, Any]  # trait values that need no mention
    actions: list[tuple[str, Mapping[str, Any], Mapping[str, Any]]] = field(default_factory=list)

    def text(self, values: Mapping[str, Any]) -> str:
        """`actions` holds each button's name with the trait values before and after it."""
        steps = [*self.actions, ("", values, values)]
        first = {**self.options, **_changes(self.opened_with, steps[0][1])}
        arguments = [*self.data, *(f"{name}={_source(name, value)}" for name, value in first.items())]
        lines, known = [f"w = qw.{self.widget}({', '.join(arguments)})"], steps[0][1]
        for action, before, after in steps:
            lines += [f"w.{name} = {_source(name, value)}" for name, value in _changes(known, before).items()]
            lines += [f"w.{action}()"] if action else []
            known = after
        return "\n".join(lines)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in new.items() if name != "selection" and differs(value, old[name])}


def _source(name: str, value: Any) -> str:
    if hasattr(value, "as_code"):
        return str(value.as_code())
    is_path = isinstance(value, str) and os.path.isfile(value)
    return repr(value) if is_literal(value) and not is_path else name


def settings_text(result: Any) -> str:
    """A comment that lists a result's settings. Tables and paths stand under their own names."""
    settings = getattr(result, "settings", {})
    shown = {name: _source(name, value) for name, value in settings.items() if value is not None}
    listed = ", ".join(f"{name}={text if len(text) <= 200 else name}" for name, text in shown.items())
    return f"# The result's settings: {listed}" if listed else ""
