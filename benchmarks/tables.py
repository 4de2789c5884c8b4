"""The tables that benchmarks run on: generated ones, and real ones from a folder if given.

The folder holds `tables.json` and `tables/<name>.parquet`. Each entry of the first gives a table's
`task` (binary, multiclass or regression), its `target`, and the `leaks` and `ids` to leave out.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

LARGE_ROWS = 50_000


class Problem(NamedTuple):
    """A table, shuffled. The first four fifths are for training."""

    frame: pl.DataFrame
    y: np.ndarray
    regression: bool

    @property
    def train(self) -> slice:
        return slice(len(self.y) * 4 // 5)

    @property
    def test(self) -> slice:
        return slice(self.train.stop, None)

    @property
    def large(self) -> bool:
        return self.train.stop >= LARGE_ROWS

    @property
    def has_text(self) -> bool:
        return not all(dtype.is_numeric() or dtype.is_temporal() for dtype in self.frame.dtypes)

    def matrix(self, blank: float = -1.0) -> np.ndarray:
        """Text as ordinal codes, in float32, the peers' fastest type. oneDAL takes no blanks."""
        numbers = [
            column.to_physical()
            if column.dtype.is_numeric() or column.dtype.is_temporal()
            else column.cast(str).rank("dense")
            for column in self.frame
        ]
        return (
            pl.DataFrame(numbers)
            .cast(pl.Float32)
            .fill_null(blank)
            .to_numpy(order="c", writable=True)
        )


def generated(rows: int, columns: int, classes: int, levels: int | None = None) -> Problem:
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns), np.float32)
    if levels:
        X = np.floor(X * levels / 5).clip(-levels // 2, levels // 2 - 1)
    y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + np.abs(X[:, 4:8]).sum(axis=1) / 2
    y = y + random.normal(0, y.std() / 3, rows)
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return Problem(pl.DataFrame(X), y, not classes)


def real(path: Path, about: dict) -> Problem:
    table = pl.read_parquet(path).drop(about["leaks"] + about["ids"]).drop_nulls(about["target"])
    table = table[np.random.default_rng(0).permutation(len(table))]
    y, regression = table[about["target"]].to_numpy(), about["task"] == "regression"
    y = y.astype(float) if regression else np.unique(y, return_inverse=True)[1]
    return Problem(table.drop(about["target"]), y, regression)


def catalogue(folder: Path | None) -> dict[str, Callable[[], Problem]]:
    """Each table's name, and the function that loads it."""
    listed = json.loads((folder / "tables.json").read_text()) if folder else {}
    return {
        **{
            name: partial(real, folder / "tables" / f"{name}.parquet", about)
            for name, about in listed.items()
        },
        "generated_tiny": partial(generated, 125, 8, 3),
        "generated_wide": partial(generated, 2500, 2000, 2),
        "generated_few_levels": partial(generated, 50_000, 20, 0, levels=4),
        "generated_million_classes": partial(generated, 1_250_000, 30, 2),
        "generated_million_numbers": partial(generated, 1_250_000, 30, 0),
    }


def halves(folder: Path) -> tuple[dict, dict]:
    """The real tables, dealt out in turn: some to learn the portfolio on, and some to test it."""
    real_ones = [item for item in catalogue(folder).items() if not item[0].startswith("generated")]
    return dict(real_ones[::2]), dict(real_ones[1::2])
