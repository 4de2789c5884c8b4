"""Random forests and extremely randomised trees."""

import warnings
from collections.abc import Iterator
from dataclasses import field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score

from truewood.errors import InputError
from truewood.estimators.averaging import Classifier, Regressor, TreeModel
from truewood.estimators.base import Fitted, draw_seed, member_seeds, parameters, tree_seeds
from truewood.estimators.intervals import Intervals, calibrate, wants_intervals
from truewood.estimators.out_of_bag import bagging_of, bags_of, out_of_bag_means, rows_drawn
from truewood.estimators.outputs import warn_of_column_vector
from truewood.estimators.scattered import fit_scattered
from truewood.estimators.settings import BY_CLASS, check_parameters, one_of
from truewood.estimators.training import Balance, Training
from truewood.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from truewood.estimators.warm_start import check_continuation
from truewood.kernels.records import Floats, Ints, Longs, Sampling
from truewood.progress import progress_bar
from truewood.tables.hashing import filter_of_partitions
from truewood.tables.matrix import Matrix
from truewood.tables.partitioned import is_partitioned
from truewood.threads import thread_count
from truewood.trees.arrays import Trees, join
from truewood.trees.predictor import find_paths, sum_predictions


@parameters
class Forest(TreeModel):
    """Many trees, each grown from its own seed, whose predictions are averaged."""

    n_estimators: int = field(default=100, kw_only=False)
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: Any = False
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: int = 0

    _member: ClassVar[type[DecisionTree]]
    _splitter: ClassVar[str] = "best"

    @property
    def cuts_at_random(self) -> bool:
        """Whether the trees draw their cuts instead of searching for them."""
        return self._splitter == "random"

    def prepare(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any
    ) -> tuple[Training, Sampling]:
        """The part of `fit` that no seed changes."""
        check_parameters(self, self._allowed)
        if self.oob_score and not self.bootstrap:
            raise InputError(
                "Out of bag estimation only available if bootstrap=True. Unset oob_score."
            )
        if self.max_samples is not None and not self.bootstrap:
            raise InputError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`. (The parameter is max_samples.)"
            )
        class_weight = getattr(self, "class_weight", None)
        balanced = class_weight == "balanced_subsample"
        balance = Balance(None if balanced and self.bootstrap else class_weight)
        training = Training.read(X, y, sample_weight, groups, time, self.criterion, balance)
        return training, training.sampling(
            bootstrap=self.bootstrap, max_samples=self.max_samples, balanced=balanced
        )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Grow the trees.

        With `groups` a bootstrap draws whole groups, and with `time` alone it draws stretches of
        time, so that no out-of-bag prediction leans on a row's close relatives.

        `X` may also be a Dask DataFrame or a folder of Parquet files, with `y` a column's name.
        """
        if is_partitioned(X):
            given = {"sample_weight": sample_weight, "groups": groups, "time": time}
            # Its own filter is only of the sample that the schema was learned from.
            fitted = fit_scattered(self, X, y, **given).without_row_filters()
            schema = fitted.schema
            row_filter = filter_of_partitions(schema, X, len(fitted.trees.nodes))
            return self.adopt(fitted._replace(schema=replace(schema, row_filters=(row_filter,))))
        training, sampling = self.prepare(X, y, sample_weight, groups, time)
        warn_of_column_vector(y)
        earlier = self.fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        seed = earlier.seed if earlier else draw_seed(self.random_state)
        if earlier:
            before, is_rescored = len(earlier.trees), bool(self.oob_score) or wants_intervals(self)
            check_continuation(
                earlier, before, self.n_estimators, training, is_rescored=is_rescored
            )
            if self.n_estimators == before and not is_rescored:
                return self
        schema, matrix = training.encode(seed, earlier and earlier.schema)

        seeds, parts = tree_seeds(seed, self.n_estimators), [earlier.trees] if earlier else []
        if len(new_seeds := seeds[sum(map(len, parts)) :]):
            with progress_bar(
                "Growing trees", len(new_seeds), shown=bool(self.verbose)
            ) as progress:
                grown = self.grow(
                    training,
                    (schema, matrix),
                    sampling,
                    new_seeds,
                    random_cuts=self.cuts_at_random,
                    threads=thread_count(self.n_jobs),
                    progress=progress,
                )
            parts.append(grown)
        trees = join(parts)
        schema = training.recorded(schema, matrix, len(trees.nodes), earlier and earlier.schema)
        # A bag mixes earlier and later rows, so it cannot show how errors grow into the future.
        bags_calibrate = wants_intervals(self) and self.bootstrap and training.moments is None
        extras, means = {"bagging": bagging_of(sampling)}, None
        if training.weights is None and training.units is None and isinstance(training.kept, slice):
            extras["draws"] = np.array([sampling.unit_count, sampling.draws], np.float64)
        if self.oob_score or bags_calibrate:
            bags = bags_of(seeds, sampling, self.n_jobs)
            means = out_of_bag_means(trees, bags, matrix, self.n_jobs)
            extras |= self._out_of_bag(training, means) if self.oob_score else {}
        self.adopt(Fitted(schema, training.outputs, trees, seed, extras))
        is_weighted = training.weights is not None or len(sampling.classes) > 0
        self._keep_answers_if_weighted(matrix, is_weighted=is_weighted)
        if wants_intervals(self):
            calibrate(self, training, means if bags_calibrate else None)
        return self

    def _out_of_bag(self, training: Training, means: Floats) -> dict[str, Floats]:
        outputs, scored = training.outputs, ~np.isnan(means[:, 0])
        everyone = np.full((training.given_rows, means.shape[1]), np.nan)
        everyone[training.kept] = means
        truth = training.numbers[:, scored]
        if not scored.all():
            message = (
                f"Some inputs do not have OOB scores: every tree drew {(~scored).sum():,} rows."
            )
            warnings.warn(f"{message} They are left out of oob_score_.", stacklevel=3)
        if outputs.classes:
            shares = outputs.padded(everyone)
            shares = shares[:, 0] if outputs.count == 1 else shares.transpose(0, 2, 1)
            estimates = {"oob_decision_function_": shares}
            truth = np.array(
                [c[row.astype(int)] for c, row in zip(outputs.classes, truth, strict=True)]
            )
        else:
            estimates = {"oob_prediction_": outputs.predictions(everyone)}
        metric = (
            self.oob_score
            if callable(self.oob_score)
            else _all_right
            if outputs.classes
            else r2_score
        )
        truth = truth[0] if outputs.count == 1 else truth.T
        score = metric(truth, outputs.predictions(means[scored])) if scored.any() else np.nan
        return {**estimates, "oob_score_": np.array(score, np.float64)}

    @property
    def estimator(self) -> DecisionTree:
        """An unfitted tree of the forest's kind."""
        return self._member(splitter=self._splitter)

    @property
    def estimator_(self) -> DecisionTree:
        """The same, once the forest is fitted."""
        self.require_fitted()
        return self.estimator

    @property
    def estimators_samples_(self) -> list[Ints]:
        """The rows that each tree drew, in order and with repeats. They are drawn again from the
        seeds, which takes a fit without weights, groups or time."""
        _, _, trees, seed, extras = self.fitted
        if "draws" not in extras:
            raise AttributeError("The rows drawn by weights, groups or time are not kept.")
        rows, draws = extras["draws"].tolist()
        return [rows_drawn(rows, draws, own) for own in tree_seeds(seed, len(trees))]

    @cached_property
    def estimators_(self) -> list[DecisionTree]:
        """Each tree as an estimator of its own, sharing the forest's memory."""
        fitted = self.fitted
        shared = self._member().get_params().keys() & vars(self).keys() - {
            "random_state",
            "class_weight",
        }
        settings = {name: getattr(self, name) for name in shared}
        seeds = member_seeds(fitted.seed, len(fitted.trees))
        return [
            self._member(**settings, splitter=self._splitter, random_state=seed).adopt(
                fitted._replace(trees=tree, extras={})
            )
            for seed, tree in zip(seeds, self._each_tree(), strict=True)
        ]

    def __len__(self) -> int:
        return len(self.fitted.trees)

    def __bool__(self) -> bool:
        # Or else `__len__` would make `if model:` fail before fitting.
        return True

    def __getitem__(self, at: int) -> DecisionTree:
        return self.estimators_[at]

    def __iter__(self) -> Iterator[DecisionTree]:
        return iter(self.estimators_)

    def _each_tree(self) -> Iterator[Trees]:
        trees = self.fitted.trees
        return (trees[at : at + 1] for at in range(len(trees)))

    def _members(self, matrix: Matrix) -> Iterator[Floats]:
        return (sum_predictions(tree, matrix, self.n_jobs) for tree in self._each_tree())

    def stages(self, X: Any) -> Iterator[Floats]:
        """The answers of the first tree, the first two, and so on."""
        sums: Any = 0.0
        for count, member in enumerate(self._members(self._features(X)), start=1):
            sums = sums + member
            yield sums / count

    def decision_path(self, X: Any) -> tuple[Any, Longs]:
        """A sparse matrix of the nodes that each row passes, and where each tree's nodes start."""
        trees = self.fitted.trees
        return find_paths(trees, self._features(X), self.n_jobs), trees.starts[0].copy()

    def predict_members(self, X: Any) -> Any:
        """Each tree's answer: (trees, rows) numbers, or (trees, rows, classes) probabilities."""
        outputs, members = self.fitted.outputs, np.stack(list(self._members(self._features(X))))
        return outputs.probabilities(members) if outputs.classes else outputs.predictions(members)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give with the first tree, the first two, and so on."""
        return map(self.fitted.outputs.predictions, self.stages(X))


def _all_right(truth: NDArray[Any], predicted: NDArray[Any]) -> float:
    """Accuracy. With several outputs, a row counts if all of them are right."""
    return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())


@parameters
class _ForestClassifier(Classifier, Forest):
    max_features: float | str | None = "sqrt"

    _member: ClassVar = DecisionTreeClassifier
    _allowed: ClassVar = {
        **Classifier._allowed,
        "class_weight": one_of("balanced", "balanced_subsample") + BY_CLASS,
    }

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """What `predict_proba` would give with the first tree, the first two, and so on."""
        return map(self.fitted.outputs.probabilities, self.stages(X))


@parameters
class _ForestRegressor(Intervals, Regressor, Forest):
    max_features: float | str | None = 1.0

    _member: ClassVar = DecisionTreeRegressor


@parameters
class RandomForestClassifier(_ForestClassifier):
    """A random forest of classification trees, with scikit-learn's parameters, for raw tables.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.9
    True
    """


@parameters
class RandomForestRegressor(_ForestRegressor):
    """A random forest of regression trees, with scikit-learn's parameters, for raw tables."""


@parameters
class ExtraTreesClassifier(_ForestClassifier):
    """Classification trees whose cuts are drawn at random, with scikit-learn's parameters."""

    bootstrap: bool = False

    _splitter: ClassVar = "random"


@parameters
class ExtraTreesRegressor(_ForestRegressor):
    """Regression trees whose cuts are drawn at random, with scikit-learn's parameters."""

    bootstrap: bool = False

    _splitter: ClassVar = "random"
