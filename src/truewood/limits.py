"""The largest inputs that are taken, and the smallest category that a model may describe.

Past the largest, a message is kinder than running out of memory.
"""

from truewood.errors import InputError

MOST_ROWS = 2**29
"""A node's weight is about 2**30 in fixed point, and every row adds at least 1 to it."""
MOST_COLUMNS = 1_000_000
MOST_CATEGORIES = 10_000_000
MOST_CLASSES = 10_000
MOST_ROWS_TIMES_CLASSES = 500_000_000
"""For boosting, linear models and verdicts, which keep a number for every row and class."""
MOST_FIELD_CHARACTERS = 16_000_000
MOST_WORKBOOK_BYTES = 2_000_000_000
MOST_SHEET_CELLS = 100_000_000
MIN_FREQUENCY = 3
"""A model holds no label or mean of fewer rows than this. Rows are counted, not weights."""


def check_limit(count: int, most: int, holder: str, things: str, advice: str = "") -> None:
    """Refuse more than `most` of some `things`."""
    if count > most:
        raise InputError(
            f"{holder} has {count:,} {things}; the limit is {most:,}. {advice}".strip()
        )
