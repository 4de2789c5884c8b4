"""How far training and test rows drift apart, by the luck of one random split."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.display import Block, Displayed, formatter
from truewood.errors import InputError
from truewood.estimators.settings import check_values
from truewood.evaluation.task import classes_of, looks_like_classes
from truewood.forks import require_threads
from truewood.kernels.records import Floats, Ints
from truewood.kernels.twister import WORDS, sum_test_rows
from truewood.kernels.vectors import LANES
from truewood.tables.series import as_series
from truewood.threads import each, thread_count

_ROWS_PER_CALL = 1 << 23
_STRATA_OF_NUMBERS = 10
_MOST_GAPS = 10**8


@dataclass(frozen=True, repr=False, eq=False)
class SplitStudy(Displayed):
    """For each seed from 0 up, the training rows' figure less the test rows'.

    Attributes:
        gaps: Of the mean, or of the second of two classes' share; with more classes, a column each.
        overall: That figure on all the rows.
        classes: The labels in sorted order; empty for a target of numbers.
    """

    gaps: Floats
    overall: Floats
    classes: list[Any]
    stratified: bool

    def plot(self, ax: Any = None) -> Any:
        """A matplotlib histogram of the gaps; with more than two classes, of the first few's."""
        from truewood.pictures import scores

        columns = self.gaps.reshape(len(self.gaps), -1).T
        gaps = dict(zip(map(str, self.classes[:5] or [""]), columns, strict=False))
        title = f"training {'share' if self.classes else 'mean'} less test"
        return scores.histograms(ax, gaps, title, counted="seeds")

    def _blocks(self) -> list[Block]:
        gaps = np.abs(self.gaps.reshape(len(self.gaps), -1))
        widest = gaps.max(axis=1)
        if self.classes:
            what = (
                f"share of {self.classes[1]!r}"
                if len(self.classes) == 2
                else "share of the class that drifts most"
            )
            widest, number = 100 * widest, formatter(0, 10)
            what += ", in percentage points"
        else:
            what, number = "mean", formatter(0, float(widest.max()))
        table = [
            *(
                [name, f"over {number(np.quantile(widest, level))}"]
                for name, level in [
                    ("one seed in 2", 0.5),
                    ("one in 20", 0.95),
                    ("one in 100", 0.99),
                ]
            ),
            [f"the worst, seed {widest.argmax()}", number(widest.max())],
        ]
        kind = "stratified" if self.stratified else "unstratified"
        advice = (
            ""
            if self.stratified
            else "Stratifying removes most of this, and judging on many splits the rest."
        )
        return [
            f"How far training and test rows differ in their {what}, over {len(gaps):,} {kind} "
            "splits:",
            table,
            advice,
        ]


def _test_rows(test_size: Any, rows: int) -> int:
    is_share = (
        isinstance(test_size, Real)
        and not isinstance(test_size, Integral)
        and 0 < float(test_size) < 1
    )
    count = math.ceil(test_size * rows) if is_share else test_size
    if not (isinstance(count, Integral) and 0 < int(count) < rows):
        raise InputError(
            f"test_size must be a share or a number of rows that leaves some of the {rows:,} on "
            f"each side. Got {test_size!r}."
        )
    return int(count)


def _allot(sizes: NDArray[np.intp], tested: int) -> NDArray[np.intp]:
    """Each stratum's test rows, by largest remainders."""
    counts, remainders = np.divmod(sizes * tested, sizes.sum())
    counts[np.argsort(-remainders, kind="stable")[: tested - counts.sum()]] += 1
    return counts


def _add_test_sums(
    values: Floats, channels: Ints, tested: int, first_seed: int, sums: Floats, threads: int
) -> None:
    step = LANES * max(1, _ROWS_PER_CALL // max(len(values), WORDS) // LANES)

    def add(start: int) -> None:
        words = np.empty((2, WORDS * LANES), np.uint32)
        space = (words[0], words[1], np.empty(LANES * len(values), np.int32))
        sum_test_rows(
            values, channels, tested, first_seed + start, space, sums[start : start + step]
        )

    each(add, range(0, len(sums), step), threads)


def split_study(
    y: Any,
    *,
    test_size: float = 0.2,
    seeds: int = 10_000,
    stratify: bool = False,
    n_jobs: int | None = None,
) -> SplitStudy:
    """Split `y` once for each of `seeds` seeds, and measure how the two sides differ.

    Unstratified, seed s gives the very split of `train_test_split(y, random_state=s)`. Numbers are
    stratified by their tenths.
    """
    require_threads()
    check_values(seeds=seeds, stratify=stratify, n_jobs=n_jobs)
    target = as_series(y)
    target = target.fill_nan(None) if target.dtype.is_float() else target
    if blanks := target.null_count():
        raise InputError(f"y is blank in {blanks:,} rows. Leave them out.")
    rows, classes = len(target), []
    tested = _test_rows(test_size, rows)
    if looks_like_classes(target):
        labels, strata = classes_of(target)
        values, channels, classes = np.ones(rows), strata.astype(np.int32), labels.tolist()
    else:
        values, channels = target.cast(float).to_numpy(writable=True), np.zeros(rows, np.int32)
        if not np.isfinite(values).all():
            raise InputError("y has infinite values, so it has no mean.")
        strata = values.argsort(kind="stable").argsort() * min(_STRATA_OF_NUMBERS, tested) // rows
    totals = np.bincount(channels, values)
    if seeds * len(totals) > _MOST_GAPS:
        raise InputError(
            f"{seeds:,} seeds of {len(totals):,} figures each are more than {_MOST_GAPS:,}."
        )
    strata = strata if stratify else 0 * strata
    sums = np.zeros((-(-seeds // LANES) * LANES, len(totals)))
    sizes = np.bincount(strata)
    members = np.split(strata.argsort(kind="stable"), sizes.cumsum()[:-1])
    for stratum, count in enumerate(_allot(sizes, tested).tolist()):
        if count:
            own = members[stratum]
            _add_test_sums(
                values[own], channels[own], count, stratum * len(sums), sums, thread_count(n_jobs)
            )
    gaps = (totals - sums[:seeds]) / (rows - tested) - sums[:seeds] / tested
    kept = slice(None) if len(totals) > 2 else -1
    return SplitStudy(gaps[:, kept], (totals / rows)[kept], classes, bool(stratify))
