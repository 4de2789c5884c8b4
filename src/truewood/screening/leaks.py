"""Columns that give the target away."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from truewood.screening import names
from truewood.screening.likeness import MOST_PAIRS, Pairs, Variable
from truewood.tables.matrix import Positions

_FEWEST_PAIRS, _FEWEST_OUTSIDE_COMMONEST = 30, 10
_GIVEAWAY, _LIKELY, _GIVEAWAY_AS_FLAG, _SUSPECT, _NAMED_PREDICTION = 0.99, 0.97, 0.85, 0.75, 0.3
_TELLING_DIFFERENCE = 0.9
_FAR_BETTER, _CLEARLY_BETTER, _BETTER = 3.0, 1.6, 1.2
"""How many times as much the other columns together leave unexplained."""
_MOST_PROBED, _MOST_PARTS, _MOST_ACTUALS = 3, 200, 12


class Leaks(NamedTuple):
    """Each column's name, and what was seen of it."""

    sure: dict[str, str]
    suspect: dict[str, str]


class _Gauge:
    """How much of the target a column tells by itself, from rows that are not relatives."""

    def __init__(self, target: Variable, shuffled: Positions, groups: Positions | None) -> None:
        self._rows = shuffled[:MOST_PAIRS]
        self._target = Variable(target.series[self._rows], is_nominal=target.is_nominal)
        self._groups = np.arange(len(self._rows)) if groups is None else groups[self._rows]
        self.can_tell = len(self._rows) - self._target.sizes.max() >= _FEWEST_OUTSIDE_COMMONEST

    def shares(self, series: pl.Series) -> tuple[float, float]:
        """The share that it tells of the target's classes or ranks; and the larger of that and the
        share of its variance, which a heavy tail can raise by luck."""
        target, column = self._target, Variable(series[self._rows])
        pairs = Pairs.along(column.order(np.arange(len(self._rows))))
        pairs = pairs.where(self._groups[pairs.first] != self._groups[pairs.second])
        if len(pairs.first) < _FEWEST_PAIRS or not target.chance:
            return 0.0, 0.0
        if target.is_nominal:
            # Even a perfect column must pass from each class to the next.
            passages = np.count_nonzero(target.sizes) - 1
            share = (
                1 - max(0, target.gaps(pairs).sum() - passages) / len(pairs.first) / target.chance
            )
            return share, share
        values = target.series.to_numpy()
        values = values / np.abs(values).max()
        raw = 1 - float(
            ((values[pairs.first] - values[pairs.second]) ** 2).mean() / (2 * values.var())
        )
        return (ranked := target.likeness(pairs)), max(ranked, raw)


def _as_evidence(series: pl.Series) -> pl.Series:
    """A date tells a drifting target as honestly as any clock does, but its absence can leak."""
    return series.is_null() if series.dtype in (pl.Date, pl.Datetime) else series


def _parts_of_sum(columns: Mapping[str, Variable], target: Variable, rows: Positions) -> list[str]:
    """Columns of which the target is the exact sum or difference, as a total is of its items."""
    usable = [
        n for n, c in columns.items() if c.series.dtype.is_numeric() and not c.series.has_nulls()
    ]
    if target.is_nominal or not 2 <= len(usable) <= min(_MOST_PARTS, len(rows) / 3):
        return []
    A = np.column_stack([columns[name].series[rows].cast(pl.Float64).to_numpy() for name in usable])
    y = target.series[rows].to_numpy()
    if not (np.abs(A) < 1e100).all():
        return []
    signs = np.linalg.lstsq(A, y)[0].round()
    is_exact = np.abs(signs).max() == 1 and np.allclose(
        A @ signs, y, rtol=1e-9, atol=1e-9 * np.abs(y).max()
    )
    return [name for name, sign in zip(usable, signs, strict=True) if sign and is_exact]


