"""Notice a later column whose categories are written in another way than in training."""

import re
from collections.abc import Sequence

from truewood.errors import listing

FEWEST_ROWS, MOST_ROWS = 10, 200
"""With fewer rows, that all are new may be chance. More are not looked at."""
_FEW_LABELS, _ROWS_PER_LABEL = 30, 3
_NEARLY_ALL = 0.9
_WHOLE, _DECIMAL = re.compile(r"[-+]?\d+"), re.compile(r"[-+]?\d*\.\d+")


def _kind_of(label: str) -> str:
    """Whether a label is a whole number, another number, or words."""
    if _WHOLE.fullmatch(label):
        return "whole"
    return "decimal" if _DECIMAL.fullmatch(label) else "words"


def recoding_notice(
    name: str,
    labels: Sequence[str],
    unknown: list[str],
    rows: int,
    *,
    has_pool: bool,
    is_fold: bool,
) -> str | None:
    """A notice if hardly any of a column's values is a known category, and not by chance.

    Parameters
    ----------
    name : str
        The column's name.
    labels : sequence of str
        Its categories in training.
    unknown : list of str
        The values that are not among them, in a sample of later rows.
    rows : int
        How many rows of that sample are not missing.
    has_pool : bool
        Whether training had infrequent categories, which are not among the labels.
    is_fold : bool
        Whether the rows may be a test fold, in which all the groups or periods are rightly new.
    """
    if not labels or not unknown or len(unknown) < _NEARLY_ALL * rows:
        return None
    distinct = list(dict.fromkeys(unknown))
    if has_pool and _ROWS_PER_LABEL * len(distinct) > len(unknown):
        return None  # as infrequent as many were in training
    kinds = set(map(_kind_of, distinct))
    is_other_kind = not any(_kind_of(label) in kinds for label in labels[:MOST_ROWS])
    are_few_labels = len(labels) <= _FEW_LABELS
    if rows < FEWEST_ROWS:
        is_recoded = is_other_kind and not has_pool
    elif is_fold:
        # A recoding has about as many new labels as there were old ones, and a fold has fewer.
        are_as_many = len(distinct) >= max(2, len(labels) - 1)
        is_recoded = is_other_kind or (are_few_labels and are_as_many)
    else:
        is_recoded = is_other_kind or are_few_labels or len(unknown) >= MOST_ROWS / 2
    if not is_recoded:
        return None
    how_many = "No" if len(unknown) == rows else "Hardly any"
    return (
        f"{how_many} value of {name!r} is a category that the model knows. It has "
        f"{listing(distinct[:3])}, where training had {listing(labels[:3])}."
    )
