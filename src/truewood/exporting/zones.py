"""Time zones in an ONNX graph, which knows none: as a table of the moments when clocks change."""

import numpy as np
import polars as pl

from truewood.exporting.graph import Value
from truewood.forks import require_threads
from truewood.kernels.records import Longs

_FIRST_DAY, _LAST_DAY = np.datetime64("1800-01-01"), np.datetime64("2200-01-01")


def _offsets_at(seconds: Longs, zone: str) -> Longs:
    """The seconds by which a zone is ahead of UTC. They come from polars, as `predict`'s do."""
    utc = pl.Series(seconds * 1000).cast(pl.Datetime("ms", "UTC"))
    local = utc.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return local.dt.epoch("s").to_numpy() - seconds


def _periods(zone: str) -> tuple[Longs, Longs]:
    """The first second of each period in which a zone keeps one offset, and those offsets."""
    require_threads()
    days = np.arange(_FIRST_DAY, _LAST_DAY).astype("M8[s]").astype(np.int64)
    offsets = _offsets_at(days, zone)
    changes = np.flatnonzero(np.diff(offsets))
    before, after = days[changes], days[changes + 1]
    while (after - before > 1).any():
        middle = (before + after) // 2
        has_changed = _offsets_at(middle, zone) != offsets[changes]
        before, after = np.where(has_changed, before, middle), np.where(has_changed, middle, after)
    return np.append(days[0], after), np.append(offsets[0], offsets[changes + 1])


def local_seconds(seconds: Value, zone: str | None) -> Value:
    """Whole seconds since 1970, moved from UTC to a zone's own clock."""
    if zone is None:
        return seconds
    starts, offsets = _periods(zone)
    # A binary search for each row's period, in a table that is padded to a power of two.
    depth = (len(starts) - 1).bit_length()
    table = seconds.graph.constant(np.append(starts, np.full(2**depth - len(starts), np.inf)))
    period = seconds.graph.constant(np.zeros((1, 1), np.int64))
    for level in reversed(range(depth)):
        later = period + np.int64(2**level)
        has_begun = table.then("Gather", later).then("LessOrEqual", seconds)
        period = has_begun.then("Where", later, period)
    return seconds + seconds.graph.constant(offsets.astype(np.float64)).then("Gather", period)
