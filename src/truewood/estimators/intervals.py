"""Prediction intervals and quantiles for a regressor, calibrated on rows that it had not seen."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from truewood.errors import InputError
from truewood.estimators.base import Estimator, Fitted, parameters
from truewood.estimators.spread import learn_spread, offset_by
from truewood.estimators.training import Training
from truewood.kernels.records import Floats
from truewood.resampling.given import enough_folds
from truewood.resampling.runner import Task, run
from truewood.threads import allowing, thread_count

_ENOUGH_ERRORS, FEWEST_ERRORS = 20_000, 5


def check_level(level: Any, name: str = "level") -> None:
    """Refuse what is not a share."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The {name} must lie between 0 and 1, as 0.9 does. Got {level!r}.")


def check_calibration_rows(count: int) -> None:
    """Refuse too few rows to learn a spread from."""
    if count < FEWEST_ERRORS:
        raise InputError(f"Intervals need at least {FEWEST_ERRORS} rows to calibrate on.")


def _conformal(errors: Floats, level: float) -> float:
    """What a new error stays within with at least this chance, from sorted earlier ones."""
    if (rank := math.ceil(level * (len(errors) + 1) - 1e-9)) > len(errors):
        highest = math.floor(1e4 * len(errors) / (len(errors) + 1)) / 1e4
        raise InputError(
            f"This model's {len(errors):,} calibration errors support levels up to {highest:g}."
        )
    return errors[max(rank, 1) - 1]


def supports(estimator: Any, level: float) -> bool:
    """Whether an estimator has been calibrated, on enough rows for this level."""
    count = len(estimator.spread_.extras["errors"]) if hasattr(estimator, "spread_") else 0
    return level * (count + 1) <= count


def interval_around(spread: Fitted, X: Any, predicted: Floats, level: float) -> Floats:
    """(rows, 2)."""
    check_level(level)
    multiple = _conformal(np.sort(np.abs(spread.extras["errors"])), level)
    return offset_by(spread, X, predicted, np.array([-multiple, multiple]))


@parameters
class Intervals(Estimator):
    """The parameter and the methods of a regressor that can give intervals."""

    intervals: bool = False

    def _spread(self) -> Fitted:
        self.require_fitted()
        if not hasattr(self, "spread_"):
            raise InputError("Intervals and quantiles need a model fitted with intervals=True.")
        return self.spread_

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """(rows, 2): ends that hold the true value in `level` of new rows.

        They hold the prediction too, unless that lies beyond a bound of the target, such as 0.
        """
        return interval_around(self._spread(), X, self.predict(X), level)

    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """(rows, quantiles): values that so large a share of true values fall below."""
        spread, levels = self._spread(), np.atleast_1d(quantiles)
        for level in levels.tolist():
            check_level(level, "quantile")
        multiples = np.quantile(spread.extras["errors"], levels, method="weibull")
        return offset_by(spread, X, self.predict(X), multiples)


def wants_intervals(estimator: Any) -> bool:
    """Whether an estimator has been asked to calibrate."""
    return isinstance(estimator, Intervals) and estimator.intervals


def calibrate(estimator: Any, training: Training, out_of_bag: Floats | None = None) -> None:
    """Give a fitted estimator its spread: from its `out_of_bag` answers, or else by refitting."""
    training.outputs.require_one()
    data, seed = training.data, estimator.fitted.seed
    with allowing(thread_count(getattr(estimator, "n_jobs", None))):
        if out_of_bag is None:
            twin = clone(estimator).set_params(intervals=False)
            splits = enough_folds(data, _ENOUGH_ERRORS)
            outputs = run([Task(twin, s, seed) for s in splits], data, None, lambda _: None)
            rows, predicted = np.concatenate([s.test for s in splits]), np.concatenate(outputs)
        else:
            rows = np.flatnonzero(~np.isnan(out_of_bag[:, 0]))
            predicted = out_of_bag[rows, 0]
        check_calibration_rows(len(rows))
        estimator.spread_ = learn_spread(data, rows, predicted, seed)
