"""Charts as SVG, PNG and PDF, through vl-convert."""

import os
from pathlib import Path
from typing import Any

from ..core import check_choice
from ..core.errors import missing_extra
from ..io import replacing


def figure_bytes(chart: Any, suffix: str) -> bytes:
    check_choice("the file's ending", suffix, [".svg", ".png", ".pdf"])
    try:
        import vl_convert
    except ImportError as error:
        raise missing_extra("Saving figures from Python", "figures") from error
    spec = chart.to_dict(validate=False)
    if suffix == ".svg":
        return vl_convert.vegalite_to_svg(spec).encode()
    return vl_convert.vegalite_to_png(spec, scale=2) if suffix == ".png" else vl_convert.vegalite_to_pdf(spec)


def save_figure(chart: Any, path: str | os.PathLike[str]) -> None:
    content = figure_bytes(chart, Path(path).suffix.lower())
    with replacing(path) as scratch:
        scratch.write_bytes(content)
