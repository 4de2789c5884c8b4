"""Run all the screens on a table, and say what follows for its columns and its splits."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from truewood.errors import InputError
from truewood.resampling.data import Data
from truewood.screening import names
from truewood.screening.identifiers import find_identifiers
from truewood.screening.leaks import Leaks, find_leaks
from truewood.screening.likeness import Variable
from truewood.screening.probe import explained, is_harmful
from truewood.screening.relatives import Kinship, find_clocks, find_copies, find_entity
from truewood.tables.matrix import Positions

_FEWEST_ROWS_FOR_STRUCTURE = 40


class Screening(NamedTuple):
    """`data` has only the honest columns, and the groups and times that splits must respect."""

    data: Data
    identifiers: list[str]
    leaks: Leaks
    harmful: list[Kinship]
    harmless: list[Kinship]


def _merged(first: Positions | None, second: Positions) -> Positions:
    """Groups in which rows are together if either numbering has them together."""
    if first is None:
        return second
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    merged = connected_components(links, directed=False)[1][first].astype(np.intp)
    # Two numberings can chain most rows into one group, which no split could honour.
    return merged if 2 * np.bincount(merged).max() < len(first) else first


def _without(data: Data, unwanted: Collection[str]) -> Data:
    """The data with some columns left out."""
    left_out = set(unwanted)
    return data._replace(X=pl.DataFrame([own for own in data.X if own.name not in left_out]))


def _harms(data: Data, kinship: Kinship, seed: int) -> bool | None:
    """None if the rows cannot be split in that way at all."""
    try:
        return is_harmful(data, kinship, seed)
    except InputError:
        return None


def screen(data: Data, *, trusted: Collection[str], finds_structure: bool, seed: int) -> Screening:
    """Screen a polars table. `trusted` columns are taken as honest and ordinary. Some column is
    always left, however doubtful."""
    X, random = data.X, np.random.default_rng(seed)
    shuffled, target = (
        random.permutation(len(X)),
        Variable(pl.Series(data.truth), is_nominal=data.class_count > 0),
    )
    every = {column.name: Variable(column) for column in X}
    columns = {name: column for name, column in every.items() if name not in trusted}
    identifiers = [name for name in find_identifiers(every) if name not in trusted]
    identifiers = identifiers if len(identifiers) < X.width else []
    finds_structure &= len(X) >= _FEWEST_ROWS_FOR_STRUCTURE
    entity = find_entity(columns, target, shuffled) if finds_structure else None
    for name in identifiers:
        del columns[name]
    data = _without(data, identifiers)

    copies = find_copies(data.X, target.series, random) if finds_structure else None
    if entity and copies and every[str(entity.column)].series.dtype.is_float():
        # A measurement that repeats only where whole rows do is no key.
        entity = None if entity.numbers.max() > 0.9 * copies.numbers.max() else entity

    related = data._replace(groups=entity.numbers) if entity else data
    suspects = {
        name: column for name, column in columns.items() if not entity or name != entity.column
    }
    leaks = find_leaks(
        suspects,
        target,
        shuffled,
        related.groups,
        lambda left_out: explained(_without(related, left_out), seed),
    )
    if len(leaks.sure) == data.X.width:
        leaks = Leaks({}, leaks.sure)
    data = _without(data, leaks.sure)
    if not finds_structure:
        return Screening(data, identifiers, leaks, [], [])

    harmful, harmless = [], []
    for kinship in filter(None, [entity, copies]):
        merged = _merged(data.groups, kinship.numbers)
        if data.groups is not None and merged.max() == data.groups.max():
            continue
        if harms := _harms(data._replace(groups=None), kinship, seed):
            harmful.append(kinship)
            data = data._replace(groups=merged)
        elif harms is not None:
            harmless.append(kinship)
    if harmful and (key := harmful[0].column) and (every[key].is_nominal or names.names_key(key)):
        data = _without(data, [key]) if data.X.columns != [key] else data
    if not harmful:
        honest = {name: column for name, column in columns.items() if name not in leaks.sure}
        for clock in find_clocks(honest, target, shuffled):
            if harms := _harms(data, clock, seed):
                return Screening(
                    data._replace(moments=clock.numbers), identifiers, leaks, [clock], harmless
                )
            if (
                clock.is_evident
                and harms is not None
                and all(k.kind != clock.kind for k in harmless)
            ):
                harmless.append(clock)
    return Screening(data, identifiers, leaks, harmful, harmless)
