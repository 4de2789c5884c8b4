"""One automatic search, from its first trial to its last fit. docs/search.md gives the plan."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from truewood.clock import Deadline, OutOfTimeError
from truewood.display import brief
from truewood.errors import InputError
from truewood.kernels.records import Floats
from truewood.resampling import cluster
from truewood.resampling.data import Data, Split
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import side_by_side
from truewood.search.blending import blend_of, contenders, loss_of, score_of
from truewood.search.families import Idea, Inventor, Size
from truewood.search.planning import LONGEST_TRIAL, efforts_within, inner_splits, with_every_class
from truewood.search.racing import TOO_SHORT
from truewood.search.trials import Attempt, Bench, Trial
from truewood.threads import thread_count

_WAVE = 6
"""Trials that run together. Without a budget it does not follow the threads, so that a seed gives
one result."""
_PLANNED_EFFORT, _MARGIN = 2.0, 0.85
_FIRST_RESERVE, _MOST_RESERVE, _SLACK = 0.5, 0.65, 0.02
"""Shares of the budget that are kept for the last fits."""


def _bagged(share: float, trial: Trial) -> list[tuple[float, Any]]:
    return [(share / len(trial.attempts), attempt.model) for attempt in trial.attempts]


class Expedition:
    """After `explore`, `members` is a usable blend; after `finish`, the best that time allowed."""

    def __init__(
        self,
        data: Data,
        outer: Split,
        metric: Metric,
        budget: float | None,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.data, self.metric, self._budget, self._n_jobs = data, metric, budget, n_jobs
        self.outer = with_every_class(outer, data, np.arange(len(data.truth)))
        self._deadline, client = Deadline(budget), cluster.active_client()
        self._slots = cluster.slots_of(client) if client else thread_count(n_jobs)
        splits = inner_splits(data, self.outer.train, budget, self._slots, seed)
        self._bench = Bench(splits, metric, seed)
        self._fold_size = Size.of(data)._replace(rows=int(np.mean([len(s.train) for s in splits])))
        self._growth = len(data.truth) / self._fold_size.rows
        self.tested_rows = np.concatenate([split.test for split in splits])
        self._tested = data.take(self.tested_rows)
        self._records: list[tuple[float, dict[str, Any]]] = []
        self._contenders: list[Trial] = []  # only these keep their models and outputs
        self._failure = ""
        self.blend: list[tuple[float, Trial]] = []
        self.members: list[tuple[float, Any]] = []
        self.finals: list[Any] = []
        self.interrupted = False

    @property
    def out_of_fold(self) -> Floats:
        """The blend's outputs for the `tested_rows`."""
        return np.sum([share * trial.outputs for share, trial in self.blend], axis=0)

    @property
    def _reading_seconds(self) -> float:
        """For encoding all the rows."""
        return self.blend[0][1].attempts[0].reading_seconds * self._growth

    def _seconds_for_trials(self, spare: float) -> float:
        """What is left, less what the blend so far would need for its last fits."""
        if not (self._budget and self.blend):
            return self._deadline.left - _FIRST_RESERVE * (self._budget or 0)
        costs = [
            trial.refit_seconds(self._growth) * min(_PLANNED_EFFORT, trial.efforts[1])
            for _, trial in self.blend
        ]
        fitting = max(sum(costs) / self._slots, *costs) / _MARGIN
        wanted = fitting + self._reading_seconds + spare + _SLACK * self._budget
        return self._deadline.left - min(wanted, _MOST_RESERVE * self._budget)

    def _enter(self, number: int, idea: Idea, attempts: list[Attempt]) -> None:
        outputs = np.concatenate([attempt.outputs for attempt in attempts])
        loss = loss_of(self.metric, self._tested, outputs)
        record = {
            "trial": number,
            "family": idea.family,
            "score": score_of(self.metric, self._tested, outputs),
            "share": 0.0,
            "seconds": sum(attempt.seconds for attempt in attempts),
            "settings": ", ".join(f"{name}={value}" for name, value in idea.settings.items()),
        }
        self._records.append((loss, record))
        self._contenders.append(Trial(number, idea, attempts, outputs, loss))

    def _run(self, wave: list[tuple[int, Idea]], seconds: float) -> None:
        folds, lock = range(len(self._bench.splits)), threading.Lock()
        found: dict[int, dict[int, Attempt]] = {number: {} for number, _ in wave}

        def note(job: tuple[int, Idea, int], result: Attempt | Exception) -> None:
            number, idea, fold = job
            if isinstance(result, Attempt):
                with lock:
                    found[number][fold] = result
                    if len(found[number]) == len(folds):
                        self._enter(number, idea, [found[number][at] for at in folds])
            elif not isinstance(result, OutOfTimeError):
                self._failure = str(result)

        longest = (self._budget or math.inf) * LONGEST_TRIAL / max(1, len(folds) / self._slots)
        attempt = partial(self._bench.attempt, Deadline(seconds), longest)
        jobs = [(number, idea, fold) for number, idea in wave for fold in folds]
        try:
            side_by_side(attempt, jobs, self.data, self._n_jobs, note)
        finally:
            if self._contenders:
                self._contenders = contenders(self._contenders)
                self.blend = blend_of(self._contenders, self.metric, self._tested)

    def _standing(self) -> str:
        if not self.blend:
            return ""
        score = brief(score_of(self.metric, self._tested, self.out_of_fold), 4)
        return f": {len(self._records)} trials, {self.metric.title} {score} in the search"

    def explore(
        self,
        families: Sequence[str],
        max_trials: int | None,
        spare: float,
        progress: Callable[[int, str], None],
    ) -> None:
        """Try ideas, but leave some `spare` seconds. Ctrl-C keeps what has been found."""
        inventor, shown = Inventor(families, self._bench.seed), 0
        size = max(_WAVE, self._slots) if self._budget else _WAVE
        try:
            while True:
                seconds = self._seconds_for_trials(spare)
                room = (max_trials or math.inf) - inventor.count
                is_late = inventor.count and seconds < self._fold_size.boosting_cost / 4
                parents = [(share, trial.idea) for share, trial in self.blend]
                if is_late or not (wave := inventor.ideas(int(min(size, room)), parents)):
                    break
                self._run(wave, seconds)
                done = int(self._budget - self._deadline.left) if self._budget else inventor.count
                progress(done - shown, self._standing())
                shown = done
        except KeyboardInterrupt:
            if not self.blend:
                raise
            self.interrupted = True
        if not self.blend:
            raise InputError(f"Every trial failed: {self._failure}" if self._failure else TOO_SHORT)
        self.finals = [trial.final(1.0) for _, trial in self.blend]
        self.members = [member for entry in self.blend for member in _bagged(*entry)]

    def finish(self) -> None:
        """Fit the members on all the rows. One that has no time keeps its folds' models."""
        if self.interrupted or self._deadline.left <= 0:
            return
        shares, trials = zip(*self.blend, strict=True)
        costs = np.array([trial.refit_seconds(self._growth) for trial in trials])
        seconds, limits = self._deadline.left - self._reading_seconds, [t.efforts for t in trials]
        efforts = efforts_within(
            _MARGIN * seconds, self._slots, np.array(shares), costs, np.array(limits)
        )
        self.finals = [
            t.final(effort or 1.0) for t, effort in zip(trials, efforts.tolist(), strict=True)
        ]
        longest_first = [self.finals[at] for at in np.argsort(-efforts * costs) if efforts[at]]
        refit, fitted = partial(self._bench.refit, self._deadline), dict[Any, Any]()
        try:
            side_by_side(refit, longest_first, self.data, self._n_jobs, fitted.__setitem__)
        except KeyboardInterrupt:
            self.interrupted = True
        self.members = []
        for share, trial, model in zip(shares, trials, map(fitted.get, self.finals), strict=True):
            self.members += _bagged(share, trial) if model is None else [(share, model)]

    def leaderboard(self) -> list[dict[str, Any]]:
        """The trials as plain data, best first."""
        shares = {trial.number: share for share, trial in self.blend}
        ranked = sorted(self._records, key=lambda entry: (entry[0], entry[1]["trial"]))
        return [record | {"share": shares.get(record["trial"], 0.0)} for _, record in ranked]
