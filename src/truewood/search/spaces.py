"""The settings that are searched. Each is a function of a number from 0 to 1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from truewood.errors import InputError, listing, suggestion
from truewood.estimators.adaboost import AdaBoost
from truewood.estimators.boosting import GradientBoosting
from truewood.estimators.forest import Forest
from truewood.estimators.network import Network
from truewood.estimators.tree import DecisionTree

Space: TypeAlias = Mapping[str, Callable[[float], Any]]


@dataclass(frozen=True)
class Range:
    """Numbers spread evenly by ratio; whole ones if both ends are."""

    low: float
    high: float

    def __call__(self, place: float) -> float:
        value = self.low * (self.high / self.low) ** place
        return round(value) if isinstance(self.low + self.high, int) else float(f"{value:.2g}")

    def place_of(self, value: float) -> float:
        """The inverse."""
        return float(np.log(value / self.low) / np.log(self.high / self.low))


@dataclass(frozen=True)
class Choice:
    """One of some values."""

    values: Sequence[Any]

    def __call__(self, place: float) -> Any:
        return self.values[min(int(place * len(self.values)), len(self.values) - 1)]


BOOSTING = {
    "max_leaf_nodes": Range(4, 200),
    "min_samples_leaf": Range(1, 100),
    "subsample": Range(0.25, 1.0),
    "max_features": Range(0.1, 1.0),
    "l2_regularization": Range(0.1, 50.0),
}
FOREST = {"min_samples_leaf": Range(1, 20), "max_features": Range(0.1, 1.0)}
NETWORK = {
    "width": Range(32, 256),
    "n_layers": Range(1, 4),
    "n_epochs": Range(4, 80),
    "learning_rate": Range(0.002, 0.04),
    "weight_decay": Range(0.02, 5.0),
}
_BUILT_IN: dict[type, Space] = {
    GradientBoosting: BOOSTING,
    Forest: FOREST,
    Network: NETWORK,
    DecisionTree: {"max_depth": Range(1, 24), "min_samples_leaf": Range(1, 60)},
    AdaBoost: {"n_estimators": Range(20, 500), "learning_rate": Range(0.02, 1.5)},
}


def built_in(estimator: Any) -> Space:
    """The space for one of our estimators, or for a pipeline that ends in one."""
    if steps := getattr(estimator, "steps", None):
        return {f"{steps[-1][0]}__{name}": own for name, own in built_in(steps[-1][1]).items()}
    for kind, space in _BUILT_IN.items():
        if isinstance(estimator, kind):
            return space
    raise InputError(f"There is no built-in space for a {type(estimator).__name__}. Give space=.")


def _dimension(name: str, given: Any) -> Any:
    if hasattr(given, "ppf"):
        kind = int if hasattr(given, "pmf") else float
        return lambda place: kind(given.ppf(np.clip(place, 1e-6, 1 - 1e-6)))
    if type(given).__module__.startswith("optuna"):
        return given
    if isinstance(given, str | Mapping) or not hasattr(given, "__len__") or not len(given):
        raise InputError(
            f"The space is empty for {name!r}: give a list of values, or a distribution from SciPy "
            f"or Optuna. Got {given!r}."
        )
    return Choice(given.tolist() if isinstance(given, np.ndarray) else list(given))


def read_spaces(space: Any, estimator: Any) -> list[Space]:
    """A user's space, or a list of grids, checked against the estimator."""
    if space is None:
        return [built_in(estimator)]
    spaces = list(space) if isinstance(space, list | tuple) else [space]
    if not (all(isinstance(one, Mapping) for one in spaces) and any(spaces)):
        raise InputError(
            f"The space is empty: it must map some parameters to values. Got {space!r}."
        )
    known = estimator.get_params()
    if unknown := [
        name
        for one in spaces
        for name in one
        if name not in known and not any(name.startswith(f"{other}__") for other in one)
    ]:
        raise InputError(
            f"{type(estimator).__name__} has no parameter {listing(unknown)}. "
            f"{suggestion(unknown[0], list(known))}"
        )
    return [{name: _dimension(name, given) for name, given in one.items()} for one in spaces]
