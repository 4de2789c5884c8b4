"""Ask a model about some rows, and about those rows with columns taken from others.

Answers have a last axis with each class's probability, or else with the one prediction.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from truewood.estimators.base import TableModel, TreeBased
from truewood.estimators.out_of_bag import Bags, out_of_bag_means, voters_of
from truewood.kernels.records import Floats
from truewood.kernels.swapping import Swaps
from truewood.tables.frames import Table, as_array, as_frame, as_table, rows_of
from truewood.tables.matrix import Matrix, Positions, dense
from truewood.threads import each, stretches, thread_count
from truewood.trees.swapping import swapped_sums

Result = TypeVar("Result")

_MOST_ROWS, _CELLS = 1024, 1 << 18
_NONE_SKIPPED = np.empty(0, np.int64)


class Swapping(NamedTuple):
    """Each of `rows` takes each group of columns, in turn, from `each` donors."""

    rows: Positions
    donors: Positions
    each: int
    stride: int  # how far along `donors` each row starts, from where the row before it did
    groups: Positions  # for each column, its group or -1

    @property
    def places(self) -> Positions:
        """(rows, each) positions in `donors`."""
        return np.arange(len(self.rows))[:, None] * self.stride + np.arange(self.each)

    @property
    def members(self) -> list[Positions]:
        """Each group's columns."""
        return [np.flatnonzero(self.groups == group) for group in range(self.groups.max() + 1)]


class Probe(ABC):
    """A model, and the table that it is asked about."""

    is_quick: bool = True
    """Whether a small request costs little."""

    @abstractmethod
    def answers(self, rows: Positions) -> Floats:
        """(rows, width)."""

    @abstractmethod
    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        """The rows' own answers, and (rows, groups, each, width)."""


class _OfFeatures(Probe):
    def __init__(self, model: Any, matrix: Matrix) -> None:
        self._model, self._matrix = model, matrix

    def _answered(self, scores: Floats) -> Floats:
        answers = self._model.linked(scores.reshape(-1, scores.shape[-1])).reshape(scores.shape)
        return self._model.fitted.outputs.by_output(answers)[0]

    def answers(self, rows: Positions) -> Floats:
        return self._answered(self._model.scores(self._matrix[rows]))


class TreeProbe(_OfFeatures):
    """With `bags`, each row is answered only by the trees that did not draw it."""

    def __init__(self, model: TreeBased, matrix: Matrix, bags: Bags | None = None) -> None:
        super().__init__(model, matrix)
        self._bags, self._trees = bags, model.fitted.trees

    def _bags_of(self, rows: Positions) -> Bags:
        return [(batch, drawn[rows]) for batch, drawn in self._bags or []]

    def answers(self, rows: Positions) -> Floats:
        if not (bags := self._bags_of(rows)):
            return super().answers(rows)
        return self._answered(out_of_bag_means(self._trees, bags, self._matrix[rows], None))

    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        (rows, donors, count, stride, groups), model = swapping, self._model
        bags, by_feature = self._bags_of(rows), np.append(-1, groups[model.schema.sources])
        sums, varied = swapped_sums(
            [(self._trees[batch], drawn) for batch, drawn in bags]
            or [(self._trees, _NONE_SKIPPED)],
            dense(self._matrix[np.append(rows, donors)]),
            Swaps(
                len(rows),
                count,
                len(rows),
                stride,
                int(groups.max()) + 1,
                by_feature.astype(np.int32),
            ),
        )
        voters = voters_of(bags)[:, None] if bags else np.array([[len(self._trees)]])
        return (
            self._answered(model.scored(sums, voters)),
            self._answered(model.scored(varied, voters[..., None, None])),
        )


class _TermProbe(_OfFeatures):
    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        model, varied = self._model, []
        own, theirs = (model.inputs(self._matrix[rows]) for rows in swapping[:2])
        sums, sources = own @ (entry := model.entry), swapping.groups[model.term_sources]
        for terms in (sources == group for group in range(swapping.groups.max() + 1)):
            rest, given = sums - own[:, terms] @ entry[terms], theirs[:, terms] @ entry[terms]
            varied.append(model.onward(rest[:, None] + given[swapping.places]))
        return self._answered(model.onward(sums)), self._answered(np.stack(varied, axis=1))


class _BlendProbe(Probe):
    def __init__(self, parts: list[tuple[float, Probe]]) -> None:
        self._parts = parts
        self.is_quick = all(probe.is_quick for _, probe in parts)

    def answers(self, rows: Positions) -> Floats:
        return np.sum([share * probe.answers(rows) for share, probe in self._parts], axis=0)

    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        totals: Any = 0, 0
        for share, probe in self._parts:
            totals = [a + share * b for a, b in zip(totals, probe.swapped(swapping), strict=True)]
        return totals[0], totals[1]


class WidenedProbe(Probe):
    """For a model that met only some of the classes. `places` has a row of indicators for each."""

    def __init__(self, probe: Probe, places: Floats) -> None:
        self._probe, self._places, self.is_quick = probe, places, probe.is_quick

    def answers(self, rows: Positions) -> Floats:
        return self._probe.answers(rows) @ self._places

    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        own, varied = self._probe.swapped(swapping)
        return own @ self._places, varied @ self._places


def ask(estimator: Any, frame: pl.DataFrame) -> Floats:
    """The answers of any estimator."""
    X = frame if hasattr(estimator, "feature_names_in_") else as_array(frame)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    predicted = np.asarray(estimator.predict(X)).reshape(len(frame), 1)
    return 1.0 * (predicted == estimator.classes_) if hasattr(estimator, "classes_") else predicted


class _AnyProbe(Probe):
    is_quick = False

    def __init__(self, estimator: Any, frame: pl.DataFrame) -> None:
        self._estimator, self._frame = estimator, frame

    def answers(self, rows: Positions) -> Floats:
        return ask(self._estimator, rows_of(self._frame, rows))

    def swapped(self, swapping: Swapping) -> tuple[Floats, Floats]:
        own, sources = rows_of(self._frame, swapping.rows.repeat(swapping.each)), swapping.places
        donors = swapping.donors[sources].reshape(-1)
        changed = (
            own.with_columns(self._frame.to_series(int(at)).gather(donors) for at in columns)
            for columns in swapping.members
        )
        varied = [ask(self._estimator, rows).reshape(*sources.shape, -1) for rows in changed]
        return self.answers(swapping.rows), np.stack(varied, axis=1)


def _of_model(model: TableModel, table: Table) -> Probe:
    matrix = model.schema.features(table, type(model).__name__)
    return TreeProbe(model, matrix) if isinstance(model, TreeBased) else _TermProbe(model, matrix)


def probe_of(estimator: Any, X: Any) -> Probe:
    """The quickest way to ask an estimator about a table that has just its columns, in order."""
    if not (blend := getattr(estimator, "blend", None)):
        return _AnyProbe(estimator, as_frame(X))
    table = as_table(X)
    parts = [(share, _of_model(model, table)) for share, model in blend]
    return parts[0][1] if len(parts) == 1 else _BlendProbe(parts)


def in_blocks(
    function: Callable[[slice], Result], probe: Probe, rows: int, cells_per_row: int
) -> list[Result]:
    """Call a function on each block of a probe's rows, with as many in each as suits the cache."""
    threads = thread_count(None) if probe.is_quick else 1
    longest = (
        min(_MOST_ROWS, _CELLS // cells_per_row) if probe.is_quick else _CELLS * 16 // cells_per_row
    )
    return each(
        function, stretches(rows, max(1, min(longest, -(-rows // threads))), threads), threads
    )
