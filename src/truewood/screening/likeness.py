"""How alike pairs of rows are, which is the one measure that all the screens are built on.

Sort the rows by a column, and take neighbours as pairs. If the column tells a share S of the
target's variance, then their targets differ by 1 - S of what two rows at random do. That needs no
model and no bins, and works alike for numbers, text and blanks.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.kernels.records import Floats
from truewood.tables.matrix import Positions
from truewood.tables.series import is_text

MOST_PAIRS = 20_000


class Pairs(NamedTuple):
    """Row positions."""

    first: Positions
    second: Positions

    @classmethod
    def along(cls, order: Positions) -> "Pairs":
        """Each row with the next."""
        return cls(order[:-1], order[1:])

    def where(self, kept: NDArray[np.bool_]) -> "Pairs":
        """Some of the pairs, thinned evenly if there are very many."""
        chosen = np.flatnonzero(kept)
        chosen = chosen[:: 1 + len(chosen) // MOST_PAIRS]
        return Pairs(self.first[chosen], self.second[chosen])


class Variable:
    """A column as the ranks of its levels, with blanks as the level 0."""

    def __init__(self, series: pl.Series, *, is_nominal: bool | None = None) -> None:
        if isinstance(series.dtype, pl.Decimal) and series.dtype.scale:
            series = series.cast(pl.Float64)
        self.series = series.fill_nan(None) if series.dtype.is_float() else series
        self.is_nominal = is_text(series.dtype) if is_nominal is None else is_nominal

    @cached_property
    def codes(self) -> Positions:
        """Each row's level."""
        series = self.series.cast(pl.String) if is_text(self.series.dtype) else self.series
        return series.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()

    @cached_property
    def sizes(self) -> Positions:
        """The rows at each level."""
        return np.bincount(self.codes)

    @cached_property
    def levels(self) -> int:
        """How many different values there are, blanks aside."""
        return self.series.n_unique() - self.series.has_nulls()

    @cached_property
    def _standing(self) -> Floats:
        """Each row's mid-rank, on which outliers have no hold."""
        return (np.cumsum(self.sizes) - self.sizes / 2)[self.codes]

    @cached_property
    def chance(self) -> float:
        """The mean of `gaps` between rows at random."""
        if self.is_nominal:
            return 1 - float(((self.sizes / self.sizes.sum()) ** 2).sum())
        return 2 * float(self._standing.var())

    def gaps(self, pairs: Pairs) -> Floats:
        """For each pair, whether the labels differ, or the square of the distance in rank."""
        if self.is_nominal:
            return 1.0 * (self.codes[pairs.first] != self.codes[pairs.second])
        return (self._standing[pairs.first] - self._standing[pairs.second]) ** 2

    def likeness(self, pairs: Pairs, strangers: Pairs | None = None) -> float:
        """1 if the pairs never differ, and about 0 if they differ as `strangers` or any rows do."""
        usual = self.chance if strangers is None else float(self.gaps(strangers).mean())
        return 1 - float(self.gaps(pairs).mean()) / usual if usual and len(pairs.first) else 0.0

    def order(self, shuffled: Positions) -> Positions:
        """Some rows by level, and otherwise as they come."""
        return shuffled[np.argsort(self.codes[shuffled], kind="stable")]
