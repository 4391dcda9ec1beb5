"""The command `qfm-widgets`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from .._registry import ANALYSES, __version__

COMMANDS = {
    "lab": "copy the notebooks to a folder of yours and open JupyterLab",
    "app": "open a page that analyses uploaded files, with no code",
    "report": "write an HTML report of saved results, or of the seven examples",
    **{word: f"{analysis.title}: tables, saved result and report" for word, analysis in ANALYSES.items()},
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one line and the exit status 2."""
    parser = argparse.ArgumentParser(
        prog="qfm-widgets",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="commands:\n" + "\n".join(f"  {name:<10} {about}" for name, about in COMMANDS.items()),
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="command")
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="...", help="see: qfm-widgets COMMAND --help")
    chosen = parser.parse_args(argv)
    # Only the chosen command's code is loaded, which keeps --help quick.
    module = import_module(f"{__name__}.{'analysis' if chosen.command in ANALYSES else chosen.command}")
    from ..core import InputError

    try:
        module.run(chosen.command, chosen.rest)
    except (InputError, OSError) as error:
        print(f"qfm-widgets {chosen.command}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
