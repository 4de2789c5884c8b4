"""The work that threads share. Most jobs are divided by strips of rows, and SEARCH by features."""

from truewood.kernels.boosting.drawing import draw, search_plane, weigh
from truewood.kernels.boosting.histograms import accumulate, clear, counters_of, fill, span, tile_of
from truewood.kernels.boosting.losses import differentiate
from truewood.kernels.boosting.membership import list_rows, move_right, strip_start, strips_of
from truewood.kernels.boosting.records import (
    BANKS,
    HELD_OUT_LOSS,
    PITCH,
    STRIP_NOTES,
    TRAINING_LOSS,
    WORD,
    State,
)
from truewood.kernels.boosting.splits import histogram_of, search_slots
from truewood.kernels.boosting.steps import find_robust_steps, sum_leaves, sums_of
from truewood.kernels.boosting.triples import measure, quantise
from truewood.kernels.compiling import inlined, routine
from truewood.kernels.crew import ARGUMENTS, DESK, IDLE, REPLIES, await_parts, claim, finish, post
from truewood.kernels.records import SLACK, widen
from truewood.kernels.sieve import add_leaf_values
from truewood.kernels.vectors import load, store

DRAW = 1  # (plane, seed), then MEASURE the root; replies with the rows drawn
MEASURE = 2  # (plane, leaf)
QUANTISE = 3  # (leaf, plane, phase); replies with the total
MOVE = 4  # (leaf, its right child); replies with the drawn rows that moved
LIST = 5  # (leaf); also fills the part's counters if the leaf is large
SEARCH = 6  # (leaf, sibling or -1, whether the leaf itself may split)
SUM = 7  # (first plane, planes, leaves)
ROBUST_STEPS = 8  # (leaves)
STEP = 9  # (first plane, planes, leaves), then DIFFERENTIATE if that was the last plane
DIFFERENTIATE = 10
WEIGH = 11  # (plane)

LIST_END = REPLIES + 1
BEST_SPLITS = REPLIES + 2
"""On a desk: three words for the leaf, and three for its sibling."""
_LARGE_LEAF = 1500
_ROWS_PER_PASS = 1024


@inlined
def _is_filled_by_rows(state: State, leaf: int) -> bool:
    """Parts that fill bins from their own rows have to merge them, which only pays for many."""
    return state.space.leaves[leaf]["rows"] >= _LARGE_LEAF * state.space.row_parts


@inlined
def _list_start(state: State, part: int) -> int:
    return (
        strip_start(state.rows, strips_of(state.rows, part, state.space.row_parts)[0])
        + part * SLACK
    )


@inlined
def _list(state: State, leaf: int, part: int, start: int, end: int) -> None:
    bins, _, rows, space = state
    first, slots = _list_start(state, part), (widen(0), space.feature_count)
    last = list_rows(rows, leaf, start, end, first)
    space.board[part * DESK + LIST_END] = last
    if _is_filled_by_rows(state, leaf):
        clear(bins, space, slots, counters_of(space, part, 0))
        for at in range(first, last, _ROWS_PER_PASS):
            tile = (widen(0), widen(0))
            while tile[1] < slots[1]:
                tile = tile_of(slots, tile[1])
                listed = (at, min(at + _ROWS_PER_PASS, last))
                fill(bins, rows, space, tile, counters_of(space, part, tile[0]), listed)


