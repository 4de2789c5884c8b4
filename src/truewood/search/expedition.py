"""One automatic search, from its first trial to its last fit. docs/search.md gives the plan."""

import itertools
import math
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
from truewood.resampling.designs import FOLDS, folded, forward
from truewood.resampling.metrics import Metric
from truewood.resampling.runner import side_by_side
from truewood.resampling.validation import validation_roles
from truewood.search.blending import blend_of, loss_of, score_of
from truewood.search.families import Idea, Size, offspring, portfolio
from truewood.search.trials import Attempt, Bench, Trial
from truewood.search.tuning import too_short
from truewood.tables.matrix import Positions
from truewood.threads import thread_count

_HELD_SHARE, _MOST_HELD_ROWS, _FEWEST_ROWS_TO_HOLD_ANY = 0.15, 10_000, 10
_ENOUGH_TESTED_ROWS, _TESTED_ROWS_WITHOUT_A_BUDGET = 150_000, 4000
_TRIALS_WORTH_MORE_FOLDS = 60
_WAVE = 6
_LONGEST_TRIAL, _SHARE_FOR_TRIALS_AT_LEAST = 0.3, 0.35
_PLANNED_EFFORT, _MARGIN = 2.0, 0.85


def _with_every_class(split: Split, data: Data) -> Split:
    """A class that would be missing from training gives one row to it."""
    if not data.class_count:
        return split
    firsts = np.unique(data.truth, return_index=True)[1]
    moved = firsts[np.bincount(data.truth[split.train], minlength=data.class_count) == 0]
    return (
        Split(np.union1d(split.train, moved), split.test[~np.isin(split.test, moved)])
        if len(moved)
        else split
    )


def held_out(data: Data, seed: int) -> Split:
    """The rows that the search may use, and those that are kept to score it."""
    rows = len(data.truth)
    share = min(max(_HELD_SHARE, 2 / rows), _MOST_HELD_ROWS / rows) * (
        rows >= _FEWEST_ROWS_TO_HOLD_ANY
    )
    if not share:
        return Split(np.arange(rows), np.arange(0))
    roles = validation_roles(share, data.truth, data.groups, data.moments, seed)
    test = np.flatnonzero(roles < 0)
    # Its interval rests on runs of the test rows, which must be stretches of time or else mixed.
    order = (
        np.random.default_rng(seed).permutation(len(test))
        if data.moments is None
        else data.moments[test].argsort(kind="stable")
    )
    return Split(np.flatnonzero(roles > 0), test[order])


