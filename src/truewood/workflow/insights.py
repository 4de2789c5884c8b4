"""What `fit` finds out about its model while it has the rows. It is saved with the model, so that a
report needs no table; and it holds means and counts, never a row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truewood.estimators.forest import RandomForestClassifier, RandomForestRegressor
from truewood.estimators.intervals import interval_around, supports
from truewood.explaining.dependence import dependence_of, grid_for
from truewood.explaining.diagnosis import Diagnosis, diagnosis_of
from truewood.explaining.importance import Importance, importance_of
from truewood.explaining.sittings import sitting_of
from truewood.explaining.sketch import sketch_of
from truewood.reading.inspection import kind_in_words, spelled_out
from truewood.resampling.data import Split, some
from truewood.resampling.metrics import LOGGED_RMSE, METRICS, Answers
from truewood.tables.categories import CategoryColumn
from truewood.tables.levels import category_counts, frequent_labels
from truewood.tables.matrix import Positions
from truewood.tables.series import is_text
from truewood.workflow.preparing import Subject

_CELLS_FOR_IMPORTANCE, _FEWEST_ROWS, _MOST_ROWS = 200_000, 300, 3000
_ROWS_FOR_DEPENDENCE, _ROWS_FOR_SUMMARIES = 200, 20_000
_TOP_COLUMNS, _MOST_LABELS = 4, 30
_SHARE_THAT_MATTERS = 0.02


@dataclass(frozen=True)
class Insights:
    """Plain data, which `reporting` lays out."""

    importance: dict[str, list[Any]]
    importance_caption: str
    dependence: list[dict[str, Any]]
    errors: dict[str, Any]
    tree: list[dict[str, Any]]
    readings: list[list[str]]
    reseeded: list[list[float]]  # for some splits, the score with each of two seeds
    command: str
    version: str

    def ranking(self) -> Importance:
        """The columns by importance."""
        found = Importance(self.importance)
        found.caption = self.importance_caption
        return found

    def diagnosis(self) -> Diagnosis:
        """Where the model errs."""
        return Diagnosis(**self.errors)


def _mattering(ranking: Importance) -> list[str]:
    sizes = ranking["importance"].to_numpy()
    return ranking["column"].filter(sizes > _SHARE_THAT_MATTERS * sizes.clip(0).sum()).to_list()


def _without_infrequent(column: pl.Series) -> pl.Series:
    """Leave out the rows of categories that are too infrequent to be named in a report."""
    if not is_text(column.dtype):
        return column
    labels = column.cast(pl.String).replace("", None)
    frequent = frequent_labels(category_counts(column.name, labels))
    return labels.filter(
        labels.is_in(pl.Series(frequent, dtype=pl.String).implode(), nulls_equal=True)
    )


class Inspector:
    """Looks at a fitted estimator, and at the table that it learned from."""

    def __init__(self, estimator: Any, subject: Subject, seed: int) -> None:
        self._estimator, self._subject, self._seed = estimator, subject, seed
        self._X: pl.DataFrame = subject.data.X
        self._classes = [] if subject.classes is None else subject.classes.tolist()

    def _unlogged(self, values: Any) -> Any:
        return np.expm1(values) if self._subject.is_logged else values

    def ranking(self, refits: Sequence[tuple[Any, Split]]) -> Importance:
        """From copies of the estimator, each fitted on a split."""
        data, metric = self._subject.as_learned, self._subject.metric
        cells = self._X.width * max(1, data.class_count)
        rows = min(max(_CELLS_FOR_IMPORTANCE // cells, _FEWEST_ROWS), _MOST_ROWS) // len(refits)
        sittings = [
            sitting_of(model, data, split.test, rows, self._seed) for model, split in refits
        ]
        metric = metric if metric.per_row else METRICS["brier"]
        metric = LOGGED_RMSE if self._subject.is_logged else metric
        repeats = 5 if sum(len(s.rows) for s in sittings) * cells < _CELLS_FOR_IMPORTANCE / 5 else 1
        return importance_of(sittings, data, metric, self._X.columns, None, repeats, self._seed)

    def ranges(self, ranking: Importance) -> dict[str, list[float]]:
        """Of the columns of numbers and dates that matter."""
        columns, ranges = {column.name: column for column in self._estimator.schema.columns}, {}
        for name in _mattering(ranking):
            if not isinstance(columns[name], CategoryColumn):
                values = columns[name].features(self._X[name])[0]
                ranges[name] = [float(np.fmin.reduce(values)), float(np.fmax.reduce(values))]
        return ranges

    def dependence(self, ranking: Importance) -> list[dict[str, Any]]:
        """Of the top columns."""
        sample, summaries = self._X[self._sample(np.arange(len(self._X)))], []
        for name in _mattering(ranking)[:_TOP_COLUMNS]:
            grid = grid_for(_without_infrequent(sample[name]), None)
            if len(grid):
                found = dependence_of(
                    self._estimator, sample, grid, _ROWS_FOR_DEPENDENCE, self._seed
                )
                curves = self._unlogged(found.individual)
                summaries.append(
                    replace(found, individual=curves, target=self._subject.target).summary()
                )
        return summaries

    def _sample(self, rows: Positions) -> Positions:
        return some(rows, _ROWS_FOR_SUMMARIES, self._seed)

    def errors(self, ranking: Importance, rows: Positions, answers: Answers) -> dict[str, Any]:
        """From the answers that validation gave for some rows."""
        chosen, ends = self._sample(np.arange(len(rows))), None
        X, answers = self._X[rows[chosen]], answers.take(chosen)
        if supports(self._estimator, 0.9):
            predicted = self._subject.logged(answers.predicted)
            ends = self._unlogged(interval_around(self._estimator.spread_, X, predicted, 0.9))
        columns = [X[name] for name in _mattering(ranking)[: 2 * _TOP_COLUMNS]]
        return asdict(diagnosis_of(answers, columns, self._subject.target, self._classes, ends))

    def tree(self) -> list[dict[str, Any]]:
        """A shallow tree. A split among hundreds of categories would tell a reader nothing."""
        data = self._subject.labelled.take(self._sample(np.arange(len(self._X))))
        columns = self._estimator.schema.columns
        readable = [c.name for c in columns if len(getattr(c, "labels", ())) <= _MOST_LABELS]
        X = data.X[readable or self._X.columns]
        kind = RandomForestClassifier if self._classes else RandomForestRegressor
        forest = kind(1, max_depth=3, max_features=None, min_samples_leaf=0.02, bootstrap=False)
        forest.set_params(random_state=self._seed).fit(X, data.y)
        with_blanks = [column.name for column in X if column.has_nulls()]
        return sketch_of(forest, 0, None, with_blanks=with_blanks, rooted=True)

    def readings(self) -> list[list[str]]:
        """Each column's name, kind, format and blanks, and whether it is used."""
        used, formats = set(self._X.columns), self._subject.formats
        return [
            [
                column.name,
                kind_in_words(column, formats.get(column.name)),
                spelled_out(formats.get(column.name)),
                f"{column.null_count():,}",
                "yes" if column.name in used else "left out",
            ]
            for column in self._subject.whole
        ]
