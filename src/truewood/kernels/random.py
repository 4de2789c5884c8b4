"""SplitMix64 random numbers. The state is one uint64 in an array, so that callees advance it."""

import numpy as np

from truewood.kernels.compiling import inlined
from truewood.kernels.records import Seeds
from truewood.kernels.vectors import Vector, convert, reinterpret

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIXER = np.uint64(0x94D049BB133111EB)


@inlined
def _random_bits(state: Seeds) -> np.uint64:
    bits = state[0] + _STEP
    state[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIXER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIXER
    return np.uint64(bits ^ (bits >> np.uint64(31)))


@inlined
def random_below(state: Seeds, bound: int) -> np.int64:
    """A whole number from 0 to `bound` - 1, for a bound under 2**31."""
    return np.int64(_random_bits(state) >> np.uint64(32)) * bound >> 32


@inlined
def random_share(state: Seeds) -> np.float64:
    """A number from 0 up to, but not including, 1."""
    return np.float64(np.int64(_random_bits(state) >> np.uint64(11))) * 2.0**-53


@inlined
def random_shares(seed: int, places: Vector) -> Vector:
    """A float32 from 0 up to 1 for each of some int32 places, by Wellons's two-round hash. There
    is no state, so places may be visited in any order."""
    bits = reinterpret(places * 0x9E3779B9 + seed, np.uint32)
    bits = (bits ^ (bits >> 16)) * 0x21F0AAAD
    bits = (bits ^ (bits >> 15)) * 0x735A2D97
    return convert(bits >> 8, np.float32) * 2.0**-24
