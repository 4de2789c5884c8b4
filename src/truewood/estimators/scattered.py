"""Grow a forest on a table that no one worker can hold.

Each tree draws its own sample from every partition, by its seed alone. So the forest is the same
however the table is sorted or the work is shared, and whichever workers die on the way.
"""

import logging
import math
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from truewood.errors import InputError
from truewood.estimators.base import Fitted, draw_seed, tree_seeds
from truewood.estimators.outputs import Outputs
from truewood.estimators.settings import check_parameters
from truewood.estimators.training import Training
from truewood.estimators.weights import class_weights, relative
from truewood.kernels.records import Floats
from truewood.reading.names import find_column
from truewood.resampling.cluster import Parcel, slots_of
from truewood.tables.frames import Table, as_frame, as_table
from truewood.tables.matrix import Matrix, Positions, narrowed
from truewood.tables.partitioned import as_dask, partitions_with_target
from truewood.tables.schema import Schema
from truewood.threads import stretches, thread_count
from truewood.trees.arrays import Trees, join

_USUAL_CELLS, _MOST_CELLS_FOR_THE_SCHEMA = 4_000_000, 4_000_000
_FEWEST_ROWS_FOR_THE_SCHEMA = 100_000
_CELLS_IN_A_BUNDLE = 16_000_000
"""A thread holds the samples of a bundle of trees at once. Smaller bundles mean more passes."""
_TARGET = "truewood target"
_log = logging.getLogger(__name__)


class _Reading(NamedTuple):
    """How every partition becomes numbers. The rows that the schema was learned from have their
    own targets in its means, so they keep the features that they had in the learning."""

    schema: Schema
    outputs: Outputs
    class_weights: Floats | None
    rows: list[Positions]  # by partition
    means: list[Matrix]


def _census(part: Any, criterion: str) -> tuple[int, Any, Any]:
    """A partition's rows; and any classes, with their counts."""
    if not len(labels := part[_TARGET]):
        return 0, [], []
    # One partition of a count may well be all zeros.
    outputs, numbers = Outputs.learn(
        labels, len(labels), criterion.replace("poisson", "squared_error")
    )
    return len(labels), *(
        (outputs.classes[0], np.bincount(numbers[0].astype(int))) if outputs.classes else ([], [])
    )


def _numbers(outputs: Outputs, labels: Any) -> Floats:
    if outputs.classes:
        return np.searchsorted(outputs.classes[0], np.asarray(labels)).astype(np.float64)
    return np.asarray(labels, np.float64)


def _training(table: Table, outputs: Outputs, numbers: Floats, weights: Floats | None) -> Training:
    numbers = np.array(numbers[None])
    targets = outputs.targets(numbers)
    return Training(
        table,
        outputs,
        numbers,
        targets,
        *relative(weights),
        None,
        None,
        targets.row_count,
        slice(None),
    )


def _sampled(part: Any, rows: Positions) -> tuple[pl.DataFrame, Any]:
    return as_frame(part.iloc[rows].drop(columns=_TARGET)), np.asarray(part[_TARGET])[rows]


def _is_mean(schema: Schema) -> Any:
    has_means = np.array([len(getattr(column, "tables", ())) > 1 for column in schema.columns])
    return has_means[schema.sources] & (np.diff(schema.sources, prepend=-1) == 0)


def _learn_reading(samples: list[Any], start: _Reading, seed: int) -> Parcel:
    frames, labels = zip(*(sample for sample in samples if len(sample[1])), strict=True)
    table = as_table(pl.concat(frames, how="vertical_relaxed"))
    numbers = _numbers(start.outputs, np.concatenate(labels))
    schema, matrix = _training(table, start.outputs, numbers, None).features(seed)
    means = np.split(
        matrix[:, _is_mean(schema)], np.cumsum([len(rows) for rows in start.rows])[:-1]
    )
    return Parcel(start._replace(schema=replace(schema, imprint=None), means=means))


def _drawn(
    part: Any, held: Parcel, at: int, bundles: list[list[tuple[int, int]]]
) -> list[list[tuple[Matrix, Floats, Any]]]:
    """For each tree's seed and its draws from this partition: features, targets and counts."""
    (schema, outputs, _, known, means), table = held.contents, as_table(part.drop(columns=_TARGET))
    numbers, is_mean = _numbers(outputs, part[_TARGET]), _is_mean(schema)

    def piece(seed: int, draws: int) -> tuple[Matrix, Floats, Any]:
        picks = np.random.default_rng([seed, at]).integers(max(1, len(numbers)), size=draws)
        rows, counts = np.unique(picks, return_counts=True)
        matrix = np.array(schema.features(table.take(rows)), np.float64)
        _, own, theirs = np.intersect1d(rows, known[at], True, True)
        matrix[np.ix_(own, is_mean)] = means[at][theirs]
        return narrowed(matrix), numbers[rows], counts.astype(np.int32)

    return [[piece(*tree) for tree in bundle] for bundle in bundles]


