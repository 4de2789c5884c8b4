"""A Bloom filter by which a model recognises its training rows without storing them.

It is made to be wrong about one new row in four. So a row that misses is surely new, and a table
with many more hits than that holds training rows, but a hit says little of any one row. The target
is never hashed into it. Every column is, so a row that differs in any column is new.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from truewood.kernels.hashing import Hashes, checksum_of, count_duplicates, look_up_bits, set_bits
from truewood.kernels.records import Bytes

_BITS_PER_ROW = -1 / math.log(1 - 0.25)
"""With one hash function, this sets a quarter of the bits."""
_ROWS_PER_NODE, _LEAST_CAPACITY, _CAPACITY_WITHOUT_TREES = 4, 1 << 12, 1 << 15
_FALSE_ALARM_RATE = 1e-4
_LARGEST_HASH = 2**64 - 1


def checksum_of_rows(hashes: Hashes, y: NDArray[Any]) -> int:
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
    bits : ndarray of uint8
        One bit is set for each recorded row.
    limit : int
        Only rows with a hash up to this are recorded.
    rows : int
        The number of training rows.
    duplicate_share : float
        The share of the recorded rows that have the same hash as another, copies aside. That is
        Good and Turing's estimate of how often a new row equals a training row.
    checksum : int or None
        Of all the rows and their targets, in any order.
    """

    bits: Bytes
    limit: int
    rows: int
    duplicate_share: float
    checksum: int | None

    @classmethod
    def of_hashes(
        cls, recorded: Hashes, limit: int, rows: int, checksum: int | None
    ) -> "RowFilter":
        """Make the filter that holds some hashes."""
        recorded = np.sort(recorded)
        distinct, duplicates = count_duplicates(recorded)
        bits = np.zeros(max(1, round(distinct * _BITS_PER_ROW / 8)), np.uint8)
        set_bits(recorded, bits)
        share = duplicates / len(recorded) if len(recorded) else 1.0
        return cls(bits, limit, rows, share, checksum)

    def is_whole_table(self, hashes: Hashes, y: NDArray[Any]) -> bool:
        """Tell whether these are all the training rows with their targets, in any order."""
        return len(hashes) == self.rows and checksum_of_rows(hashes, y) == self.checksum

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