@routine
def _search(state: State, leaf: int, sibling: int, may_split: int, part: int) -> None:
    bins, plan, rows, space = state
    count, parts = space.feature_count, space.feature_parts
    slots, is_filled = (
        (count * part // parts, count * (part + 1) // parts),
        _is_filled_by_rows(state, leaf),
    )
    reply, tile = part * DESK + BEST_SPLITS, (slots[0], slots[0])
    space.board[reply] = space.board[reply + 3] = -1
    while tile[1] < slots[1]:
        tile = tile_of(slots, tile[1])
        first = counters_of(space, 0, tile[0]) if is_filled else counters_of(space, part, 0)
        if not is_filled:
            clear(bins, space, tile, first)
            for other in range(space.row_parts):
                listed = (_list_start(state, other), space.board[other * DESK + LIST_END])
                fill(bins, rows, space, tile, first, listed)
        for slot in range(*tile):
            sources = (first + (slot - tile[0]) * PITCH, space.row_parts if is_filled else 1)
            own = histogram_of(space, space.leaves[leaf], slot)
            parents = histogram_of(space, space.leaves[sibling], slot) if sibling >= 0 else -1
            accumulate(space, sources, span(bins, space, slot), own, parents)
        if may_split:
            search_slots(bins, plan, space, (leaf, widen(0)), tile, reply)
        if sibling >= 0:
            search_slots(bins, plan, space, (sibling, widen(1)), tile, reply + 3)


@inlined
def _do_strip(
    state: State, job: int, arguments: tuple[int, int, int], part: int, number: int
) -> int:
    _, plan, rows, space = state
    start, end = strip_start(rows, number), strip_start(rows, number + 1)
    plane, planes, leaves = arguments
    drawn = 0
    if job == DRAW:
        drawn = draw(plan, rows, space, plane, arguments[1], start, end)
    if job in (DRAW, MEASURE):
        leaf = arguments[1] if job == MEASURE else 0
        measure(rows, space.notes, search_plane(plan, plane), leaf, (number, start, end))
    elif job == WEIGH:
        weigh(plan, rows, space, plane, (number, start, end))
    elif job == SUM:
        for layer in range(planes):
            places = (
                part * 2 * BANKS * (plan.max_leaves + 2),
                sums_of(plan, number, layer, leaves),
            )
            sum_leaves(rows, space, plane + layer, leaves, places, start, end)
    elif job == STEP:
        for layer in range(planes):
            scores = (plane + layer) * rows.pitch + start
            add_leaf_values(
                rows.scores, scores, space.steps, layer * leaves, rows.leaves, start, end - start
            )
        for at in range(start, end, WORD):
            store(rows.leaves, at, load(rows.leaves, at, WORD) & 0)
    if job == DIFFERENTIATE or (job == STEP and plane + planes == plan.planes):
        trained, held_out = differentiate(plan, rows, space.carried, start, end)
        space.notes[number * STRIP_NOTES + TRAINING_LOSS] = trained
        space.notes[number * STRIP_NOTES + HELD_OUT_LOSS] = held_out
    return drawn


@routine
def do_part(state: State, job: int, part: int) -> None:
    """Do a part that has been claimed."""
    bins, plan, rows, space = state
    desk = part * DESK + ARGUMENTS
    arguments = (space.board[desk], space.board[desk + 1], space.board[desk + 2])
    strips, reply = strips_of(rows, part, space.row_parts), 0
    start, end = strip_start(rows, strips[0]), strip_start(rows, strips[1])
    if job == MOVE:
        leaf = space.leaves[arguments[0]]
        split = (leaf["feature"], leaf["cut"], leaf["blanks_right"])
        reply = move_right(bins, rows, split, (arguments[0], arguments[1]), start, end)
    elif job == LIST:
        _list(state, arguments[0], part, start, end)
    elif job == SEARCH:
        _search(state, arguments[0], arguments[1], arguments[2], part)
    elif job == QUANTISE:
        reply = quantise(plan, rows, space.leaves[arguments[0]], arguments, start, end)
    elif job == ROBUST_STEPS:
        find_robust_steps(plan, rows, space, arguments[0], part, space.row_parts)
    else:
        for number in range(*strips):
            reply += _do_strip(state, job, arguments, part, number)
    space.board[part * DESK + REPLIES] = reply
    finish(space.board, part)


@inlined
def share(state: State, job: int, first: int, second: int, third: int) -> int:
    """Have a job done, and return the total of its parts' replies."""
    board = state.space.board
    parts = state.space.feature_parts if job == SEARCH else state.space.row_parts
    post(board, parts, job, (first, second, third))
    for part in range(parts):
        if claim(board, part) > IDLE:
            do_part(state, job, part)
    await_parts(board, parts)
    replies = 0
    for part in range(parts):
        replies += board[part * DESK + REPLIES]
    return replies
