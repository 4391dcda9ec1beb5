"""Charts as SVG, PNG and PDF, through vl-convert."""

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


def figure_bytes(chart: Any, suffix: str) -> bytes:
    check_choice("the file's ending", suffix, [".svg", ".png", ".pdf"])
    if not find_spec("vl_convert"):
        raise missing_extra("Saving figures from Python", "figures")
    spec = json.dumps(chart.to_dict(validate=False)).encode()
    # In a process of its own: its JavaScript engine aborts where the address space is capped, as on many clusters.
    command = [sys.executable, "-P", str(Path(__file__).with_name("convert.py")), suffix]
    done = subprocess.run(command, input=spec, capture_output=True)
    if done.returncode:
        raise RuntimeError(
            "The figure could not be drawn. If memory is capped (ulimit -v), lift the cap, or use the widget's own "
            f"buttons. vl-convert said: {done.stderr.decode(errors='replace').strip()[:500]}"
        )
    return done.stdout


def save_figure(chart: Any, path: str | os.PathLike[str]) -> None:
    write_bytes(path, figure_bytes(chart, Path(path).suffix.lower()))
