"""Notice a later column whose categories are written in another way than in training."""

import re

import numpy as np
import polars as pl

from truewood.errors import listing
from truewood.tables.matrix import Positions
from truewood.tables.series import label_of

_FEW_LABELS = 30
_FEWEST_ROWS, _ROWS_FOR_MANY_LABELS = 10, 200
_WHOLE, _DECIMAL = re.compile(r"[-+]?\d+"), re.compile(r"[-+]?\d*\.\d+")


def _kind_of(label: str) -> str:
    """Whether a label is a whole number, another number, or words."""
    if _WHOLE.fullmatch(label):
        return "whole"
    return "decimal" if _DECIMAL.fullmatch(label) else "words"


def recoding_notice(
    name: str, labels: list[str | None], series: pl.Series, codes: Positions, *, is_fold: bool
) -> str | None:
    """A notice if none of a column's values is a known category, and that is unlikely to be chance.

    Parameters
    ----------
    name : str
        The column's name.
    labels : list of str or None
        Its categories in training, of which the last may be the missing value.
    series : Series
        Its later values.
    codes : ndarray
        Their positions in `labels`, or one past the end.
    is_fold : bool
        Whether the rows may be a test fold, in which all the groups or periods are rightly new.
    """
    count = len(labels) - (labels[-1] is None)
    if not count or (codes < count).any():
        return None
    rows = np.flatnonzero(codes == len(labels))[:_ROWS_FOR_MANY_LABELS]
    present = [own for own in series.gather(rows).to_list() if own is not None and own == own]
    values = list(filter(None, map(label_of, present)))
    distinct, known = list(dict.fromkeys(values)), [str(label) for label in labels[:count][:100]]
    if not values:
        return None
    is_other_kind = set(map(_kind_of, distinct)).isdisjoint(map(_kind_of, known))
    are_many = len(values) >= (_FEWEST_ROWS if count <= _FEW_LABELS else _ROWS_FOR_MANY_LABELS)
    if is_fold:
        are_many = are_many and 2 <= count <= min(len(distinct), _FEW_LABELS)
    if not (is_other_kind or are_many):
        return None
    return (
        f"No value of {name!r} is a category that the model knows, so the column tells it nothing. "
        f"It has {listing(distinct[:3])}, where training had {listing(known[:3])}."
    )
