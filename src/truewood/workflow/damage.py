"""Put what the screening found into words, with the score as it would otherwise have been."""

import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from truewood.display import formatter
from truewood.errors import listing
from truewood.finding import Finding
from truewood.resampling.data import Data
from truewood.resampling.designs import FOLDS, Design, folded, forward
from truewood.screening.relatives import Kinship
from truewood.workflow.preparing import Subject

Rescorer = Callable[[Data, Design], float | None]


def _flag(option: str, column: str | None) -> str:
    """An option as it can be pasted into a shell."""
    return f"--{option} {shlex.quote(str(column))}"


def _described(kinship: Kinship) -> tuple[str, str, str]:
    """What was seen, the split that respects it, and what the user can do."""
    column, rows = kinship.column, len(kinship.numbers)
    count = int(kinship.numbers.max()) + 1
    if kinship.kind == "duplicates":
        return (
            f"{rows - count:,} rows are copies of others",
            "with copies kept together",
            "Remove the copies, or pass --shuffle if new rows will often repeat old ones.",
        )
    if kinship.kind == "group_structure":
        return (
            f"{column!r} looks like an entity: its {count:,} values repeat over {rows:,} rows",
            f"on values of {column!r} not seen in training",
            f"Pass {_flag('group', column)} to confirm, or {_flag('use', column)} if new rows "
            "will come from the same ones.",
        )
    if column is None:
        return (
            "Each row resembles the one before it, as rows in order of time or place do",
            "on later rows only",
            "Pass --time with a column that gives the order, or --holdout N; or --shuffle if new "
            "rows will fall among these.",
        )
    return (
        f"The rows change over {column!r}",
        "on later rows only",
        f"Pass {_flag('time', column)} to confirm, or --shuffle if new rows will come from the "
        "same period.",
    )


def _respecting(data: Data, kinship: Kinship, seed: int) -> tuple[Data, Design]:
    if kinship.kind == "time_structure":
        return data._replace(moments=kinship.numbers), forward(kinship.numbers, None, 5)
    data = data._replace(groups=kinship.numbers)
    return data, folded(data, seed, repeats=1)


def _with_columns(subject: Subject, data: Data, added: Collection[str | None]) -> Data:
    wanted = {*data.X.columns, *added}
    return data._replace(
        X=pl.DataFrame([column for column in subject.whole if column.name in wanted])
    )


@dataclass(frozen=True)
class _Assessor:
    """Words the findings on one table, with whatever scores `rescore` gives."""

    subject: Subject
    seed: int
    score: float
    rescore: Rescorer

    def _beside(self, other: float | None, sentence: str) -> str:
        """The sentence, ended with the other score and the headline's."""
        if other is None:
            return ""
        number = formatter(0, self.score)
        return f" {sentence} {number(other)}, against {number(self.score)}."

    def leaks(self) -> Iterator[Finding]:
        subject, leaks = self.subject, self.subject.screening.leaks.sure
        design = (
            subject.design.only(range(FOLDS)) if subject.data.moments is None else subject.design
        )
        other = self.rescore(_with_columns(subject, subject.data, leaks), design) if leaks else None
        company = "it" if len(leaks) == 1 else listing(leaks)
        effect = self._beside(other, f"With {company} the {subject.metric.title} would be")
        for name, reason in leaks.items():
            message = (
                f"{name!r} gives {subject.target!r} away, and was left out: {reason}.{effect} If "
                f"it is known at the time of predicting, pass {_flag('use', name)}."
            )
            yield Finding("target_leak", [name], message, other, is_serious=True)

    def harmful(self) -> Iterator[Finding]:
        subject, screening = self.subject, self.subject.screening
        keys = {kinship.column for kinship in screening.harmful}.difference(screening.identifiers)
        loose = _with_columns(subject, subject.data._replace(groups=None, moments=None), keys)
        other = (
            self.rescore(loose, folded(loose, self.seed, repeats=1)) if screening.harmful else None
        )
        effect = self._beside(other, "Shuffled folds would flatter it with")
        for kinship in screening.harmful:
            seen, split, remedy = _described(kinship)
            message = f"{seen}, so the {subject.metric.title} is measured {split}.{effect} {remedy}"
            columns = [*filter(None, [kinship.column])]
            yield Finding(kinship.kind, columns, message, other, is_serious=True)

    def harmless(self) -> Iterator[Finding]:
        for kinship in self.subject.screening.harmless:
            seen, split, _ = _described(kinship)
            other = self.rescore(*_respecting(self.subject.data, kinship, self.seed))
            effect = self._beside(other, f"Measured {split}, the {self.subject.metric.title} is")
            fewer = " with as many training rows" * (kinship.kind == "time_structure")
            message = (
                f"{seen}.{effect} A check{fewer} found no material harm, so the headline stands."
            )
            yield Finding(kinship.kind, [*filter(None, [kinship.column])], message, other)


def findings_of(
    subject: Subject, seed: int, score: float = np.nan, rescore: Rescorer = lambda *_: None
) -> list[Finding]:
    """All the findings, the most serious first. With `rescore`, each that bears on the headline's
    `score` says what it would have been."""
    assessor, screening = _Assessor(subject, seed, score, rescore), subject.screening
    suspects = [
        Finding(
            "suspicious_column",
            [name],
            f"{name!r} was kept, but {reason}. If it is not known at the time of predicting, pass "
            f"{_flag('drop', name)}.",
        )
        for name, reason in screening.leaks.suspect.items()
    ]
    identifiers = [
        Finding(
            "identifier",
            [name],
            f"{name!r} only identifies rows, and was left out. To keep it, pass "
            f"{_flag('use', name)}.",
        )
        for name in screening.identifiers
    ]
    serious = [*assessor.leaks(), *assessor.harmful()]
    return [*serious, *suspects, *assessor.harmless(), *identifiers, *subject.notes]
