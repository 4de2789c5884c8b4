"""Search the settings of any estimator, and allow for having chosen."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from truewood.clock import Deadline, OutOfTimeError, now
from truewood.display import Block, Displayed, formatter
from truewood.errors import InputError
from truewood.estimators.base import member_seeds
from truewood.estimators.settings import check_values
from truewood.evaluation.arguments import read_arguments
from truewood.evaluation.comparing import one_line
from truewood.evaluation.marking import answers_of, mark
from truewood.evaluation.significance import Evidence, estimate
from truewood.progress import progress_bar
from truewood.resampling.cluster import sending_once
from truewood.resampling.data import Data
from truewood.resampling.designs import FOLDS, Design
from truewood.resampling.given import design_from
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import Task, fit_all, fit_task, side_by_side
from truewood.search.proposals import proposer_for
from truewood.search.spaces import read_spaces

_WAVE = 4
"""Trials that run together. It does not follow the threads, so that a seed gives one result."""
_EARLY_SHARE, _FEWEST_SPLITS = 0.4, 3
_REFIT_COST = 1.5


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(Displayed):
    """The best settings that were found.

    Attributes:
        model: The estimator with those `settings`, fitted on all the rows.
        trials: A row for each: its `trial` number, `state`, mean `score`, `seconds` and settings.
        score: What to expect on new rows, with its 95% interval from `low` to `high`.
        best_score: The best trial's own mean, which is flattered by its having been chosen.
    """

    model: Any
    settings: dict[str, Any]
    trials: pl.DataFrame
    score: float
    low: float
    high: float
    best_score: float
    judge: Metric
    design: str

    def predict(self, X: Any) -> Any:
        """The model's predictions."""
        return self.model.predict(X)

    def plot(self, ax: Any = None) -> Any:
        """A matplotlib figure: the best score so far, beside what is to be expected."""
        from truewood.pictures import scores

        done, sign = self.trials.filter(state="finished"), self.judge.sign
        best = sign * np.maximum.accumulate(sign * done["score"].to_numpy())
        curves = {"best so far": best, "expected on new rows": np.full(len(done), self.score)}
        return scores.curves(ax, done["trial"] + 1, curves, "trials", self.judge.caption)

    def _blocks(self) -> list[Block]:
        number, states = formatter(self.high - self.low, self.score), self.trials["state"]
        return [
            f"Expect {self.judge.title} {number(self.score)} (95% interval {number(self.low)} to "
            f"{number(self.high)}). The best trial scored {number(self.best_score)}, with the "
            "luck of being chosen.",
            [[name, repr(value)] for name, value in self.settings.items()],
            f"{len(states):,} trials, of which {(states == 'dropped').sum():,} were dropped early "
            f"and {states.str.starts_with('failed').sum():,} failed; tested on {self.design}.",
        ]


@dataclass
class _Trial:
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
class _Race:
    """Every trial runs the early splits, and only those with some hope run the rest."""

    estimator: Any
    data: Data
    metric: Metric
    design: Design
    seed: int
    n_jobs: int | None
    deadline: Deadline
    trials: list[_Trial] = field(default_factory=list)

    @property
    def early(self) -> int:
        return int(_EARLY_SHARE * len(self.design.splits))

    @property
    def finished(self) -> list[_Trial]:
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def best(self) -> _Trial:
        return max(self.finished, key=lambda trial: np.nanmean(trial.worths))

    @property
    def seconds_left(self) -> float:
        """For trials, with enough kept back for the last fit."""
        refit = self.best.seconds / len(self.design.splits) if self.finished else 0
        return self.deadline.left - _REFIT_COST * refit

    def template(self, trial: _Trial) -> Any:
        return clone(self.estimator).set_params(**clone(trial.settings, safe=False))

    def _run(self, trials: list[_Trial], splits: range) -> None:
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

    def _is_hopeless(self, trial: _Trial) -> bool:
        """Behind the best on every split so far, and in the worse half of all."""
        own, peers = np.array(trial.worths), [t for t in self.trials if len(t.worths) >= self.early]
        usual = np.median([np.mean(peer.worths[: self.early]) for peer in peers])
        return bool((own < self.best.worths[: self.early]).all() and own.mean() < usual)

    def run(self, wave: list[_Trial]) -> None:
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
        trials, sign = self.trials, self.metric.sign
        columns: dict[str, Any] = {
            "trial": range(len(trials)),
            "state": [trial.state for trial in trials],
            "score": [sign * _mean(trial.worths) for trial in trials],
            "seconds": [trial.seconds for trial in trials],
        }
        for name in dict.fromkeys(name for trial in trials for name in trial.settings):
            values = [trial.settings.get(name) for trial in trials]
            is_plain = all(isinstance(value, int | float | None) for value in values)
            columns[f"{name}{'_' * (name in columns)}"] = (
                values if is_plain else list(map(str, values))
            )
        return pl.DataFrame(columns, strict=False)


