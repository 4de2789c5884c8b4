"""The contest among `fit`'s candidates, and what is known of its winner."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truewood.clock import Deadline
from truewood.estimators.answer_bins import answer_bins, sample_of
from truewood.estimators.base import TableModel, member_seeds
from truewood.estimators.intervals import FEWEST_ERRORS
from truewood.estimators.outputs import Outputs
from truewood.estimators.spread import learn_spread
from truewood.evaluation.choosing import choose
from truewood.evaluation.comparing import evaluate
from truewood.evaluation.comparison import Comparison
from truewood.evaluation.marking import answers_of
from truewood.explaining.probes import ask
from truewood.kernels.records import Floats
from truewood.progress import progress_bar
from truewood.resampling import runner
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import FOLDS, Design
from truewood.resampling.metrics import METRICS, Answers
from truewood.search.auto import NAME, AutoClassifier, AutoRegressor, evaluation_of
from truewood.tables.matrix import Positions
from truewood.workflow.candidates import CANDIDATES, new_candidate
from truewood.workflow.damage import Rescorer
from truewood.workflow.preparing import Options, Subject

_LEAST_PAUSE, _PAUSE_SHARE = 0.2, 0.08
"""Of a budget, for looking into the model."""


class Winner(NamedTuple):
    """A model that is fitted on all the rows, and what validation showed of its like."""

    name: str
    estimator: Any
    evaluation: Comparison
    optimism: float
    rows: Positions
    answers: Answers  # for those rows, from copies that had not seen them
    refits: list[tuple[Any, Split]]  # such copies
    reseeded: list[list[float]]  # for some splits, the score with each of two seeds
    rescore: Rescorer = lambda *_: None


def _refitted(
    name: str, subject: Subject, data: Data, design: Design, options: Options
) -> list[tuple[Any, float]]:
    """A candidate fitted on each split of another design, with seeds of its own; and its score."""
    metric, splits = subject.metric, design.splits
    template = metric.on_own_scale(new_candidate(name, metric))
    seeds = member_seeds(options.random_state + 1, len(splits))
    tasks = [runner.Task(template, *pair) for pair in zip(splits, seeds, strict=True)]
    with progress_bar("Checking", len(tasks), shown=options.verbose) as progress:
        models = runner.fit_all(tasks, data, options.n_jobs, progress)
    return [
        (model, metric.score(answers_of(model, data.take(split.test), [metric])))
        for model, split in zip(models, splits, strict=True)
    ]


def _unlogged_answer_bins(estimator: Any, subject: Subject) -> dict[str, Floats]:
    """For a model of log(1 + target), the attribute from which its explanations start."""
    if not subject.is_logged:
        return {}
    answers = np.expm1(ask(estimator, sample_of(subject.data.X)))
    return {"unlogged_answer_bins_": answer_bins(answers)}


def _split_columns(subject: Subject, options: Options) -> dict[str, str | None]:
    """Name the column behind `groups` and behind `time`, for each that the splits respected.

    It is None if no one column gave them, as for copies of rows or the order of the file.
    """
    harmful = subject.screening.harmful
    found = harmful[0].column if len(harmful) == 1 else None
    columns = {}
    if subject.data.groups is not None:
        columns["groups"] = options.group or found
    if subject.data.moments is not None:
        columns["time"] = options.time or found
    return columns


def _fitted_on_all(name: str, subject: Subject, options: Options) -> TableModel:
    task = runner.Task(new_candidate(name, subject.metric), None, options.random_state)
    with progress_bar("Fitting", 1, shown=options.verbose) as progress:
        (estimator,) = runner.fit_all([task], subject.as_learned, options.n_jobs, progress)
    fitted = estimator.fitted
    fitted = fitted._replace(extras={**fitted.extras, **_unlogged_answer_bins(estimator, subject)})
    if subject.classes is not None:
        # It was fitted on class numbers, because scikit-learn refuses labels such as 1.5.
        fitted = fitted._replace(outputs=replace(fitted.outputs, classes=[subject.classes]))
    return estimator.adopt(fitted)


def best_candidate(subject: Subject, options: Options) -> Winner:
    """Validate each candidate, and fit the simplest of the best on all the rows."""
    metric, design = subject.metric, subject.design
    count = len(design.splits)
    kept: dict[tuple[int, str], Answers] = {}
    evaluation = evaluate(
        {name: metric.on_own_scale(new_candidate(name, metric)) for name in CANDIDATES},
        subject.data,
        [metric],
        design,
        seed=options.random_state,
        n_jobs=options.n_jobs,
        shown=options.verbose,
        answers=kept,
    )
    if evaluation.interrupted:
        raise KeyboardInterrupt
    name, optimism = choose(evaluation)
    parts = [kept[at, name] for at in range(count) if (at, name) in kept]
    rows = np.concatenate([split.test for split in design.splits[: len(parts)]])
    rows, firsts = np.unique(rows, return_index=True)
    answers = Answers(*map(np.concatenate, zip(*parts, strict=True))).take(firsts)
    # Seed luck comes from fitting once more, on one split in five and at least two.
    again = range(max(0, count - max(2, count // FOLDS)), count)
    refits = _refitted(name, subject, subject.data, design.only(again), options)
    pairs = list(zip(again, refits, strict=True))
    estimator = _fitted_on_all(name, subject, options)
    if subject.classes is None and len(rows) >= FEWEST_ERRORS:
        predicted = subject.logged(answers.predicted)
        estimator.set_params(intervals=True)
        estimator.spread_ = learn_spread(subject.as_learned, rows, predicted, options.random_state)

    def rescore(data: Data, design: Design) -> float | None:
        scores = [score for _, score in _refitted(name, subject, data, design, options)]
        return float(np.nanmean(scores)) if not np.isnan(scores).all() else None

    return Winner(
        name,
        estimator,
        evaluation,
        optimism,
        rows,
        answers,
        [(getattr(model, "regressor_", model), design.splits[at]) for at, (model, _) in pairs],
        [[evaluation.records[name].scores[at], score] for at, (_, score) in pairs],
        rescore,
    )


@contextmanager
def best_blend(subject: Subject, options: Options, deadline: Deadline) -> Iterator[Winner]:
    """Search until the deadline. The winner is fitted on all the rows at the end of the block."""
    data, metric, seed = subject.as_learned, subject.metric, options.random_state
    auto = (AutoClassifier if data.class_count else AutoRegressor)(
        budget=options.budget,
        metric="rmse" if subject.is_logged else metric.name,
        random_state=seed,
        verbose=options.verbose,
    )
    if not data.class_count:
        auto.set_params(intervals=True)
    outputs = Outputs.learn(
        data.truth, len(data.truth), "gini" if data.class_count else "squared_error"
    )[0]
    outer = subject.design.splits[0] if options.holdout else None
    pause = max(_LEAST_PAUSE, _PAUSE_SHARE * deadline.left)
    with auto.searching(data, outputs, METRICS[auto.metric], deadline, outer, pause) as expedition:
        split = expedition.outer
        tested = subject.data.take(split.test)
        answers = answers_of(auto, tested, [metric])
        if subject.is_logged:
            answers = answers._replace(predicted=np.expm1(answers.predicted))
        evaluation = evaluation_of(None, answers, subject.data, metric, split)
        yield Winner(
            NAME,
            auto,
            replace(evaluation, seed=seed),
            0.0,
            split.test,
            answers,
            [(auto, split)],
            [],
        )
    if subject.classes is not None:
        auto.classes_ = subject.classes
    auto.split_columns_ = _split_columns(subject, options)
    for name, bins in _unlogged_answer_bins(auto, subject).items():
        setattr(auto, name, bins)
