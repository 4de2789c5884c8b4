"""Any estimator, averaged over several seeds."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from truewood.estimators.base import TableModel, draw_seed, member_seeds, parameters
from truewood.estimators.composite import Composite, read_data
from truewood.estimators.settings import check_parameters
from truewood.kernels.records import Floats
from truewood.resampling.runner import Task, fit_all
from truewood.tables.partitioned import by_partition


@parameters
class SeedAverage(Composite):
    """Every `random_state` in `estimator`, nested ones too, is replaced in each copy."""

    estimator: Any = field(kw_only=False)
    n_seeds: int = field(default=10, kw_only=False)

    def _templates(self) -> list[Any]:
        return [self.estimator]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit a copy for each seed, on all the rows."""
        check_parameters(self, {})
        self._check_member(self.estimator, "estimator")
        data, outputs = read_data(X, y, sample_weight, groups, time, for_classes=self._for_classes)
        if outputs.classes:
            # The labels themselves, which a member's `class_weight` may name.
            data = data._replace(labels=outputs.classes[0])
        seeds = member_seeds(draw_seed(self.random_state), self.n_seeds)
        members = fit_all(
            [Task(self.estimator, None, seed, reseeds=True) for seed in seeds], data, self.n_jobs
        )
        self._adopt(data.X, outputs, data.truth, estimators_=members)
        if outputs.classes:
            self.classes_ = getattr(members[0], "classes_", self.classes_)
        return self

    @property
    def blend(self) -> list[tuple[float, TableModel]]:
        """The members' own blends, in equal shares."""
        parts = (part for member in self.estimators_ for part in getattr(member, "blend", []))
        return [(share / len(self.estimators_), model) for share, model in parts]

    def _each(self, method: str, X: Any) -> NDArray[Any]:
        X = self._conformed(X)
        return np.array([getattr(member, method)(X) for member in self.estimators_])


@parameters
class SeedAverageClassifier(ClassifierMixin, SeedAverage):
    """The mean of a classifier's probabilities over `n_seeds` seeds, which leaves less to luck.

    A classifier without probabilities has its `decision_function` averaged, or else its votes.
    """

    _for_classes: ClassVar = True

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities."""
        return self._each("predict_proba", X).mean(axis=0)

    @available_if(  # type: ignore[untyped-decorator]
        lambda self: (
            hasattr(self.estimator, "decision_function")
            and not hasattr(self.estimator, "predict_proba")
        )
    )
    def decision_function(self, X: Any) -> Floats:
        """The mean of the members' scores."""
        return self._each("decision_function", X).mean(axis=0)

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest mean."""
        if hasattr(self, "predict_proba"):
            scores = self.predict_proba(X)
        elif hasattr(self, "decision_function"):
            scores = self.decision_function(X)
        else:
            scores = (self._each("predict", X)[..., None] == self.classes_).sum(axis=0)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else 1 * (scores > 0)]


@parameters
class SeedAverageRegressor(RegressorMixin, SeedAverage):
    """The mean of a regressor's predictions over `n_seeds` seeds, which leaves less to luck."""

    _for_classes: ClassVar = False

    @by_partition
    def predict(self, X: Any) -> Floats:
        """The mean of the members' predictions."""
        return self._each("predict", X).mean(axis=0)
