"""Rows for a model to be judged on, none of which it has learned from."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from truewood.errors import InputError
from truewood.estimators.base import tree_seeds
from truewood.estimators.forest import Forest
from truewood.estimators.out_of_bag import Bags, bagging_of, bags_of, voters_of
from truewood.explaining.probes import Probe, TreeProbe, WidenedProbe, probe_of
from truewood.resampling.data import Data, some, take_rows
from truewood.resampling.given import enough_folds
from truewood.resampling.runner import Task, fit_all
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix, Positions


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


def bagged(forest: Forest, data: Data) -> tuple[Matrix, Bags]:
    """A forest's training features and bags, as they were in its fit."""
    training, sampling = forest.prepare(data.X, data.y, data.weights, data.groups, data.moments)
    _, _, trees, seed, extras = forest.fitted
    if extras.get("bagging") != bagging_of(sampling):
        raise InputError(
            "These are the forest's training rows, so it is judged out of bag. That needs the "
            "same groups, time and sample_weight as it was fitted with."
        )
    return training.features(seed)[1], bags_of(tree_seeds(seed, len(trees)), sampling, None)


def is_bagged(estimator: Any) -> bool:
    """Whether some trees have not seen each training row."""
    return isinstance(estimator, Forest) and estimator.bootstrap


def sittings_for(estimator: Any, data: Data, most: int, seed: int) -> list[Sitting]:
    """On about `most` rows: as they are if new, or else out of bag or by refitting on folds."""
    everyone = np.arange(len(data.truth))
    if not estimator.schema.was_learned_from(as_table(data.X)):
        return [sitting_of(estimator, data, everyone, most, seed)]
    if is_bagged(estimator):
        matrix, bags = bagged(estimator, data)
        if len(rows := some(np.flatnonzero(voters_of(bags) > 0), most, seed)):
            return [Sitting(TreeProbe(estimator, matrix, bags), everyone, rows)]
    twin, splits = clone(estimator), enough_folds(data, most)
    twin.set_params(**dict.fromkeys(twin.get_params().keys() & {"intervals"}, False))
    refits = fit_all([Task(twin, split, seed) for split in splits], data, None)
    pairs = zip(refits, splits, strict=True)
    return [sitting_of(model, data, split.test, most, seed) for model, split in pairs]
