"""A script: a Vega-Lite spec on standard input, and its figure on standard output."""

import sys


def main(suffix: str) -> None:
    import vl_convert

    spec = sys.stdin.buffer.read().decode()
    if suffix == ".svg":
        figure = vl_convert.vegalite_to_svg(spec).encode()
    elif suffix == ".png":
        figure = vl_convert.vegalite_to_png(spec, scale=2)
    else:
        figure = vl_convert.vegalite_to_pdf(spec)
    sys.stdout.buffer.write(figure)


if __name__ == "__main__":
    main(sys.argv[1])
