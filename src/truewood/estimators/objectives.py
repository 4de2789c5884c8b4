"""Boosting's losses: the scale on which each is minimised, where it starts, and its link."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from truewood.errors import InputError
from truewood.estimators.outputs import Outputs
from truewood.kernels.boosting.records import HUBER, LOGISTIC, POISSON, QUANTILE, SOFTMAX, SQUARED
from truewood.kernels.functions import softmax_rows
from truewood.kernels.records import Floats

NUMBER_LOSSES = {
    "squared_error": SQUARED,
    "absolute_error": QUANTILE,
    "huber": HUBER,
    "quantile": QUANTILE,
    "poisson": POISSON,
}
_RAREST_CLASS = 1e-12


def weighted_quantile(values: Floats, level: float, weights: Floats | None) -> float:
    """If every value between two of them is a quantile, their midpoint."""
    ends = [level * (1 - 1e-12), min(level * (1 + 1e-12), 1)]
    return float(np.quantile(values, ends, weights=weights, method="inverted_cdf").mean())


def inverse_link(outputs: Outputs, scores: Floats) -> Floats:
    """(rows, planes) scores as numbers or probabilities."""
    if not outputs.classes:
        return np.exp(scores) if outputs.criterion == "poisson" else scores
    if scores.shape[1] == 1 and len(outputs.classes[0]) == 2:
        return expit(scores)
    shares = np.array(scores, np.float64, order="C")
    softmax_rows(shares)
    return shares


@dataclass(frozen=True, eq=False)
class Objective:
    """Kernels see (y - `centre`) / `unit`, which is near 1 in size whatever the scale of y."""

    name: str
    kind: int
    quantile: float
    intercept: Floats  # per plane, the score of every row before the first tree
    centre: float = 0.0
    unit: float = 1.0
    delta: float = 0.0  # in units

    @classmethod
    def for_classes(cls, labels: Floats, count: int, weights: Floats | None) -> "Objective":
        """The log loss, starting from the classes' shares."""
        totals = np.bincount(labels.astype(np.intp), weights, max(count, 2))
        logs = np.log(np.maximum(totals / totals.sum(), _RAREST_CLASS))
        if count > 2:
            return cls("log_loss", SOFTMAX, 0.0, logs - logs.mean())
        return cls("log_loss", LOGISTIC, 0.0, logs[1:] - logs[0])

    @classmethod
    def for_numbers(cls, name: str, alpha: float, y: Floats, weights: Floats | None) -> "Objective":
        """One of NUMBER_LOSSES, starting from the best constant."""
        kind, level = NUMBER_LOSSES[name], alpha if name == "quantile" else 0.5
        # Scaled first, so that no sum overflows.
        largest = float(np.abs(y).max()) or 1.0
        if kind in (SQUARED, POISSON):
            first = y[0] / largest
            centre = float(first + np.average(y / largest - first, weights=weights)) * largest
        else:
            centre = weighted_quantile(y / 2, level, weights) * 2
        if kind == POISSON:
            if centre <= 0:
                raise InputError("Poisson regression needs a y that is not always 0.")
            return cls(name, kind, 0.0, np.log([centre]), 0.0, centre)
        distances = np.abs(y / largest - centre / largest)
        spread = float(np.average(distances, weights=weights))
        delta = 0.0
        if kind == HUBER and spread:
            apart = distances > 0
            delta = (
                weighted_quantile(
                    distances[apart], alpha, None if weights is None else weights[apart]
                )
                / spread
            )
        level = alpha if kind == HUBER else level
        return cls(name, kind, level, np.array([centre]), centre, spread * largest or 1.0, delta)

    @property
    def score_unit(self) -> float:
        """What a kernel's score of 1 is in a fitted model."""
        return 1.0 if self.kind == POISSON else self.unit

    @property
    def pull_unit(self) -> float:
        """Likewise for a pull."""
        return 1.0 if self.kind == QUANTILE else self.unit

    @property
    def mass_unit(self) -> float:
        """Likewise for a mass."""
        return self.unit if self.kind == POISSON else 1.0

    @property
    def start(self) -> Floats:
        """The intercept, as kernels see it."""
        return self.intercept if self.name == "log_loss" else np.zeros(1)

    def scaled(self, y: Floats) -> Floats:
        """Targets, as kernels see them."""
        return y if (self.centre, self.unit) == (0, 1) else (y - self.centre) / self.unit

    def mean_losses(self, totals: Floats, targets: Floats, weights: Floats) -> Floats:
        """Kernels' totals over rows as the means that scikit-learn's metrics give."""
        if self.kind == POISSON:
            totals = totals + (weights * xlogy(targets, targets)).sum()
        doubled = self.name in ("squared_error", "absolute_error", "poisson")
        means = totals / weights.sum(dtype=np.float64) * (1 + doubled) * self.unit
        with np.errstate(over="ignore"):
            return means * self.unit if self.kind in (SQUARED, HUBER) else means
