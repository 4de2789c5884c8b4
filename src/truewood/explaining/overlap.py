"""Which rows of a table a model was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.tables.frames import Table
from truewood.tables.hashing import hashable_table
from truewood.tables.matrix import Positions

_FEWEST_NEW_ROWS, _AMPLE_NEW_ROWS = 10, 100
_MOST_DUPLICATES = 0.2
"""Beyond this, leaving out the rows that equal a training row leaves a sample of unusual ones."""


@dataclass(frozen=True)
class Overlap:
    """What is known of a table that holds training rows.

    Attributes
    ----------
    rows : int
        The number of rows in the table.
    new_rows : ndarray
        The positions of a fair sample of its new rows; empty if there is none to be had.
    training_rows : int
        The number of rows that the model was trained on.
    in_order : bool
        Whether it is the model's one training table, whole and in its order.
    """

    rows: int
    new_rows: Positions
    training_rows: int
    in_order: bool

    @property
    def has_enough_new_rows(self) -> bool:
        """Whether the model can be scored on the new rows at all."""
        return len(self.new_rows) >= _FEWEST_NEW_ROWS

    @property
    def new_rows_stand_for_table(self) -> bool:
        """Whether the new rows are also so many, or so large a share, that they are a better guide
        than out-of-bag predictions or refits on the whole table."""
        is_ample = len(self.new_rows) >= min(_AMPLE_NEW_ROWS, self.rows / 4)
        return self.has_enough_new_rows and is_ample

    @property
    def notice(self) -> str:
        """A sentence that says that only the new rows are used."""
        return (
            f"The table holds some of the model's training rows. Only {len(self.new_rows):,} of "
            f"its {self.rows:,} rows are surely new, and the model is judged on those."
        )


def find_overlap(estimator: Any, table: Table, y: NDArray[Any]) -> Overlap | None:
    """Look for a model's training rows in a table.

    Parameters
    ----------
    estimator : Estimator
        A fitted model.
    table : Table
        Rows with the model's columns.
    y : ndarray of shape (n_rows,)
        Their class numbers, or their targets on the scale on which the model was given them.

    Returns
    -------
    Overlap or None
        None if there is no sign of training rows.
    """
    rows = table.shape[0]
    is_new, sizes = np.ones(rows, bool), []
    for model in estimator.separately_fitted():
        if not model.row_filters:
            # A model from an older file, or taken out of a larger one, has only its imprint.
            if model.schema.was_learned_from(table):
                is_new[:] = False
                sizes.append(rows)
            continue
        hashes = hashable_table(model.schema, table).hashes()
        for row_filter in model.row_filters:
            # The checksum finds a whole table with too many duplicates for the test of its rows.
            if row_filter.is_whole_table(hashes, y) or row_filter.finds_training_rows(hashes):
                is_fair = row_filter.duplicate_share <= _MOST_DUPLICATES
                is_new &= row_filter.surely_new(hashes) & is_fair
                sizes.append(row_filter.rows)
    if not sizes:
        return None
    in_order = len(estimator.row_filters) <= 1 and estimator.schema.was_learned_from(table)
    return Overlap(rows, np.flatnonzero(is_new), max(sizes), in_order)
