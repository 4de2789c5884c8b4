"""The arguments and options that several commands take."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
Group: TypeAlias = dict[str, tuple[Any, Any]]
"""Options by their names in Python: each one's annotation and default."""


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    """An option whose help says its own default."""
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def _optional(kind: Any, text: str, metavar: str | None = None, *names: str) -> tuple[Any, None]:
    return Annotated[kind | None, option(text, *names, metavar=metavar)], None


def taking(*groups: Group) -> Callable[[Command], Command]:
    """Show Typer these options in place of a command's `**options`."""

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default
            )
            for group in groups
            for name, (kind, default) in group.items()
        ]
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return extend


Table = Annotated[
    Path, typer.Argument(help="A CSV, TSV, Excel, Parquet or JSON file, or - for standard input.")
]
SavedModel = Annotated[Path, typer.Argument(help="A model file.")]
Target = Annotated[str, option("The column to predict.", metavar="COLUMN")]
Report = Annotated[Path | None, option("Write an HTML report.", metavar="FILE")]
Results = Annotated[
    Path | None, option("A .csv, .tsv or .parquet file; else standard output.", "--output", "-o")
]
Keep = Annotated[
    list[str] | None, option("Copy a column to the output. May be repeated.", metavar="COLUMN")
]
AsJson = Annotated[bool, option("Print the result as JSON.", "--json")]

TRAINING: Group = {
    "time": _optional(str, "Test only on rows later than those trained on.", "COLUMN"),
    "group": _optional(str, "Keep each group's rows on one side of every split.", "COLUMN"),
    "drop": _optional(list[str], "Leave a column out. May be repeated.", "COLUMN"),
    "use": _optional(
        list[str], "Keep a column that looks like a leak or a key. May be repeated.", "COLUMN"
    ),
    "shuffle": (
        Annotated[bool, option("Look for no entities, copies or order in time.", "--shuffle")],
        False,
    ),
    "metric": _optional(str, "What to judge by: brier or rmse, unless given.", "NAME"),
    "task": _optional(Literal["classification", "regression"], "If the target leaves it in doubt."),
    "holdout": _optional(int, "Test on the last N rows (by --time, if given).", "N"),
    "sample": _optional(int, "A quick run on N rows.", "N"),
    "random_state": (
        Annotated[
            int, option("The seed of splits and models: 0, unless given.", "--seed", metavar="N")
        ],
        0,
    ),
    "n_jobs": _optional(int, "Threads to use: all cores, unless limited.", "N", "--jobs"),
}
CLUSTER: Group = {"scheduler": _optional(str, "Run the fits on this Dask cluster.", "ADDRESS")}
READING: Group = {
    "sheet": _optional(str, "A workbook's sheet, by name or number.", "NAME"),
    "header": _optional(int, "The line that holds the names, or 0 if none does.", "N"),
    "separator": _optional(str, "The character between fields.", "MARK"),
    "encoding": _optional(str, "The file's encoding, if it is detected wrongly.", "NAME"),
    "decimal": _optional(
        str, "The decimal mark, for numbers that read both ways, such as 1,234.", ".|,"
    ),
    "date_order": _optional(
        Literal["dmy", "mdy"], "For dates that read both ways, such as 01/02/2024."
    ),
    "blank": _optional(
        list[str], "A mark, such as -999, that means a blank. May be repeated.", "MARK"
    ),
}
TYPING: Group = {
    "as_text": _optional(
        list[str], "Keep a column as text, spellings and all. May be repeated.", "COLUMN"
    ),
}
