"""Features as the terms of a linear model: complete, bounded, and of about the same size.

Terms are described by one array with a row for each. A term is its feature's value, or whether the
feature is at a level, or whether it is blank; less a centre, and over a scale.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from truewood.kernels.records import LARGEST, Floats
from truewood.tables.categories import CategoryColumn
from truewood.tables.dates import DateColumn
from truewood.tables.matrix import Matrix, dense
from truewood.tables.schema import Column, Schema

FEATURE, KIND, LOW, HIGH, CENTRE, SCALE = range(6)
"""For a level, LOW is the level."""
VALUE, LEVEL, BLANK = range(3)
_MOST_LEVELS, _FEWEST_LEVEL_ROWS = 32, 3
_REACH = 3
"""Values count up to this many times the middle 98%'s range beyond it. That lets a trend go on, but
keeps a wild value from deciding a prediction."""
_TermMaker = Callable[[Floats], list[tuple[float, ...]]]


def _level_terms(values: Floats) -> list[tuple[float, ...]]:
    levels, counts = np.unique(np.floor(values), return_counts=True)
    chosen = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    common = [at for at in chosen if _FEWEST_LEVEL_ROWS <= counts[at] < len(values)]
    return [(LEVEL, levels[at], 0, counts[at] / len(values), 1) for at in common]


def _value_terms(values: Floats) -> list[tuple[float, ...]]:
    if not len(finite := values[np.abs(values) < LARGEST]):
        return []
    # Scaled first, so that no square overflows.
    size = np.abs(finite).max() or 1.0
    low, high = np.quantile(finite / size, [0.01, 0.99])
    low, high = (low, high) if low < high else (finite.min() / size, finite.max() / size)
    low, high = low - _REACH * (high - low), high + _REACH * (high - low)
    bounded = np.clip(finite / size, low, high)
    with np.errstate(over="ignore"):
        numbers = np.clip(
            np.array([low, high, bounded.mean(), bounded.std()]) * size, -LARGEST, LARGEST
        )
    return [(VALUE, *numbers)] if low < high and numbers[-1] else []


def _order_terms(values: Floats) -> list[tuple[float, ...]]:
    """Give a ramp from each level of an ordered category to the next, so that a level without rows
    is interpolated."""
    levels = np.unique(values)
    knots = levels[np.unique(np.linspace(0, len(levels) - 1, _MOST_LEVELS).round().astype(int))]
    return [
        (VALUE, low, high, np.clip(values, low, high).mean(), high - low)
        for low, high in pairwise(knots)
    ]


def _term_makers(column: Column) -> list[_TermMaker]:
    """Choose how each of a column's features becomes terms."""
    makers: list[_TermMaker] = [_value_terms for _ in column.feature_names]
    if isinstance(column, DateColumn):
        for at, part in enumerate(column.parts, start=1):
            if part in ("month", "weekday", "hour"):
                makers[at] = _level_terms
    elif isinstance(column, CategoryColumn):
        makers[0] = _level_terms
        if column.ordered:
            makers[-1] = _order_terms
    return makers


def learn_terms(schema: Schema, matrix: Matrix) -> Floats:
    """Describe the terms for some training features."""
    terms = []
    makers = [maker for column in schema.columns for maker in _term_makers(column)]
    for feature, (values, make_terms) in enumerate(zip(dense(matrix).T, makers, strict=True)):
        present = values[~np.isnan(values)].astype(np.float64)
        own = make_terms(present)
        if 0 < len(present) < len(values):
            own.append((BLANK, 0, 0, 1 - len(present) / len(values), 1))
        terms += [(feature, *term) for term in own]
    return np.array(terms, np.float64).reshape(-1, SCALE + 1)


def expand(terms: Floats, matrix: Matrix) -> Floats:
    """(rows, terms). A blank value, or a category never seen, is at the centre."""
    columns, expanded = dense(matrix).T, np.empty((len(terms), matrix.shape[0]))
    for out, (feature, kind, low, high, centre, scale) in zip(expanded, terms, strict=True):
        values = columns[int(feature)].astype(np.float64, copy=False)
        if kind == BLANK:
            out[:] = np.isnan(values) - centre
        else:
            term = np.clip(values, low, high) if kind == VALUE else np.floor(values) == low
            out[:] = np.where(np.isnan(values), 0, (term / 2 - centre / 2) / scale * 2)
    return expanded.T
