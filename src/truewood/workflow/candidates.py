"""The models that `fit` weighs, and how it chooses among them."""

from typing import Any, NamedTuple

from truewood.estimators import boosting, forest, linear
from truewood.evaluation.comparison import Comparison
from truewood.resampling.metrics import METRICS, Metric


class Candidate(NamedTuple):
    """A kind of model."""

    title: str
    classifier: type
    regressor: type


CANDIDATES = {
    "linear": Candidate("The linear model", linear.LinearClassifier, linear.LinearRegressor),
    "forest": Candidate("The forest", forest.RandomForestClassifier, forest.RandomForestRegressor),
    "boosting": Candidate(
        "Boosting", boosting.GradientBoostingClassifier, boosting.GradientBoostingRegressor
    ),
}
"""The simplest first."""


def new_candidate(name: str, metric: Metric) -> Any:
    """An unfitted model with default settings, but for a loss that suits the metric."""
    if metric.for_classes:
        return CANDIDATES[name].classifier()
    if (name, metric.name) == ("boosting", "mae"):
        return CANDIDATES[name].regressor(loss="absolute_error")
    return CANDIDATES[name].regressor()


def best_candidate(evaluation: Comparison) -> str:
    """The one with the best mean score; of equals, the simplest."""
    choose = max if METRICS[evaluation.metric].higher_is_better else min
    return choose(CANDIDATES, key=lambda name: evaluation.score(name).mean)
