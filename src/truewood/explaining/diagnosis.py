"""Where a model errs, from its answers on rows that it had not seen. It holds counts, not rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, brief, shortened
from truewood.errors import check_choice
from truewood.forks import require_threads
from truewood.kernels.records import Floats
from truewood.resampling.metrics import Answers
from truewood.tables.series import is_text

_CELLS_ACROSS, _BINS, _MOST_CLASSES = 48, 10, 40
_SMALLEST_SEGMENT, _SEGMENTS = 0.03, 4
_NOTABLY_WORSE = 1.25


@dataclass(frozen=True, repr=False)
class Diagnosis(Displayed):
    """How wrong a model was, and on what.

    Attributes:
        error: The share of rows given a wrong class, or else the mean absolute error.
        segments: The kinds of row on which that is worst, each with its `rows` and `error`.
        confusion: Rows by actual and predicted class, for the 40 commonest `classes`.
    """

    target: str
    rows: int
    error: float
    segments: list[dict[str, Any]]
    classes: list[str] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)
    calibration: dict[str, list[float]] = field(default_factory=dict)
    cells: dict[str, list[float]] = field(default_factory=dict)
    band: dict[str, list[float]] = field(default_factory=dict)

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """A matplotlib figure: "predicted" against actual; or "confusion" or "calibration"."""
        from truewood.pictures import errors

        kinds = ["confusion", "calibration"] if self.classes else ["predicted"]
        check_choice(kind := kind or kinds[0], kinds, "kind of plot")
        if kind == "predicted":
            return errors.predicted_against_actual(ax, self.cells, self.band, self.target)
        if kind == "confusion":
            return errors.confusion(ax, self.confusion, self.classes)
        second = f"{shortened(self.target, 20)} = {shortened(self.classes[-1], 16)}"
        return errors.calibration(
            ax, self.calibration, second if len(self.classes) == 2 else "the class chosen"
        )

    def _figure(self, error: float) -> str:
        return f"{error:.1%}" if self.classes else brief(error)

    def sentence(self) -> str:
        """How much it errs, in words."""
        error, counts = self._figure(self.error), np.array(self.confusion)
        if not self.classes:
            return f"On {self.rows:,} test rows, it was off by {error} on average."
        np.fill_diagonal(counts, 0)
        actual, predicted = np.unravel_index(counts.argmax(), counts.shape)
        commonest = (
            f" Most often it took {self.classes[actual]!r} for {self.classes[predicted]!r}: "
            f"{counts.max():,} rows."
        )
        opening = f"Of {self.rows:,} test rows, it got {error} wrong."
        return opening + commonest * bool(counts.any())

    def tabulated(self) -> list[list[str]]:
        """Headings, then the worst segments as text."""
        rows = [[s["where"], f"{s['rows']:,}", self._figure(s["error"])] for s in self.segments]
        return [["it errs most where", "rows", "wrong" if self.classes else "mean error"], *rows]

    def _blocks(self) -> list[Block]:
        return [self.sentence(), self.tabulated() if self.segments else ""]


def _worst_segment(column: pl.Series, errors: Floats) -> dict[str, Any] | None:
    """The category, or the fifth of a column's range, with the largest mean error."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    is_ranged = not is_text(column.dtype) and column.n_unique() > _BINS
    keys = (column.rank("min") - 1).cast(pl.Int64) * 5 // column.count() if is_ranged else column
    values = column.cast(pl.String) if is_text(column.dtype) else column
    found = (
        pl.DataFrame({"key": keys, "value": values, "error": errors})
        .group_by("key", maintain_order=True)
        .agg(pl.col("error").mean(), rows=pl.len(), low=pl.min("value"), high=pl.max("value"))
        .filter(pl.col("rows") >= max(20, _SMALLEST_SEGMENT * len(errors)))
    )
    if found.is_empty():
        return None
    _, error, rows, *ends = found.row(found["error"].arg_max() or 0)
    span = " to ".join(shortened(end, 30) for end in dict.fromkeys(ends))
    return {"where": f"{shortened(column.name, 40)} is {span}", "rows": rows, "error": error}


def _binned(keys: Floats, count: int, **columns: Floats) -> dict[str, Any]:
    """The mean key and the mean of each column, in bins of about equally many rows."""
    edges = np.unique(np.quantile(keys, np.arange(1, count) / count))
    bins = np.unique(np.searchsorted(edges, keys), return_inverse=True)[1]
    sizes, every = np.bincount(bins), {"predicted": keys, **columns}
    return {"rows": sizes, **{name: np.bincount(bins, own) / sizes for name, own in every.items()}}


def _calibration(answers: Answers) -> dict[str, Any]:
    is_binary = answers.shares.shape[1] == 2
    chances = answers.shares[:, 1] if is_binary else answers.shares.max(axis=1)
    happened = 1.0 * (answers.truth == (1 if is_binary else answers.predicted))
    # Bins of equal width, since most rows of an easy task would share the last of any others.
    bins = np.unique(np.minimum(chances * _BINS, _BINS - 1).astype(int), return_inverse=True)[1]
    rows = np.bincount(bins)
    predicted, observed = (np.bincount(bins, own) / rows for own in (chances, happened))
    # Wilson's 95% interval.
    centre = (observed * rows + 1.92) / (rows + 3.84)
    reach = 1.96 * np.sqrt(observed * (1 - observed) * rows + 0.96) / (rows + 3.84)
    return {
        "predicted": predicted,
        "observed": observed,
        "low": centre - reach,
        "high": centre + reach,
    }


def _cells(answers: Answers) -> dict[str, Any]:
    """The middles of the cells of a grid that hold any rows."""
    pairs = np.column_stack([answers.predicted, answers.truth])
    low, sides = pairs.min(axis=0), np.ptp(pairs, axis=0) / _CELLS_ACROSS
    across, up = np.round((pairs - low) / np.where(sides > 0, sides, 1)).astype(int).T
    cells, rows = np.unique(across * (_CELLS_ACROSS + 1) + up, return_counts=True)
    predicted, actual = (low + sides * np.transpose(np.divmod(cells, _CELLS_ACROSS + 1))).T
    return {"predicted": predicted, "actual": actual, "rows": rows}


def _plain(columns: dict[str, Any]) -> dict[str, list[float]]:
    return {name: values.tolist() for name, values in columns.items()}


def diagnosis_of(
    answers: Answers,
    columns: Iterable[pl.Series],
    target: str,
    classes: list[Any],
    ends: Floats | None,
) -> Diagnosis:
    """Segments are sought in the `columns`. `ends` are those of any 90% intervals."""
    require_threads()
    truth, predicted, _ = answers
    errors = 1.0 * (truth != predicted) if classes else np.abs(truth - predicted)
    worst = filter(None, (_worst_segment(column, errors) for column in columns))
    notable = [segment for segment in worst if segment["error"] > _NOTABLY_WORSE * errors.mean()]
    segments = sorted(notable, key=lambda segment: -segment["error"])[:_SEGMENTS]
    common = target, len(truth), float(errors.mean()), segments
    if not classes:
        band = (
            {} if ends is None else _binned(predicted, 2 * _BINS, low=ends[:, 0], high=ends[:, 1])
        )
        return Diagnosis(*common, cells=_plain(_cells(answers)), band=_plain(band))
    counts = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2)
    counts = counts.reshape(len(classes), -1)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_CLASSES])
    names = [shortened(classes[at], 60) for at in kept]
    return Diagnosis(*common, names, counts[kept][:, kept].tolist(), _plain(_calibration(answers)))
