"""Settings that declare their own control, and buttons that run a method. See docs/widget-base.md."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import traitlets

from ..core import InputError, check_choice, check_count, check_number, listing
from .state import State

METHODS = {"default": "default", "paper": "as in the paper"}

# What a change of a setting sets off. Settings with one of the first two effects are the parameters.
EFFECTS = (
    "compute",  # `compute`, then `draw`
    "adjust",  # the same, but what an action made (a posterior, a plan) still holds
    "draw",  # `draw` alone
    "browser",  # nothing but the Vega parameter of the setting's name, so it needs no kernel
)

Spec = Mapping[str, Any]
Check = Callable[[str, Any, Spec], Any]


class Setting(traitlets.TraitType):
    """A trait whose value lives in the widget's state. If `spec` has a `kind`, it has a control as well."""

    def __init__(
        self,
        default: Any,
        check: Check,
        *,
        effect: str = "compute",
        tabs: Sequence[str] = (),
        help: str = "",
        saved: bool = True,
        sync: bool = True,
        **spec: Any,
    ) -> None:
        check_choice("effect", effect, EFFECTS)
        super().__init__(default, allow_none=True, help=help)
        self.tag(sync=sync or None)
        self.default_setting = default
        self.effect = effect
        self.saved = saved
        self.spec = {**spec, "effect": effect, "tabs": list(tabs), "help": help, "optional": default is None}
        self._check = check

    def checked(self, value: Any, spec: Spec) -> Any:
        if value is None and self.default_setting is None:
            return None
        return self._check(str(self.name), value, spec)

    def get(self, obj: Any, cls: Any = None) -> Any:
        value = obj.state().values[self.name]
        # A copy, or `widget.include.append(...)` would change the state behind the widget's back.
        return copy.copy(value) if isinstance(value, list | dict) else value

    def set(self, obj: Any, value: Any) -> None:
        obj.update(**{str(self.name): value})


def setting(default: Any = None, check: Callable[[Any], Any] | None = None, **common: Any) -> Any:
    """A setting with no control, which stays in Python. `check` returns the value to keep, or raises InputError."""
    return Setting(default, lambda name, value, spec: check(value) if check else value, **{"sync": False, **common})


def slider(
    label: str,
    default: float | None,
    low: float,
    high: float,
    *,
    step: float | None = None,
    log: bool = False,
    whole: bool = False,
    play: bool = False,
    limits: tuple[float, float] | None = None,
    **common: Any,
) -> Any:
    """A slider with a box for typing. Typed and Python values may leave the track if `limits` are wider.

    With the default None, the box may be emptied.
    """
    if whole and step is None:
        step = 1
    track: dict[str, Any] = {"low": low, "high": high, "step": step, "log": log, "whole": whole}
    return Setting(default, _number, kind="slider", label=label, play=play, limits=limits, **track, **common)


def sliders(label: str, **common: Any) -> Any:
    """A dict from names to numbers, in which an edit keeps the names that it leaves out.

    `controls()` gives its `items`: {name: {low, high, label, log, step, hidden}}.
    """
    return Setting({}, _numbers, kind="sliders", label=label, items={}, **common)


def choice(label: str, default: Any = "", options: Sequence[Any] | Mapping[Any, str] = (), **common: Any) -> Any:
    """One of `options`: values, or a dict from values to labels. A value that has lapsed becomes the first."""
    return Setting(default, _choice, kind="choice", label=label, options=options, **common)


def checklist(label: str, default: Sequence[str] = (), options: Sequence[str] = (), **common: Any) -> Any:
    """A list of those of `options` that are switched on, in the order of the options."""
    return Setting(list(default), _checklist, kind="checklist", label=label, options=options, **common)


def toggle(label: str, default: bool = False, **common: Any) -> Any:
    return Setting(default, partial(_instance, bool), kind="toggle", label=label, **common)


def text(label: str, default: str = "", **common: Any) -> Any:
    """A box for typing. `controls()` may give it `suggestions`: names that it offers as one types."""
    return Setting(default, partial(_instance, str), kind="text", label=label, **common)


def _number(name: str, value: Any, spec: Spec) -> float:
    low, high = spec.get("limits") or (spec["low"], spec["high"])
    check = check_count if spec["whole"] else check_number
    return check(name, value, low, high)


def _numbers(name: str, value: Any, spec: Spec) -> dict[str, float]:
    _instance(Mapping, name, value, spec)
    return {key: check_number(f"{name}[{key!r}]", number) for key, number in value.items()}


def _choice(name: str, value: Any, spec: Spec) -> Any:
    options = list(spec["options"])
    check_choice(name, value, options)
    return options[options.index(value)]


def names(name: str, value: Any, spec: Spec) -> list[str]:
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        raise InputError(f"{name} must be a list of names, not {value!r}.")
    return [str(item) for item in value]


def _checklist(name: str, value: Any, spec: Spec) -> list[str]:
    ticked = set(names(name, value, spec))
    if unknown := ticked.difference(spec["options"]):
        raise InputError(f"{name} holds {listing(sorted(unknown))}. Choose from {listing(spec['options'], 12)}.")
    return [str(option) for option in spec["options"] if option in ticked]


def _instance(kind: type, name: str, value: Any, spec: Spec) -> Any:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {value!r}.")
    return value


Method = Callable[[Any, State], Any]


@dataclass(frozen=True, eq=False)
class Button:
    """On the class, a button's declaration. On a widget, the method that presses it: `widget.undo()`."""

    method: Method
    spec: Spec

    @property
    def name(self) -> str:
        return self.method.__name__

    @overload
    def __get__(self, widget: traitlets.HasTraits, owner: type) -> Callable[[], None]: ...

    @overload
    def __get__(self, widget: object, owner: type) -> Any: ...

    def __get__(self, widget: Any, owner: type) -> Any:
        if widget is None:
            return self

        def press() -> None:
            widget.press(self.name)

        press.__name__ = self.name
        press.__qualname__ = self.method.__qualname__
        press.__doc__ = self.method.__doc__
        return press


@dataclass(frozen=True, eq=False)
class Action(Button):
    uses: tuple[str, ...]
    cumulative: bool


def _button_spec(label: str, tabs: Sequence[str], method: Method) -> Spec:
    first_line = (method.__doc__ or "").partition("\n")[0]
    return {"kind": "button", "label": label, "tabs": list(tabs), "help": first_line}


def button(label: str, *, tabs: Sequence[str] = ()) -> Callable[[Method], Button]:
    """A button for a quick edit. Its method takes the state and returns new values of settings."""
    return lambda method: Button(method, _button_spec(label, tabs, method))


def action(
    label: str, *, tabs: Sequence[str] = (), uses: Sequence[str] = (), cumulative: bool = False
) -> Callable[[Method], Action]:
    """A button for long work. Its method takes the computed state and returns a new result, or new values.

    A change of a parameter stops it, and so does one of the other settings that it `uses`. It is `cumulative` if its
    result depends on the actions before it.
    """
    return lambda method: Action(method, _button_spec(label, tabs, method), tuple(uses), cumulative)
