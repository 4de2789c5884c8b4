"""Run models on a design, and score their answers."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from truewood.evaluation.comparison import BASELINE, Comparison, Record
from truewood.kernels.records import Floats
from truewood.progress import progress_bar
from truewood.resampling.data import Data
from truewood.resampling.designs import FOLDS, Design
from truewood.resampling.metrics import METRICS, Answers, Metric
from truewood.resampling.runner import Task, run

_SPLITS_PER_RESEEDING = 5


def _mean(scores: list[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan


def _answers(data: Data, task: Task, outputs: Floats) -> Answers:
    assert task.split
    truth = data.truth[task.split.test]
    if data.class_count:
        return Answers(truth, outputs.argmax(axis=1), outputs)
    return Answers(truth, outputs, np.empty((len(truth), 0)))


def _record(answers: list[Answers], metric: Metric, design: Design) -> Record:
    scores = replicates = [metric.score(split) for split in answers]
    if design.parts is not None:
        # One split has no spread of its own, so leave out each part of its rows in turn.
        count = int(design.parts.max()) + 1
        without = [metric.score(answers[0].take(design.parts != part)) for part in range(count)]
        replicates = [scores[0] + (count - 1) * (_mean(without) - score) for score in without]
    effects: list[float] = []
    # The first round of folds tests every row once.
    pooled = Answers(*map(np.concatenate, zip(*answers[:FOLDS], strict=True)))
    if design.stratified:
        counts = np.bincount(pooled.truth, minlength=pooled.shares.shape[1])
        effects = (metric.class_effects(pooled) * np.sqrt(counts) / counts.sum()).tolist()
    quoted = [
        name
        for name in (("accuracy", "auc") if metric.for_classes else ("r2",))
        if name != metric.name
    ]
    companions = {name: _mean([METRICS[name].score(split) for split in answers]) for name in quoted}
    return Record(scores, companions, replicates, effects)


def evaluate(
    models: Mapping[str, Any],
    data: Data,
    metric: Metric,
    design: Design,
    *,
    seed: int,
    n_jobs: int | None,
    shown: bool,
) -> tuple[Comparison, dict[str, float]]:
    """Compare `models` and a baseline. Also give each model's standard deviation across seeds,
    from fitting it a second time on one split in five."""
    splits, entrants = design.splits, {**models, BASELINE: metric.baseline(data.class_count)}
    reseeded = range(len(splits) - 1, -1, -_SPLITS_PER_RESEEDING)
    seeds = np.random.SeedSequence(seed).generate_state(2 * len(splits)).reshape(2, -1).tolist()
    method = "predict_proba" if data.class_count else "predict"
    tasks = [
        Task(model, splits[at], seeds[1][at], method)
        for model in models.values()
        for at in reseeded
    ]
    tasks += [
        Task(model, split, seed, method)
        for model in entrants.values()
        for split, seed in zip(splits, seeds[0], strict=True)
    ]
    with progress_bar("Validating", len(tasks), shown=shown) as progress:
        outputs = run(tasks, data, n_jobs, progress)
    answers = (_answers(data, *pair) for pair in zip(tasks, outputs, strict=True))
    again = {name: [metric.score(next(answers)) for _ in reseeded] for name in models}
    records = {
        name: _record(list(itertools.islice(answers, len(splits))), metric, design)
        for name in entrants
    }
    seed_sds = {
        name: _mean(
            [
                (records[name].scores[at] - score) ** 2 / 2
                for at, score in zip(reseeded, scores, strict=True)
            ]
        )
        ** 0.5
        for name, scores in again.items()
    }
    overlap = design.overlap if design.parts is None else 0.0
    return Comparison(metric.name, design.description, overlap, records), seed_sds
