"""The Python call that gives a widget's state. It follows from the state alone, whatever edits led there."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .rules import Rules, sparing
from .state import State, differs

_MOST_ITEMS = 200  # a longer list stands under its name


def python_call(widget: Rules, state: State, arguments: Collection[str]) -> str:
    """Open the widget, run the actions that its result rests on, and set what still differs.

    `arguments` are those of the analysis's function, which a widget that opens on data hands to it.
    """
    first, *actions = state.milestone.chain()
    data = list(first.data_names)
    options = dict(first.options)
    reached = State(first.result, first.values, {}, first, (first,))
    lines = []
    if state.upstream is not None:
        lines.append("# `upstream` is the result of the linked widget.")
        data = ["upstream", *data[1:]]
        options = {name: value for name, value in state.result.settings.items() if value is not None}
        reached = reached.with_values(widget.adopt(state.result))
    steps = []
    for milestone in actions:
        assert milestone.action
        needed = [*widget._parameters, *milestone.action.uses]
        edits, reached = _edits(widget, reached, {name: milestone.pressed_at[name] for name in needed})
        steps.append((edits, f"w.{milestone.action.name}()"))
        reached = replace(reached, result=milestone.result)
        reached = reached.with_values({name: milestone.values[name] for name in needed})
    edits, reached = _edits(widget, reached, state.values)
    steps.append((edits, ""))

    opens_on_result = data in ([], ["result"])
    misread = list(arguments)[:1] if opens_on_result else arguments  # as keywords these would go to the analysis
    if steps[0][0].keys().isdisjoint(misread):
        options |= steps[0][0]
        steps[0] = ({}, steps[0][1])
    lines.append(f"w = qw.{type(widget).__name__}({', '.join([*data, *_keywords(options)])})")
    for edits, press in steps:
        if len(edits) == 1:
            lines += [f"w.{name} = {as_source(name, value)}" for name, value in edits.items()]
        elif edits:
            lines.append(f"w.update({', '.join(_keywords(edits))})")
        if press:
            lines.append(press)
    return "\n".join(lines)


def _edits(widget: Rules, state: State, target: Mapping[str, Any]) -> tuple[dict[str, Any], State]:
    """The edits that lead to `target`, in the order in which `update` makes them. One edit may bring others."""
    edits: dict[str, Any] = {}
    for name in sorted(widget._settings, key=lambda name: name not in widget._parameters):
        setting = widget._settings[name]
        if name not in target or not setting.saved or not differs(target[name], state.values[name]):
            continue
        value = target[name]
        if name == "selection" and len(value) > _MOST_ITEMS:
            continue
        before = state.values[name]
        state = state.with_values(sparing(widget.edit(state, name, value), edits))
        if setting.spec.get("kind") == "sliders":
            value = {key: number for key, number in value.items() if number != before.get(key)}
        edits[name] = value
    return edits, state


def _keywords(values: Mapping[str, Any]) -> Iterable[str]:
    return (f"{name}={as_source(name, value)}" for name, value in values.items())


def _is_literal(value: Any) -> bool:
    if isinstance(value, Mapping):
        return _is_literal([*value]) and _is_literal([*value.values()])
    if isinstance(value, list | tuple):
        return len(value) <= _MOST_ITEMS and all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str)


def as_source(name: str, value: Any) -> str:
    """A value as Python. Tables, results and paths stand under their own names."""
    if hasattr(value, "as_code"):
        return str(value.as_code())
    is_path = isinstance(value, str) and os.path.isfile(value)
    return repr(value) if _is_literal(value) and not is_path else name


def settings_comment(result: Any) -> str:
    """A comment that lists a result's settings."""
    settings = getattr(result, "settings", {})
    shown = {name: as_source(name, value) for name, value in settings.items() if value is not None}
    listed = ", ".join(f"{name}={text if len(text) <= 200 else name}" for name, text in shown.items())
    return f"# The result's settings: {listed}" if listed else ""
