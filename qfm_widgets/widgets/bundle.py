"""The built JavaScript. It travels once a kernel, in a hidden widget that all the others point at."""

import gzip
import hashlib
from functools import cache
from pathlib import Path

import anywidget
import traitlets

STATIC = Path(__file__).parent / "static"


@cache
def zipped_bundle() -> bytes:
    return gzip.compress((STATIC / "bundle.js").read_bytes(), compresslevel=6, mtime=0)


class Bundle(anywidget.AnyWidget):
    _esm = "export default {};"
    code = traitlets.Bytes().tag(sync=True)
    digest = traitlets.Unicode().tag(sync=True)


_shared: Bundle | None = None


def shared_bundle() -> Bundle:
    global _shared
    if _shared is None or _shared.comm is None:  # `Widget.close_all` closes it too
        _shared = Bundle(code=zipped_bundle(), digest=hashlib.sha256(zipped_bundle()).hexdigest()[:16])
    return _shared
