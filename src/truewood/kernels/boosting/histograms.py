"""Add triples into bins, and make histograms of the bins."""

from truewood.kernels.boosting.records import PITCH, TILE, Bins, Rows, Space
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.memory import prefetch
from truewood.kernels.records import Longs, widen
from truewood.kernels.vectors import LANES, Vector, load, shuffler, splat, store

_LINE = 8
_AHEAD = 64
_by_one, _by_two, _by_four = (
    shuffler([at - shift if at >= shift else _LINE for at in range(_LINE)]) for shift in (1, 2, 4)
)
_last = shuffler([_LINE - 1] * _LINE)


@inlined
def counters_of(space: Space, part: int, slot: int) -> int:
    """Where a part fills a slot's bins."""
    return (part * space.feature_count + slot) * PITCH


@inlined
def span(bins: Bins, space: Space, slot: int) -> int:
    """A slot's bins, rounded up to whole vectors."""
    return (bins.counts[bins.features[slot]] + LANES - 1) & -LANES


@inlined
def clear(bins: Bins, space: Space, slots: tuple[int, int], first: int) -> None:
    """Empty the counters of a run of slots, which begin at `first`."""
    for slot in range(*slots):
        for at in range(0, span(bins, space, slot), LANES):
            store(space.counters, first + (slot - slots[0]) * PITCH + at, splat(0, LANES))


@inlined
def _add(
    bins: Bins, space: Space, places: tuple[int, int], count: int, triple: int
) -> tuple[int, int]:
    """Add a triple to `count` slots from the (code, counter) `places`; return the next places."""
    for at in range(count):
        space.counters[places[1] + at * PITCH + widen(bins.by_row[places[0] + at])] += triple
    return places[0] + count, places[1] + count * PITCH


@routine
def fill(
    bins: Bins,
    rows: Rows,
    space: Space,
    slots: tuple[int, int],
    first: int,
    listed: tuple[int, int],
) -> None:
    """Add a stretch of the listed rows to a tile of slots, whose counters begin at `first`."""
    width = slots[1] - slots[0]
    for place in range(*listed):
        row, coming = widen(rows.listed[place]), widen(rows.listed[place + _AHEAD])
        prefetch(bins.by_row, coming * bins.row_pitch + slots[0])
        prefetch(bins.by_row, coming * bins.row_pitch + slots[1] - 1)
        prefetch(rows.triples, coming)
        triple, places = rows.triples[row], (row * bins.row_pitch + slots[0], first)
        # Loops of a fixed length are unrolled, and these branches go the same way for every row.
        if width & 16:
            places = _add(bins, space, places, widen(16), triple)
        if width & 8:
            places = _add(bins, space, places, widen(8), triple)
        if width & 4:
            places = _add(bins, space, places, widen(4), triple)
        if width & 2:
            places = _add(bins, space, places, widen(2), triple)
        if width & 1:
            _add(bins, space, places, widen(1), triple)


@inlined
def tile_of(slots: tuple[int, int], start: int) -> tuple[int, int]:
    """The tile that begins at `start`, when a run of slots is cut into the fewest even tiles."""
    left = slots[1] - start
    return start, start + left // ((left + TILE - 1) // TILE)


@inlined
def _running_totals(values: Vector) -> Vector:
    values += _by_one(values)
    values += _by_two(values)
    return values + _by_four(values)


@inlined
def accumulate(
    space: Space, sources: tuple[int, int], length: int, histogram: int, sibling: int
) -> None:
    """Make one slot's histogram from (first counter, parts) `sources`. Unless `sibling` is negative
    it holds the parent's histogram, and is left with the difference."""
    first, parts = sources
    totals: Longs = space.histograms
    before = splat(0, _LINE)
    for at in range(0, length, _LINE):
        counted = load(space.counters, first + at, _LINE)
        for part in range(1, parts):
            counted += load(space.counters, counters_of(space, part, 0) + first + at, _LINE)
        running = _running_totals(counted)
        store(totals, histogram + at, running + before)
        if sibling >= 0:
            store(totals, sibling + at, load(totals, sibling + at, _LINE) - (running + before))
        before += _last(running)
