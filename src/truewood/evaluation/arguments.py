"""Check the arguments that comparisons and seed studies share."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils import get_tags

from truewood.errors import InputError, listing
from truewood.estimators.base import draw_seed
from truewood.estimators.composite import is_estimator, read_data
from truewood.estimators.settings import check_values
from truewood.limits import MOST_ROWS_TIMES_CLASSES, check_limit
from truewood.resampling.data import Data
from truewood.resampling.metrics import METRICS, Metric
from truewood.resampling.scorers import as_metric


def _are_classifiers(models: Mapping[str, Any], metrics: list[Any]) -> bool:
    for name, model in models.items():
        if not is_estimator(model):
            raise InputError(f"{name!r} must be a scikit-learn estimator. Got {model!r}.")
    kinds = {
        n: get_tags(m).estimator_type for n, m in models.items() if hasattr(m, "__sklearn_tags__")
    }
    classifiers, regressors = (
        [n for n in kinds if kinds[n] == k] for k in ("classifier", "regressor")
    )
    if classifiers and regressors:
        raise InputError(
            f"Classifiers ({listing(classifiers)}) cannot be compared with regressors "
            f"({listing(regressors)})."
        )
    if classifiers or regressors:
        return bool(classifiers)
    if not (metrics and isinstance(metrics[0], str) and metrics[0] in METRICS):
        raise InputError(
            "No estimator says whether it is a classifier. Name a metric, such as 'accuracy' or "
            "'rmse'."
        )
    return METRICS[metrics[0]].for_classes


def default_metric(models: Mapping[str, Any], *, for_classes: bool) -> Metric:
    """The Brier score if every model gives probabilities, or else accuracy; or the RMSE."""
    if not for_classes:
        return METRICS["rmse"]
    return METRICS[
        "brier" if all(hasattr(m, "predict_proba") for m in models.values()) else "accuracy"
    ]


def read_arguments(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    metric: Any,
    groups: Any,
    time: Any,
    n_jobs: Any,
    random_state: Any,
) -> tuple[Data, list[Metric], int]:
    """The data, the metrics and the seed."""
    check_values(n_jobs=n_jobs, random_state=random_state)
    asked = [] if metric is None else list(metric) if isinstance(metric, list | tuple) else [metric]
    for_classes = _are_classifiers(models, asked)
    by_name = {m.name: m for m in (as_metric(one, for_classes=for_classes) for one in asked)}
    if len(by_name) < len(asked):
        raise InputError(f"Two of the metrics have the same name. They are {listing(by_name)}.")
    data, outputs = read_data(X, y, None, groups, time, for_classes=for_classes)
    if data.class_count == 1:
        raise InputError(
            f"y is {outputs.classes[0].tolist()[0]!r} in every row, so there is nothing to learn."
        )
    check_limit(
        len(data.truth) * data.class_count,
        MOST_ROWS_TIMES_CLASSES,
        "The table",
        "rows times classes",
        "Use fewer rows.",
    )
    if "rmsle" in by_name and data.truth.min() < 0:
        raise InputError(
            f"RMSLE needs a y that is never negative, but it has {data.truth.min():g}."
        )
    data = data._replace(labels=outputs.classes[0]) if for_classes else data
    return (
        data,
        list(by_name.values()) or [default_metric(models, for_classes=for_classes)],
        draw_seed(random_state),
    )
