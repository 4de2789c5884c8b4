"""A model's score as its trees are added."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, brief
from truewood.estimators.out_of_bag import Bags
from truewood.evaluation.marking import answers_from
from truewood.explaining.overlap import find_overlap
from truewood.explaining.sittings import bagged
from truewood.kernels.records import Floats
from truewood.notices import announce
from truewood.resampling.data import Data
from truewood.resampling.metrics import Metric
from truewood.tables.frames import as_table, rows_of
from truewood.tables.matrix import Matrix
from truewood.trees.predictor import sum_predictions

_MOST_POINTS = 100


@dataclass(frozen=True, repr=False, eq=False)
class Growth(Displayed):
    """`scores` has a column `trees`, and `out of bag`, `training` or `held out` for each table."""

    judge: Metric
    scores: pl.DataFrame

    def plot(self, ax: Any = None) -> Any:
        """A matplotlib figure."""
        from truewood.pictures import scores

        trees, *curves = self.scores
        return scores.curves(ax, trees, {c.name: c for c in curves}, "trees", self.judge.caption)

    def _blocks(self) -> list[Block]:
        counts = np.unique(np.geomspace(1, len(self.scores), 6).round().astype(int))
        shown = rows_of(self.scores, counts - 1)
        rows = [[brief(value, 4) for value in row] for row in shown.rows()]
        return [f"The {self.judge.caption}, by the number of trees:", [shown.columns, *rows]]


def _out_of_bag_stages(forest: Any, matrix: Matrix, bags: Bags) -> Iterator[Floats]:
    """Yield each row's mean over the trees so far that did not draw it."""
    trees = forest.fitted.trees
    sums, voters = np.zeros(1), np.zeros(matrix.shape[0])
    for batch, drawn in bags:
        for bit, at in enumerate(range(batch.start, batch.stop)):
            sums = sums + sum_predictions(trees[at : at + 1], matrix, None, drawn >> bit)
            voters += ~drawn >> bit & 1
            yield sums / np.where(voters, voters, np.nan)[:, None]


def _stages_on(model: Any, data: Data) -> tuple[str, Data, Iterator[Floats]]:
    """Give a curve's name, the rows that it is measured on, and the answers after each tree."""
    overlap = find_overlap(model, as_table(data.X), data.truth)
    if overlap is None:
        return "held out", data, model.stages(data.X)
    if overlap.new_rows_stand_for_table:
        announce([overlap.notice])
        new = data.take(overlap.new_rows)
        return "held out", new, model.stages(new.X)
    if found := bagged(model, data, overlap):
        return "out of bag", data, _out_of_bag_stages(model, *found)
    if not overlap.in_order:
        announce(["The table holds the model's training rows, so their score flatters it."])
    return "training", data, model.stages(data.X)


def growth_of(model: Any, tables: list[Data], metric: Metric) -> Growth:
    """For a forest or for boosting, on each of some tables."""
    count = getattr(model, "n_estimators_", len(model.fitted.trees))
    points = set(np.linspace(1, count, _MOST_POINTS).round().astype(int).tolist())
    columns: dict[str, Any] = {"trees": sorted(points)}
    for table in tables:
        name, data, stages = _stages_on(model, table)
        scores = []
        for stage in (stage for at, stage in enumerate(stages, start=1) if at in points):
            known, outputs = ~np.isnan(stage[:, 0]), model.fitted.outputs
            found = (outputs.probabilities if data.class_count else outputs.predictions)(
                stage[known]
            )
            scores.append(
                metric.score(answers_from(data.truth[known], found)) if known.any() else np.nan
            )
        columns[f"{name} 2" if name in columns else name] = scores
    return Growth(metric, pl.DataFrame(columns))
