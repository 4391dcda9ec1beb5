"""Time the features and print Markdown tables: python -m benchmarks [--large] [--once] [--only TEXT] [name ...]"""

import argparse
import re
from importlib import import_module
from pathlib import Path

import qfm_widgets as qw

from .harness import Case, Measured, clock, warm_seconds


def pretty(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"


def peak_megabytes(reset: bool = False) -> str:
    """The process's peak resident memory, which only Linux lets us reset between cases."""
    proc = Path("/proc/self")
    if not proc.exists():
        return ""
    if reset:
        (proc / "clear_refs").write_text("5")
    return f"{int(re.findall(r'VmHWM:.(.*)kB', (proc / 'status').read_text())[0]) / 1024:,.0f} MB"


def row(case: Case, once: bool) -> str:
    elsewhere: list[Measured] = []

    def run() -> object:
        if isinstance(outcome := case.run(), Measured):
            elsewhere.append(outcome)
        return outcome

    peak_megabytes(reset=True)
    ours = clock(run) if once else warm_seconds(run)
    memory = peak_megabytes()
    if elsewhere:
        memory = f"{elsewhere[-1].megabytes:,.0f} MB" if elsewhere[-1].megabytes else ""
    theirs = case.peer.seconds() if case.peer and not once else None
    beside = f"{case.peer.name}: {pretty(theirs)} ({times(theirs / ours)})" if case.peer and theirs else ""
    return f"| {case.name} | {pretty(ours)} | {pretty(case.target)} | {memory} | {beside} |"


def main() -> None:
    known = sorted(path.stem.removeprefix("time_") for path in Path(__file__).parent.glob("time_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--large", action="store_true", help="the jobs that take minutes, instead")
    parser.add_argument("--once", action="store_true", help="only check that the jobs run: no warm-up, no peers")
    parser.add_argument("--only", default="", help="cases whose name holds this text")
    arguments = parser.parse_args()
    for name in arguments.names or known:
        print(f"\n### {name}\n\n| Job | Time | Target | Peak memory | Peer (ratio) |\n|---|---|---|---|---|")
        with qw.watch():
            for case in import_module(f"benchmarks.time_{name}").cases(arguments.large):
                if arguments.only in case.name:
                    print(row(case, arguments.once), flush=True)


main()
