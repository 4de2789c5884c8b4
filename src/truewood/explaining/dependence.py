"""Partial dependence: what a model predicts for some rows as one column is set to each value."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, brief, shortened
from truewood.errors import InputError
from truewood.explaining.probes import Swapping, in_blocks, probe_of
from truewood.forks import require_threads
from truewood.kernels.records import Floats
from truewood.kernels.swapping import MOST_DONORS
from truewood.resampling.data import some
from truewood.tables.frames import rows_of
from truewood.tables.series import as_series, is_text
from truewood.threads import stretches

_MOST_CATEGORIES, _MOST_CLASSES_DRAWN, _MOST_CURVES_DRAWN = 12, 4, 60
_TRIMMED, _FAR = 0.01, 3


@dataclass(frozen=True, repr=False, eq=False)
class Dependence(Displayed):
    """For a classifier, the arrays have a last axis with each class's probability.

    Attributes:
        grid: The values that were tried, under the column's name.
        individual: (rows, values): each row's own curve.
    """

    grid: pl.Series
    individual: Floats
    classes: list[Any]
    target: str | None = None

    @property
    def average(self) -> Floats:
        """The mean prediction at each value."""
        return self.individual.mean(axis=0)

    @property
    def table(self) -> pl.DataFrame:
        """The `value`s, and the mean `prediction` or each class's mean probability."""
        names = [f"probability_{label}" for label in self.classes] or ["prediction"]
        means = self.average.reshape(len(self.grid), -1).T
        return pl.DataFrame({"value": self.grid, **dict(zip(names, means, strict=True))})

    def _drawn(self) -> dict[str, Floats]:
        """The rows' curves for a number, for the second of two classes, or for those that move."""
        if not self.classes:
            return {"": self.individual}
        moving = np.argsort(-np.ptp(self.average, axis=0), kind="stable")[:_MOST_CLASSES_DRAWN]
        chosen = [1] if len(self.classes) == 2 else moving.tolist()
        return {str(self.classes[at]): self.individual[..., at] for at in chosen}

    def summary(self) -> dict[str, Any]:
        """The means, and the middle 80% of the rows' curves, as plain data that holds no row."""
        require_threads()
        grid, drawn = self.grid, self._drawn()
        (first, curves), target = next(iter(drawn.items())), shortened(self.target or "", 24)
        kind = "date" if grid.dtype in (pl.Date, pl.Datetime) else "number"
        if kind == "date":
            values = grid.cast(pl.Datetime("us")).dt.strftime("%FT%T%.f").to_list()
        elif grid.dtype.is_numeric() and grid.cast(float).is_finite().fill_null(False).all():
            values = grid.cast(float).to_list()
        else:
            kind, values = "category", [shortened(value, 80) for value in grid]
        event = f"{target} = " * bool(target) + shortened(first, 16)
        title = "probability" if len(drawn) > 1 else f"chance of {event}"
        low, high = np.quantile(curves, [0.1, 0.9], axis=0).tolist()
        return {
            "column": grid.name,
            "kind": kind,
            "grid": values,
            "title": title if self.classes else f"predicted {target}".strip(),
            "is_share": bool(self.classes),
            "curves": {name: own.mean(axis=0).tolist() for name, own in drawn.items()},
            "low": low,
            "high": high,
        }

    def plot(self, ax: Any = None, *, individual: bool = True) -> Any:
        """A matplotlib figure: the mean over some `individual` rows' curves, or over their band."""
        from truewood.pictures import effects

        curves, *others = self._drawn().values()
        shown = some(np.arange(len(curves)), _MOST_CURVES_DRAWN * (individual and not others), 0)
        return effects.dependence(ax, self.summary(), curves[shown])

    def _blocks(self) -> list[Block]:
        name, (_, *names) = self.grid.name, self.table.columns
        rows = [
            [shortened(v, 30), *(brief(m, 4) for m in means)] for v, *means in self.table.rows()
        ]
        opening = f"The mean over {len(self.individual):,} rows, as {name!r} is set to each value:"
        return [opening, [[name, *names], *rows]]


def grid_for(column: pl.Series, grid: Any) -> pl.Series:
    """The values given; or as many as asked for, from the commonest categories or the quantiles."""
    require_threads()
    if not (grid is None or isinstance(grid, Integral)):
        return as_series(grid).alias(column.name)
    if is_text(column.dtype):
        counts = column.cast(pl.String).alias("label").value_counts()
        commonest = counts.sort("count", "label", descending=[True, False])["label"]
        return commonest.head(int(grid or _MOST_CATEGORIES)).alias(column.name)
    values = (column.filter(column.is_finite()) if column.dtype.is_float() else column).drop_nulls()
    if values.n_unique() > (count := int(grid or 30)):
        places = np.linspace(_TRIMMED, 1 - _TRIMMED, count) * (len(values) - 1)
        values = values.sort().gather(places.round().astype(int))
    values = values.unique().sort()
    if grid is None and values.dtype.is_numeric() and len(values) > _MOST_CATEGORIES:
        # A stand-in for a blank, such as the year 1000, would squeeze the rest into a corner.
        first, second, last_but_one, last = values.gather([0, 1, -2, -1]).cast(float)
        reach = _FAR * (last_but_one - second)
        values = values[int(second - first > reach) : len(values) - (last - last_but_one > reach)]
    return values


def dependence_of(
    estimator: Any, frame: pl.DataFrame, grid: pl.Series, most_rows: int, seed: int
) -> Dependence:
    """On a sample of a frame that has just the estimator's columns."""
    if grid.is_empty():
        raise InputError(f"There are no values of {grid.name!r} to try.")
    rows = rows_of(frame, some(np.arange(len(frame)), most_rows, seed))
    donors = rows_of(frame, np.zeros(len(grid), int)).with_columns(grid)
    probe = probe_of(estimator, pl.concat([rows, donors], how="vertical_relaxed"))
    places, classes = np.arange(len(rows) + len(grid)), getattr(estimator, "classes_", np.empty(0))
    groups = np.array([0 if name == grid.name else -1 for name in frame.columns])

    def curves(block: slice) -> Floats:
        runs = (places[len(rows) :][run] for run in stretches(len(grid), MOST_DONORS))
        swaps = (Swapping(places[block], run, len(run), 0, groups) for run in runs)
        return np.hstack([probe.swapped(swapping)[1][:, 0] for swapping in swaps])

    individual = np.vstack(in_blocks(curves, probe, len(rows), len(grid) * max(1, len(classes))))
    return Dependence(grid, individual if len(classes) else individual[..., 0], classes.tolist())
