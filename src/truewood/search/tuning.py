"""Search the settings of any estimator, and allow for having chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from truewood.clock import Deadline
from truewood.display import Block, Displayed, formatter
from truewood.errors import InputError
from truewood.estimators.settings import check_values
from truewood.evaluation.arguments import read_arguments
from truewood.evaluation.significance import Evidence, estimate
from truewood.forks import require_threads
from truewood.progress import progress_bar
from truewood.resampling.cluster import sending_once
from truewood.resampling.designs import FOLDS
from truewood.resampling.given import design_from
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import Task, fit_all
from truewood.search.proposals import proposer_for
from truewood.search.racing import TOO_SHORT, Entrant, Race, mean_of
from truewood.search.spaces import read_spaces

_WAVE = 4
"""Trials that run together. It does not follow the threads, so that a seed gives one result."""
_FEWEST_SPLITS = 3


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

        require_threads()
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
            f"and {sum(s.startswith('failed') for s in states):,} failed; tested on {self.design}.",
        ]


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
    proposer = proposer_for(read_spaces(space, estimator), seed)
    design = design_from(cv, data, seed)
    if len(design.splits) < _FEWEST_SPLITS:
        raise InputError(
            f"Allowing for the luck of choosing needs {_FEWEST_SPLITS} splits or more."
        )
    race = Race(estimator, data, judge, design, seed, n_jobs, deadline)
    most = max_trials or (proposer.usual_trials if budget is None else 10**9)
    with (
        sending_once(),
        progress_bar("Tuning", min(most, proposer.usual_trials), shown=verbose) as progress,
    ):
        while (count := len(race.trials)) < most and race.seconds_left > 0:
            # The first trial goes alone, so that a short budget finishes one.
            asked = (proposer.ask() for _ in range(min(_WAVE if count else 1, most - count)))
            if not (wave := [Entrant(settings) for settings in asked if settings is not None]):
                break
            race.run(wave)
            for number, trial in enumerate(wave, count):
                proposer.tell(number, mean_of(trial.worths))
            progress(len(wave))
    if not race.finished:
        failures = [trial.state for trial in race.trials if trial.state.startswith("failed")]
        raise InputError(f"Every trial {failures[0]}" if failures else TOO_SHORT)
    best, optimism = race.best, race.optimism()
    found = estimate(Evidence(np.array(best.worths), np.empty(0)), design.score_overlap)
    score = judge.sign * (found.mean - optimism)
    low, high = np.clip([score - found.reach, score + found.reach], *judge.bounds).tolist()
    (model,) = fit_all([Task(race.template(best), None, seed)], data, n_jobs)
    best_score = judge.sign * found.mean
    return Tuning(
        model, best.settings, race.table(), score, low, high, best_score, judge, design.description
    )
