"""Open widgets in JupyterLab and save a picture of each tab. Prints the files and any console errors."""

import argparse
import tempfile
from itertools import product
from pathlib import Path


def main():
    import driver

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", help="a cell that displays one or more widgets; qw is imported")
    parser.add_argument("prefix", type=Path, help="the start of the files' names")
    parser.add_argument("--width", type=int, nargs="+", default=[1100], help="of the widget")
    parser.add_argument("--theme", nargs="+", default=["light"], choices=["light", "dark"])
    parser.add_argument("--tab", nargs="+", help="by default, all")
    arguments = parser.parse_args()
    arguments.prefix.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        driver.chromium() as browser,
        driver.jupyterlab(browser, folder) as lab,
    ):
        lab.page.set_viewport_size({"width": max(arguments.width) + 200, "height": 3000})
        lab.show(arguments.code)
        for theme, width in product(arguments.theme, arguments.width):
            lab.set_theme(theme)
            lab.page.add_style_tag(content=f".qfm {{ width: {width}px !important; }}")
            for index in range(lab.page.locator(".qfm").count()):
                widget = lab.widget(index)
                for tab in (tab for tab in widget.tabs() if tab in (arguments.tab or [tab])):
                    widget.open_tab(tab)
                    lab.page.wait_for_timeout(700)
                    widget.wait_until_idle()
                    path = f"{arguments.prefix}-{index}-{tab.replace(' ', '_')}-{width}-{theme}.png"
                    widget.root.screenshot(path=path)
                    print(path)
        print("Console errors:", lab.errors or "none")


if __name__ == "__main__":
    main()
