"""Read the target column: as numbers or as labels, and which of its rows are missing."""

import re
import shlex
from collections.abc import Collection
from typing import Any

import polars as pl

from truewood.errors import InputError, listing
from truewood.evaluation import findings
from truewood.evaluation.task import Task
from truewood.finding import Finding
from truewood.forks import require_threads
from truewood.reading.cells import Cells
from truewood.reading.names import find_columns
from truewood.reading.typed import placeholder_findings
from truewood.text import columns, dates, numbers
from truewood.text.blanks import blanked, may_be_label, spells_blank, stripped, values_of
from truewood.text.labels import truth_of

FEWEST_ROWS = 10
_MOST_MEASURED_CLASSES = 10
"""Up to this many different numbers may be classes, though they have a unit or words among them."""


def _as_numbers(written: pl.Series, cells: Cells, task: Task | None) -> pl.Series | None:
    """The target as numbers, unless it is labels. A few such as `36 months` are labels."""
    if not columns.spells_numbers(written):
        return None
    values, form, _ = columns.guess(written, cells.locale)
    is_few = values.n_unique() <= _MOST_MEASURED_CLASSES
    if is_few and columns.unit_of(form) and task != "regression":
        return None
    return blanked(values, cells.dialect.blank)


def _missing_marks(labels: list[str]) -> list[str]:
    """The labels, such as R's `NA`, that stand for a missing value and not for a class."""
    marks = [label for label in labels if spells_blank(label)]
    others = [label for label in labels if label not in marks]
    if len(others) > 1 and all(truth_of(label) is not None for label in others):
        return marks
    missing = [mark for mark in marks if not may_be_label(mark)]
    if len(labels) - len(missing) < 2:
        return []
    if sum(bool(re.fullmatch("[A-Z]{2}", label)) for label in others) > 1:
        # Among codes such as EU and AS, it is North America or Namibia.
        return [mark for mark in missing if mark != "NA"]
    return missing


def _without_missing_marks(
    y: pl.Series, classes: Collection[Any]
) -> tuple[pl.Series, list[Finding]]:
    """Labels with null for the marks of a missing value, and findings on what was decided."""
    labels = y.drop_nulls().unique().sort().to_list()
    missing, notes = [mark for mark in _missing_marks(labels) if mark not in classes], []
    if missing:
        is_missing = y.is_in(missing).fill_null(False)
        message = (
            f"{y.name!r} is {listing(missing)} in {is_missing.sum():,} of the rows, which took no "
            f"part. If that is a class and not a missing value, give --as-text "
            f"{shlex.quote(y.name)}."
        )
        notes.append(Finding("blank_target", [y.name], message))
        y = y.set(is_missing, None)
    kept = [label for label in labels if spells_blank(label) and label not in [*missing, *classes]]
    if kept and len(labels) - len(missing) > 2:
        message = (
            f"In {y.name!r}, {listing(kept)} was taken for a class. If it stands for a missing "
            f"value, give --blank={shlex.quote(kept[0])}."
        )
        notes.append(Finding("placeholder", [y.name], message))
    return y, notes


def _may_be_codes(labels: list[str]) -> bool:
    """Whether labels that are shaped like values may name classes, as `01`, `4A` and dates do."""
    if any(re.match(numbers.CODE, label) or re.match(dates.SHAPE, label) for label in labels):
        return True
    letters = {found[1] for label in labels if (found := re.fullmatch(r"\d+([A-Za-z])", label))}
    return len(letters) > 1


def _amounts_as_classes(y: pl.Series, task: Task | None) -> list[Finding]:
    """Refuse a target of amounts that would become classes, for a few words among them or for how
    they are written. If they could be classes anyway, only say why they are."""
    if task is not None:
        return []
    labels = values_of(y).drop_nulls().unique(maintain_order=True).to_list()
    words = [label for label in labels if not columns.may_be_value(label)]
    amounts = [label for label in labels if columns.may_be_value(label)]
    are_few = len(amounts) <= _MOST_MEASURED_CLASSES
    if len(amounts) <= len(words) or (are_few and not words):
        return []
    problem = f"The target {y.name!r} looks like numbers, but has "
    if words:
        problem += listing(words)
        remedy = f"If that stands for a missing value, give --blank={shlex.quote(words[0])}"
    else:
        problem += columns.first_misfit(y, numbers.NUMBER)
        remedy = "If they are amounts, write them as plain numbers"
    if not (are_few or _may_be_codes(amounts)):
        raise InputError(f"{problem}. {remedy}; if they are classes, give --task classification.")
    return [Finding("read_as_text", [y.name], f"{problem}, so its values are classes. {remedy}.")]


def _read_target(
    cells: Cells, name: str, task: Task | None, classes: Collection[Any]
) -> tuple[pl.Series, list[Finding]]:
    """Numbers if the column spells numbers, and otherwise labels as they were written."""
    written = cells.frame[name]
    if name in cells.label_dtypes:
        written = _as_labelled(written, cells.label_dtypes[name])
    written = blanked(written, cells.dialect.blank)
    if written.dtype != pl.String:
        return written, []
    if name in find_columns(cells.dialect.as_text, cells.frame.columns, "to read as text"):
        return stripped(written), []
    has_text_classes = any(isinstance(label, str) for label in classes)
    values = None if has_text_classes else _as_numbers(written, cells, task)
    if values is not None:
        return values, []
    y, _, notice = columns.as_classes(written)
    notes = [Finding("spellings", [name], notice)] if notice else []
    y, about_marks = _without_missing_marks(y, classes)
    return y, notes + about_marks + _amounts_as_classes(y, task)


def _as_labelled(categories: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Categories in the type that their labels had in pandas."""
    text = categories.cast(pl.String)
    return text == "true" if dtype == pl.Boolean else text.cast(dtype)


def rows_with_target(
    cells: Cells, target: str, task: Task | None, classes: Collection[Any] = ()
) -> tuple[Cells, pl.Series, list[Finding]]:
    """The rows whose target is not missing, that target, and findings about it. A fitted
    model's `classes` stay labels, whatever they look like."""
    require_threads()
    y, notes = _read_target(cells, target, task, classes)
    if y.dtype.is_float():
        y = y.fill_nan(None)
    if y.count() < FEWEST_ROWS:
        raise InputError(
            f"Only {y.count()} rows have a {target!r}; a verdict needs at least {FEWEST_ROWS}."
        )
    notes = findings.blank_targets(target, y.null_count()) + notes
    notes += placeholder_findings(y.to_frame())
    return cells.holding(cells.frame.filter(y.is_not_null())), y.drop_nulls(), notes
