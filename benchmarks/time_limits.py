"""How soon a job past a size limit is refused."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .harness import Case

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import oversized


def cases(large: bool) -> Iterator[Case]:
    for name, job in {} if large else oversized.jobs().items():
        yield Case(f"Refusal, {name}", partial(oversized.refusal, job), 1)
