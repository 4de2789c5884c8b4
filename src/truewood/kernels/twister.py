"""The test rows that `train_test_split` draws for each of many seeds.

That is the head of a NumPy `RandomState` permutation: a Fisher-Yates shuffle from the end, fed by
the Mersenne Twister (Matsumoto and Nishimura, 1998). Sixteen seeds' twisters run side by side.
"""

import numpy as np

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import bit_length, registers, unchecked
from truewood.kernels.records import Codes, Floats, Ints, widen
from truewood.kernels.vectors import LANES, lane_numbers, load, reinterpret, store, where

WORDS = 624
_MIDDLE = 397


@inlined
def _seed(state: Codes, first: int) -> None:
    words = reinterpret(lane_numbers() + first, np.uint32)
    for at in range(WORDS):
        store(state, at * LANES, words)
        words = (words ^ (words >> 30)) * 1812433253 + (at + 1)


@inlined
def _twist(state: Codes, drawn: Codes) -> None:
    for at in range(WORDS):
        following = load(state, (at + 1) % WORDS * LANES, LANES)
        joined = (load(state, at * LANES, LANES) & 0x80000000) | (following & 0x7FFFFFFF)
        words = load(state, (at + _MIDDLE) % WORDS * LANES, LANES) ^ (joined >> 1)
        words = where((joined & 1) == 1, words ^ 0x9908B0DF, words)
        store(state, at * LANES, words)
        words ^= words >> 11
        words ^= (words << 7) & 0x9D2C5680
        words ^= (words << 15) & 0xEFC60000
        store(drawn, at * LANES, words ^ (words >> 18))


@inlined
def _shuffle(drawn: Codes, lane: int, order: Ints, first: int, last: int, tested: int) -> int:
    """Use up one lane's words on the rows up to `last`, and return the new `last`."""
    at = 0
    while at < WORDS and last >= tested:
        mask = (1 << bit_length(last)) - 1
        floor = max(tested, (mask + 1) >> 1)
        while at < WORDS and last >= floor:
            # A draw beyond the end is rejected, which here is a move onto itself. The row that a
            # true swap would put at the end is a training row, and is not needed again.
            other = widen(drawn[at * LANES + lane]) & mask
            order[first + min(other, last)] = order[first + last]
            last -= other <= last
            at += 1
    return last


@kernel
def sum_test_rows(
    values: Floats,
    channels: Ints,
    tested: int,
    first_seed: int,
    space: tuple[Codes, Codes, Ints],
    sums: Floats,
) -> None:
    """For each seed from `first_seed` on, add each test row's value to its channel of that seed's
    row of `sums`. The seeds come in sixteens, and at least one row is tested."""
    state, drawn, order = unchecked(space[0]), unchecked(space[1]), unchecked(space[2])
    rows, lasts = len(values), registers(LANES)
    terms, places = unchecked(values), unchecked(channels)
    for batch in range(0, len(sums), LANES):
        _seed(state, first_seed + batch)
        for lane in range(LANES):
            lasts[lane] = rows - 1
            for row in range(rows):
                order[lane * rows + row] = row
        is_done = False
        while not is_done:
            _twist(state, drawn)
            is_done = True
            for lane in range(LANES):
                lasts[lane] = _shuffle(drawn, lane, order, lane * rows, lasts[lane], tested)
                is_done &= lasts[lane] < tested
        for at in range(tested):
            for lane in range(LANES):
                row = order[lane * rows + at]
                sums[np.uint64(batch + lane), np.uint64(places[row])] += terms[row]
