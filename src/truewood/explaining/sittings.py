"""Rows for a model to be judged on, none of which it has learned from."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from truewood.errors import InputError
from truewood.estimators.base import tree_seeds
from truewood.estimators.forest import Forest
from truewood.estimators.out_of_bag import Bags, bagging_of, bags_of, voters_of
from truewood.explaining.overlap import Overlap
from truewood.explaining.probes import Probe, TreeProbe, WidenedProbe, probe_of
from truewood.notices import announce
from truewood.resampling.data import Data, some, take_rows
from truewood.resampling.given import enough_folds
from truewood.resampling.runner import Task, fit_all
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix, Positions
from truewood.tables.schema import Schema

_LEAST_SHARE_TO_REFIT = 0.1
"""Of the training rows. Copies fitted on fewer would say little of the model."""


class Sitting(NamedTuple):
    """A probe's table holds the data's rows at `origins`. It may be judged on its own `rows`."""

    probe: Probe
    origins: Positions
    rows: Positions


def sitting_of(estimator: Any, data: Data, unseen: Positions, most: int, seed: int) -> Sitting:
    """On some of the `unseen` rows. Others come along to be donors, since in a test of later rows
    a date could only be swapped for one much like it."""
    unseen = some(unseen, most, seed)
    origins = np.union1d(unseen, some(np.arange(len(data.truth)), len(unseen), seed))
    probe = probe_of(estimator, take_rows(data.X, origins))
    if data.class_count and len(estimator.classes_) < data.class_count:
        met = [data.classes.tolist().index(label) for label in estimator.classes_.tolist()]
        probe = WidenedProbe(probe, np.eye(data.class_count)[met])
    return Sitting(probe, origins, np.searchsorted(origins, unseen))


def is_bagged(estimator: Any) -> bool:
    """Whether some trees have not seen each training row."""
    return isinstance(estimator, Forest) and estimator.bootstrap


def _as_trained(estimator: Any, data: Data) -> Data:
    """Give each column of categories the type that it had when the model was fitted."""
    if not isinstance(data.X, pl.DataFrame):
        return data
    return data._replace(X=estimator.schema.with_category_types(as_table(data.X)).data)


def bagged(estimator: Any, data: Data, overlap: Overlap) -> tuple[Matrix, Bags] | None:
    """Give a forest's training features and bags as they were in its fit, or None if the model
    has no bags or they cannot be matched to these rows."""
    if not (is_bagged(estimator) and overlap.in_order):
        return None
    data = _as_trained(estimator, data)
    training, sampling = estimator.prepare(data.X, data.y, data.weights, data.groups, data.moments)
    schema, _, trees, seed, extras = estimator.fitted
    if extras.get("bagging") != bagging_of(sampling):
        raise InputError(
            "These are the forest's training rows, so it is judged out of bag. That needs the "
            "same groups, time and sample_weight as it was fitted with."
        )
    if all(len(getattr(column, "tables", ())) <= 1 for column in schema.columns):
        matrix = schema.features(training.table)
    else:
        # Its mean targets hold each row's own target, so those of the fit are worked out again.
        learned, matrix = training.encode(seed)
        if not _has_same_tables(learned, schema):
            return None
    return matrix, bags_of(tree_seeds(seed, len(trees)), sampling, None)


def _has_same_tables(first: Schema, second: Schema) -> bool:
    """Tell whether two schemas turn categories into the same numbers."""
    return all(
        getattr(one, "tables", None) == getattr(other, "tables", None)
        for one, other in zip(first.columns, second.columns, strict=True)
    )


def _refitted(estimator: Any, data: Data, overlap: Overlap, most: int, seed: int) -> list[Sitting]:
    """Judge copies of the model, each fitted on other folds of the table."""
    if getattr(estimator, "is_prefit", False):
        raise InputError(
            "These are training rows, and a stack of prefit members cannot be refitted without "
            "them. Give rows that it has not seen."
        )
    if overlap.rows < _LEAST_SHARE_TO_REFIT * overlap.training_rows:
        raise InputError(
            f"These {overlap.rows:,} rows hold some of the model's {overlap.training_rows:,} "
            "training rows, and are too few to refit it on. Give new rows, or the whole training "
            "table."
        )
    if not overlap.in_order:
        announce(
            [
                "The table holds the model's training rows, so copies of it are refitted on folds "
                f"of these {overlap.rows:,} rows and judged in its place."
            ]
        )
    data = _as_trained(estimator, data)
    twin, splits = clone(estimator), enough_folds(data, most)
    twin.set_params(**dict.fromkeys(twin.get_params().keys() & {"intervals"}, False))
    refits = fit_all([Task(twin, split, seed) for split in splits], data, None)
    pairs = zip(refits, splits, strict=True)
    return [sitting_of(model, data, split.test, most, seed) for model, split in pairs]


def sittings_for(
    estimator: Any, data: Data, overlap: Overlap | None, most: int, seed: int
) -> list[Sitting]:
    """On about `most` rows: as they are if new, or else out of bag or by refitting on folds."""
    everyone = np.arange(len(data.truth))
    if overlap is None:
        return [sitting_of(estimator, data, everyone, most, seed)]
    if overlap.new_rows_stand_for_table:
        announce([overlap.notice])
        return [sitting_of(estimator, data, overlap.new_rows, most, seed)]
    if found := bagged(estimator, data, overlap):
        matrix, bags = found
        if len(rows := some(np.flatnonzero(voters_of(bags) > 0), most, seed)):
            return [Sitting(TreeProbe(estimator, matrix, bags), everyone, rows)]
    return _refitted(estimator, data, overlap, most, seed)
