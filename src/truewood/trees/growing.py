"""Grow many trees on several threads, and collect them in the order of their seeds."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.grow import grow_trees
from truewood.kernels.records import (
    ABSOLUTE,
    Columns,
    Harvest,
    Ints,
    Rules,
    Sampling,
    Seeds,
    Targets,
)
from truewood.kernels.traverse import route_codes
from truewood.tables.matrix import narrowed
from truewood.threads import check_halt, interruptibly, share, stretches
from truewood.trees.arrays import RAGGED, Trees, gathered, starts_from
from truewood.trees.workspace import new_harvest, new_workspace

_ROWS_PER_BATCH = 1 << 13
"""Small trees are grown several to a call, so that Python's share of the time stays small."""
_CELLS_IN_A_MOMENT = 1 << 16
"""A tree on a table no larger than this is grown well within a second, whatever its loss."""
_HEADROOM = 1.25
_OFTEN_WHOLE = ("weights", "losses")


class _Collector:
    """Copies batches into the final arrays, which are sized from the trees grown so far."""

    def __init__(self, trees: int, make_harvest: Callable[[], Harvest]) -> None:
        self.arrays: dict[str, Any] = {}
        self.counts = np.zeros((3, trees), np.int64)
        self._make_harvest = make_harvest
        self._filled = [0, 0, 0]
        self._next_tree = 0
        self._early: dict[int, tuple[slice, Harvest]] = {}
        self._unused: list[Harvest] = []
        self._lock = threading.Lock()

    def exchange(self, batch: slice, harvest: Harvest) -> Harvest:
        """Take a finished batch, and return a harvest that may be filled next."""
        with self._lock:
            self._early[batch.start] = batch, harvest
            while self._next_tree in self._early:
                self._append(*self._early.pop(self._next_tree))
            return self._unused.pop() if self._unused else self._make_harvest()

    def _append(self, batch: slice, harvest: Harvest) -> None:
        counts = harvest.counts.reshape(-1, 3)[: batch.stop - batch.start]
        self.counts[:, batch] = counts.T
        starts, added = self._filled, counts.sum(axis=0).tolist()
        self._filled = [start + count for start, count in zip(starts, added, strict=True)]
        for name, kind in RAGGED.items():
            values = getattr(harvest, name)[: added[kind]]
            values = narrowed(values) if name in _OFTEN_WHOLE else values
            self._store(name, starts[kind], values, done=batch.stop / self.counts.shape[1])
        self._next_tree = batch.stop
        self._unused.append(harvest)

    def _store(self, name: str, start: int, values: NDArray[Any], done: float) -> None:
        """Copy `values` in, first making room for the whole forest if the array will not do."""
        array, end = self.arrays.get(name, values[:0]), start + len(values)
        if name not in self.arrays or end > len(array) or values.itemsize > array.itemsize:
            earlier = array[:start]
            array = np.empty(int(end / done * _HEADROOM), np.result_type(earlier, values))
            array[:start] = earlier
            self.arrays[name] = array
        if values.dtype.names:
            # As bytes, because NumPy would copy records field by field.
            array[start:end].view(np.uint8)[:] = values.view(np.uint8)
        else:
            array[start:end] = values

    def trim(self) -> None:
        """Give back the room that was not needed."""
        for name, kind in RAGGED.items():
            self.arrays[name].resize(self._filled[kind], refcheck=False)


def _target_ranks(targets: Targets, rules: Rules) -> Ints:
    if rules.loss != ABSOLUTE:
        return np.empty(0, np.int32)
    order = targets.values.reshape(targets.planes, -1).argsort(kind="stable")
    return order.argsort().astype(np.int32).reshape(-1)


class Planter:
    """Grows a few trees again and again on one thread, in the same working space."""

    def __init__(
        self, columns: Columns, targets: Targets, rules: Rules, trees: int, *, exact: bool
    ) -> None:
        self._columns, self._targets, self._rules = columns, targets, rules
        rows, ranks = targets.row_count, _target_ranks(targets, rules)
        self._workspace = new_workspace(columns, targets, rules, rows, ranks, exact=exact)
        self._harvest = new_harvest(targets, rules, rows, trees)

    def grow(self, sampling: Sampling, seeds: Seeds) -> Trees:
        """Grow as many trees as the planter was made for."""
        columns, targets, rules = self._columns, self._targets, self._rules
        grow_trees(columns, targets, sampling, rules, *self._workspace, seeds, self._harvest)
        check_halt()
        return gathered([self._harvest], targets.channels, rules.loss, rules.describe_all)

    def leaves(self, tree: Trees) -> Ints:
        """The leaf of each training row, whether it was drawn or not."""
        found = np.zeros(self._targets.row_count, np.int32)
        route_codes(self._columns, tree.nodes, found)
        return found


def grow(
    columns: Columns,
    targets: Targets,
    sampling: Sampling,
    rules: Rules,
    seeds: Seeds,
    *,
    exact: bool,
    threads: int,
    progress: Callable[[int], None],
) -> Trees:
    """Grow a tree from each seed. `exact` tries every cut in every node, however large."""
    rows = targets.row_count
    if sampling.draws and not len(sampling.units):
        rows = min(rows, sampling.draws)
    batches = stretches(len(seeds), _ROWS_PER_BATCH // rows, threads)
    longest = max(batch.stop - batch.start for batch in batches)
    collector = _Collector(len(seeds), lambda: new_harvest(targets, rules, rows, longest))
    target_ranks = _target_ranks(targets, rules)

    def work(tasks: Iterator[slice]) -> None:
        workspace = new_workspace(columns, targets, rules, rows, target_ranks, exact=exact)
        harvest = new_harvest(targets, rules, rows, longest)
        for batch in tasks:
            grow_trees(columns, targets, sampling, rules, *workspace, seeds[batch], harvest)
            check_halt()
            harvest = collector.exchange(batch, harvest)
            progress(batch.stop - batch.start)

    if rows * columns.feature_count > _CELLS_IN_A_MOMENT:
        interruptibly(share, work, batches, threads)
    else:
        share(work, batches, threads)
    collector.trim()
    return Trees(
        **collector.arrays,
        starts=starts_from(collector.counts),
        channels=targets.channels,
        loss=rules.loss,
        describes_all=rules.describe_all,
    )
