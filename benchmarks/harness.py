"""What a timing is. Each `time_<name>.py` yields its cases from `cases(large)`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
OUT = Path(__file__).resolve().parent / "out"


@dataclass(frozen=True)
class Peer:
    """A peer or baseline. `seconds` runs it once and returns its time for the case's whole job."""

    name: str
    seconds: Callable[[], float | None]  # None if the peer is not installed


@dataclass(frozen=True)
class Measured:
    """What a case returns if it times itself, because its work happens in another process."""

    seconds: float
    megabytes: float | None = None


@dataclass(frozen=True)
class Case:
    name: str  # the feature and the size of its input
    run: Callable[[], object]
    target: float | None = None  # seconds
    peer: Peer | None = None


def clock(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    outcome = run()
    return outcome.seconds if isinstance(outcome, Measured) else time.perf_counter() - began


def warm_seconds(run: Callable[[], object], budget: float = 1.0) -> float:
    """The median of as many runs as fit in `budget` after the first; a long job is run only once."""
    first = clock(run)
    times = [first if first > 8 else clock(run)]
    while sum(times) < budget and len(times) < 25:
        times.append(clock(run))
    return sorted(times)[len(times) // 2]
