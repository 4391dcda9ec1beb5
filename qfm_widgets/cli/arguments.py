"""A command's arguments, from the signature of the function behind it."""

import argparse
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ..core import InputError
from ..io import load


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None) -> None:
        form = argparse.RawDescriptionHelpFormatter
        super().__init__(f"qfm-widgets {command}", description=description, formatter_class=form, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parser_for(command: str, function: Callable[..., Any]) -> Parser:
    """Data arguments become files given in order, and keyword arguments become --options."""
    parser = Parser(command, (inspect.getdoc(function) or "").partition("\nReturns\n")[0])
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "executor":
            continue
        kinds = _kinds(parameter.annotation)
        required = parameter.default is parameter.empty
        common: dict[str, Any] = {"default": argparse.SUPPRESS}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            parser.add_argument(name, type=_file, **common, nargs=None if required else "?")
            continue
        shown = "" if required or parameter.default in (None, ()) else f"default: {parameter.default}"
        common |= {"required": required, "help": shown.replace("%", "%%")}
        option = name.replace("_", "-")
        if bool in kinds and {str, int} & kinds.keys():  # it takes a value, or is switched off
            kinds = {kind: inner for kind, inner in kinds.items() if kind is not bool}
            parser.add_argument(f"--no-{option}", dest=name, action="store_false", default=argparse.SUPPRESS)
        parser.add_argument(f"--{option}", **common, **_form(kinds))
    return parser


def _kinds(annotation: Any) -> dict[Any, tuple[Any, ...]]:
    """The types that an annotation allows, each with its own arguments."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return {kind: inner for member in typing.get_args(annotation) for kind, inner in _kinds(member).items()}
    return {typing.get_origin(annotation) or annotation: typing.get_args(annotation)}


def _form(kinds: Mapping[Any, tuple[Any, ...]]) -> dict[str, Any]:
    if bool in kinds:
        return {"action": argparse.BooleanOptionalAction}
    members = next((inner for kind, inner in kinds.items() if kind in (Sequence, list, tuple)), ())
    if members and kinds.keys() <= {Sequence, list, tuple, types.NoneType}:
        return {"nargs": "+", "type": partial(_value, _kinds(members[0]))}
    return {"type": partial(_value, kinds), **({"metavar": "JSON"} if {Mapping, dict} & kinds.keys() else {})}


def _value(kinds: Mapping[Any, Any], text: str) -> Any:
    """Text where only text or a file will do, so that a name such as 1e5 stays as typed; otherwise JSON."""
    plain = kinds.keys() <= {str, Any, types.NoneType, typing.Literal}
    if text.startswith(("{", "[")) or {int, float} & kinds.keys():
        try:
            return float(text) if text[:1] == "." and text[1:].isdigit() else json.loads(text)
        except ValueError:
            if not {str, Any} & kinds.keys():
                raise argparse.ArgumentTypeError(f"{text!r} is not a number or valid JSON") from None
    elif not plain and {Mapping, dict} & kinds.keys() and not {str, Any} & kinds.keys():
        raise argparse.ArgumentTypeError(f"""{text!r} is not JSON such as '{{"name": "value"}}'""")
    return _file(text)


def _file(text: str) -> Any:
    return load(text) if Path(text).suffix.lower() == ".nc" else text
