"""Tables as the workflow takes them: a path, or a frame of any library."""

import os
from collections.abc import Iterable
from typing import Any

import polars as pl

from truewood.errors import InputError, suggestion
from truewood.tables.frames import as_frame
from truewood.tables.reading import check_names, read_cells


def cells_of(source: Any, encoding: str | None) -> pl.DataFrame:
    """The table, with its text not yet read as numbers or dates."""
    cells = (
        read_cells(source, encoding) if isinstance(source, str | os.PathLike) else as_frame(source)
    )
    check_names(cells.columns)
    return cells


def find_column(name: str, table: pl.DataFrame, role: str) -> str:
    """The column that the user means. Case and padding matter only if they tell two apart."""
    alike = [
        column
        for column in table.columns
        if column.strip().casefold() == str(name).strip().casefold()
    ]
    if name not in alike and len(alike) != 1:
        raise InputError(
            f"The table has no column {name!r} {role}. {suggestion(str(name), table.columns)}"
        )
    return name if name in alike else alike[0]


def find_columns(names: str | Iterable[str] | None, table: pl.DataFrame, role: str) -> list[str]:
    """`find_column` for one name or several."""
    wanted = [names] if isinstance(names, str) else [] if names is None else names
    return list(dict.fromkeys(find_column(name, table, role) for name in wanted))
