"""The functions that look inside a model: a fitted estimator, or what `fit` returned.

With the latter, `X` may be a path or a raw table, and `y` is its target column unless given.
"""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from truewood.errors import InputError, check_choice
from truewood.estimators.base import TreeBased
from truewood.estimators.boosting import GradientBoosting
from truewood.estimators.intervals import interval_around, supports
from truewood.estimators.settings import check_values
from truewood.evaluation.marking import answers_from
from truewood.explaining.dependence import Dependence, dependence_of, grid_for
from truewood.explaining.diagnosis import Diagnosis, diagnosis_of
from truewood.explaining.explanation import Explanation
from truewood.explaining.growth import Growth, growth_of
from truewood.explaining.importance import Importance, importance_of
from truewood.explaining.overlap import find_overlap
from truewood.explaining.sittings import sittings_for
from truewood.explaining.sketch import as_text, sketch_of
from truewood.notices import announce
from truewood.resampling.data import some
from truewood.tables.frames import as_frame, as_table
from truewood.tables.matrix import dense
from truewood.threads import allowing, thread_count
from truewood.workflow.examinee import Examinee
from truewood.workflow.model import Model

_MOST_DOTS = 2000


def importance(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    metric: str | None = None,
    together: Any = None,
    repeats: int = 5,
    max_rows: int = 20_000,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Importance:
    """How much worse the model scores when each column is shuffled, with a 95% interval.

    New rows are used as they are, and alone if the table also holds training rows. On its whole
    training table a forest is judged out of bag. On other training rows a model is refitted on
    folds.

    Args:
        model: One from `fit` needs no rows: it has its importance from its validation.
        X: The table.
        y: Its target.
        metric: "brier" or "rmse" unless given; also "accuracy", "log_loss", "mae", "r2", "rmsle".
        together: Lists of columns, or a dict of named lists, to shuffle as one. Columns that say
            the same thing each look unimportant alone.
        repeats: How many values are tried in each cell.
        max_rows: How many rows are sampled, at most.
        sample_weight: As in `fit`.
        groups: As in `fit`. The interval then rests on whole groups.
        time: As in `fit`.
        n_jobs: How many threads to use. By default all cores, within any joblib or OpenMP limit.
        random_state: The seed of the shuffling.
    """
    check_values(repeats=repeats, max_rows=max_rows, n_jobs=n_jobs, random_state=random_state)
    examinee, is_usual = Examinee(model), metric is None and together is None
    kept = model.insights if isinstance(model, Model) and is_usual else None
    if X is None:
        if kept is None:
            raise InputError("This importance needs rows to be measured on: give X and y.")
        return kept.ranking()
    data = examinee.labelled(X, y, sample_weight, groups, time)
    overlap = find_overlap(examinee.estimator, as_table(data.X), data.truth)
    if kept and overlap and not overlap.new_rows_stand_for_table:
        if not overlap.in_order:
            announce(["The table holds the model's training rows, so its validation is used."])
        return kept.ranking()
    with allowing(thread_count(n_jobs)):
        sittings = sittings_for(examinee.estimator, data, overlap, max_rows, random_state)
        judge, names = examinee.metric(metric), examinee.schema.names
        return importance_of(sittings, data, judge, names, together, repeats, random_state)


def partial_dependence(
    model: Any,
    X: Any,
    column: str | int,
    *,
    grid: Any = None,
    max_rows: int = 2000,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Dependence:
    """What the model predicts for a sample of the rows, as a column is set to each of some values.

    `grid` is those values, or how many: unless given, 30 quantiles or the 12 commonest categories.
    """
    check_values(grid=grid, max_rows=max_rows, n_jobs=n_jobs, random_state=random_state)
    examinee = Examinee(model)
    frame = as_frame(examinee.rows(X))
    values = grid_for(frame[examinee.column(column)], grid)
    with allowing(thread_count(n_jobs)):
        found = dependence_of(examinee.estimator, frame, values, max_rows, random_state)
    return replace(found, individual=examinee.unlogged(found.individual), target=examinee.target)


def explain(model: Any, X: Any, *, scale: str = "exact", background: Any = None) -> Explanation:
    """Each column's SHAP value for each row.

    Args:
        model: For trees and linear models the values are exact. For a stack or AdaBoost they are
            estimated by sampling, against the `background` rows or else those of `X`.
        X: The rows to explain.
        scale: "exact" keeps the values where they are so: in log odds for boosted and linear
            classifiers, and in logarithms for Poisson boosting and RMSLE. "prediction" carries
            them over, so that they add up to the probability or the prediction itself.
        background: See `model`.
    """
    check_choice(scale, ["exact", "prediction"], "scale")
    examinee = Examinee(model)
    rows, others = examinee.rows(X), None if background is None else examinee.rows(background)
    return examinee.explanation(rows, others, exact=scale == "exact")


def diagnose(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    time: Any = None,
    max_rows: int = 50_000,
) -> Diagnosis:
    """Where the model errs: predicted against actual, or confusion and calibration. Training rows
    are handled as in `importance`."""
    check_values(max_rows=max_rows)
    examinee = Examinee(model)
    data, estimator = examinee.labelled(X, y, None, groups, time), examinee.estimator
    overlap = find_overlap(estimator, as_table(data.X), data.truth)
    sittings = sittings_for(estimator, data, overlap, max_rows, 0)
    tested = data.take(np.concatenate([s.origins[s.rows] for s in sittings]))
    truth = tested.truth
    outputs = np.vstack([s.probe.answers(s.rows) for s in sittings])
    ends = None
    if not data.class_count:
        if supports(estimator, 0.9):
            ends = examinee.unlogged(
                interval_around(estimator.spread_, tested.X, outputs[:, 0], 0.9)
            )
        truth, outputs = examinee.unlogged(truth), examinee.unlogged(outputs[:, 0])
    target = examinee.target or str(getattr(y, "name", "") or "y")
    return diagnosis_of(
        answers_from(truth, outputs), as_frame(tested.X), target, examinee.classes, ends
    )


def score_by_trees(
    model: Any,
    X: Any,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    metric: str | None = None,
    groups: Any = None,
    time: Any = None,
) -> Growth:
    """A forest's or boosting's score as trees are added, on one table or two. On its training rows
    a forest is scored out of bag, which needs any `groups` and `time` that it was fitted with."""
    examinee = Examinee(model)
    estimator = examinee.estimator_with("stages", "Only forests and boosting grow tree by tree")
    tables = [examinee.labelled(X, y, None, groups, time)]
    tables += [] if X_test is None else [examinee.labelled(X_test, y_test, None, None, None)]
    return growth_of(estimator, tables, examinee.metric(metric))


def _sketch(model: Any, max_depth: int | None, tree: int) -> list[dict[str, Any]]:
    check_values(max_depth=max_depth)
    estimator = model.estimator if isinstance(model, Model) else model
    if not isinstance(estimator, TreeBased):
        raise InputError(
            f"This {type(estimator).__name__} is not a truewood tree, forest or boosting."
        )
    if tree not in range(count := len(estimator.fitted.trees)):
        raise InputError(f"There is no tree {tree!r}: they are numbered from 0 to {count - 1}.")
    return sketch_of(estimator, tree, max_depth)


def draw_tree(model: Any, max_depth: int | None = 3, *, tree: int = 0, ax: Any = None) -> Any:
    """A matplotlib figure of a tree's top, with each node's split, rows, value and error. `tree`
    picks one from a forest or from boosting."""
    from truewood.pictures import trees

    if len(nodes := _sketch(model, max_depth, tree)) > 511:
        raise InputError(
            f"{len(nodes):,} nodes are too many to draw. Lower max_depth, or use tree_text."
        )
    return trees.tree(ax, nodes)


def tree_text(model: Any, max_depth: int | None = 3, *, tree: int = 0) -> str:
    """What `draw_tree` shows, as indented text."""
    return as_text(_sketch(model, max_depth, tree))


def draw_stages(
    model: Any, X: Any, y: Any = None, *, column: Any = None, rounds: Any = None, ax: Any = None
) -> Any:
    """A matplotlib figure of boosting at some `rounds`, counted from 1: the residuals that each
    met, and the tree fitted to them, along a `column` of numbers or else the most important."""
    from truewood.pictures import trees

    examinee = Examinee(model)
    booster = examinee.estimator
    if not isinstance(booster, GradientBoosting) or booster.fitted.outputs.channels > 1:
        raise InputError("Stages are drawn for boosting, on numbers or on two classes.")
    data, count = examinee.labelled(X, y, None, None, None), booster.n_estimators_
    data = data.take(some(np.arange(len(data.truth)), _MOST_DOTS, 0))
    rounds = np.unique(np.geomspace(1, count, 4).round().astype(int) if rounds is None else rounds)
    if not (len(rounds) and np.isin(rounds, range(1, count + 1)).all()):
        raise InputError(f"The rounds run from 1 to {count}. Got {rounds.tolist()}.")
    name = examinee.column(int(booster.feature_importances_.argmax()) if column is None else column)
    schema, matrix = examinee.schema, examinee.schema.features(as_table(data.X))
    along = dense(matrix[:, [schema.sources.searchsorted(schema.names.index(name))]])[:, 0]
    start = booster.linked(np.tile(booster.intercept_, (len(along), 1)))
    stages = itertools.pairwise(itertools.chain([start], booster.stages(data.X)))
    panels = {
        at: (data.truth - before[:, 0], (after - before)[:, 0] / booster.learning_rate_)
        for at, (before, after) in enumerate(stages, start=1)
        if at in rounds
    }
    return trees.stages(ax, along, name, panels)
