"""Findings about a target."""

import polars as pl

from truewood.errors import listing
from truewood.finding import Finding
from truewood.resampling.designs import FOLDS


def blank_targets(target: str, count: int) -> list[Finding]:
    """Count the rows that were left out for having no target."""
    message = (
        f"{count:,} {'rows have' if count > 1 else 'row has'} a blank {target!r}, and took no part."
    )
    return [Finding("blank_target", [target], message)] if count else []


def rare_classes(target: pl.Series) -> list[Finding]:
    """Name the classes with too few rows to appear in every fold."""
    counts = target.alias("label").value_counts().sort("label")
    rare = counts.filter(pl.col("count") < FOLDS)["label"].to_list()
    message = f"Fewer than {FOLDS} rows have the class {listing(rare)}: too few to judge it by."
    return [Finding("rare_class", [target.name], message)] if rare else []


def new_classes(target: pl.Series) -> list[Finding]:
    """Name the labels of some rows, which a model never met in training."""
    labels = target.unique().sort().to_list()
    message = f"The model never met the class {listing(labels)}, and is wrong on all its rows."
    return [Finding("new_class", [target.name], message)] if labels else []
