"""Timings (`python -m benchmarks`) and slow studies of accuracy (`python -m benchmarks.study_<name>`)."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # for the browser driver and the oversized jobs
