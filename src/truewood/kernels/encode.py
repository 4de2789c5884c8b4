"""Replace feature values by codes."""

import numpy as np

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.memory import unchecked
from truewood.kernels.records import LARGEST, Columns, Floats, Longs


@inlined
def finite_or_blank(value: float, blank: float) -> float:
    """A value as trees see it: infinities become the largest numbers, and NaN becomes `blank`."""
    number = np.float64(value)
    return blank if np.isnan(number) else float(min(max(number, -LARGEST), LARGEST))


@kernel
def distinct_levels(ascending: Floats, levels: Floats, counts: Longs) -> None:
    """Write the distinct values of each sorted row of `ascending` to `levels`, one row after
    another, each led by -inf and with blanks last as +inf; `counts` gets how many there are."""
    out, at = unchecked(levels), 0
    for feature in range(ascending.shape[0]):
        start, previous = at, -np.inf
        out[at] = previous
        for row in range(ascending.shape[1]):
            value = finite_or_blank(ascending[feature, np.uint64(row)], np.inf)
            out[at + 1] = value
            at += value != previous
            previous = value
        at += 1
        counts[feature] = at - start


@kernel
def write_codes(
    values: Floats,
    first_row: int,
    columns: Columns,
    level_counts: Longs,
    wanted_space: Floats,
    found_space: Longs,
) -> None:
    """Look `values` up among the levels, and write their codes from `first_row` on."""
    table, cells = unchecked(columns), unchecked(values)
    wanted, found = unchecked(wanted_space), unchecked(found_space)
    features = columns.feature_count
    for begin in range(0, len(values) // features, len(wanted_space)):
        rows = min(len(wanted_space), len(values) // features - begin)
        for feature in range(features):
            start, remaining = table.level_starts[feature], level_counts[feature]
            for row in range(rows):
                wanted[row] = finite_or_blank(cells[(begin + row) * features + feature], np.inf)
                found[row] = start
            # The rows' binary searches advance together, so that their loads overlap.
            while remaining > 1:
                half = remaining >> 1
                for row in range(rows):
                    found[row] += half * (table.levels[found[row] + half - 1] < wanted[row])
                remaining -= half
            first = (first_row + begin) * table.pitch
            for row in range(rows):
                table.codes[first + row * table.pitch + feature] = found[row] - start
            twin = table.twins[feature]
            if twin >= 0:
                for row in range(rows):
                    code = 0 if wanted[row] == np.inf else found[row] - table.level_starts[twin]
                    table.codes[first + row * table.pitch + twin] = code
