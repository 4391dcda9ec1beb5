"""How soon a job past a size limit is refused."""

from collections.abc import Iterator
from functools import partial

import oversized

from .harness import Case


def cases(large: bool) -> Iterator[Case]:
    for name, job in {} if large else oversized.jobs().items():
        yield Case(f"Refusal, {name}", partial(oversized.refusal, job), 1)
