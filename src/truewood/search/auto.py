"""Estimators that search for a whole blend of models, within a budget."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from truewood.blas_threads import one_blas_thread
from truewood.clock import Deadline
from truewood.errors import InputError, check_choice
from truewood.estimators.base import TableModel, draw_seed, parameters
from truewood.estimators.composite import Composite, read_data
from truewood.estimators.intervals import Intervals, check_calibration_rows, wants_intervals
from truewood.estimators.outputs import Outputs
from truewood.estimators.settings import ALLOWED, NONE, check_parameters
from truewood.estimators.spread import MOST_ROWS, learn_spread
from truewood.evaluation.comparing import against_guessing
from truewood.evaluation.comparison import Comparison
from truewood.evaluation.marking import answers_from
from truewood.kernels.records import Floats
from truewood.notices import announce
from truewood.progress import progress_bar
from truewood.resampling.cluster import sending_once
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import single
from truewood.resampling.metrics import LOGGED_RMSE, Answers, Metric
from truewood.resampling.scorers import as_metric
from truewood.resampling.units import renumber
from truewood.search.expedition import Expedition
from truewood.search.families import FAMILIES, Size
from truewood.search.planning import held_out
from truewood.tables.frames import as_table
from truewood.tables.partitioned import by_partition
from truewood.tables.schema import Schema
from truewood.threads import allowing, thread_count

NAME = "search"
_USUAL_BUDGET = 20.0


def _call(estimator: Any) -> str:
    defaults = type(estimator)().get_params()
    settings = (
        f"{name}={value!r}"
        for name, value in estimator.get_params().items()
        if value != defaults[name]
    )
    return f"tw.{type(estimator).__name__}({', '.join(settings)})"


def evaluation_of(
    model: Any, answers: Answers, data: Data, metric: Metric, outer: Split
) -> Comparison:
    """A search's answers for the rows that were kept from it, against guessing."""
    design = single(f"{len(outer.test):,} rows that took no part in the search", outer, data.groups)
    return against_guessing(NAME, model, answers, data, metric, design)


