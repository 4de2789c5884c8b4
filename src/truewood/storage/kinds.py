"""The classes that a model file may name. No other is ever looked up."""

import importlib
from typing import Any

from truewood.errors import InputError


def _both(*prefixes: str) -> list[str]:
    return [prefix + suffix for prefix in prefixes for suffix in ("Classifier", "Regressor")]


_GENERALISED = ["GammaRegressor", "PoissonRegressor", "TweedieRegressor"]
_OURS = {
    "adaboost": _both("AdaBoost"),
    "boosting": _both("GradientBoosting"),
    "forest": _both("RandomForest", "ExtraTrees"),
    "linear": _both("Linear"),
    "network": _both("Network"),
    "seed_average": _both("SeedAverage"),
    "stacking": _both("Stacking"),
    "tree": _both("DecisionTree"),
}
_PENALISED = [
    "ElasticNet",
    "Lars",
    "Lasso",
    "LassoLars",
    "LogisticRegression",
    "Ridge",
    "RidgeClassifier",
]
_SCIKIT_LEARNS = {
    "dummy": _both("Dummy"),
    "linear_model": [
        *(name + suffix for name in _PENALISED for suffix in ("", "CV")),
        *_both("SGD"),
        *_GENERALISED,
        "ARDRegression",
        "BayesianRidge",
        "HuberRegressor",
        "LassoLarsIC",
        "LinearRegression",
        "OrthogonalMatchingPursuit",
        "OrthogonalMatchingPursuitCV",
        "Perceptron",
        "QuantileRegressor",
        "TheilSenRegressor",
    ],
    "pipeline": ["Pipeline"],
    "preprocessing": [
        "LabelBinarizer",
        "MaxAbsScaler",
        "MinMaxScaler",
        "RobustScaler",
        "StandardScaler",
    ],
    "svm": ["LinearSVC", "LinearSVR"],
}
_HOMES = {
    **{name: f"truewood.estimators.{home}" for home, names in _OURS.items() for name in names},
    **dict.fromkeys(_both("Auto"), "truewood.search.auto"),
    **{
        f"sklearn.{name}": f"sklearn.{home}"
        for home, names in _SCIKIT_LEARNS.items()
        for name in names
    },
}
_PRIVATE_STATE = ("_label_binarizer", "_strategy")
"""Without these, scikit-learn's ridge classifiers and its dummy classifier cannot predict."""


def class_named(name: str) -> Any:
    """The class that `storable_name` gave this name."""
    return getattr(importlib.import_module(_HOMES[name]), name.removeprefix("sklearn."))


def storable_name(estimator: Any) -> str:
    """What a model file calls an estimator's class."""
    kind = type(estimator)
    for name in kind.__name__, f"sklearn.{kind.__name__}":
        if name in _HOMES and class_named(name) is kind:
            return name
    raise InputError(
        f"A model that holds a {kind.__name__} (from {kind.__module__.partition('.')[0]}) cannot "
        "be saved. A model file takes truewood's estimators, and scikit-learn's linear models, "
        "scalers, dummies and pipelines of those. Replace it, or use pickle."
    )


def is_state(name: str) -> bool:
    """Whether an attribute is part of what fitting leaves behind."""
    return name in _PRIVATE_STATE or (name.endswith("_") and not name.startswith("_"))


def new_estimator(kind: Any, parameters: dict[str, Any]) -> Any:
    """An estimator that is ready to be given its state."""
    estimator = kind(**parameters)
    if kind.__name__ in _GENERALISED:
        # These choose their link function, which is code, only in `fit`. This one ends at once.
        estimator.fit([[0.0], [0.0]], [1.0, 1.0])
        for name in list(filter(is_state, vars(estimator))):
            delattr(estimator, name)
    return estimator
