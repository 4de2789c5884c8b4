"""What the examples share: their options, and saving a picture."""

import argparse
from pathlib import Path

from matplotlib import pyplot


def options(description, table=None):
    """The command line. `table` says what file the example needs, if any."""
    parser = argparse.ArgumentParser(description=description)
    if table:
        parser.add_argument("table", type=Path, help=table)
    parser.add_argument("--out", type=Path, default=Path("pictures"), help="where pictures go")
    parser.add_argument("--small", action="store_true", help="a quick run, with rougher figures")
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    return given


def save(figure, path):
    figure.savefig(path.with_suffix(".png"), dpi=130)
    pyplot.close(figure)
