"""Models' scores on shared splits, and the verdicts that follow from them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from truewood.errors import InputError, suggestion
from truewood.evaluation.significance import Estimate, Evidence, estimate
from truewood.resampling.metrics import METRICS

BASELINE = "baseline"
_PROPER_SCORES = ("brier", "log_loss")
_BASELINE_INFLATION = 1.5
"""Against a baseline, scores of labels or of ranks name about twice too many false winners unless
the variance is raised by this much."""


@dataclass(frozen=True)
class Verdict:
    """`difference` is the first model's score less the second's, with its 95% interval."""

    first: str
    second: str
    outcome: Literal["better", "worse", "undecided"]
    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Record:
    """One model's results. `significance.Evidence` explains the last two lists."""

    scores: list[float]
    companions: dict[str, float]
    replicates: list[float]
    class_effects: list[float]

    @property
    def evidence(self) -> Evidence:
        """The record as `estimate` takes it."""
        return Evidence(np.array(self.replicates, float), np.array(self.class_effects))


@dataclass(frozen=True, repr=False)
class Comparison:
    """Every model was trained and tested on the same splits, which `design` describes."""

    metric: str
    design: str
    overlap: float
    records: dict[str, Record]

    def _record(self, model: str) -> Record:
        if model not in self.records:
            raise InputError(
                f"There is no model {model!r}. {suggestion(model, list(self.records))}"
            )
        return self.records[model]

    def score(self, model: str) -> Estimate:
        """A model's mean score, and the interval for its score on more data like this."""
        found, (floor, ceiling) = (
            estimate(self._record(model).evidence, self.overlap),
            METRICS[self.metric].bounds,
        )
        return found._replace(low=max(found.low, floor), high=min(found.high, ceiling))

    def verdict(self, first: str, second: str) -> Verdict:
        """Whether `first` is really better than `second`, at the 5% level."""
        metric = METRICS[self.metric]
        inflated = (
            BASELINE in (first, second) and metric.for_classes and metric.name not in _PROPER_SCORES
        )
        gaps = self._record(first).evidence.minus(self._record(second).evidence)
        gap = estimate(gaps, self.overlap, _BASELINE_INFLATION if inflated else 1.0)
        if gap.low <= 0 <= gap.high:
            return Verdict(first, second, "undecided", *gap)
        return Verdict(
            first, second, "better" if (gap.mean > 0) == metric.higher_is_better else "worse", *gap
        )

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
        _, lows, highs, _ = zip(*map(self.score, self.records), strict=True)
        return spread.with_columns(low=pl.Series(lows), high=pl.Series(highs))

    def __repr__(self) -> str:
        return f"{METRICS[self.metric].title} on {self.design}\n{self.summary}"

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Comparison":
        """The inverse of `dataclasses.asdict`."""
        return cls(
            **{
                **data,
                "records": {name: Record(**fields) for name, fields in data["records"].items()},
            }
        )
