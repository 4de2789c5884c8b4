"""From a raw table and some options to the rows, columns and splits on which models are judged."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from truewood.errors import InputError
from truewood.estimators.settings import check_values
from truewood.evaluation import findings
from truewood.evaluation.task import Task, choose_metric, classes_of
from truewood.finding import Finding
from truewood.forks import require_threads
from truewood.notices import announce
from truewood.reading.cells import read_cells
from truewood.reading.names import find_column, find_columns
from truewood.reading.options import Dialect
from truewood.reading.typed import type_columns
from truewood.resampling import designs
from truewood.resampling.data import Data
from truewood.resampling.designs import Design
from truewood.resampling.given import design_from
from truewood.resampling.metrics import Metric, metric_named
from truewood.resampling.units import group_numbers, renumber, time_numbers
from truewood.screening.screen import Screening, screen
from truewood.tables.matrix import Positions
from truewood.tables.series import is_unsupported, label_of
from truewood.tables.text_values import as_categories
from truewood.text.blanks import stripped
from truewood.threads import allowing, thread_count
from truewood.workflow.target import FEWEST_ROWS, rows_with_target


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `fit`, which explains them."""

    time: str | None = None
    group: str | None = None
    drop: str | Iterable[str] | None = None
    use: str | Iterable[str] | None = None
    shuffle: bool = False
    metric: str | None = None
    task: Task | None = None
    holdout: int | None = None
    sample: int | None = None
    budget: float | None = None
    random_state: int = 0
    n_jobs: int | None = None
    dialect: Dialect = field(default_factory=Dialect)
    verbose: bool | None = None

    def command(self, verb: str, table: Any, target: str, *arguments: str) -> str:
        """The command line that gives these options. A file is named without its folder."""
        is_path = isinstance(table, str | os.PathLike)
        words = ["truewood", verb, Path(table).name if is_path else "TABLE", *arguments]
        given = {"target": target, **vars(self), **vars(self.dialect), "seed": self.random_state}
        for name in "dialect", "verbose", "n_jobs", "random_state":
            del given[name]
        for name, value in given.items():
            flag, is_several = f"--{name.replace('_', '-')}", isinstance(value, list | tuple | set)
            for one in value if is_several else [] if value is None or value is False else [value]:
                words += (
                    [flag]
                    if one is True
                    else [f"{flag}={one}"]
                    if str(one).startswith("-")
                    else [flag, str(one)]
                )
        return shlex.join(words)

    def check(self) -> None:
        """Refuse what is wrong whatever the table."""
        for name, value, least in (
            ("holdout", self.holdout, 2),
            ("sample", self.sample, FEWEST_ROWS),
            ("The seed", self.random_state, 0),
        ):
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(
                    f"{name} must be a whole number of at least {least}. Got {value!r}."
                )
        check_values(n_jobs=self.n_jobs, budget=self.budget)
        if self.shuffle and (self.time or self.group or self.holdout):
            raise InputError(
                "shuffle says that the rows are independent, so it goes with no time, group or "
                "holdout."
            )


@dataclass(frozen=True, eq=False)
class Subject:
    """A table that is ready to be learned from."""

    target: str
    classes: NDArray[Any] | None
    metric: Metric
    formats: dict[str, str]
    whole: pl.DataFrame  # with the columns that the screening took out
    screening: Screening
    design: Design
    notes: list[Finding]

    @property
    def data(self) -> Data:
        """The honest columns, and the target as numbers."""
        return self.screening.data

    @property
    def is_logged(self) -> bool:
        """Whether models learn log(1 + target)."""
        return self.metric.name == "rmsle"

    def logged(self, values: NDArray[Any]) -> NDArray[Any]:
        """Targets or predictions, on the scale on which models learn them."""
        return np.log1p(values) if self.is_logged else values

    @property
    def as_learned(self) -> Data:
        """`data`, with the target on that scale."""
        return self.data._replace(truth=self.logged(self.data.truth))

    @property
    def labelled(self) -> Data:
        """`data`, with the classes known as text, which is how a file of settings can name them."""
        if self.classes is None:
            return self.data
        labels = np.array([label_of(label) for label in self.classes], object)
        return self.data._replace(labels=labels)


def groups_in(cells: pl.Series) -> Positions:
    """Number the groups that a column names. Their case counts, but not their padding."""
    return group_numbers(stripped(cells) if cells.dtype == pl.String else cells, len(cells))


