"""Stacking: a final estimator learns from what the members predict for rows they have not seen."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils import Bunch, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from truewood.errors import InputError
from truewood.estimators.base import Fitted, draw_seed, member_seeds, parameters
from truewood.estimators.composite import read_data
from truewood.estimators.members import NamedMembers, rows_with_weight
from truewood.estimators.outputs import Outputs
from truewood.estimators.settings import check_parameters
from truewood.estimators.terms import encode_terms, terms_of
from truewood.estimators.training import Balance, Training
from truewood.kernels.records import Floats
from truewood.progress import progress_bar
from truewood.resampling.data import Data, Split
from truewood.resampling.given import folds_from
from truewood.resampling.runner import Task, fit_all, fit_arguments, outputs_of, run, seeded
from truewood.tables.frames import Table, as_table
from truewood.tables.matrix import Matrix
from truewood.tables.partitioned import by_partition

_METHODS = ("predict_proba", "decision_function", "predict")
_RIDGE_PENALTIES = np.array([0.1, 1.0, 10.0])
_NO_CLASSES = np.empty(0)


def _final_has(method: str) -> Any:
    return available_if(lambda stack: getattr(stack._final_template(), method))


@parameters
class Stacking(TransformerMixin, NamedMembers):
    """The members are refitted on all the rows, once the final estimator has learned from folds."""

    cv: Any = None
    passthrough: bool = False
    verbose: int = 0

    def _method_of(self, name: str, member: Any) -> str:
        asked = getattr(self, "stack_method", "predict")
        for method in _METHODS if asked == "auto" else [asked]:
            if hasattr(member, method):
                return method
        raise InputError(f"The member {name!r} does not implement the method {asked}.")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        **metadata: Any,
    ) -> Self:
        """Fit the members and the final estimator.

        Unless `cv` is a splitter, folds keep `groups` apart, and with `time` each is predicted from
        earlier rows alone. Rows that no fold tests take no part in fitting the final estimator.
        """
        check_parameters(self, {})
        routed = self._routed(
            X, {"sample_weight": sample_weight, "groups": groups, "time": time}, metadata
        )
        self._check_members()
        data, outputs = read_data(
            X, y, sample_weight, groups, time, for_classes=self._for_classes, takes_flags=True
        )
        for member, given in zip(self._templates(), routed, strict=True):
            # Refuse weights that a member cannot take, before any is fitted.
            if given is None and not isinstance(self.cv, str):
                fit_arguments(member, data)
        methods = [self._method_of(*member) for member in self._members().items()]
        *seeds, seed = member_seeds(draw_seed(self.random_state), len(methods) + 1)
        if isinstance(self.cv, str):
            members, tested = self._templates(), np.arange(len(data.truth))
            for member in members:
                check_is_fitted(member)
            learned = self._outputs(
                members, methods, data.X, outputs.classes[0] if data.class_count else _NO_CLASSES
            )
        else:
            plans = zip(self._templates(), seeds, methods, routed, strict=True)
            tasks = [
                Task(seeded(m, own), None, None, method, arguments=given)
                for m, own, method, given in plans
            ]
            splits = folds_from(self.cv, data, rows_with_weight(sample_weight))
            learned = self._out_of_fold(tasks, splits, data)
            tested = np.concatenate([split.test for split in splits])
            members = fit_all(tasks, data, self.n_jobs)

        encoder, originals = self._learn_passthrough(data, outputs, seed)
        columns = self._joined(
            learned, data.class_count, None if originals is None else originals[tested]
        )
        final_data = data._replace(X=None).take(tested)._replace(X=columns)
        final = self._fitted_final(final_data, seed)
        self._adopt(
            data.X,
            outputs,
            data.truth,
            estimators_=members,
            final_estimator_=final,
            stack_method_=methods,
            passthrough_=encoder,
        )
        return self

    def _fitted_final(self, data: Data, seed: int) -> Any:
        """The default's penalty means the same whatever the scale of the weights or the target."""
        final = seeded(self._final_template(), seed)
        if self.final_estimator is None and data.weights is not None:
            weights = data.weights / data.weights.max()
            data = data._replace(weights=weights / weights.mean())
        if self.final_estimator is None and not self._for_classes:
            spread = np.var(data.truth) or 1.0
            # Columns that are passed through do not grow with the target, as the members' do.
            final.set_params(
                alphas=_RIDGE_PENALTIES * (min(spread, 1) if self.passthrough else spread)
            )
        return fit_all([Task(final, None, None)], data, self.n_jobs)[0]

    def _out_of_fold(self, members: list[Task], splits: list[Split], data: Data) -> list[Floats]:
        """Each member's outputs for the test rows of one split after another."""
        tasks = [member._replace(split=split) for member in members for split in splits]
        with progress_bar("Stacking", len(tasks), shown=bool(self.verbose)) as progress:
            outputs = iter(run(tasks, data, self.n_jobs, progress))
        return [np.concatenate([next(outputs) for _ in splits]) for _ in members]

    def _outputs(
        self, members: list[Any], methods: list[str], X: Any, classes: NDArray[Any]
    ) -> list[Floats]:
        # Members that came fitted know the classes by their labels; others, by their numbers.
        labels = classes if len(classes) and isinstance(self.cv, str) else None
        pairs = zip(members, methods, strict=True)
        return [outputs_of(member, X, method, len(classes), labels) for member, method in pairs]

    def _learn_passthrough(
        self, data: Data, outputs: Outputs, seed: int
    ) -> tuple[Fitted | None, Matrix | None]:
        """Numbers pass as they are. Any other table is encoded as it is for a linear model."""
        if not self.passthrough:
            return None, None
        table = as_table(data.X)
        if sparse.issparse(table.data) or (
            isinstance(table.data, np.ndarray)
            and (
                get_tags(self._final_template()).input_tags.allow_nan
                or np.isfinite(table.data).all()
            )
        ):
            return None, table.data
        training = Training.read(
            table, data.truth, data.weights, data.groups, data.moments, outputs.criterion, Balance()
        )
        return encode_terms(training, seed)

    def _joined(self, learned: list[Floats], classes: int, originals: Matrix | None) -> Matrix:
        # Of two classes' probabilities or scores, one says it all.
        columns = [part[:, None] if part.ndim == 1 else part[:, classes == 2 :] for part in learned]
        if originals is None:
            return np.hstack(columns)
        if sparse.issparse(originals):
            return sparse.hstack([*columns, originals], format="csr")
        return np.hstack([*columns, originals])

    @property
    def _classes(self) -> NDArray[Any]:
        """None for numbers, or for several flags."""
        classes = getattr(self, "classes_", _NO_CLASSES)
        return _NO_CLASSES if isinstance(classes, list) else classes

    def _originals(self, table: Table) -> Matrix:
        if (encoder := self.passthrough_) is None:
            return self.schema.features(table, type(self).__name__)
        return terms_of(encoder, table, type(self).__name__)

    def transform(self, X: Any) -> Matrix:
        """What the final estimator sees: the members' outputs, then any columns passed through."""
        X, classes = self._conformed(X), self._classes
        learned = self._outputs(self.estimators_, self.stack_method_, X, classes)
        return self._joined(
            learned, len(classes), self._originals(as_table(X)) if self.passthrough else None
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names for the columns of `transform`."""
        self.require_fitted()
        classes = len(self._classes)
        names = []
        flags = len(getattr(self, "classes_", ())) * (not len(self._classes))
        for member, method in zip(self._members(), self.stack_method_, strict=True):
            suffixes = range(flags or classes * (classes > 2 and method != "predict")) or [""]
            names += [f"{type(self).__name__.lower()}_{member}{suffix}" for suffix in suffixes]
        if self.passthrough_ is not None:
            names += [f"term{at}" for at in range(len(self.passthrough_.extras["terms"]))]
        elif self.passthrough:
            names += self.schema.names if input_features is None else list(input_features)
        return np.array(names, object)

    @property
    def named_estimators_(self) -> Any:
        """The fitted members by name."""
        fitted = dict(zip(self._members(), self.estimators_, strict=True))
        return Bunch(**{name: fitted.get(name, "drop") for name, _ in self._entries()})

    def _final(self, method: str, X: Any) -> NDArray[Any]:
        columns = self.transform(X)
        return outputs_of(self.final_estimator_, columns, method, len(self._classes))


@parameters
class StackingClassifier(ClassifierMixin, Stacking):
    """A stack of classifiers, with scikit-learn's parameters, under a logistic regression."""

    stack_method: str = "auto"

    _for_classes: ClassVar = True
    _default_final: ClassVar = LogisticRegression

    @by_partition
    def predict(self, X: Any, **settings: Any) -> NDArray[Any]:
        """The final estimator's class for each row. It gets any `settings`."""
        columns = self.transform(X)
        numbers = self.final_estimator_.predict(columns, **settings)
        if len(self._classes):
            return self.classes_[numbers]
        return np.column_stack([own[n] for own, n in zip(self.classes_, numbers.T, strict=True)])

    @_final_has("predict_proba")  # type: ignore[untyped-decorator]
    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities."""
        return self._final("predict_proba", X)

    @_final_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The final estimator's score for each class, or for the second of two."""
        scores = self._final("decision_function", X)
        return scores[:, 1] if len(self._classes) == 2 else scores


@parameters
class StackingRegressor(RegressorMixin, Stacking):
    """A stack of regressors, with scikit-learn's parameters, under a ridge regression."""

    _for_classes: ClassVar = False
    _default_final: ClassVar = RidgeCV

    @by_partition
    def predict(self, X: Any, **settings: Any) -> Any:
        """The final estimator's number for each row. It gets any `settings`."""
        columns = self.transform(X)
        return self.final_estimator_.predict(columns, **settings)
