"""One run of boosting: its working space, its helpers, and the trees that it has grown."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.kernels import records
from truewood.kernels.boosting.records import (
    BANKS,
    HUBER,
    LEAF,
    PITCH,
    QUANTILE,
    STRIP_NOTES,
    Bins,
    Plan,
    Rows,
    Space,
    State,
)
from truewood.kernels.boosting.rounds import boost
from truewood.kernels.crew import DESK, DISMISSED, IDLE
from truewood.kernels.records import NODE, SLACK, Floats, Harvest, Seeds, Singles
from truewood.tables.matrix import aligned_zeros
from truewood.threads import alongside
from truewood.trees.arrays import Trees, gathered
from truewood.trees.workspace import empty_harvest

MOST_LEAVES = 2**16
_HISTOGRAM_BYTES = 1 << 28
"""Leaves that find no room for their histogram within this are searched from their rows."""
_MOST_STRIPS, _FEWEST_STRIP_ROWS = 64, 1024
_CELLS_WORTH_A_THREAD, _BINS_WORTH_A_THREAD = 2000, 4000
"""For each split. Handing over a job takes up to a microsecond, and a split is three jobs."""


def per_row(bins: Bins, dtype: Any, *parts: NDArray[Any]) -> Any:
    """The parts one after another, and then zeros for the rows that are padding."""
    values = aligned_zeros(bins.column_pitch, dtype)
    np.concatenate(parts, out=values[: sum(map(len, parts))], casting="same_kind")
    return values


def _new_rows(
    plan: Plan, count: int, targets: Floats, weights: Singles, scores: Floats, threads: int
) -> Rows:
    planes = plan.planes + plan.by_influence
    listed = count + SLACK * max(threads, plan.max_leaves)
    residuals = listed if plan.loss in (QUANTILE, HUBER) else 0
    rows = Rows(
        targets=targets,
        weights=weights,
        scores=aligned_zeros(plan.planes * count, np.float64),
        pulls=aligned_zeros(planes * count, np.float32),
        masses=aligned_zeros(planes * count, np.float32),
        triples=aligned_zeros(count, np.int64),
        drawn=aligned_zeros(count // 64, np.int64),
        leaves=aligned_zeros(count, np.min_scalar_type(plan.max_leaves - 1)),
        listed=aligned_zeros(listed, np.int32),
        residuals=aligned_zeros(residuals, np.float64),
        residual_weights=aligned_zeros(residuals, np.float32),
        pitch=count,
        trained=int(np.count_nonzero(weights > 0)),
        strips=min(_MOST_STRIPS, 1 << max(0, (count // _FEWEST_STRIP_ROWS).bit_length() - 1)),
    )
    rows.scores[:-SLACK].reshape(plan.planes, count)[
        :, : len(scores) if len(scores) > 1 else count
    ] = scores.T
    return rows


def _new_space(bins: Bins, plan: Plan, rows: Rows, threads: int) -> Space:
    slots, leaves = len(bins.features), plan.max_leaves
    cells_per_split = rows.trained * plan.row_share * slots / leaves
    row_parts = max(1, min(threads, rows.strips, int(cells_per_split / _CELLS_WORTH_A_THREAD)))
    feature_parts = max(row_parts, int(bins.counts.sum()) // _BINS_WORTH_A_THREAD)
    feature_parts = max(1, min(threads, slots, feature_parts))
    parts = max(row_parts, feature_parts)
    histograms = 1 + min(leaves, _HISTOGRAM_BYTES // (8 * PITCH * max(1, slots)))
    return Space(
        feature_count=slots,
        shuffled=np.empty(slots, np.int32),
        chances=np.ones(2 * slots, np.float32),
        mix=np.ones(plan.layers, np.float32),
        histograms=aligned_zeros(histograms * slots * PITCH, np.int64),
        histogram_count=histograms,
        unused=np.empty(histograms, np.int32),
        counters=aligned_zeros(parts * slots * PITCH, np.int64),
        leaves=aligned_zeros(leaves, LEAF),
        gains=np.empty(leaves),
        queue=np.empty(leaves, np.int32),
        nodes=np.zeros(2 * leaves, NODE),
        node_sums=np.empty(8 * leaves),
        banks=aligned_zeros(parts * 2 * BANKS * (leaves + 2), np.float64),
        leaf_sums=np.empty(2 * leaves * plan.layers * rows.strips),
        steps=np.empty(leaves * plan.layers),
        notes=aligned_zeros(rows.strips * STRIP_NOTES, np.float64),
        carried=np.zeros(3),
        random=np.zeros(1, np.uint64),
        board=aligned_zeros(parts * DESK, np.int64),
        row_parts=row_parts,
        feature_parts=feature_parts,
    )


class Booster:
    """Boosts from `scores`, which are (rows, planes) or the same for all rows. Rows of negative
    weight are held out: they are scored, but nothing is learned from them. `targets` and `weights`
    come from `per_row`, and may be shared with other boosters."""

    def __init__(
        self,
        bins: Bins,
        plan: Plan,
        targets: Floats,
        weights: Singles,
        scores: Floats,
        threads: int,
    ) -> None:
        rows = _new_rows(plan, bins.column_pitch, targets, weights, np.atleast_2d(scores), threads)
        self._state = State(bins, plan, rows, _new_space(bins, plan, rows, threads))
        self._harvests: list[Harvest] = []
        self.trees_per_round = plan.planes // plan.layers
        self.losses = np.empty((1, 2))
        """The total training and held-out loss, at the start and after each round."""

    @property
    def rounds(self) -> int:
        """How many rounds have been run."""
        return len(self.losses) - 1

    @property
    def scores(self) -> Floats:
        """Every row's score so far, plane by plane."""
        return self._state.rows.scores

    @contextmanager
    def helped(self) -> Iterator[None]:
        """Have other threads help with the rounds that are run meanwhile."""
        space = self._state.space
        parts = max(space.row_parts, space.feature_parts)
        tickets = space.board[: parts * DESK : DESK]

        def help_with(part: int) -> None:
            try:
                boost(
                    self._state, part, 0, np.empty(0, np.uint64), self._new_harvest(0), np.empty(0)
                )
            finally:
                # Had the helper failed in the middle of a part, the leader would wait for ever.
                tickets[part] = IDLE

        with alongside(help_with, range(1, parts)):
            try:
                yield
            finally:
                tickets[1:] = DISMISSED

    def _new_harvest(self, rounds: int) -> Harvest:
        plan, trees = self._state.plan, rounds * self.trees_per_round
        leaves = trees * plan.max_leaves
        entries = rounds * plan.max_leaves * plan.planes if plan.planes > 1 else 0
        return empty_harvest(trees, leaves, leaves, entries)

    def run(self, seeds: Seeds, done: int = 0) -> None:
        """Run a round for each seed, after `done` rounds of this booster or of an earlier one."""
        harvest, losses = self._new_harvest(len(seeds)), np.empty((len(seeds) + 1, 2))
        boost(self._state, 0, done, seeds, harvest, losses.reshape(-1))
        self._harvests.append(harvest)
        self.losses = np.concatenate([self.losses[:-1], losses])

    def trees(self) -> Trees:
        """All the trees so far. A leaf's weight is its mass."""
        return gathered(self._harvests, self._state.plan.planes, records.SQUARED, False)