class Expedition:
    """After `explore`, `members` is a usable blend; after `finish`, the best that time allowed."""

    def __init__(
        self,
        data: Data,
        outer: Split,
        metric: Metric,
        families: Sequence[str],
        budget: float | None,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.data, self.outer, self.metric = data, _with_every_class(outer, data), metric
        self._families, self._budget, self._seed, self._n_jobs = families, budget, seed, n_jobs
        self._deadline, client = Deadline(budget), cluster.active_client()
        self._slots = cluster.slots_of(client) if client else thread_count(n_jobs)
        self._size = Size.of(data)._replace(rows=len(self.outer.train))
        self._bench = Bench(self._inner_splits(), metric, seed)
        self.tested_rows: Positions = np.concatenate([split.test for split in self._bench.splits])
        self._tested = data.take(self.tested_rows)
        self.trials: list[Trial] = []
        self.blend: list[tuple[float, Trial]] = []
        self.members: list[tuple[float, Any]] = []
        self.finals: list[Any] = []
        self.interrupted, self._failure = False, ""

    def _inner_splits(self) -> list[Split]:
        """As many folds as the budget can afford for a fair number of trials, on as many rows."""
        rows, budget = self.outer.train, self._budget or math.inf
        affordable = (
            int(len(rows) * budget * _LONGEST_TRIAL / self._size.boosting_cost)
            if self._budget
            else len(rows)
        )
        if max(affordable, _TESTED_ROWS_WITHOUT_A_BUDGET) < len(rows):
            kept = max(affordable, _TESTED_ROWS_WITHOUT_A_BUDGET)
            rows = np.sort(np.random.default_rng(self._seed).choice(rows, kept, replace=False))
        some = self.data._replace(X=None).take(rows)
        design = (
            folded(some, self._seed, repeats=1)
            if some.moments is None
            else forward(some.moments, some.groups, FOLDS)
        )
        enough = _ENOUGH_TESTED_ROWS if self._budget else _TESTED_ROWS_WITHOUT_A_BUDGET
        folds = min(
            budget * self._slots / self._size.boosting_cost / _TRIALS_WORTH_MORE_FOLDS,
            FOLDS * enough / len(rows),
        )
        splits = (
            _with_every_class(Split(rows[a], rows[b]), self.data) for a, b in design.splits[::-1]
        )
        if not (usable := [split for split in splits if len(split.test)]):
            raise InputError("Every row has a class of its own, which leaves nothing to test on.")
        return usable[: max(1, round(folds))]

    @property
    def _growth(self) -> float:
        return len(self.data.truth) / float(np.mean([len(s.train) for s in self._bench.splits]))

    @property
    def _reading_seconds(self) -> float:
        """For encoding all the rows."""
        return self.trials[0].attempts[0].reading_seconds * self._growth if self.trials else 0.0

    def _seconds_for_trials(self, spare: float) -> float:
        """What is left, less what the blend so far would need for its last fits."""
        if not self._budget:
            return math.inf
        costs = [
            t.refit_seconds(self._growth) * min(_PLANNED_EFFORT, t.efforts[1])
            for _, t in self.blend
        ]
        wanted = max(sum(costs) / self._slots, *costs, 0) / _MARGIN + 0.02 * self._budget + spare
        wanted += self._reading_seconds
        most = (1 - _SHARE_FOR_TRIALS_AT_LEAST) * self._budget
        return self._deadline.left - (min(wanted, most) if costs else 0.5 * self._budget)

    def _run(
        self, wave: list[tuple[int, Idea]], seconds: float, progress: Callable[..., None]
    ) -> None:
        folds, found = range(len(self._bench.splits)), dict[tuple[int, int], Attempt]()

        def note(job: tuple[int, Idea, int], result: Attempt | Exception) -> None:
            number, idea, fold = job
            if not isinstance(result, Attempt):
                self._failure = self._failure if isinstance(result, OutOfTimeError) else str(result)
                return
            found[number, fold] = result
            if all((number, at) in found for at in folds) and (
                first := found.pop((number, 0), None)
            ):
                attempts = [first, *(found[number, at] for at in folds[1:])]
                outputs = np.concatenate([attempt.outputs for attempt in attempts])
                self.trials.append(
                    Trial(
                        number, idea, attempts, outputs, loss_of(self.metric, self._tested, outputs)
                    )
                )

        longest = (self._budget or math.inf) * _LONGEST_TRIAL / max(1, len(folds) / self._slots)
        attempt = partial(self._bench.attempt, Deadline(seconds), longest)
        try:
            side_by_side(
                attempt,
                [(*entry, fold) for entry in wave for fold in folds],
                self.data,
                self._n_jobs,
                note,
            )
        finally:
            if trials := sorted(self.trials, key=lambda trial: trial.number):
                self.trials, self.blend = trials, blend_of(trials, self.metric, self._tested)
        if self.trials:
            score = brief(score_of(self.metric, self._tested, self.out_of_fold), 4)
            progress(f": {len(self.trials)} trials, {self.metric.title} {score} in the search")

    def explore(
        self, max_trials: int | None, spare: float, progress: Callable[[int, str], None]
    ) -> None:
        """Try the portfolio, and then the blend's offspring, leaving some `spare` seconds. Ctrl-C
        keeps what has been found."""
        random, seen, count, shown = np.random.default_rng(self._seed), set(), 0, 0
        waiting = [idea for idea in portfolio() if idea.family in self._families]

        def report(note: str) -> None:
            nonlocal shown
            done = int(self._budget - self._deadline.left) if self._budget else count
            progress(done - shown, note)
            shown = done

        try:
            while count < (max_trials or math.inf) and (
                seconds := self._seconds_for_trials(spare)
            ) > self._size.boosting_cost / 4 * bool(count):
                size = max(_WAVE, self._slots) if self._budget else _WAVE
                children = offspring([(s, t.idea) for s, t in self.blend], self._families, random)
                fresh = (
                    i
                    for i in itertools.chain(waiting, itertools.islice(children, 10 * size))
                    if repr(i) not in seen
                )
                wave = []
                for idea in itertools.islice(
                    fresh, int(min(size, (max_trials or math.inf) - count))
                ):
                    seen.add(repr(idea))
                    wave.append((count := count + 1, idea))
                if not wave:
                    break
                self._run(wave, seconds, report)
        except KeyboardInterrupt:
            if not self.trials:
                raise
            self.interrupted = True
        if not self.trials:
            raise InputError(
                f"Every trial failed: {self._failure}" if self._failure else too_short(self._budget)
            )
        self.finals = [trial.final(1.0) for _, trial in self.blend]
        self.members = [member for entry in self.blend for member in _bagged(*entry)]

    @property
    def out_of_fold(self) -> Floats:
        """The blend's outputs for the `tested_rows`."""
        return np.sum([share * trial.outputs for share, trial in self.blend], axis=0)

    def _efforts(self) -> list[float]:
        """Each member's effort in its last fit: as much as fits, or 0 if its least does not."""
        least, most = np.transpose([trial.efforts for _, trial in self.blend])
        costs = np.array([trial.refit_seconds(self._growth) for _, trial in self.blend])
        seconds, wanted = (
            _MARGIN * (self._deadline.left - self._reading_seconds),
            np.ones(len(costs), bool),
        )
        while wanted.any():
            for level in np.geomspace(most.max(), least.min(), 20):
                efforts = (
                    np.clip(level, least, np.minimum(most, np.maximum(seconds / costs, least)))
                    * wanted
                )
                loads = np.zeros(self._slots)
                for cost in sorted(efforts * costs, reverse=True):
                    loads[loads.argmin()] += cost
                if loads.max() <= seconds * 1.001:
                    return efforts.tolist()
            shares = np.array([share for share, _ in self.blend])
            wanted[np.where(wanted, shares / costs, np.inf).argmin()] = False
        return [0.0] * len(costs)

    def finish(self) -> None:
        """Fit the members on all the rows. One that has no time keeps its folds' models."""
        if self.interrupted or self._deadline.left <= 0:
            return
        fitted: dict[int, Any] = {}
        try:
            pairs = list(zip(self.blend, self._efforts(), strict=True))
            self.finals = [trial.final(effort or 1.0) for (_, trial), effort in pairs]
            costs = [trial.refit_seconds(1) * effort for (_, trial), effort in pairs]
            jobs = [self.finals[at] for at in np.argsort(costs)[::-1] if costs[at]]
            side_by_side(
                partial(self._bench.refit, self._deadline),
                jobs,
                self.data,
                self._n_jobs,
                lambda job, model: fitted.update({id(job): model}),
            )
        except KeyboardInterrupt:
            self.interrupted = True
        self.members = []
        for (share, trial), final in zip(self.blend, self.finals, strict=True):
            model = fitted.get(id(final))
            self.members += _bagged(share, trial) if model is None else [(share, model)]

    def leaderboard(self) -> list[dict[str, Any]]:
        """The trials as plain data, best first."""
        shares = {trial: share for share, trial in self.blend}
        return [
            {
                "trial": trial.number,
                "family": trial.idea.family,
                "score": score_of(self.metric, self._tested, trial.outputs),
                "share": shares.get(trial, 0.0),
                "seconds": sum(attempt.seconds for attempt in trial.attempts),
                "settings": ", ".join(
                    f"{key}={value}" for key, value in trial.idea.settings.items()
                ),
            }
            for trial in sorted(self.trials, key=lambda trial: trial.loss)
        ]


def _bagged(share: float, trial: Trial) -> list[tuple[float, Any]]:
    return [(share / len(trial.attempts), attempt.model) for attempt in trial.attempts]
