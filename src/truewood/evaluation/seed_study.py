"""How much of a score's spread is the luck of the split, and how much that of the seed."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, formatter, known
from truewood.errors import InputError
from truewood.estimators.base import member_seeds
from truewood.estimators.reseeding import can_reseed, reseeded_outputs
from truewood.estimators.settings import check_values
from truewood.evaluation.arguments import read_arguments
from truewood.evaluation.marking import answers_from, answers_of, mark
from truewood.kernels.records import Floats
from truewood.progress import progress_bar
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import Design
from truewood.resampling.given import design_from
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import Task, fit_task, side_by_side
from truewood.resampling.scorers import Scorer
from truewood.threads import stretches

_SEEDS_PER_BATCH = 200
_WORTH_AVERAGING = 0.25
"""Seed luck is worth reducing once it is this share of the variance."""


@dataclass(frozen=True, repr=False, eq=False)
class SeedStudy(Displayed):
    """A score for each split and seed. Every split has seeds of its own.

    Attributes:
        scores: A row for each fit: its `split`, its `seed` and its `score`.
        split_sd: How far the score moves with the split alone; NaN if there is only one.
        seed_sd: How far it moves with the seed alone.
    """

    judge: Metric
    design: str
    scores: pl.DataFrame
    split_sd: float
    seed_sd: float

    @property
    def metric(self) -> str:
        """The metric's name."""
        return self.judge.name

    @property
    def advice(self) -> str:
        """Which luck is worth reducing, and how."""
        if self.seed_sd == 0:
            return "The seed changes nothing. Any luck is in the split, so judge on many splits."
        averaging = (
            "Averaging k seeds (SeedAverage, or more trees) divides it by about the root of k. Do "
            "not pick the best seed: its lead is luck, and will not hold on new rows."
        )
        if math.isnan(self.split_sd):
            return f"With one split, only seed luck shows. {averaging}"
        share = 1 / (1 + (self.split_sd / self.seed_sd) ** 2)
        if share >= _WORTH_AVERAGING:
            return f"Seed luck is {share:.0%} of the variance, and is worth reducing. {averaging}"
        return (
            f"Split luck is {1 - share:.0%} of the variance, so more seeds would gain little. "
            "Judge on many splits, as compare does; only more rows make the score itself surer."
        )

    def to_dict(self) -> dict[str, Any]:
        """The study as plain data: what `truewood seeds --json` prints."""
        return {
            "metric": self.metric,
            "design": self.design,
            "score": self.scores["score"].drop_nans().mean(),
            "split_sd": known(self.split_sd),
            "seed_sd": self.seed_sd,
            "advice": self.advice,
        }

    def plot(self, ax: Any = None) -> Any:
        """A matplotlib figure of both kinds of luck; with one split, a histogram of the scores."""
        from truewood.pictures import scores

        table = self.scores["score"].to_numpy().reshape(len(set(self.scores["split"])), -1)
        if len(table) == 1:
            return scores.histograms(ax, {"seed": table[0]}, self.judge.caption, counted="seeds")
        return scores.luck(ax, moves_of(table), self.judge.title)

    def _blocks(self) -> list[Block]:
        scores = self.scores["score"].drop_nans().to_numpy()
        number = formatter(self.seed_sd or float(np.ptp(scores)), scores.mean())
        table = [
            [
                self.judge.title,
                f"{number(scores.mean())}  (from {number(scores.min())} to {number(scores.max())})",
            ],
            [
                "split luck",
                "unknown"
                if math.isnan(self.split_sd)
                else f"{number(self.split_sd)}  (standard deviation)",
            ],
            ["seed luck", number(self.seed_sd)],
        ]
        seeds = len(self.scores) // len(set(self.scores["split"]))
        return [self.advice, table, f"Tested on {self.design}, with {seeds:,} seeds each."]


