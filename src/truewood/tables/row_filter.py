"""A Bloom filter by which a model recognises its training rows without storing them.

It is made to be wrong about one new row in four. So a row that misses is surely new, and a table
with many more hits than that holds training rows, but a hit says little of any one row. The target
is never hashed into it, and columns with few values only if rows cannot be told apart without them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from truewood.kernels.hashing import (
    Hashes,
    checksum_of,
    count_duplicates,
    hash_columns,
    look_up_bits,
    set_bits,
)
from truewood.kernels.records import Bytes, Floats
from truewood.tables.matrix import Matrix, Positions, dense

_BITS_PER_ROW = -1 / math.log(1 - 0.25)
"""With one hash function, this sets a quarter of the bits."""
_ROWS_PER_NODE, _LEAST_CAPACITY, _CAPACITY_WITHOUT_TREES = 4, 1 << 12, 1 << 15
_FALSE_ALARM_RATE = 1e-4
_LARGEST_HASH = 2**64 - 1
_SAMPLED_ROWS, _SAMPLED_FEATURES, _MANY_VALUES = 64, 128, 16
_FEW_FEATURES, _MORE_FEATURES = 8, 48
_FEW_DUPLICATES = 0.02
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 1 << 16, 16


class Hashable(NamedTuple):
    """Some rows, as the filter reads them.

    Attributes
    ----------
    matrix : array or sparse matrix of shape (n_rows, n_features)
        The rows' features.
    usable : ndarray
        The features whose values are the same for a row in the fit and afterwards.
    sources : ndarray of shape (n_features,)
        The column that each feature comes from.
    missing : ndarray of shape (n_features,)
        What NaN counts as in each feature.
    """

    matrix: Matrix
    usable: Positions
    sources: Positions
    missing: Floats

    def hashes(self, features: Positions) -> Hashes:
        """Hash each row by some of its features."""
        hashes, missing = np.zeros(self.matrix.shape[0], np.uint64), self.missing[features]
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(features))
        for first in range(0, len(hashes), step):
            block = dense(self.matrix[first : first + step, features])
            values = block.astype(np.float64, copy=False).ravel(order="F")
            hash_columns(values, missing, hashes[first : first + step])
        return hashes

    def feature_choices(self) -> Iterator[Positions]:
        """Yield ever larger sets of features to hash, starting with a few that have many values."""
        candidates = self.usable[:: math.ceil(len(self.usable) / _SAMPLED_FEATURES)]
        step = math.ceil(self.matrix.shape[0] / _SAMPLED_ROWS)
        sample = np.sort(dense(self.matrix[::step, candidates]), axis=0)
        steps = np.add.reduce(sample[1:] > sample[:-1]).tolist()
        order = sorted(range(len(steps)), key=steps.__getitem__, reverse=True)
        varied = candidates[[at for at in order[:_FEW_FEATURES] if steps[at] + 1 >= _MANY_VALUES]]
        # One column alone could be a counter or a date, which another table may well repeat.
        if len(set(self.sources[varied].tolist())) > 1:
            yield varied
            if len(varied) == len(self.usable):
                return
        if len(self.usable) > _MORE_FEATURES:
            yield candidates[order[:_MORE_FEATURES]]
        yield self.usable


def _checksum(hashes: Hashes, y: NDArray[Any]) -> int:
    """Sum up the rows and their targets, whatever their order."""
    return checksum_of(hashes, np.array(y, np.float64))


def sampling_limit(rows: int, node_count: int) -> int:
    """Choose the largest hash to record, so that the filter is small beside the model.

    Trees with far fewer nodes than rows memorise little, so a sample of the rows serves them.
    """
    capacity = _CAPACITY_WITHOUT_TREES
    if node_count:
        capacity = max(_LEAST_CAPACITY, _ROWS_PER_NODE * node_count)
    return min(_LARGEST_HASH, _LARGEST_HASH * capacity // rows)


def sampled(hashes: Hashes, limit: int) -> Hashes:
    """Keep the hashes up to a limit."""
    return hashes if limit == _LARGEST_HASH else hashes[hashes <= limit]


@dataclass(frozen=True, eq=False)
class RowFilter:
    """What a model keeps of one training table.

    Attributes
    ----------
    features : ndarray
        The features that are hashed.
    bits : ndarray of uint8
        One bit is set for each recorded row.
    limit : int
        Only rows with a hash up to this are recorded.
    rows : int
        The number of training rows.
    duplicate_share : float
        The share of the recorded rows that have the same hash as another. That is Good and Turing's
        estimate of how often a new row equals a training row.
    checksum : int or None
        Of all the rows and their targets, in any order.
    """

    features: Positions
    bits: Bytes
    limit: int
    rows: int
    duplicate_share: float
    checksum: int | None

    @classmethod
    def of_hashes(
        cls, features: Positions, recorded: Hashes, limit: int, rows: int, checksum: int | None
    ) -> "RowFilter":
        """Make the filter that holds some hashes."""
        recorded = np.sort(recorded)
        distinct, duplicates = count_duplicates(recorded)
        bits = np.zeros(max(1, round(distinct * _BITS_PER_ROW / 8)), np.uint8)
        set_bits(recorded, bits)
        share = duplicates / len(recorded) if len(recorded) else 1.0
        return cls(features, bits, limit, rows, share, checksum)

    @classmethod
    def learn(cls, table: Hashable, y: NDArray[Any] | None, node_count: int) -> "RowFilter":
        """Record a training table, by the fewest features that tell its rows apart.

        Parameters
        ----------
        table : Hashable
            The training rows.
        y : ndarray of shape (n_rows,) or None
            Their targets or class numbers, for the checksum.
        node_count : int
            The number of nodes in the model's trees.
        """
        rows = table.matrix.shape[0]
        limit, best = sampling_limit(rows, node_count), None
        for features in table.feature_choices():
            hashes = table.hashes(features)
            checksum = None if y is None else _checksum(hashes, y)
            found = cls.of_hashes(features, sampled(hashes, limit), limit, rows, checksum)
            if best is None or found.duplicate_share < best.duplicate_share - _FEW_DUPLICATES:
                best = found
            if best.duplicate_share <= _FEW_DUPLICATES:
                break
        assert best is not None
        return best

    def is_whole_table(self, hashes: Hashes, y: NDArray[Any]) -> bool:
        """Tell whether these are all the training rows with their targets, in any order."""
        return len(hashes) == self.rows and _checksum(hashes, y) == self.checksum

    def surely_new(self, hashes: Hashes) -> NDArray[np.bool_]:
        """Flag the rows that would have been recorded, and were not."""
        is_set = np.empty(len(hashes), bool)
        # A copy, since the array of a loaded or unpickled model may be read-only.
        look_up_bits(hashes, self.bits.copy(), is_set)
        return (hashes <= self.limit) & ~is_set

    def finds_training_rows(self, hashes: Hashes) -> bool:
        """Tell whether more rows hit the filter than chance and natural duplicates explain."""
        # Equal rows hit or miss together, so they count once.
        distinct = np.unique(sampled(hashes, self.limit))
        hits = len(distinct) - np.count_nonzero(self.surely_new(distinct))
        # The share of duplicates is itself an estimate, so take the top of its range.
        share, recorded = self.duplicate_share, self.rows * (self.limit + 1) / 2**64
        share = min(1, share + 3 * math.sqrt(2 * share * (1 - share) / recorded) + 4 / recorded)
        chance = share + (1 - share) * np.unpackbits(self.bits).mean()
        return bool(hits and bdtrc(hits - 1, len(distinct), chance) < _FALSE_ALARM_RATE)
