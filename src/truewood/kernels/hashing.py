"""A 64-bit hash of each row of numbers, and a Bloom filter of those.

A row's hash is the sum of its cells' hashes, and a cell of 0 adds nothing. So a row has the same
hash in a sparse matrix, and columns can be hashed in any order. Model files depend on the hash and
on the bit that it sets, so neither may ever change.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.records import Bytes, Floats, Longs

Hashes: TypeAlias = NDArray[np.uint64]

_ONE, _DROPPED_BITS, _HALF_BITS = np.uint64(1), np.uint64(29), np.uint64(32)
_UNDER_HALF, _LOW_HALF = np.uint64(2**28 - 1), np.uint64(2**32 - 1)
_ZERO, _ANY_NAN = np.uint64(0), np.uint64(0x7FF8 << 48)
_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = np.uint64(0x94D049BB133111EB)


@inlined
def _mixed(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits."""
    mixed = (bits ^ (bits >> _HALF_BITS)) * _FIRST_MIXER
    mixed = (mixed ^ (mixed >> _HALF_BITS)) * _SECOND_MIXER
    return np.uint64(mixed ^ (mixed >> _HALF_BITS))


@inlined
def _cell_hash(value: float, feature: int) -> np.uint64:
    """Hash one cell. It is rounded to the 24 binary digits of float32, so that a row has one hash
    in either precision; but a date or an identifier keeps all the digits of its whole number."""
    bits = np.float64(value).view(np.uint64)
    rounded = (bits + _UNDER_HALF + ((bits >> _DROPPED_BITS) & _ONE)) >> _DROPPED_BITS
    whole = np.float64(np.rint(value)).view(np.uint64)
    bits = rounded << _DROPPED_BITS if abs(value) < 2**24 else whole
    bits = _ANY_NAN if np.isnan(value) else bits
    return _ZERO if value == 0 else _mixed(bits + np.uint64(feature + 1) * _STEP)


@kernel
def hash_columns(values: Floats, features: Longs, hashes: Hashes) -> None:
    """Add some features, which lie back to back in `values`, to the hash of each row."""
    rows = len(hashes)
    for column in range(len(features)):
        own, feature = values[column * rows : (column + 1) * rows], features[column]
        for row in range(rows):
            hashes[row] += _cell_hash(own[row], feature)


@kernel
def hash_cells(values: Floats, rows: Longs, features: Longs, hashes: Hashes) -> None:
    """Add the stored cells of a sparse matrix to the hashes of their rows."""
    for at in range(len(values)):
        hashes[rows[at]] += _cell_hash(values[at], features[at])


@kernel
def checksum_of(hashes: Hashes, y: Floats) -> int:
    """Sum up some rows and their targets in 32 bits, whatever their order."""
    total = _ZERO
    for row in range(len(hashes)):
        total += _mixed(hashes[row] + _cell_hash(y[row], -1))
    return int(total >> _HALF_BITS)


@kernel
def count_duplicates(ascending: Hashes) -> tuple[int, int]:
    """Count the distinct values of some sorted hashes, and the hashes that equal another."""
    distinct = duplicates = run = 0
    for at in range(len(ascending)):
        if at > 0 and ascending[at] == ascending[at - 1]:
            duplicates += 2 if run == 1 else 1
            run += 1
        else:
            distinct += 1
            run = 1
    return distinct, duplicates


@inlined
def _bit_of(value: np.uint64, byte_count: int) -> int:
    """Find a hash's bit from its low half, since its high half decides whether it is sampled."""
    return int(np.int64((value & _LOW_HALF) * np.uint64(8 * byte_count) >> _HALF_BITS))


@kernel
def set_bits(hashes: Hashes, bits: Bytes) -> None:
    """Set the bit of each hash."""
    for value in hashes:
        bit = _bit_of(value, len(bits))
        bits[bit >> 3] |= 1 << (bit & 7)


@kernel
def look_up_bits(hashes: Hashes, bits: Bytes, is_set: NDArray[np.bool_]) -> None:
    """Tell for each hash whether its bit is set."""
    for row in range(len(hashes)):
        bit = _bit_of(hashes[row], len(bits))
        is_set[row] = bits[bit >> 3] >> (bit & 7) & 1
