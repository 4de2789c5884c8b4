"""scikit-learn's scorers, as metrics."""

import math
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray
from sklearn import metrics

from truewood.errors import InputError
from truewood.resampling.metrics import METRICS, Metric, metric_named

_PLAIN_NAMES = {
    "roc_auc": "auc",
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_error": "rmse",
    "neg_root_mean_squared_log_error": "rmsle",
}


@dataclass(frozen=True)
class Scorer(Metric):
    """A metric that asks the fitted model itself, as `function(model, X, y)`."""

    function: Any = field(default=None, kw_only=True)

    def score_model(self, model: Any, X: Any, y: NDArray[Any]) -> float:
        """The score, with a loss as a positive number."""
        return self.sign * float(self.function(model, X, y))

    def baseline(self, labels: NDArray[Any]) -> Any:
        """The baseline of the plain metric that the scorer's name suggests."""
        alike = [
            name for name in ("precision", "recall", "f1") if name in self.name and len(labels)
        ]
        default = (
            "mae"
            if "absolute" in self.name and not len(labels)
            else "brier"
            if len(labels)
            else "rmse"
        )
        return METRICS[alike[0] if alike else default].baseline(labels)


def plain_metric(name: str, *, for_classes: bool) -> Metric:
    """A metric that has a plain name, and suits the kind of model."""
    if (metric := metric_named(name)).for_classes != for_classes:
        raise InputError(
            f"{metric.title} is not a metric for {'classifiers' if for_classes else 'regressors'}."
        )
    return metric


def as_metric(given: Any, *, for_classes: bool) -> Metric:
    """A plain name, the name of one of scikit-learn's scorers, or a scorer."""
    if isinstance(given, str):
        given = _PLAIN_NAMES.get(given, given)
    if isinstance(given, str) and (
        given.lower() in METRICS or given not in metrics.get_scorer_names()
    ):
        return plain_metric(given, for_classes=for_classes)
    if not (isinstance(given, str) or callable(given)):
        raise InputError(f"A metric must be a name or a scikit-learn scorer. Got {given!r}.")
    try:
        scorer = metrics.check_scoring(None, given)
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None
    # A scorer's repr is the one public place that gives its function and its direction.
    described = repr(scorer).removeprefix("make_scorer(")
    is_made = described != repr(scorer)
    name = (
        given.removeprefix("neg_")
        if isinstance(given, str)
        else described.partition(",")[0]
        if is_made
        else getattr(given, "__name__", "score")
    )
    higher_is_better = "greater_is_better=False" not in described
    reads: Any = "labels" if for_classes else "numbers"
    return Scorer(
        name, name, reads, higher_is_better, bounds=(-math.inf, math.inf), function=scorer
    )