def _plans_and_actuals(columns: list[str]) -> Iterator[tuple[str, str]]:
    """Each column that is named as a plan, with each of a few that are named as its outcome."""
    by_words, by_words_and_marks = defaultdict(list), defaultdict(list)
    for name in columns:
        words = frozenset(names.words(name) - {"actual"})
        by_words[words].append(name)
        by_words_and_marks[words, names.marks(name)].append(name)
    for plan in columns:
        if not names.words(plan) & names.PLANS:
            continue
        words = frozenset(names.words(plan) - names.PLANS)
        actuals = by_words[words]
        if len(actuals) > _MOST_ACTUALS:
            # Of `cost_1` to `cost_900`, only `cost_7` goes with `planned_cost_7`.
            actuals = by_words_and_marks[words, names.marks(plan)][:_MOST_ACTUALS]
        yield from ((plan, name) for name in actuals)


def _actuals(columns: Mapping[str, Variable], gauge: _Gauge) -> dict[str, str]:
    """Columns that tell the target when set against their plan, as `arrival` does `due_arrival`."""
    found = {}
    for plan, name in _plans_and_actuals(list(columns)):
        actual, planned = columns[name].series, columns[plan].series
        are_amounts = actual.dtype.is_numeric() and planned.dtype.is_numeric()
        if are_amounts or (actual.dtype == planned.dtype and actual.dtype.is_temporal()):
            gap = actual.to_physical().cast(pl.Float64) - planned.to_physical().cast(pl.Float64)
            if (share := gauge.shares(gap)[0]) >= _TELLING_DIFFERENCE:
                found[name] = f"its gap from {plan!r} tells {share:.0%} of the target"
    return found


def find_leaks(
    columns: Mapping[str, Variable],
    target: Variable,
    shuffled: Positions,
    groups: Positions | None,
    explained_without: Callable[[list[str]], float],
) -> Leaks:
    """A column leaks if it tells nearly all of the target, or most of it while the other columns
    together come nowhere near. Those that are as strong as it count as its accomplices."""
    gauge, leaks = _Gauge(target, shuffled, groups), Leaks({}, {})
    sure, suspect = leaks
    if not gauge.can_tell:
        return leaks
    shares = {name: gauge.shares(_as_evidence(column.series)) for name, column in columns.items()}

    def seen(name: str) -> str:
        return f"alone it tells {max(shares[name]):.0%} of the target"

    def outdoes_rest(strong: list[str], times: float) -> list[str]:
        left = 1 - explained_without([*sure, *strong]) if strong else 0.0
        return [name for name in strong if left >= times * (1 - max(shares[name]))]

    def bar(name: str) -> float:
        series = columns[name].series
        is_flag = columns[name].is_nominal or columns[name].levels <= target.levels
        tells_by_blanks = (
            series.has_nulls() and gauge.shares(series.is_null())[0] >= _GIVEAWAY_AS_FLAG
        )
        return _GIVEAWAY_AS_FLAG if target.is_nominal and (is_flag or tells_by_blanks) else _LIKELY

    sure |= {name: seen(name) for name in columns if shares[name][0] >= _GIVEAWAY}
    likely = [
        n
        for n in columns
        if n not in sure and shares[n][0] >= _GIVEAWAY_AS_FLAG and shares[n][0] >= bar(n)
    ]
    sure |= {name: seen(name) for name in outdoes_rest(likely, _FAR_BETTER)}
    predictions = [
        n
        for n in columns
        if n not in sure
        and names.words(n) & names.PREDICTIONS
        and shares[n][0] >= _NAMED_PREDICTION
    ]
    sure |= {
        n: f"it is named like a prediction, and {seen(n)}, more than the rest together"
        for n in outdoes_rest(predictions, _BETTER)
    }
    rest = {name: column for name, column in columns.items() if name not in sure}
    sure |= dict.fromkeys(
        _parts_of_sum(rest, target, shuffled[:1000]), "it is a term of a sum that equals the target"
    )
    sure |= _actuals(rest, gauge)
    strong = sorted(
        (n for n in columns if n not in sure and shares[n][1] >= _SUSPECT),
        key=lambda n: -shares[n][1],
    )
    if len(strong) <= _MOST_PROBED:
        for name in strong:
            suspect |= dict.fromkeys(outdoes_rest([name], _CLEARLY_BETTER), seen(name))
    return leaks
