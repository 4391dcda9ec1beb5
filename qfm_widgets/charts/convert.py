"""A script: a job as JSON on standard input, and its figure on standard output. See figures.py.

The job holds either a Vega-Lite `spec`, or a `scene` with the path of the `script` that draws it (js/src/headless.ts).
"""

import base64
import io
import json
import re
import sys
from typing import Any
from xml.etree import ElementTree

_POINTS_AN_INCH = 72
_MM_AN_INCH = 25.4


def _chart(spec: dict[str, Any]) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])


def _size(svg: str) -> tuple[float, float]:
    root = ElementTree.fromstring(svg[: svg.index(">") + 1] + "</svg>")
    return float(root.attrib["width"]), float(root.attrib["height"])


def _scene(scene: dict[str, Any], script: str) -> str:
    from py_mini_racer import MiniRacer

    with MiniRacer() as engine, open(script, encoding="utf-8") as source:
        engine.eval(source.read())
        if scene["spec"]["kind"] != "chart":
            drawn = engine.call("headless.drawing", scene)
            return re.sub(r'"image:(\d+)"', lambda found: f'"{_address(drawn["images"][int(found[1])])}"', drawn["svg"])
        spec = engine.call("headless.chart", scene)
        if "facet" in spec:
            spare = scene["width"] - _size(_chart(spec))[0]
            spec["spec"]["width"] = engine.call("headless.stretched", spec["spec"]["width"], spare, spec["columns"])
        return _chart(spec)


def _address(image: dict[str, Any]) -> str:
    import vl_convert
    from PIL import Image

    if "svg" in image:
        png = vl_convert.svg_to_png(image["svg"], scale=image["scale"])
    else:
        file = io.BytesIO()
        Image.frombytes("RGBA", (image["width"], image["height"]), image["rgba"].encode("latin-1")).save(file, "png")
        png = file.getvalue()
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _resized(svg: str, factor: float, unit: str = "") -> str:
    """The same picture in a frame of another size. Its viewBox keeps the coordinates."""
    for name, length in zip(("width", "height"), _size(svg), strict=True):
        svg = re.sub(f' {name}="[^"]*"', f' {name}="{length * factor:.6g}{unit}"', svg, count=1)
    return svg


def main() -> None:
    import vl_convert

    job = json.load(sys.stdin.buffer)
    svg = _chart(job["spec"]) if "spec" in job else _scene(job["scene"], job["script"])
    points = job["points"] / _size(svg)[0] if job["points"] else 0.75  # to a pixel
    if job["suffix"] == ".svg":
        figure = (_resized(svg, points * _MM_AN_INCH / _POINTS_AN_INCH, "mm") if job["points"] else svg).encode()
    elif job["suffix"] == ".png":  # vl-convert takes a pixel for a point
        figure = vl_convert.svg_to_png(_resized(svg, points), ppi=job["dpi"])
    else:
        figure = vl_convert.svg_to_pdf(_resized(svg, points))
    sys.stdout.buffer.write(figure)


if __name__ == "__main__":
    main()
