"""The filters of a model's training rows, to plain data and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from truewood.storage.packing import Tensors
from truewood.storage.trees import require
from truewood.tables.row_filter import RowFilter

_SCALARS = ("limit", "rows", "duplicate_share", "checksum")


def describe_filters(
    filters: Sequence[RowFilter], tensors: Tensors, prefix: str
) -> list[dict[str, Any]]:
    """Give a description that JSON can hold, and add the arrays to `tensors`."""
    for at, own in enumerate(filters):
        tensors[f"{prefix}row_filters.{at}.bits"] = own.bits
    return [{name: getattr(own, name) for name in _SCALARS} for own in filters]


def _check_filter(found: RowFilter) -> None:
    """Refuse a filter that cannot be used."""
    require(len(found.bits) and found.bits.dtype == np.uint8, "a row filter has bits")
    require(
        0 <= found.limit < 2**64 and found.rows > 0 and 0 <= found.duplicate_share <= 1,
        "a row filter's numbers are in range",
    )


def rebuild_filters(
    description: dict[str, Any], tensors: Tensors, prefix: str
) -> tuple[RowFilter, ...]:
    """Read the filters of a model's description. Formats before 4 have none."""
    filters = []
    for at, scalars in enumerate(description.get("row_filters", [])):
        bits = tensors[f"{prefix}row_filters.{at}.bits"].reshape(-1)
        filters.append(RowFilter(bits, **scalars))
        _check_filter(filters[-1])
    return tuple(filters)
