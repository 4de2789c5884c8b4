"""Find one node's split: draw features, and give each quad of them to the search that suits it."""

from truewood.kernels.compiling import inlined
from truewood.kernels.exact import search_exactly
from truewood.kernels.quads import gather_quad, propose_cuts, sweep
from truewood.kernels.random import random_below
from truewood.kernels.random_cuts import draw_cuts
from truewood.kernels.records import (
    MAX_BINS,
    QUAD,
    SLACK,
    Bag,
    Columns,
    Medians,
    Node,
    Rules,
    Search,
    Sorting,
    Split,
    Targets,
)
from truewood.kernels.scoring import no_leaders, score_cuts, winner
from truewood.kernels.vectors import LANES, lane, lane_numbers, largest, shuffler, splat, store

_first_quad = shuffler(range(QUAD))
_FEWEST_BINS = 16


@inlined
def _draw_columns(
    columns: Columns, rules: Rules, search: Search, known: int, wanted: int, skipped: int
) -> tuple[int, int]:
    """Draw `wanted` features, as scikit-learn does: `skipped` known constants use up draws too.
    Move the others to `features[known:end]` and list their columns; return `end` and how many."""
    features, end, count = search.features, known, 0
    for _ in range(wanted):
        pick = random_below(search.random, skipped + columns.feature_count - end) - skipped
        if pick < 0:
            skipped -= 1
            continue
        feature = features[end + pick]
        features[end + pick], features[end] = features[end], feature
        end += 1
        twin = columns.twins[feature]
        search.drawn[count], search.drawn[count + 1] = feature, twin
        count += 1 + (twin >= 0)
        if rules.random_cuts and twin >= 0:
            count -= 1
            search.drawn[count - 1] = twin if random_below(search.random, 2) else feature
    # A last quad that is short repeats a column. The repeat loses every tie to the original.
    store(search.drawn, count, splat(search.drawn[0], QUAD))
    return end, count


@inlined
def _set_constants_aside(search: Search, known: int, end: int) -> int:
    features = search.features
    for at in range(known, end):
        feature = features[at]
        constant = search.varies[feature] == 0
        to = known if constant else at
        features[at], features[to] = features[to], feature
        known += constant
    return known


@inlined
def find_split(
    problem: tuple[Columns, Targets, Rules],
    bag: Bag,
    search: Search,
    sorting: Sorting | None,
    medians: Medians | None,
    node: Node,
    limits: tuple[float, float, float],
    known: int,
) -> tuple[Split, int, int]:
    """Return the best split, where its column's codes start in `quads`, and how many features are
    now known to be constant. `sorting` makes the search exact; `medians` selects the absolute loss.
    """
    columns, _, rules = problem
    best, leaders = Split(-1.0, 0, 0, False), no_leaders(search.precision)
    most_bins = min(MAX_BINS, max(_FEWEST_BINS, node.size // (4 * node.tallies)))
    if sorting is not None:
        most_bins = MAX_BINS
    wanted, skipped = rules.max_features, known
    if wanted == columns.feature_count:
        wanted, skipped = wanted - known, 0
    while True:
        end, count = _draw_columns(columns, rules, search, known, wanted, skipped)
        # Every quad is kept if there is room, so that the partition need not gather its own.
        stride = node.size + LANES // QUAD
        if (count + QUAD) * stride + SLACK > search.quad_capacity:
            stride = 0
        for slot in range(0, count, QUAD):
            offset = slot * stride
            low, high = gather_quad(columns, bag, search, node, slot, offset)
            for at in range(QUAD):
                search.varies[columns.features[search.drawn[slot + at]]] = lane(high - low, at)
            if largest(high - low) == 0:
                continue
            if sorting is not None:
                space, quad = (bag, search, sorting), (slot, count, offset)
                best, settled = search_exactly(
                    problem, space, medians, node, limits, quad, (low, high), best
                )
                if settled:
                    continue
            if rules.random_cuts:
                draw_cuts(columns, search, node.size, (slot, count), offset, (low, high))
                blocks, swept = 1, True
            else:
                blocks, swept = propose_cuts(search, node, offset, (low, high), most_bins)
            if swept:
                sweep(search, node, offset, blocks)
            slots = _first_quad(lane_numbers()) + slot
            leaders = score_cuts(rules, search, node, blocks, slots, leaders)
        known = _set_constants_aside(search, known, end)
        if known < end or known == columns.feature_count:
            break
        wanted, skipped = 1, 0

    found = winner(leaders, node.gain_unit)
    if found.gain >= 0 and found.gain >= best.gain:
        best = found
    slot = best.slot - best.slot % QUAD
    if best.gain >= 0 and stride == 0 and slot + QUAD < count:
        gather_quad(columns, bag, search, node, slot, 0)
    return best, slot * stride + best.slot % QUAD, known
