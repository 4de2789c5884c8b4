"""SHAP values as a result: the main reasons for each row's prediction."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from truewood.display import Block, Displayed, brief, shortened
from truewood.kernels.records import Floats
from truewood.resampling.data import take_rows
from truewood.tables.frames import as_frame

_ROWS_PRINTED = 10


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Displayed):
    """A row's `values`, summed over the columns, and the `base` add up to its prediction.

    Attributes:
        values: (rows, columns), or for a classifier (rows, columns, classes).
        base: The mean prediction on that scale, or one for each class.
        scale: What they add up to: "prediction", "probability", "log odds" or "logarithm".
        rows: The rows explained.
        base_is_mean: False if the `base` is only a baseline: a weighted mean, or the prediction for
            an average row.
    """

    values: Floats
    base: Any
    scale: str
    columns: list[str]
    classes: list[Any]
    rows: Any
    base_is_mean: bool = True

    def _toward_predictions(self) -> tuple[Floats, Floats, list[Any]]:
        """Each row's values and base for what it is predicted to be, and that class if any."""
        if not self.classes:
            return self.values, np.full(len(self.values), self.base), []
        chosen = (self.values.sum(axis=1) + self.base).argmax(axis=1)
        values = self.values[np.arange(len(chosen)), :, chosen]
        return values, self.base[chosen], [self.classes[at] for at in chosen]

    def reasons(self, top: int = 3) -> pl.DataFrame:
        """For each row: any `class` predicted, the `total` and `base`, and then the `column`,
        `value` and `effect` of each of the largest reasons, numbered from 1."""
        (values, base, classes), frame = self._toward_predictions(), as_frame(self.rows)
        found: dict[str, Any] = {"class": classes} if self.classes else {}
        found |= {"total": base + values.sum(axis=1), "base": base}
        for at, columns in enumerate(np.argsort(-np.abs(values), 1, "stable")[:, :top].T, start=1):
            cells = (frame.item(row, column) for row, column in enumerate(columns.tolist()))
            found[f"column_{at}"] = pl.Series(self.columns).gather(columns)
            texts = [None if cell is None else shortened(cell, 200) for cell in cells]
            found[f"value_{at}"] = pl.Series(texts, dtype=pl.String)
            found[f"effect_{at}"] = values[np.arange(len(values)), columns]
        return pl.DataFrame(found)

    def _figure(self, value: float) -> str:
        return f"{value:.0%}" if self.scale == "probability" else brief(value)

    def sentences(self, top: int = 3) -> list[str]:
        """The same in words, a line for each row."""
        lines, usually = [], "usually" if self.base_is_mean else "as a baseline"
        for row in self.reasons(top).rows():
            *label, total, base = row[: (first := 2 + bool(self.classes))]
            reasons = [
                f"{shortened(column, 40)} = {shortened(value, 40)} "
                f"({'+' * (effect > 0)}{self._figure(effect)})"
                for column, value, effect in (row[at : at + 3] for at in range(first, len(row), 3))
                if effect
            ]
            outcome = ", ".join([*(shortened(one, 40) for one in label), self._figure(total)])
            lines.append(f"{outcome} against {self._figure(base)} {usually}: {', '.join(reasons)}")
        return lines

    def plot(self, ax: Any = None, *, row: int | None = None, top: int = 12) -> Any:
        """A matplotlib figure: each column's mean effect, or its effect on one `row`."""
        from truewood.pictures import effects

        values, _, classes = self._toward_predictions()
        sizes, names = np.abs(values).mean(axis=0), self.columns
        title = f"mean size of effect on the {self.scale}"
        if row is not None:
            pairs = zip(self.columns, as_frame(self.rows).row(row), strict=True)
            sizes, names = values[row], [f"{name} = {shortened(v, 12)}" for name, v in pairs]
            title = f"effect on the {self.scale}" + (
                f" of {shortened(classes[row], 20)}" if classes else ""
            )
        order = np.argsort(-np.abs(sizes), kind="stable")[:top]
        return effects.bars(ax, [names[at] for at in order], sizes[order], title)

    def _blocks(self) -> list[Block]:
        shown = np.arange(min(len(self.values), _ROWS_PRINTED))
        first = replace(self, values=self.values[shown], rows=take_rows(self.rows, shown))
        return [
            f"The {self.scale} and its reasons, for {len(shown)} of {len(self.values):,} rows:",
            [[str(at), line] for at, line in enumerate(first.sentences())],
        ]
