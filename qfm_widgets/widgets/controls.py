"""Traits that declare their own control, and buttons that run a method.

Every control takes `tabs` (where it shows; by default everywhere), `help` (its tooltip) and `effect`:
"compute" reruns `compute` and `draw`, "draw" reruns `draw` alone, and "browser" needs no kernel, since it
only sets the Vega parameter that has the trait's name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import traitlets

from ..core import InputError, check_choice, check_count, check_number, listing

METHODS = {"default": "default", "paper": "as in the paper"}


class Control(traitlets.TraitType):
    """A synced trait whose checks and control both follow from `spec`."""

    def __init__(
        self,
        default: Any,
        check: Callable[[str, Any, Mapping[str, Any]], Any],
        *,
        effect: str = "compute",
        tabs: Sequence[str] = (),
        help: str = "",
        **spec: Any,
    ) -> None:
        check_choice("effect", effect, ["compute", "draw", "browser"])
        super().__init__(default, allow_none=default is None, help=help)
        self.tag(sync=True, effect=effect)
        self.check = check
        self.spec = {**spec, "effect": effect, "tabs": list(tabs), "help": help}

    def validate(self, obj: Any, value: Any) -> Any:
        name = str(self.name)
        return self.check(name, value, {**self.spec, **obj._control_overrides.get(name, {})})


def slider(
    label: str, default: float | None, low: float, high: float, *, step: float | None = None, log: bool = False,
    whole: bool = False, play: bool = False, limits: tuple[float, float] | None = None, **common: Any,
) -> Any:  # fmt: skip
    """A slider with a box for typing. Typed and Python values may leave the track if `limits` are wider."""
    scale: dict[str, Any] = {
        "low": low,
        "high": high,
        "step": step or (1 if whole else None),
        "log": log,
        "whole": whole,
    }
    return Control(default, _number, kind="slider", label=label, play=play, limits=limits, **scale, **common)


def sliders(label: str, **common: Any) -> Any:
    """A dict from names to numbers. `controls()` gives its `items`: {name: {low, high, label, log, step, hidden}}."""
    return Control({}, _numbers, kind="sliders", label=label, items={}, **common)


def choice(label: str, default: Any = None, options: Sequence[Any] | Mapping[Any, str] = (), **common: Any) -> Any:
    """One of `options`: values, or a dict from values to labels. A value that has lapsed becomes the first."""
    return Control(default, _choice, kind="choice", label=label, options=options, **common)


def checklist(label: str, default: Sequence[str] = (), options: Sequence[str] = (), **common: Any) -> Any:
    """A list of those of `options` that are switched on."""
    return Control(list(default), _checklist, kind="checklist", label=label, options=options, **common)


def toggle(label: str, default: bool = False, **common: Any) -> Any:
    return Control(default, partial(_instance, bool), kind="toggle", label=label, **common)


def text(label: str, default: str = "", **common: Any) -> Any:
    return Control(default, partial(_instance, str), kind="text", label=label, **common)


def _number(name: str, value: Any, spec: Mapping[str, Any]) -> float:
    low, high = spec.get("limits") or (spec["low"], spec["high"])
    return (check_count if spec.get("whole") else check_number)(name, value, low, high)


def _numbers(name: str, value: Any, spec: Mapping[str, Any]) -> dict[str, float]:
    _instance(Mapping, name, value, spec)
    for key in value if spec["items"] else ():
        check_choice(name, key, spec["items"])
    return {key: check_number(f"{name}[{key!r}]", number) for key, number in value.items()}


def _choice(name: str, value: Any, spec: Mapping[str, Any]) -> Any:
    if len(spec["options"]):
        check_choice(name, value, spec["options"])
    return value


def _checklist(name: str, value: Any, spec: Mapping[str, Any]) -> list[str]:
    if isinstance(value, str):
        raise InputError(f"{name} must be a list of names, not the text {value!r}.")
    unknown = [item for item in value if item not in spec["options"]] if len(spec["options"]) else []
    if unknown:
        raise InputError(f"{name} holds {listing(unknown)}. Choose from {listing(spec['options'], 12)}.")
    return [str(item) for item in value]


def _instance(kind: type, name: str, value: Any, spec: Mapping[str, Any]) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {value!r}.")
    return value


@dataclass
class Action:
    """A button. Its method takes a `State` and returns new trait values, which may include `result`."""

    method: Callable[[Any, Any], Mapping[str, Any]]
    spec: dict[str, Any]
    in_code: bool = True

    def __get__(self, widget: Any, owner: type | None = None) -> Any:
        return self if widget is None else partial(widget.run_action, self.method.__name__)


def action(
    label: str, *, tabs: Sequence[str] = (), help: str = "", in_code: bool = True
) -> Callable[[Callable[..., Any]], Action]:
    """Make a method a button. A click runs it in the background; `widget.method()` runs it at once.

    With `in_code=False` the reproducing code leaves the call out, since the traits that it sets say it all.
    """
    return lambda method: Action(method, {"kind": "button", "label": label, "tabs": list(tabs), "help": help}, in_code)
