"""A saved model on later rows whose target is known."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.display import Block, Displayed, number_format
from truewood.errors import InputError, listing
from truewood.evaluation import findings
from truewood.evaluation.comparing import against_guessing
from truewood.evaluation.comparison import Comparison
from truewood.evaluation.marking import answers_from
from truewood.evaluation.task import check_numbers
from truewood.explaining.overlap import find_overlap
from truewood.files import FilePath
from truewood.finding import Finding
from truewood.notices import announce
from truewood.reading.cells import read_cells
from truewood.reading.names import find_column
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import single
from truewood.resampling.metrics import Answers, Metric
from truewood.resampling.scorers import plain_metric
from truewood.tables.frames import as_table
from truewood.tables.matrix import Positions
from truewood.workflow import wording
from truewood.workflow.batch import load_predictor
from truewood.workflow.model import Model
from truewood.workflow.predicting import Predictor, class_numbers_of
from truewood.workflow.preparing import Options, groups_in
from truewood.workflow.target import rows_with_target

_MODEL = "model"


@dataclass(frozen=True, repr=False)
class Scored(Displayed):
    """What `truewood score` prints."""

    result: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return self.result

    def _blocks(self) -> list[Block]:
        result, number = self.result, number_format(self.result)
        lines = {**wording.score_lines(result), "Tested on": f"{result['rows']:,} rows"}
        if result["expected"] is not None:
            lines["Expected"] = (
                f"{number(result['expected'])}, from its validation; {_CHANGES[result['change']]}"
            )
        return wording.laid_out(
            wording.HEADLINES[result["outcome"]].format(model="The model", target=result["target"]),
            lines,
            result,
        )


_CHANGES = {
    "better": "it does better on these rows",
    "worse": "it does worse on these rows",
    "undecided": "the gap may be luck",
}


def _class_answers(y: pl.Series, classes: NDArray[Any], predictions: pl.DataFrame) -> Answers:
    """A label that the model never met is one more class, to which it gives no probability."""
    truth = class_numbers_of(y, classes)
    if (is_new := truth == len(classes)).all():
        raise InputError(
            f"{y.name!r} holds {listing(y.unique().sort().to_list())}, but the model's classes "
            f"are {listing(classes.tolist())}."
        )
    shares = predictions.drop("prediction").to_numpy()
    shares = (
        np.pad(shares, [(0, 0), (0, int(is_new.any()))])
        if shares.size
        else np.full((len(y), truth.max() + 1), np.nan)
    )
    return Answers(truth, class_numbers_of(predictions["prediction"], classes), shares)


def _change(
    model: Predictor, metric: Metric, score: float, reach: float
) -> tuple[float | None, str | None]:
    """The score that validation promised, and whether this one lies beyond the luck of both."""
    if not (isinstance(model, Model) and model.evaluation.metric == metric.name):
        return None, None
    expected = model.to_dict()["score"]
    if abs(score - expected) <= np.hypot(reach, model.evaluation.estimate(model.name).reach):
        return expected, "undecided"
    return expected, "better" if metric.sign * (score - expected) > 0 else "worse"


def _metric_for(
    model: Predictor, name: str | None, classes: NDArray[Any] | None, predictions: pl.DataFrame
) -> Metric:
    if name is None and isinstance(model, Model):
        name = model.evaluation.metric
    has_shares = predictions.width > 1
    default = "rmse" if classes is None else "brier" if has_shares else "accuracy"
    metric = plain_metric(name or default, for_classes=classes is not None)
    if metric.reads in ("ranks", "probabilities") and not has_shares:
        raise InputError(f"The model gives no probabilities, which the {metric.title} needs.")
    return metric


def _against_guessing(answers: Answers, groups: Positions | None, metric: Metric) -> Comparison:
    """Guessing learns from the very rows that it is tested on, which can only help it."""
    data = Data(
        np.empty((len(answers.truth), 0)), answers.truth, answers.shares.shape[1], groups=groups
    )
    # Shuffled, or else a file that is sorted by its target would seem to vary wildly.
    rows = np.random.default_rng(0).permutation(len(answers.truth))
    design = single("these rows", Split(rows, rows), groups)
    return against_guessing(_MODEL, None, answers.take(rows), data, metric, design)


def _new_rows(
    model: Predictor, X: pl.DataFrame, y_true: NDArray[Any], path: FilePath
) -> tuple[Positions, list[Finding]]:
    """Find the rows to score, which must not be training rows; and say if any are left out."""
    learned = np.log1p(y_true) if model.log_target else y_true
    overlap = find_overlap(model.estimator, as_table(X), learned)
    if overlap is None:
        return np.arange(len(X)), []
    if not overlap.has_enough_new_rows:
        raise InputError(
            f"{path} holds the model's training rows, whose score would flatter it, and too few "
            "that are surely new. Score it on rows that it has not seen."
        )
    return overlap.new_rows, [Finding("training_rows", [], overlap.notice)]


def score_file(
    model_path: FilePath, table: FilePath, target: str | None, options: Options
) -> Scored:
    """Score a saved model against the best guess that these same rows allow."""
    model = load_predictor(model_path)
    if (target := target or model.target) is None:
        raise InputError(f"{model_path} is a bare estimator, which knows no target. Pass --target.")
    conformer, classes = model.conformer(options.dialect), getattr(model, "classes_", None)
    cells = read_cells(table, conformer.dialect, verbatim=True)
    announce(cells.notes)
    target = find_column(target, cells.frame.columns, "to score against")
    if classes is None:
        cells, y, notes = rows_with_target(cells, target, "regression")
    else:
        cells, y, notes = rows_with_target(cells, target, "classification", list(classes))
    X = conformer.conform(cells)
    predictions = model.predictions(X)
    if "prediction" not in predictions.columns:
        raise InputError(f"{model_path} predicts several outputs, and only one can be scored.")
    metric = _metric_for(model, options.metric, classes, predictions)
    if classes is None:
        check_numbers(y, metric)
        answers = answers_from(y.cast(pl.Float64).to_numpy(), predictions["prediction"].to_numpy())
    else:
        answers = _class_answers(y, classes, predictions)
        notes += findings.new_classes(y.filter(answers.truth == len(classes)))
    group = options.group and find_column(options.group, cells.frame.columns, "for the group")
    rows, about_rows = _new_rows(model, X, answers.truth, table)
    notes += about_rows
    comparison = _against_guessing(
        answers.take(rows), groups_in(cells.frame[group].gather(rows)) if group else None, metric
    )
    found = comparison.estimate(_MODEL)
    expected, change = _change(model, metric, found.mean, found.reach)
    return Scored(
        {
            "target": y.name,
            "rows": len(rows),
            **comparison.against_baseline(_MODEL),
            "expected": expected,
            "change": change,
            "findings": [asdict(note) for note in notes],
        }
    )