def moves_of(scores: Floats) -> dict[str, Floats]:
    """How (splits, seeds) scores stray: the splits' means, and each score from its split's mean."""
    means, seeds = scores.mean(axis=1, keepdims=True), scores.shape[1]
    # Scores lie nearer to their own mean than to the true one, by this factor.
    within = (scores - means).reshape(-1) * math.sqrt(seeds / (seeds - 1))
    return {"another split": means[:, 0] - np.nanmean(means), "another seed": within}


def _spreads(scores: Floats) -> tuple[float, float]:
    """Split and seed luck from (splits, seeds) scores, by a one-way analysis of variance."""
    if not len(scores := scores[~np.isnan(scores).any(axis=1)]):
        raise InputError(
            "The metric is undefined on test rows that are too few or all alike. Choose another."
        )
    size = np.abs(scores).max() or 1.0
    within = ((scores - scores[:, :1]) / size).var(axis=1, ddof=1).mean()
    between = (scores / size).mean(axis=1).var(ddof=1) if len(scores) > 1 else math.nan
    return float(size * np.sqrt(np.maximum(between - within / scores.shape[1], 0))), float(
        size * np.sqrt(within)
    )


def _scores(
    estimator: Any, metric: Metric, data: Data, job: tuple[Split, list[int]]
) -> list[float]:
    split, seeds = job
    tested = data.take(split.test)
    if can_reseed(estimator, len(split.train)) and not isinstance(metric, Scorer):
        outputs = reseeded_outputs(estimator, data.take(split.train), tested.X, seeds)
        return [metric.score(answers_from(tested.truth, one)) for one in outputs]
    models = (fit_task(Task(estimator, split, seed, reseeds=True), data) for seed in seeds)
    return [
        mark(metric, m, tested, answers_of(m, tested, [metric]), by_class=False, parts=None).score
        for m in models
    ]


def study_seeds(
    estimator: Any,
    data: Data,
    metric: Metric,
    design: Design,
    count: int,
    *,
    seed: int,
    n_jobs: int | None,
    shown: bool | None,
) -> SeedStudy:
    """Fit with `count` fresh seeds on each of a design's splits."""
    splits = design.splits
    seeds = np.array(member_seeds(seed + 1, len(splits) * count)).reshape(-1, count)
    longest = _SEEDS_PER_BATCH if can_reseed(estimator, len(splits[0].train)) else 1
    runs = stretches(count, longest)
    jobs = [
        (split, own[run].tolist()) for split, own in zip(splits, seeds, strict=True) for run in runs
    ]
    with progress_bar("Trying seeds", seeds.size, shown=shown) as progress:
        score = partial(_scores, estimator, metric)
        scores = np.concatenate(
            side_by_side(score, jobs, data, n_jobs, lambda _, own: progress(len(own)))
        )
    table = pl.DataFrame(
        {
            "split": np.repeat(np.arange(len(splits)), count),
            "seed": seeds.reshape(-1),
            "score": scores,
        }
    )
    return SeedStudy(metric, design.description, table, *_spreads(scores.reshape(-1, count)))


def seed_study(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    splits: int = 25,
    seeds: int = 2,
    cv: Any = None,
    metric: Any = None,
    groups: Any = None,
    time: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    verbose: bool | None = None,
) -> SeedStudy:
    """Fit an estimator with `seeds` seeds on each of `splits` splits, or on those of `cv`.

    Every `random_state` in the estimator, nested ones too, is set to the seed. The other arguments
    are those of `compare`.
    """
    check_values(splits=splits, seeds=seeds)
    if isinstance(metric, list | tuple):
        raise InputError("A seed study takes one metric.")
    data, (judge,), seed = read_arguments(
        {"estimator": estimator}, X, y, metric, groups, time, n_jobs, random_state
    )
    design = design_from(cv, data, seed, count=splits)
    return study_seeds(
        estimator, data, judge, design, seeds, seed=seed, n_jobs=n_jobs, shown=verbose
    )
