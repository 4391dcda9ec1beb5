"""Boxes for a function's options, made from its signature and its docstring."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import ipywidgets

from ...core import InputError
from ...io import read_table

WHOLE_LABEL = {"description_width": "initial"}
_PARAMETER = re.compile(r"^(\w+(?:, \w+)*) : (.*)\n((?:    .*\n?)+)", re.MULTILINE)
_NOT_FOR_A_BOX = {"columns", "executor", "label", "posterior", "counted"}


class Option(ipywidgets.VBox):
    """A labelled box. Left empty, it leaves the function's default."""

    def __init__(self, label: str, kind: str, about: str, default: Any) -> None:
        self.label = label
        self._kind = kind
        self._default = default
        shared = {"description": label, "style": WHOLE_LABEL, "tooltip": about, "layout": {"width": "340px"}}
        choices = re.findall(r'"([^"]*)"', kind) if re.fullmatch(r"\{.*\}(, optional)?", kind) else []
        if kind.startswith("bool"):
            self.box = ipywidgets.Checkbox(bool(default), indent=False, **shared)
        elif choices:
            self.box = ipywidgets.Dropdown(
                options=[(default or "automatic", ""), *((one, one) for one in choices if one != default)], **shared
            )
        else:
            hint = (
                "name = value; name = value"
                if kind.startswith("dict")
                else "a; b; c"
                if kind.startswith("list")
                else ""
            )
            self.box = ipywidgets.Text(
                placeholder=hint or ("" if default in (None, ()) else str(default)), continuous_update=False, **shared
            )
        super().__init__([self.box])

    @property
    def value(self) -> Any:
        """What was entered, as the function takes it; None if nothing was."""
        entered = self.box.value
        if isinstance(entered, bool):
            return None if entered == bool(self._default) else entered
        parts = [part.strip() for part in entered.split(";") if part.strip()]
        if not parts:
            return None
        if "dict" in self._kind and "=" in entered:
            return {
                name.strip(): self._single(value.strip()) for name, _, value in (part.rpartition("=") for part in parts)
            }
        if re.search("list|tuple|pair", self._kind) and (len(parts) > 1 or self._kind.startswith("list")):
            return [self._single(part) for part in parts]
        return self._single(entered.strip())

    def _single(self, text: str) -> Any:
        if "str" in self._kind or not re.search("float|int|dict", self._kind):
            return text
        try:
            number = float(read_table({self.label: [text]}, label="The form").plain_numbers(self.label)[0])
        except InputError:
            if re.search("dict|{", self._kind):
                return text
            raise InputError(
                f"“{self.label}” must be a number with no unit or separator of thousands, not {text!r}."
            ) from None
        return int(number) if number.is_integer() and "float" not in self._kind else number


def options_of(function: Callable[..., Any], labels: Mapping[str, str], without: Collection[str]) -> dict[str, Option]:
    """A box for each keyword that can be typed."""
    parameters = inspect.signature(function).parameters
    described = (inspect.getdoc(function) or "").partition("\nReturns\n")[0]
    options = {}
    for names, kind, about in _PARAMETER.findall(described):
        for name in names.split(", "):
            can_be_typed = name in labels or not re.match(r"(list of )?(table|tree|Model|FateMap)", kind)
            is_keyword = name in parameters and parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
            if is_keyword and can_be_typed and name not in (*without, *_NOT_FOR_A_BOX):
                label = labels.get(name, name.replace("_", " ").capitalize())
                options[name] = Option(label, kind, " ".join(about.split()), parameters[name].default)
    return options


def values_of(options: Mapping[str, Option]) -> dict[str, Any]:
    return {name: value for name, option in options.items() if (value := option.value) is not None}


def in_the_forms_words(message: str, labels: Mapping[str, str]) -> str:
    """An error's remedy, with the page's controls in place of Python's arguments."""

    def control(found: re.Match[str]) -> str:
        if found["name"] == "columns":
            return "the column menus"
        if found["name"] not in labels:
            return found[0]
        value = found["value"] or ""
        setting = {"True": " ticked", "False": " unticked"}.get(value, f" as {value}")
        return f"“{labels[found['name']]}”{'' if not value or '...' in value else setting}"

    message = re.sub(r" to qw\.[\w.]+\w", "", message)
    message = re.sub(r"(?:qw\.)?(?:\w+\.)?(?:read_table|read)\((?:[\w.]+, )?(.*?)\)", r"\1", message)
    message = re.sub(
        r"""\b(?P<name>\w+)=(?P<value>\{.*?\}|\[.*?\]|'[^']*'|"[^"]*"|\.\.\.|-?\w+(?:\.\d+)?)?""", control, message
    )
    return re.sub(r"\b([Pp])ass (?=“|the column)", lambda found: "Use " if found[1] == "P" else "use ", message)