def _sampled(moments: Positions, sample: int | None, holdout: int, seed: int) -> Positions:
    """The rows of a quick run, in order: all the held-out ones, and others at random."""
    order = np.argsort(moments, kind="stable")
    if sample is None or sample >= len(order):
        return np.arange(len(order))
    earlier, latest = np.split(order, [len(order) - holdout])
    return np.sort(
        np.append(
            np.random.default_rng(seed).choice(earlier, sample - holdout, replace=False), latest
        )
    )


def _design_for(data: Data, holdout: int | None, seed: int) -> Design:
    """The default splits that respect the data's groups and times."""
    if holdout:
        moments = np.arange(len(data.truth)) if data.moments is None else data.moments
        return designs.last_rows(holdout, moments, data.groups)
    return design_from(None, data, seed)


class _Roles(NamedTuple):
    target: str
    time: str | None
    group: str | None
    used: list[str]
    trusted: list[str]


def _roles(names: list[str], target: str, options: Options) -> _Roles:
    """The columns that the options name, as the table spells them."""
    target = find_column(target, names, "to predict")
    time = None if options.time is None else find_column(options.time, names, "for the time")
    group = None if options.group is None else find_column(options.group, names, "for the group")
    if target in (time, group):
        raise InputError(f"{target!r} is the target, so it cannot also be the time or the group.")
    trusted = find_columns(options.use, names, "to use")
    dropped = find_columns(options.drop, names, "to drop")
    if both := [name for name in trusted if name in (target, *dropped)]:
        raise InputError(
            f"{both[0]!r} cannot be used, because it is "
            f"{'the target' if both[0] == target else 'also dropped'}."
        )
    left_out = {target, group, *dropped}.difference(trusted)
    if not (used := [name for name in names if name not in left_out]):
        raise InputError(f"The table has no column left from which to predict {target!r}.")
    return _Roles(target, time, group, used, trusted)


def _as_feature(column: pl.Series) -> pl.Series:
    """A typed column, in a form that the screens and the estimators take as it is meant."""
    dtype = column.dtype
    if is_unsupported(dtype):
        held = "Python objects, such as lists" if dtype == pl.Object else dtype
        raise InputError(
            f"Column {column.name!r} holds {held}, and not numbers, text or dates. Leave it out "
            f"with --drop {shlex.quote(column.name)}."
        )
    if isinstance(dtype, pl.Decimal):
        return column.cast(pl.Float64 if dtype.scale else pl.Int128)
    return as_categories(column)


def prepare(table: Any, target: str, options: Options) -> Subject:
    """Read, check and screen a table."""
    options.check()
    require_threads()
    holdout, seed = options.holdout, options.random_state
    cells = read_cells(table, options.dialect)
    announce(cells.notes)
    target, time, group, used, trusted = _roles(cells.frame.columns, target, options)
    task = options.task
    if options.metric:
        task = "classification" if metric_named(options.metric).for_classes else "regression"
    elif task is None and target in cells.label_dtypes:
        task = "classification"
    cells, y, notes = rows_with_target(cells, target, task)
    rows = min(len(y), options.sample or len(y))
    if holdout and holdout > rows - 2:
        raise InputError(f"Holding out {holdout:,} of {rows:,} rows leaves too few to train on.")
    metric = choose_metric(y, options.task or task, options.metric, rows)
    typed, formats, about_text = type_columns(
        cells, list(dict.fromkeys([*used, *filter(None, [time])])), for_model=True
    )

    moments = np.arange(len(y)) if time is None else time_numbers(typed[time], len(y))
    chosen = _sampled(moments, options.sample, holdout or 0, seed)
    X, y = pl.DataFrame([_as_feature(column) for column in typed[used]])[chosen], y[chosen]
    if y.n_unique() < 2:
        raise InputError(
            f"{target!r} is {y[0]!r} in all {rows:,} sampled rows. Sample more of them."
        )
    classes, truth = classes_of(y) if metric.for_classes else (None, y.cast(pl.Float64).to_numpy())
    data = Data(
        X,
        truth,
        0 if classes is None else len(classes),
        groups=None if group is None else groups_in(cells.frame[group][chosen]),
        moments=None if time is None else renumber(moments[chosen]),
    )
    is_open = not (options.shuffle or time or group or holdout)
    with allowing(thread_count(options.n_jobs)):
        screening = screen(
            data, trusted={*trusted, *filter(None, [time])}, finds_structure=is_open, seed=seed
        )
    notes += about_text
    notes += findings.rare_classes(y) if metric.for_classes else []
    return Subject(
        target,
        classes,
        metric,
        formats,
        X,
        screening,
        _design_for(screening.data, holdout, seed),
        notes,
    )
