"""Writing a command's files: all or none, and over nothing but its own earlier output."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core import InputError, listing
from ..io.store import write_text

RECORD = ".qfm-widgets.json"  # in the folder: the checksum of each file that a command wrote there


@dataclass(frozen=True)
class Outputs:
    folder: Path
    writer: str  # "analysis" or "report"; a new analysis also removes what is left of the one before
    inputs: Sequence[str]
    force: bool

    def _recorded(self) -> dict[str, dict[str, str]]:
        path = self.folder / RECORD
        try:
            return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
        except ValueError:
            return {}  # then no file is known to be ours, which is the safe side

    def _own(self, names: Iterable[str]) -> set[str]:
        """Those files that this command wrote, and that no one has changed since."""
        written = self._recorded().get(self.writer, {})
        paths = {name: self.folder / name for name in names if name in written and Path(name).name == name}
        return {name for name, path in paths.items() if path.is_file() and _checksum(path) == written[name]}

    def _is_input(self, name: str) -> bool:
        return (self.folder / name).resolve() in {Path(text).expanduser().resolve() for text in self.inputs}

    def check(self, names: Sequence[str]) -> None:
        for name in filter(self._is_input, names):
            raise InputError(
                f"{self.folder / name} is an input, and would be overwritten. Choose another place with --out."
            )
        own = self._own(names)
        others = [name for name in names if (self.folder / name).exists() and name not in own]
        if folders := [name for name in others if (self.folder / name).is_dir()]:
            raise InputError(f"{self.folder / folders[0]} is a folder. Choose another place with --out.")
        if others and not self.force:
            raise InputError(
                f"The folder {self.folder} holds {listing(others)}, which this command did not write or which has "
                "changed since. Choose another place with --out, or pass --force to replace it."
            )

    def write(self, writers: Mapping[str, Callable[[Path], object]]) -> None:
        """Each of `writers` writes its file to the path that it is given. None is moved in until all are whole."""
        self.check(list(writers))
        recorded = self._recorded()
        earlier = recorded.get(self.writer, {})
        left_over = self._own(earlier.keys() - writers.keys()) if self.writer == "analysis" else set()
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".qfm-", dir=self.folder) as staging:
            for name, write in writers.items():
                try:
                    write(Path(staging, name))
                except OSError as error:
                    raise OSError(error.errno, error.strerror, str(self.folder / name)) from error
            checksums = {name: _checksum(Path(staging, name)) for name in writers}
            write_text(Path(staging, RECORD), json.dumps(recorded | {self.writer: earlier | checksums}, indent=1))
            for name in [*writers, RECORD]:
                Path(staging, name).replace(self.folder / name)
        for name in left_over:
            if not self._is_input(name):
                (self.folder / name).unlink()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
