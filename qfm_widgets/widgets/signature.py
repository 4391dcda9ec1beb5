"""A widget's signature and list of settings for `help` and editors, made from its declarations."""

import inspect
import textwrap
from collections.abc import Mapping
from inspect import Parameter

from .controls import Setting

_TYPES = {"sliders": "dict of float", "checklist": "list of str", "toggle": "bool", "text": "str", "choice": "str"}


class _AsInResult:
    def __repr__(self) -> str:
        return "<as in the result>"


def widget_signature(arguments: Mapping[str, Parameter], settings: Mapping[str, Setting]) -> inspect.Signature:
    """The arguments of the analysis's function, all optional, and then the widget's own settings."""
    parameters = {
        name: argument.replace(default=None) if argument.default is Parameter.empty else argument
        for name, argument in arguments.items()
        if argument.kind is not Parameter.VAR_KEYWORD
    }
    for name, setting in settings.items():
        if name not in parameters and _is_public(setting):
            default = setting.default_setting
            if setting.effect in ("compute", "adjust") or "options" in setting.spec or "items" in setting.spec:
                default = _AsInResult()
            parameters[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=default)
    return inspect.Signature(list(parameters.values()))


def with_settings_listed(docstring: str, settings: Mapping[str, Setting]) -> str:
    """A numpydoc string with the section "Other Parameters" put before "Attributes"."""
    lines = ["Other Parameters", "----------------"]
    for name, setting in settings.items():
        if _is_public(setting):
            label = setting.spec.get("label")
            words = " ".join([f"The control “{label}”." if label else "", setting.help]).strip()
            lines += [
                f"{name} : {_type_of(setting)}",
                *textwrap.wrap(words, 100, initial_indent="    ", subsequent_indent="    "),
            ]
    return inspect.cleandoc(docstring).replace("Attributes\n---", "\n".join([*lines, "", "Attributes\n---"]), 1)


def _is_public(setting: Setting) -> bool:
    return bool(setting.help or setting.spec.get("kind"))


def _type_of(setting: Setting) -> str:
    spec = setting.spec
    if spec.get("kind") == "slider":
        return "int" if spec["whole"] else "float"
    if spec.get("kind") == "choice" and spec["options"]:
        return "{" + ", ".join(map(repr, spec["options"])) + "}"
    return _TYPES.get(spec.get("kind", ""), "optional")