@parameters
class Auto(Composite):
    """`families` limits the search to some kinds of model.

    Attributes:
        score_: The metric on rows that took no part in the search; NaN if too few could be spared.
        verdict_: That score's interval and its verdict against guessing, as plain data.
        estimators_: The fitted members, which know classes by their numbers; see also `weights_`.
    """

    budget: float | None = None
    max_trials: int | None = None
    metric: Any = None
    families: Any = None
    verbose: bool | None = None

    def _templates(self) -> list[Any]:
        return [FAMILIES["boosting"].regressor()]

    def _checked_families(self) -> list[str]:
        names = list(FAMILIES) if self.families is None else self.families
        if not len(names := [names] if isinstance(names, str) else list(names)):
            raise InputError("The space is empty: families names no kind of model to search.")
        for name in names:
            check_choice(name, list(FAMILIES), "family")
        return names

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Search for `budget` seconds or `max_trials` trials; with neither, for 20 seconds."""
        check_parameters(self, {"verbose": [*ALLOWED["verbose"], NONE]})
        deadline = Deadline(self.budget or (None if self.max_trials else _USUAL_BUDGET))
        data, outputs = read_data(X, y, sample_weight, groups, time, for_classes=self._for_classes)
        if data.class_count > len(present := np.unique(data.truth)):
            outputs = replace(outputs, classes=[outputs.classes[0][present]])
            data = data._replace(truth=renumber(data.truth), class_count=len(present))
        default = "brier" if self._for_classes else "rmse"
        metric = as_metric(self.metric or default, for_classes=self._for_classes)
        if metric.name == "rmsle" and data.truth.min() < 0:
            raise InputError("RMSLE needs a y that is never negative.")
        with self.searching(data, outputs, metric, deadline):
            return self

    @contextmanager
    def searching(
        self,
        data: Data,
        outputs: Outputs,
        metric: Metric,
        deadline: Deadline,
        outer: Split | None = None,
        pause: float = 0.0,
    ) -> Iterator[Expedition]:
        """`fit`, with a pause in which the model is usable but has not yet seen the held-out rows.
        What is done then comes out of the budget, so the search leaves `pause` seconds for it."""
        seed, is_logged = draw_seed(self.random_state) % 2**31, metric.name == "rmsle"
        data = data._replace(labels=outputs.classes[0]) if outputs.classes else data
        learned = data._replace(
            X=as_table(data.X), truth=np.log1p(data.truth) if is_logged else data.truth
        )
        budget = max(deadline.left, 1e-9) if math.isfinite(deadline.left) else None
        with one_blas_thread, allowing(thread_count(self.n_jobs)), sending_once():
            expedition = Expedition(
                learned,
                outer or held_out(data, seed),
                LOGGED_RMSE if is_logged else metric,
                budget,
                seed,
                self.n_jobs,
            )
            shown = None if self.verbose is None else bool(self.verbose)
            with progress_bar(
                "Searching", math.ceil(budget or self.max_trials or 1), shown=shown
            ) as progress:
                sample = Size(min(len(data.truth), MOST_ROWS), learned.X.shape[1], 1)
                pause += 2 * sample.boosting_cost * wants_intervals(self)
                expedition.explore(self._checked_families(), self.max_trials, pause, progress)
            trials = expedition.leaderboard()
            self._set_attributes(data.X, outputs, is_logged_=is_logged, trials_=trials)
            self._take_members(expedition)
            self._judge(expedition, data, metric)
            if wants_intervals(self):
                self._calibrate(expedition, data, seed)
            yield expedition
            expedition.finish()
            self._take_members(expedition)
            self._record_rows(learned.X, data.truth)
        if self.interrupted_:
            announce(["The search was interrupted. The model is the best blend found until then."])

    def _take_members(self, expedition: Expedition) -> None:
        self.weights_ = np.array([share for share, _ in expedition.members])
        self.estimators_: list[TableModel] = [model for _, model in expedition.members]
        self.imprint_ = self.estimators_[0].schema.imprint_of(expedition.data.X)
        self.interrupted_ = expedition.interrupted
        pairs = zip(expedition.blend, expedition.finals, strict=True)
        self.recipe_: list[Any] = [
            [trial.idea.family, _call(final), share] for (share, trial), final in pairs
        ]

    def _judge(self, expedition: Expedition, data: Data, metric: Metric) -> None:
        self.verdict_, self.score_ = {}, math.nan
        # Too few rows, or groups, can leave no interval or no score at all.
        with suppress(InputError):
            if len(expedition.outer.test) > 1:
                tested = data.take(expedition.outer.test)
                answers = answers_from(tested.truth, self._outputs(tested.X))
                evaluation = evaluation_of(self, answers, data, metric, expedition.outer)
                self.verdict_ = evaluation.against_baseline(NAME)
                self.score_ = self.verdict_["score"]

    def _calibrate(self, expedition: Expedition, data: Data, seed: int) -> None:
        tested, firsts = np.unique(expedition.tested_rows, return_index=True)
        held, inner = expedition.outer.test, expedition.out_of_fold[firsts]
        rows = np.append(tested, held)
        check_calibration_rows(len(rows))
        outer = self._outputs(data.take(held).X) if len(held) else np.empty(0)
        predicted = np.append(np.expm1(inner) if self.is_logged_ else inner, outer)
        self.spread_ = learn_spread(data, rows, predicted, seed)

    @property
    def schema(self) -> Schema:
        """The columns that the fitted model expects."""
        return replace(super().schema, imprint=self.imprint_)

    @property
    def blend(self) -> list[tuple[float, TableModel]]:
        """The members and their shares."""
        self.require_fitted()
        return [] if self.is_logged_ else list(zip(self.weights_, self.estimators_, strict=True))

    def _outputs(self, X: Any) -> Floats:
        self.require_fitted()
        table, total, known = as_table(X), np.zeros(1), list[tuple[Schema, Any]]()
        for share, member in zip(self.weights_, self.estimators_, strict=True):
            # Members that were fitted on the same rows have the same features.
            if (matrix := next((m for own, m in known if own == member.schema), None)) is None:
                known.append(
                    (member.schema, matrix := member.schema.features(table, type(self).__name__))
                )
            total = total + share * member.linked(member.scores(matrix))
        outputs = self.estimators_[0].fitted.outputs
        if self._for_classes:
            return outputs.probabilities(total)
        return np.expm1(total[:, 0]) if self.is_logged_ else total[:, 0]

    @property
    def leaderboard_(self) -> pl.DataFrame:
        """The trials, best first, with each one's `share` of the blend. Their scores took part in
        the search, and so flatter them."""
        self.require_fitted()
        return pl.DataFrame(self.trials_)

    def script(self) -> str:
        """Python that makes the winner as `model`, ready to be fitted."""
        self.require_fitted()
        voting = f"Voting{'Classifier' if self._for_classes else 'Regressor'}"
        members = [
            f"    ({f'{name}_{at}'!r}, {call})," for at, (name, call, _) in enumerate(self.recipe_)
        ]
        weights = [round(share, 4) for *_, share in self.recipe_]
        soft = ', voting="soft"' * self._for_classes
        imports = [f"from sklearn.ensemble import {voting}"]
        lines = [
            "members = [",
            *members,
            "]",
            f"model = {voting}(members, weights={weights}{soft})",
        ]
        if self.is_logged_:
            imports[:0] = [
                "import numpy as np",
                "from sklearn.compose import TransformedTargetRegressor",
            ]
            lines += [
                "model = TransformedTargetRegressor(model, func=np.log1p, inverse_func=np.expm1)"
            ]
        return "\n".join([*imports, "", "import truewood as tw", "", *lines, ""])


@parameters
class AutoClassifier(ClassifierMixin, Auto):
    """Finds a blend of boosting, forests, small networks and a linear model for classes."""

    _for_classes: ClassVar = True

    @by_partition
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) probabilities."""
        return self._outputs(X)

    @by_partition
    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class."""
        numbers = self._outputs(X).argmax(axis=1)
        return self.classes_[numbers]


@parameters
class AutoRegressor(Intervals, RegressorMixin, Auto):
    """Finds a blend of boosting, forests, small networks and a linear model for numbers."""

    _for_classes: ClassVar = False

    @by_partition
    def predict(self, X: Any) -> Floats:
        """A number for each row."""
        return self._outputs(X)
