"""What `fit` returns: an estimator that reads raw tables, and the verdict on it."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, known
from truewood.evaluation.comparison import BASELINE, Comparison
from truewood.files import FilePath
from truewood.finding import Finding
from truewood.search.auto import Auto
from truewood.workflow.insights import Insights
from truewood.workflow.predicting import Predictor
from truewood.workflow.script import script_of
from truewood.workflow.wording import describe


def _unlogged_exactly(logged: float) -> float:
    """The shortest decimal with this log(1 + x): 100, where expm1 gives 100.00000000000003."""
    rough = float(np.expm1(logged))
    decimals = (float(f"{rough:.{digits}g}") for digits in range(1, 17))
    return next((value for value in decimals if np.log1p(value) == logged), rough)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Predictor, Displayed):
    """Print it for the verdict in plain words.

    Attributes:
        estimator: The chosen candidate, fitted on all the rows.
        rows: How many rows it was fitted on.
        evaluation: The candidates' scores, and the baseline's, on rows that none had seen.
        seed_sd: The standard deviation of a split's score when only the model's seed changes.
        findings: What the user should know about the table.
        name: Which candidate the estimator is: "linear", "forest" or "boosting"; or "search".
        optimism: What the headline takes off its score for its having been chosen.
        insights: What the report shows of the model's insides. Files of formats 1 and 2 have none.
    """

    rows: int
    evaluation: Comparison
    seed_sd: float
    findings: list[Finding]
    name: str = "forest"
    optimism: float = 0.0
    insights: Insights | None = None

    def predictions(self, table: pl.DataFrame, level: float | None = None) -> pl.DataFrame:
        """For rows that have been conformed; with the ends of intervals, if they have a `level`."""
        found = super().predictions(table, level)
        if level is None or not self.log_target:
            return found
        # An end that missed a cap by rounding would miss every row at that cap.
        bounds = self.estimator.spread_.extras["bounds"]
        exact = {float(np.expm1(bound)): _unlogged_exactly(bound) for bound in bounds}
        return found.with_columns(pl.col("low", "high").replace(exact))

    def plot(self, kind: str = "violins", ax: Any = None) -> Any:
        """A matplotlib figure of the candidates' scores: see `Comparison.plot`."""
        return self.evaluation.plot(kind, ax)

    def report(self, path: FilePath) -> None:
        """Write the verdict, its evidence and what the model has learned, as one HTML file."""
        from truewood.workflow.reporting import report_model

        report_model(self, path)

    def _search(self) -> dict[str, Any]:
        if not isinstance(auto := self.estimator, Auto):
            return {}
        shares = Counter[str]()
        for family, _, share in auto.recipe_:
            shares[family] += share
        return {
            "blend": dict(shares.most_common()),
            "leaderboard": auto.trials_,
            "script": script_of(auto, self.target, log_target=self.log_target),
        }

    def to_dict(self) -> dict[str, Any]:
        """The verdict as plain data: what `truewood fit --json` prints."""
        evaluation = self.evaluation
        return {
            "target": self.target,
            "rows": self.rows,
            "columns": self.estimator.schema.names,
            "task": self.task,
            "classes": self.classes_.tolist() if self.task == "classification" else None,
            "design": evaluation.design,
            "model": self.name,
            **evaluation.against_baseline(self.name, self.optimism),
            "optimism": self.optimism,
            "seed_sd": known(self.seed_sd),
            "candidates": {
                name: evaluation.score(name).mean for name in evaluation.records if name != BASELINE
            },
            **self._search(),
            "failures": evaluation.failures,
            "findings": [asdict(finding) for finding in self.findings],
        }

    def _blocks(self) -> list[Block]:
        return describe(self.to_dict())
