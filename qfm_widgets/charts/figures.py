"""Figures as SVG, PNG and PDF."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..core import check_choice
from ..core.errors import missing_extra
from ..io import write_bytes


def can_save_figures() -> bool:
    """Whether the extra `figures` is installed."""
    return all(map(find_spec, ["vl_convert", "py_mini_racer", "PIL"]))


def converted(job: dict[str, Any], suffix: str, points: float | None = None, dpi: float = 192) -> bytes:
    """The figure of a job of convert.py. `points` is its printed width; by default, that of its pixels."""
    check_choice("the file's ending", suffix, [".svg", ".png", ".pdf"])
    if not can_save_figures():
        raise missing_extra("Saving figures from Python", "figures")
    request = json.dumps({**job, "suffix": suffix, "points": points, "dpi": dpi}).encode()
    # In a process of its own: a JavaScript engine aborts where the address space is capped, as on many clusters.
    command = [sys.executable, "-P", str(Path(__file__).with_name("convert.py"))]
    done = subprocess.run(command, input=request, capture_output=True)
    if done.returncode:
        raise RuntimeError(
            "The figure could not be drawn. If memory is capped (ulimit -v), lift the cap, or use the widget's own "
            f"buttons. The converter said: {done.stderr.decode(errors='replace').strip()[-500:]}"
        )
    return done.stdout


def figure_bytes(chart: Any, suffix: str) -> bytes:
    """An Altair chart as a file's content."""
    return converted({"spec": chart.to_dict(validate=False)}, suffix)


def save_figure(chart: Any, path: str | os.PathLike[str]) -> None:
    write_bytes(path, figure_bytes(chart, Path(path).suffix.lower()))
