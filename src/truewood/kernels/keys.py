"""Keys: unsigned integers that sort as the float64 values they stand for.

Trees store thresholds as keys, because the CPU can add the outcome of an integer comparison to an
index at once. That makes a step down a tree about twice as fast.
"""

import numpy as np

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.records import LARGEST, Floats, Keys

LOWEST, HIGHEST = np.uint64(0), np.uint64(2**64 - 1)
_SIGN = -(2**63)


@inlined
def finite_or_blank(value: float, blank: float) -> float:
    """A value as trees see it: infinities become the largest numbers, and NaN becomes `blank`."""
    return blank if np.isnan(value) else min(max(value, -LARGEST), LARGEST)


@inlined
def key_of(value: float) -> np.uint64:
    """The key of a value. Adding 0 turns -0 into 0, which it equals."""
    bits = np.float64(value + 0.0).view(np.int64)
    return np.uint64(bits ^ (bits >> 63 | _SIGN))


@inlined
def value_of(key: np.uint64) -> float:
    """The inverse of `key_of`. LOWEST and HIGHEST give NaN."""
    bits = np.int64(key)
    return np.int64(bits ^ (~bits >> 63 | _SIGN)).view(np.float64)


@kernel
def _fill_values(keys: Keys, values: Floats) -> None:
    for at in range(len(keys)):
        values[at] = value_of(keys[at])


def values_of(keys: Keys) -> Floats:
    """`value_of` for an array."""
    values = np.empty(len(keys))
    _fill_values(np.array(keys), values)
    return values
