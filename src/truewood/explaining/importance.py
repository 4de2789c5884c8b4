"""Permutation importance: how much worse a model scores when a column is shuffled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from truewood.errors import InputError, listing
from truewood.evaluation.marking import answers_from
from truewood.explaining.probes import Swapping, in_blocks
from truewood.explaining.sittings import Sitting
from truewood.kernels.records import Floats
from truewood.reading.names import find_columns
from truewood.resampling.data import Data
from truewood.resampling.metrics import METRICS, Metric
from truewood.resampling.units import renumber, time_blocks
from truewood.tables.matrix import Positions

_PARTS = 40


class Importance(pl.DataFrame):
    """A row for each `column`, the most important first: its `importance`, in the metric's units,
    and the `low` and `high` of its 95% interval."""

    caption = "loss of score when shuffled"

    def plot(self, ax: Any = None, top: int = 15) -> Any:  # type: ignore[override]
        """A matplotlib figure of the first few."""
        from truewood.pictures import effects

        names, sizes, *ends = (column.to_numpy() for column in self.head(top))
        return effects.bars(ax, list(names), sizes, self.caption, ends)


def caption_of(metric: Metric) -> str:
    """What an importance measures."""
    return f"{'fall' if metric.higher_is_better else 'rise'} in {metric.title} when shuffled"


def column_groups(names: list[str], together: Any) -> dict[str, list[str]]:
    """The columns of each thing that is shuffled, by its name."""
    if not isinstance(together, Mapping):
        sets = list(together or [])
        sets = [sets] if sets and all(isinstance(one, str) for one in sets) else sets
        together = {" + ".join(map(str, columns)): columns for columns in sets}
    groups = {str(name): find_columns(own, names, "to shuffle") for name, own in together.items()}
    taken = [column for columns in groups.values() for column in columns]
    if twice := sorted({column for column in taken if taken.count(column) > 1}):
        raise InputError(f"{listing(twice)} cannot be shuffled in two groups.")
    if clashing := sorted(groups.keys() & set(names).difference(taken)):
        raise InputError(f"The group {listing(clashing)} has the name of another column.")
    return groups | {name: [name] for name in names if name not in taken}


def _parts(data: Data, rows: Positions) -> Positions:
    """Number some roughly independent parts of the rows."""
    if data.groups is None and data.moments is not None:
        return time_blocks(renumber(data.moments[rows]), _PARTS // 2)
    return (np.arange(len(rows)) if data.groups is None else renumber(data.groups[rows])) % _PARTS


def _losses(
    sitting: Sitting, data: Data, metric: Metric, groups: Positions, repeats: int, seed: int
) -> Floats:
    """(rows, 1 + groups): each row's own loss, and then its mean loss with each group shuffled."""
    (probe, origins, rows), unit = sitting, _unit(data, metric)
    donors = np.random.default_rng(seed).permutation(len(origins))
    donors = np.resize(donors, len(rows) + repeats)

    def per_row(truth: Any, answers: Floats) -> Floats:
        assert metric.per_row
        flat = answers.reshape(-1, answers.shape[-1])
        truth = truth.repeat(len(flat) // len(truth))
        found = (
            answers_from(truth, flat)
            if data.class_count
            else answers_from(truth / unit, flat[:, 0] / unit)
        )
        return metric.per_row(found).reshape(answers.shape[:-1])

    def block_losses(block: slice) -> Floats:
        swapping = Swapping(
            rows[block], donors[block.start : block.stop + repeats], repeats, 1, groups
        )
        (own, varied), truth = probe.swapped(swapping), data.truth[origins[rows[block]]]
        return np.column_stack([per_row(truth, own), per_row(truth, varied).mean(axis=2)])

    cells = (int(groups.max()) + 1) * repeats * max(1, data.class_count)
    return np.vstack(in_blocks(block_losses, probe, len(rows), cells))


def _unit(data: Data, metric: Metric) -> float:
    """What a target is divided by, so that no squared error overflows or vanishes."""
    return float(np.abs(data.truth).max()) or 1.0 if metric.name in ("rmse", "r2") else 1.0


def importance_of(
    sittings: Sequence[Sitting],
    data: Data,
    metric: Metric,
    names: list[str],
    together: Any,
    repeats: int,
    seed: int,
) -> Importance:
    """The interval is a jackknife's over parts of the rows: whole groups, or stretches of time."""
    if not metric.per_row:
        known = [name for name, m in METRICS.items() if m.per_row and m.for_classes]
        raise InputError(f"Importance needs a mean over rows, as {listing(known)} are.")
    groups = column_groups(names, together)
    group_of = {column: at for at, columns in enumerate(groups.values()) for column in columns}
    numbers = np.array([group_of[name] for name in names])
    losses = np.vstack([_losses(s, data, metric, numbers, repeats, seed) for s in sittings])
    rows = np.concatenate([sitting.origins[sitting.rows] for sitting in sittings])
    parts, unit = _parts(data, rows), _unit(data, metric)
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    shares = (parts == np.arange(count := parts.max() + 1)[:, None]) * (weights / weights.max())
    # First with every part, and then without each in turn.
    shares = np.vstack([shares.sum(axis=0), shares.sum(axis=0) - shares[: count * (count > 1)]])
    scores = shares @ losses / shares.sum(axis=1, keepdims=True)
    if metric.name == "r2":
        scores /= np.var(data.truth[rows] / unit) or 1
    elif metric.overall:
        scores = np.sqrt(scores)
    whole, *without = metric.sign * (scores[:, :1] - scores[:, 1:])
    reach = stdtrit(count - 1, 0.975) * np.sqrt(count - 1) * np.std(without or [whole], axis=0)
    columns = np.array([whole, whole - reach, whole + reach]) * (
        unit if metric.name == "rmse" else 1
    )
    order = np.argsort(-whole, kind="stable")
    ranked = dict(zip(["importance", "low", "high"], columns[:, order] + 0.0, strict=True))
    found = Importance({"column": pl.Series(list(groups)).gather(order), **ranked})
    found.caption = caption_of(metric)
    return found
