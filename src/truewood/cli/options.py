"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def option(text: str, *names: str, metavar: str | None = None) -> Any:
    """An option whose help says its own default."""
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


def _column(text: str) -> Any:
    return option(text, metavar="COLUMN")


Table = Annotated[Path, typer.Argument(help="A CSV or Parquet file.")]
SavedModel = Annotated[Path, typer.Argument(help="A model file.")]
Target = Annotated[str, _column("The column to predict.")]
Time = Annotated[str | None, _column("Test only on rows later than those trained on.")]
Group = Annotated[str | None, _column("Keep each group's rows on one side of every split.")]
Drop = Annotated[list[str] | None, _column("Leave a column out. May be repeated.")]
Use = Annotated[
    list[str] | None, _column("Keep a column that looks like a leak or a key. May be repeated.")
]
Shuffle = Annotated[bool, option("Look for no entities, copies or order in time.", "--shuffle")]
Metric = Annotated[
    str | None, option("What to judge by: brier or rmse, unless given.", metavar="NAME")
]
Task = Annotated[
    Literal["classification", "regression"] | None, option("If the target leaves it in doubt.")
]
Holdout = Annotated[
    int | None, option("Test on the last N rows (by --time, if given).", metavar="N")
]
Sample = Annotated[int | None, option("A quick run on N rows.", metavar="N")]
Seed = Annotated[int, option("The seed of splits and models: 0, unless given.", metavar="N")]
Jobs = Annotated[int | None, option("Threads to use: all cores, unless given.", metavar="N")]
Encoding = Annotated[
    str | None, option("The file's encoding, if it is detected wrongly.", metavar="NAME")
]
Order = Annotated[
    Literal["dmy", "mdy"] | None, option("For dates that read both ways, such as 01/02/2024.")
]
AsJson = Annotated[bool, option("Print the result as JSON.", "--json")]
