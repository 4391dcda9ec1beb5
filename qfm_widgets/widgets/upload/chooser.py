"""A button that sends a file in chunks, since Jupyter drops a message of over 10 MiB without a word."""

import tempfile
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ...io.files import MAX_BYTES
from ..bundle import STATIC


class FileChooser(anywidget.AnyWidget):
    """`path` is the uploaded file once it is whole, and None before that. js/src/chooser.ts is the other half."""

    _esm = (STATIC / "chooser.js").read_text(encoding="utf-8")
    label = traitlets.Unicode().tag(sync=True)
    limit = traitlets.Int(MAX_BYTES).tag(sync=True)
    file_name = traitlets.Unicode().tag(sync=True)
    path = traitlets.Instance(Path, allow_none=True)

    def __init__(self, label: str) -> None:
        super().__init__(label=label)
        self._folder = tempfile.TemporaryDirectory()
        self._part = Path(self._folder.name, "part")
        self.on_msg(self._on_message)

    def _on_message(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        problem = ""
        try:
            if message["type"] == "remove":
                self._remove()
            else:
                self._append(message["name"], message["start"], message["size"], buffers[0])
        except OSError as error:
            problem = f"The file could not be kept: {error.strerror or error}."
            self._remove()
        self.send({"id": message["id"], "problem": problem})

    def _append(self, name: str, start: int, size: int, chunk: memoryview) -> None:
        if start + len(chunk) > self.limit or start != (self._part.stat().st_size if start else 0):
            raise OSError("its parts did not arrive in order, or it is too large")
        with self._part.open("ab" if start else "wb") as file:
            file.write(chunk)
        if start + len(chunk) == size:
            whole = Path(tempfile.mkdtemp(dir=self._folder.name), Path(name).name)
            self.file_name = whole.name
            self.path = self._part.replace(whole)

    def _remove(self) -> None:
        """The browser asks for this before each upload too, so that an old file is never taken for a new one."""
        for path in filter(None, (self.path, self._part)):
            path.unlink(missing_ok=True)
        self.file_name = ""
        self.path = None
