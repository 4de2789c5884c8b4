"""From a model file and a table file to predictions or reasons, a batch of rows at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import polars as pl

from truewood.errors import InputError, listing
from truewood.estimators.settings import check_values
from truewood.files import FilePath
from truewood.notices import announce
from truewood.reading.names import find_columns
from truewood.reading.options import Dialect
from truewood.threads import stretches
from truewood.workflow.examinee import Examinee
from truewood.workflow.predicting import Predictor
from truewood.workflow.saving import load

_Answerer: TypeAlias = Callable[[pl.DataFrame], Iterator[tuple[int, pl.DataFrame]]]
_VALUES_AT_ONCE = 1 << 22


def load_predictor(path: FilePath) -> Predictor:
    """Whatever a model file holds, as something that predicts from raw tables."""
    loaded = load(path)
    return loaded if isinstance(loaded, Predictor) else Predictor(estimator=loaded)


def _with_kept(
    model: Predictor, path: FilePath, keep: list[str], dialect: Dialect, answer: _Answerer
) -> Iterator[pl.DataFrame]:
    """The `keep` columns, exactly as they were written, and then the answers."""
    for cells, table in model.conformer(dialect).batches(path):
        kept = [cells.frame[name] for name in find_columns(keep, cells.frame.columns, "to keep")]
        for first, answers in answer(table):
            if clashing := [column.name for column in kept if column.name in answers.columns]:
                raise InputError(
                    f"{listing(clashing)} cannot be kept, because the results use that name."
                )
            yield pl.DataFrame([*(column.slice(first, len(answers)) for column in kept), *answers])


def predict_file(
    model_path: FilePath,
    table_path: FilePath,
    keep: list[str],
    dialect: Dialect,
    level: float | None = None,
) -> Iterator[pl.DataFrame]:
    """Predictions, with intervals if they have a `level`."""
    model, outside = load_predictor(model_path), Counter[str]()
    model.check_interval(level)
    answer = partial(model.predictions_in_parts, level=level)
    for batch in _with_kept(model, table_path, keep, dialect, answer):
        if model.ranges:
            outside.update(dict(batch["outside"].drop_nulls().value_counts().rows()))
        yield batch
    if count := outside.total():
        names = listing(name for name in model.ranges or () if name in outside)
        rows = f"{count:,} rows lie" if count > 1 else "1 row lies"
        announce([f"{rows} outside the training range of {names}: see the column 'outside'."])


def explain_file(
    model_path: FilePath,
    table_path: FilePath,
    keep: list[str],
    dialect: Dialect,
    top: int,
    *,
    in_words: bool,
) -> Iterator[pl.DataFrame]:
    """Each row's main reasons: as a table, or `in_words` in a column `reasons`."""
    check_values(top=top)
    model = load_predictor(model_path)
    cells = len(model.estimator.schema.columns) * len(getattr(model.estimator, "classes_", [0]))

    def answer(table: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
        for part in stretches(len(table), _VALUES_AT_ONCE // cells):
            found = Examinee(model).explanation(table[part], table, exact=False)
            yield (
                part.start,
                pl.DataFrame({"reasons": found.sentences(top)}) if in_words else found.reasons(top),
            )

    return _with_kept(model, table_path, keep, dialect, answer)