def _grown(forest: Any, held: Parcel, seeds: list[int], pieces: list[Any]) -> Trees:
    (schema, outputs, by_class, *_), trees = held.contents, []
    for at, seed in enumerate(seeds):
        matrix, numbers, weights = map(
            np.concatenate, zip(*(own[at] for own in pieces), strict=True)
        )
        weights = weights * (1.0 if by_class is None else by_class[numbers.astype(int)])
        if not weights.all():
            matrix, numbers, weights = (
                values[weights > 0] for values in (matrix, numbers, weights)
            )
        training = _training(Table(matrix, None), outputs, numbers, weights)
        sampling = training.sampling(bootstrap=False, max_samples=None, balanced=False)
        own = np.array([seed], np.uint64)
        trees.append(
            forest.grow(
                training, (schema, matrix), sampling, own, random_cuts=forest.cuts_at_random
            )
        )
    return join(trees)


def _rows_per_tree(max_samples: float | None, rows: int, columns: int) -> int:
    if max_samples is not None:
        return max(1, int(max_samples if isinstance(max_samples, Integral) else max_samples * rows))
    if (most := max(1, _USUAL_CELLS // columns)) < rows:
        _log.warning(f"Each tree draws {most:,} of the {rows:,} rows. Set max_samples for more.")
    return min(most, rows)


def _partitions(X: Any, y: Any) -> tuple[list[Any], int]:
    """The delayed partitions, each with its target as a column; and the other columns' count."""
    table = as_dask(X)
    if not isinstance(y, str):
        return partitions_with_target(table, y, _TARGET), len(table.columns)
    name = find_column(y, list(table.columns), "to predict")
    return table.rename(columns={name: _TARGET}).to_delayed(), len(table.columns) - 1


def _outputs_of(forest: Any, censuses: list[tuple[int, Any, Any]]) -> tuple[Outputs, Floats | None]:
    """What the forest predicts, and any weight of each class."""
    if not (found := [census[1:] for census in censuses if len(census[1])]):
        return Outputs(forest.criterion, 1, []), None
    labels, counts = map(np.concatenate, zip(*found, strict=True))
    outputs, numbers = Outputs.learn(labels, len(labels), forest.criterion)
    if forest.class_weight is None:
        return outputs, None
    totals = np.bincount(numbers[0].astype(int), counts).astype(np.float64)
    return outputs, class_weights(
        forest.class_weight, outputs, np.arange(len(totals), dtype=float)[None], totals
    )


def _threads() -> int:
    """Of the cluster that Dask will use, or else of this machine."""
    try:
        from distributed import get_client

        return slots_of(get_client())
    except (ImportError, ValueError):
        return thread_count(None)


def fit_scattered(forest: Any, X: Any, y: Any, **unsupported: Any) -> Fitted:
    """One pass counts the rows, one learns the schema, and each further one feeds some trees."""
    check_parameters(forest, forest._allowed)
    asked = [name for name, value in unsupported.items() if value is not None]
    asked += [
        name for name in ("oob_score", "warm_start", "intervals") if getattr(forest, name, False)
    ]
    if asked:
        raise InputError(f"{asked[0]} cannot be used on a partitioned table.")
    parts, width = _partitions(X, y)
    import dask

    task: Any = dask.delayed
    compute: Any = dask.compute
    censuses = compute(*(task(_census)(own, forest.criterion) for own in parts))
    sizes, seed = np.array([census[0] for census in censuses]), draw_seed(forest.random_state)
    if not (sizes.sum() and width):
        raise InputError("The table has no rows or no columns.")
    draws = _rows_per_tree(forest.max_samples, int(sizes.sum()), width)
    random = np.random.default_rng(seed)
    share = min(
        1,
        min(max(draws, _FEWEST_ROWS_FOR_THE_SCHEMA), _MOST_CELLS_FOR_THE_SCHEMA / width)
        / sizes.sum(),
    )
    rows = [np.sort(random.choice(size, math.ceil(share * size), replace=False)) for size in sizes]
    start = _Reading(Schema([], True), *_outputs_of(forest, list(censuses)), rows, [])
    samples = [task(_sampled)(*own) for own in zip(parts, rows, strict=True)]
    held = task(_learn_reading)(samples, task(Parcel(start)).contents, seed).persist()
    # Waiting for it lets each partition go. Otherwise all would be kept for the trees' pass.
    schema = held.contents.schema.compute()

    seeds = tree_seeds(seed, forest.n_estimators).tolist()
    threads = _threads()
    twin = task(clone(forest), traverse=False)
    counts = {
        own: np.random.default_rng(own).multinomial(draws, sizes / sizes.sum()) for own in seeds
    }
    longest = min(_CELLS_IN_A_BUNDLE // (draws * width), -(-len(seeds) // threads))
    bundles = [seeds[run] for run in stretches(len(seeds), longest, threads)]
    trees: list[Trees] = []
    for wave in (bundles[first : first + threads] for first in range(0, len(bundles), threads)):
        drawn = [
            task(_drawn)(
                part,
                held,
                at,
                [[(own, int(counts[own][at])) for own in bundle] for bundle in wave],
            )
            for at, part in enumerate(parts)
            if sizes[at]
        ]
        trees += compute(
            *(
                task(_grown)(twin, held, bundle, [own[at] for own in drawn])
                for at, bundle in enumerate(wave)
            )
        )
    return Fitted(schema, start.outputs, join(trees), seed)
