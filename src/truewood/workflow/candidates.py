"""The models that `fit` weighs."""

from typing import Any, NamedTuple

from truewood.estimators import boosting, forest, linear
from truewood.resampling.metrics import Metric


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