def _mean(worths: list[float]) -> float:
    return float(np.nanmean(worths)) if np.isfinite(worths).any() else math.nan


def tune(
    estimator: Any,
    X: Any,
    y: Any,
    space: Any = None,
    budget: float | None = None,
    max_trials: int | None = None,
    *,
    cv: Any = FOLDS,
    metric: Any = None,
    groups: Any = None,
    time: Any = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    verbose: bool | None = None,
) -> Tuning:
    """Search the settings of any scikit-learn estimator, and refit it with the best.

    Args:
        estimator: What to tune.
        X: The table.
        y: The target.
        space: For each parameter, a list of values or a SciPy or Optuna distribution. With lists
            alone it is a grid, and otherwise Optuna searches it. Our estimators have their own.
        budget: Seconds, the last fit included. Another library's fit is not stopped once begun.
        max_trials: With neither limit, a whole grid is tried, or else 40 trials.
        cv: As in `compare`, but five folds unless given; and so are the other arguments.
    """
    check_values(budget=budget, max_trials=max_trials)
    deadline, models = Deadline(budget), {"estimator": estimator}
    data, (judge, *_), seed = read_arguments(
        models, X, y, metric, groups, time, n_jobs, random_state
    )
    proposer, design = (
        proposer_for(read_spaces(space, estimator), seed),
        design_from(cv, data, seed),
    )
    if len(design.splits) < _FEWEST_SPLITS:
        raise InputError(
            f"Allowing for the luck of choosing needs {_FEWEST_SPLITS} splits or more."
        )
    race = _Race(estimator, data, judge, design, seed, n_jobs, deadline)
    most = max_trials or (proposer.usual_trials if budget is None else 10**9)
    with (
        sending_once(),
        progress_bar("Tuning", min(most, proposer.usual_trials), shown=verbose) as progress,
    ):
        while (count := len(race.trials)) < most and race.seconds_left > 0:
            # The first trial goes alone, so that a short budget finishes one.
            asked = (proposer.ask() for _ in range(min(_WAVE if count else 1, most - count)))
            if not (wave := [_Trial(settings) for settings in asked if settings is not None]):
                break
            race.run(wave)
            for number, trial in enumerate(wave, count):
                proposer.tell(number, _mean(trial.worths))
            progress(len(wave))
    if not race.finished:
        failures = [trial.state for trial in race.trials if trial.state.startswith("failed")]
        raise InputError(f"Every trial {failures[0]}" if failures else too_short(budget))
    best, optimism = race.best, race.optimism()
    found = estimate(Evidence(np.array(best.worths), np.empty(0)), design.score_overlap)
    score = judge.sign * (found.mean - optimism)
    low, high = np.clip([score - found.reach, score + found.reach], *judge.bounds).tolist()
    (model,) = fit_all([Task(race.template(best), None, seed)], data, n_jobs)
    best_score = judge.sign * found.mean
    return Tuning(
        model, best.settings, race.table(), score, low, high, best_score, judge, design.description
    )


def too_short(budget: float | None) -> str:
    """The error for a budget in which nothing could be tried."""
    return f"A budget of {budget:g} s is too small for one fit on this table. Give more."
