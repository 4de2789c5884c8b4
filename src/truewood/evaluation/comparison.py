"""Models' scores on shared splits, and the verdicts that follow from them."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, formatter, known
from truewood.errors import InputError, check_choice, suggestion
from truewood.evaluation.significance import Estimate, Evidence, estimate, holm, stretch
from truewood.files import FilePath
from truewood.forks import require_threads
from truewood.resampling.metrics import METRICS, Metric

BASELINE = "baseline"
LEVEL = 0.05
_BASELINE_INFLATION = 1.5
"""Against a baseline, scores of labels or of ranks name about twice too many false winners unless
the variance is raised by this much."""
_FEWEST_DISAGREEMENTS = 10
_UNSEEN_CASES = 3
"""What has not happened in n rows may yet happen in 3 of every n: the rule of three."""
_WILDEST_SKEWNESS = 0.9

Outcome = Literal["better", "worse", "equivalent", "undecided"]


class Score(NamedTuple):
    """A mean score and its 95% interval, whose ends are NaN if these rows cannot give one."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    """`difference` is the first model's score less the second's, and `low` and `high` are its own
    95% interval. `p_value` and `outcome` also allow for the other pairs that were compared."""

    first: str
    second: str
    outcome: Outcome
    difference: float
    low: float
    high: float
    p_value: float
    sentence: str = field(repr=False)

    def __str__(self) -> str:
        return self.sentence

    def plot(self, ax: Any = None) -> Any:
        """The difference and its interval, as a matplotlib figure."""
        from truewood.pictures import scores

        return scores.differences(ax, [self], "score")


@dataclass(frozen=True)
class Record:
    """One model's results. `significance` explains `replicates`, `class_effects` and `skewness`."""

    scores: list[float]
    companions: dict[str, float]
    replicates: list[float]
    class_effects: list[float]
    skewness: float = 0.0
    disagreements: dict[str, int] = field(default_factory=dict)  # rows labelled otherwise, by model

    @property
    def evidence(self) -> Evidence:
        """The record as `estimate` takes it."""
        return Evidence(np.array(self.replicates, float), np.array(self.class_effects))


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """Every model was trained and tested on the same splits, which `design` describes.

    Attributes:
        failures: For each model that could not be fitted or scored, the error.
        interrupted: Whether the run was stopped early, and has only the splits that were finished.
    """

    metric: str
    design: str
    overlap: float
    records: dict[str, Record]
    score_overlap: float | None = None  # in place of `overlap`, for one model's own interval
    cases: int = 0  # the test rows on which the score rests
    margin: float | None = None
    failures: dict[str, str] = field(default_factory=dict)
    interrupted: bool = False
    seed: int | None = None
    scorer: Metric | None = None  # the metric, if it has no plain name
    others: dict[str, "Comparison"] = field(default_factory=dict)

    @property
    def judge(self) -> Metric:
        """The metric itself."""
        return self.scorer or METRICS[self.metric]

    def by(self, metric: str) -> "Comparison":
        """The same fits, judged by another of the metrics that were asked for."""
        every = {self.metric: self, **self.others}
        if metric not in every:
            raise InputError(f"{metric!r} was not asked for. {suggestion(metric, list(every))}")
        return every[metric]

    def _record(self, model: str) -> Record:
        if model in self.failures:
            raise InputError(f"{model!r} has no scores, because it failed: {self.failures[model]}")
        if model not in self.records:
            raise InputError(
                f"There is no model {model!r}. {suggestion(model, list(self.records))}"
            )
        return self.records[model]

    def estimate(self, first: str, second: str | None = None) -> Estimate:
        """The distribution of a model's score, or of its score less another's."""
        evidence = self._record(first).evidence
        if second is None:
            return estimate(
                evidence, self.overlap if self.score_overlap is None else self.score_overlap
            )
        inflated = BASELINE in (first, second) and self.judge.reads in ("labels", "ranks")
        gaps = evidence.minus(self._record(second).evidence)
        return estimate(gaps, self.overlap, _BASELINE_INFLATION if inflated else 1.0)

    def score(self, model: str) -> Score:
        """A model's mean score, and the interval for its score on more data like this."""
        found, skewness, judge = self.estimate(model), self._record(model).skewness, self.judge
        if abs(skewness) > _WILDEST_SKEWNESS and not judge.for_classes:
            return Score(found.mean, math.nan, math.nan)
        low = found.mean - found.reach * stretch(-skewness, self.metric)
        high = found.mean + found.reach * stretch(skewness, self.metric)
        if judge.for_classes and self.cases and not self.scorer:
            unseen = _UNSEEN_CASES / self.cases
            low, high = (
                (min(low, 1 - unseen), high) if judge.higher_is_better else (low, max(high, unseen))
            )
        return Score(found.mean, max(low, judge.bounds[0]), min(high, judge.bounds[1]))

    def _rarely_disagree(self, first: str, second: str) -> bool:
        return self._record(first).disagreements.get(second, math.inf) < _FEWEST_DISAGREEMENTS

    @cached_property
    def _p_values(self) -> dict[frozenset[str], float]:
        pairs = list(itertools.combinations(self.records, 2))
        own = [
            1.0 if self._rarely_disagree(*pair) else self.estimate(*pair).p_value for pair in pairs
        ]
        return dict(zip(map(frozenset, pairs), holm(own), strict=True))

    def verdict(self, first: str, second: str, margin: float | None = None) -> Verdict:
        """Whether `first` is really better than `second`, at the 5% level.

        They are equivalent if their difference is surely within `margin`, or the comparison's.
        """
        gap, margin = self.estimate(first, second), self.margin if margin is None else margin
        p_value, reason = self._p_values.get(frozenset((first, second)), 1.0), ""
        if self._rarely_disagree(first, second):
            # The splits all see the same few rows, so their spread says nothing of other rows.
            count = self._record(first).disagreements[second]
            gap = gap._replace(error=max(gap.error, math.sqrt(count + _UNSEEN_CASES) / self.cases))
            reason = f" They disagree on only {count} of the rows: too few disagreements to go by."
        elif gap.p_value < LEVEL <= p_value:
            reason = f" Among {len(self._p_values)} comparisons, a gap like that can be luck."
        outcome: Outcome = "undecided"
        if margin is not None and gap.mass_within(margin) >= 1 - LEVEL:
            outcome, reason = "equivalent", f" That is within the margin of {margin:g}."
        elif p_value < LEVEL:
            outcome, reason = "better" if gap.mean * self.judge.sign > 0 else "worse", ""
        low, high = gap.mean - gap.reach, gap.mean + gap.reach
        sentence = self._sentence(first, second, outcome, gap) + reason
        return Verdict(first, second, outcome, gap.mean, low, high, p_value, sentence)

    def _sentence(self, first: str, second: str, outcome: Outcome, gap: Estimate) -> str:
        opening = {
            "better": f"{first} is better than {second}",
            "worse": f"{first} is worse than {second}",
            "equivalent": f"{first} is as good as {second}",
            "undecided": f"These rows cannot tell {first} from {second}",
        }[outcome]
        number, size = formatter(2 * gap.reach, gap.mean), abs(gap.mean)
        return (
            f"{opening}: {first}'s {self.judge.title} is {number(size)} "
            f"{'lower' if gap.mean < 0 else 'higher'} (95% interval {number(size - gap.reach)} to "
            f"{number(size + gap.reach)})."
        )

    @property
    def ranking(self) -> list[str]:
        """The models, best first. Equals stay in the order in which they were given."""
        return sorted(self.records, key=lambda name: -self.judge.sign * self.estimate(name).mean)

    @property
    def verdicts(self) -> list[Verdict]:
        """A verdict for each pair, with the higher ranked first."""
        return [self.verdict(*pair) for pair in itertools.combinations(self.ranking, 2)]

    @property
    def scores(self) -> pl.DataFrame:
        """A row per model and split."""
        rows = [
            (name, *scored)
            for name, record in self.records.items()
            for scored in enumerate(record.scores)
        ]
        return pl.DataFrame(
            rows, {"model": pl.String, "split": pl.Int64, "score": pl.Float64}, orient="row"
        )

    @property
    def summary(self) -> pl.DataFrame:
        """A row per model: the spread of its scores, and the 95% interval of their mean."""
        require_threads()
        score = pl.col("score").drop_nans()
        spread = self.scores.group_by("model", maintain_order=True).agg(
            mean=score.mean(),
            sd=score.std(),
            min=score.min(),
            q25=score.quantile(0.25, "linear"),
            median=score.median(),
            q75=score.quantile(0.75, "linear"),
            max=score.max(),
        )
        _, lows, highs = zip(*map(self.score, self.records), strict=True)
        return spread.with_columns(
            low=pl.Series(lows).fill_nan(None), high=pl.Series(highs).fill_nan(None)
        )

    def plot(self, kind: str = "violins", ax: Any = None) -> Any:
        """A matplotlib figure: the scores as "violins" or "histograms", or the best model's
        "differences" from the others."""
        from truewood.pictures import scores

        check_choice(kind, ["violins", "histograms", "differences"], "kind of plot")
        best, *rest = ranking = self.ranking
        if kind == "differences":
            return scores.differences(ax, [self.verdict(best, o) for o in rest], self.judge.title)
        every = {name: self.records[name].scores for name in ranking}
        return getattr(scores, kind)(ax, every, self.judge.caption, BASELINE)

    def report(self, path: FilePath) -> None:
        """Write the verdicts and their pictures as one HTML file."""
        from truewood.evaluation.reporting import report_comparison

        report_comparison(self, path)

    @property
    def notes(self) -> list[str]:
        """What went wrong, if anything."""
        notes = [f"{name} failed: {error}" for name, error in self.failures.items()]
        notes += [NO_INTERVAL] * any(math.isnan(self.score(name).low) for name in self.records)
        return notes + [_INTERRUPTED] * self.interrupted

    def tabulated(self) -> list[list[str]]:
        """Headings, then each model's scores as text, best first."""
        scores = {name: self.score(name) for name in self.ranking}
        best = self.ranking[0]
        number = formatter(2 * self.estimate(best).reach, scores[best].mean)
        beside = list(self.records[best].companions)
        table = [
            [
                "model",
                self.judge.title,
                "95% interval",
                *(METRICS[m].title if m in METRICS else m for m in beside),
            ]
        ]
        for name, (mean, low, high) in scores.items():
            others = (self.records[name].companions[metric] for metric in beside)
            interval = "none" if math.isnan(low) else f"{number(low)} to {number(high)}"
            table.append(
                [
                    name,
                    number(mean),
                    interval,
                    *("" if math.isnan(v) else formatter(0, v)(v) for v in others),
                ]
            )
        return table

    def _blocks(self) -> list[Block]:
        best, *rest = self.ranking
        return [
            "\n".join(str(self.verdict(best, other)) for other in rest),
            self.tabulated(),
            f"Tested on {self.design}; {self.judge.direction}.",
            *self.notes,
        ]

    def against_baseline(self, model: str, optimism: float = 0.0) -> dict[str, Any]:
        """A model's score, less any optimism, and its verdict against guessing, as plain data."""
        verdict, shift = self.verdict(model, BASELINE), self.judge.sign * optimism
        mean, low, high = (known(np.clip(v - shift, *self.judge.bounds)) for v in self.score(model))
        companions = self.records[model].companions
        return {
            "metric": self.metric,
            "score": mean,
            "low": low,
            "high": high,
            "other_scores": {
                name: value for name, value in companions.items() if not math.isnan(value)
            },
            "baseline": self.score(BASELINE).mean,
            "outcome": verdict.outcome,
            "difference": verdict.difference - shift,
            "difference_low": verdict.low - shift,
            "difference_high": verdict.high - shift,
            "p_value": verdict.p_value,
        }

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain data: what `truewood compare --json` prints."""
        return {
            "metric": self.metric,
            "design": self.design,
            "summary": self.summary.fill_nan(None).to_dicts(),
            "verdicts": [vars(verdict) for verdict in self.verdicts],
            "failures": self.failures,
            "interrupted": self.interrupted,
        }

    @classmethod
    def from_fields(cls, data: dict[str, Any]) -> "Comparison":
        """The inverse of `dataclasses.asdict`, for a comparison on one plain metric."""
        records = {name: Record(**fields) for name, fields in data["records"].items()}
        return cls(**{**data, "records": records})


NO_INTERVAL = "A single row's error outweighs all the rest, so these rows can give no interval."
ONE_OF_SEVERAL = (
    "The gain's own interval leaves out 0, but several models were compared, and among so many "
    "comparisons a gap like that can be luck."
)
_INTERRUPTED = "The run was interrupted, and only the finished splits count."


def is_one_of_several(result: dict[str, Any]) -> bool:
    """Whether what `against_baseline` gave is undecided only for the other pairs' sake."""
    ends = np.sign([result["difference_low"], result["difference_high"]])
    # A p-value of 1 is that of models which hardly ever disagree.
    return result["outcome"] == "undecided" and bool(ends.prod() > 0) and result["p_value"] < 1
