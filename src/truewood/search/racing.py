"""Run trials of one estimator on shared splits, and drop the hopeless ones early."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from truewood.clock import Deadline, OutOfTimeError, now
from truewood.estimators.base import member_seeds
from truewood.evaluation.comparing import one_line
from truewood.evaluation.marking import answers_of, mark
from truewood.resampling.data import Data
from truewood.resampling.designs import Design
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import Task, fit_task, side_by_side

TOO_SHORT = "The budget is too small for one fit on this table. Give more seconds, or fewer rows."
_EARLY_SHARE, _REFIT_COST = 0.4, 1.5


@dataclass
class Entrant:
    """One trial's settings, and how they have done."""

    settings: dict[str, Any]
    worths: list[float] = field(default_factory=list)  # by split, with higher as better
    seconds: float = 0.0
    state: str = "running"


def _worth(metric: Metric, deadline: Deadline, data: Data, task: Task) -> tuple[float | str, float]:
    """A fit's score with higher as better, or else what became of it; and its seconds."""
    assert task.split
    start = now()
    try:
        with deadline.enforced():
            model, tested = fit_task(task, data), data.take(task.split.test)
            answers = answers_of(model, tested, [metric])
        score = mark(metric, model, tested, answers, by_class=False, parts=None).score
        return metric.sign * score, now() - start
    except OutOfTimeError:
        return "out of time", now() - start
    except Exception as error:
        return f"failed: {one_line(error)}", now() - start


@dataclass
class Race:
    """Every trial runs the early splits, and only those with some hope run the rest."""

    estimator: Any
    data: Data
    metric: Metric
    design: Design
    seed: int
    n_jobs: int | None
    deadline: Deadline
    trials: list[Entrant] = field(default_factory=list)

    @property
    def early(self) -> int:
        """How many splits every trial runs."""
        return int(_EARLY_SHARE * len(self.design.splits))

    @property
    def finished(self) -> list[Entrant]:
        """The trials that ran every split."""
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def best(self) -> Entrant:
        """Of those."""
        return max(self.finished, key=lambda trial: np.nanmean(trial.worths))

    @property
    def seconds_left(self) -> float:
        """For trials, with enough kept back for the last fit."""
        refit = self.best.seconds / len(self.design.splits) if self.finished else 0
        return self.deadline.left - _REFIT_COST * refit

    def template(self, trial: Entrant) -> Any:
        """The unfitted estimator with a trial's settings."""
        return clone(self.estimator).set_params(**clone(trial.settings, safe=False))

    def _run(self, trials: list[Entrant], splits: range) -> None:
        seeds = member_seeds(self.seed, len(self.design.splits))
        jobs = [(trial, at) for trial in trials if trial.state == "running" for at in splits]
        tasks = [
            Task(self.template(trial), self.design.splits[at], seeds[at]) for trial, at in jobs
        ]
        function = partial(_worth, self.metric, Deadline(self.seconds_left))
        results = side_by_side(function, tasks, self.data, self.n_jobs)
        for (trial, _), (worth, seconds) in zip(jobs, results, strict=True):
            trial.seconds += seconds
            if isinstance(worth, str):
                trial.state = worth
            else:
                trial.worths.append(worth)

    def _is_hopeless(self, trial: Entrant) -> bool:
        """Behind the best on every split so far, and in the worse half of all."""
        own, peers = np.array(trial.worths), [t for t in self.trials if len(t.worths) >= self.early]
        usual = np.median([np.mean(peer.worths[: self.early]) for peer in peers])
        return bool((own < self.best.worths[: self.early]).all() and own.mean() < usual)

    def run(self, wave: list[Entrant]) -> None:
        """Take some more trials to their ends."""
        self.trials += wave
        self._run(wave, range(self.early))
        for trial in wave:
            if trial.state == "running" and self.finished and self._is_hopeless(trial):
                trial.state = "dropped"
        self._run(wave, range(self.early, len(self.design.splits)))
        for trial in (trial for trial in wave if trial.state == "running"):
            is_scored = np.isfinite(trial.worths).sum() > 1
            trial.state = "finished" if is_scored else "failed: its score is undefined"

    def optimism(self) -> float:
        """How far the best trial leads, on a split, the one that the other splits would choose.
        The early splits have no say, since they decided which trials went on."""
        worths = np.nan_to_num([trial.worths for trial in self.finished])
        chosen = (worths.sum(axis=1, keepdims=True) - worths).argmax(axis=0)
        leads = np.nan_to_num(self.best.worths) - worths[chosen, np.arange(len(chosen))]
        return max(0.0, float(leads[self.early :].mean()))

    def table(self) -> pl.DataFrame:
        """A row for each trial."""
        trials, sign = self.trials, self.metric.sign
        columns: dict[str, Any] = {
            "trial": range(len(trials)),
            "state": [trial.state for trial in trials],
            "score": [sign * mean_of(trial.worths) for trial in trials],
            "seconds": [trial.seconds for trial in trials],
        }
        for name in dict.fromkeys(name for trial in trials for name in trial.settings):
            values = [trial.settings.get(name) for trial in trials]
            is_plain = all(isinstance(value, int | float | None) for value in values)
            columns[f"{name}{'_' * (name in columns)}"] = (
                values if is_plain else list(map(str, values))
            )
        return pl.DataFrame(columns, strict=False)


def mean_of(worths: list[float]) -> float:
    """Of those that are defined."""
    return float(np.nanmean(worths)) if np.isfinite(worths).any() else math.nan
