"""Spares every new kernel a second and a half.

Altair imports jsonschema, which imports rfc3987_syntax if JupyterLab has installed it. That builds dozens of parsers
for web addresses, which no chart needs. A stand-in puts this off until one of them is called.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_SLOW = "rfc3987_syntax"


class _StandIn(ModuleType):
    def is_valid_syntax(self, *arguments: Any) -> Any:
        return import_module(_SLOW).is_valid_syntax(*arguments)


def import_jsonschema() -> None:
    if _SLOW in sys.modules or not find_spec(_SLOW):
        return
    sys.modules[_SLOW] = _StandIn(_SLOW)
    try:
        import_module("jsonschema")
    finally:
        del sys.modules[_SLOW]
