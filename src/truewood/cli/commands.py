"""The `truewood` command. The library is imported inside each command, to keep `--help` quick."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import truewood
from truewood.errors import InputError
from truewood.files import check_destination

BAD_INPUT = 2

app = typer.Typer(
    help="Train a model on a raw table, and learn whether it beats guessing.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Table = Annotated[Path, typer.Argument(help="A CSV or Parquet file.")]
Encoding = Annotated[
    str | None, _option("The file's encoding, if it is detected wrongly.", metavar="NAME")
]
Order = Annotated[
    Literal["dmy", "mdy"] | None, _option("For dates that read both ways, such as 01/02/2024.")
]
AsJson = Annotated[bool, _option("Print the result as JSON.", "--json")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"truewood {truewood.__version__}")
        raise typer.Exit


@app.callback()
def _(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    logging.basicConfig(format="%(message)s")


@app.command()
def fit(
    table: Table,
    target: Annotated[str, _option("The column to predict.", metavar="COLUMN")],
    output: Annotated[Path | None, _option("Where to save the model.", "--output", "-o")] = None,
    time: Annotated[
        str | None, _option("Test only on rows later than those trained on.", metavar="COLUMN")
    ] = None,
    group: Annotated[
        str | None, _option("Keep each group's rows on one side of every split.", metavar="COLUMN")
    ] = None,
    drop: Annotated[
        list[str] | None, _option("Leave a column out. May be repeated.", metavar="COLUMN")
    ] = None,
    metric: Annotated[
        str | None, _option("What to judge by: brier or rmse, unless given.", metavar="NAME")
    ] = None,
    task: Annotated[
        Literal["classification", "regression"] | None, _option("If the target leaves it in doubt.")
    ] = None,
    holdout: Annotated[
        int | None, _option("Test on the last N rows (by --time, if given).", metavar="N")
    ] = None,
    sample: Annotated[int | None, _option("A quick run on N rows.", metavar="N")] = None,
    seed: Annotated[
        int, _option("The seed of splits and trees: 0, unless given.", metavar="N")
    ] = 0,
    jobs: Annotated[
        int | None, _option("Threads to use: all cores, unless given.", metavar="N")
    ] = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Score three models against guessing, then fit the best on all the rows."""
    if output:
        check_destination(output, table)
    model = truewood.fit(
        table,
        target,
        time=time,
        group=group,
        drop=drop,
        metric=metric,
        task=task,
        holdout=holdout,
        sample=sample,
        random_state=seed,
        n_jobs=jobs,
        encoding=encoding,
        date_order=date_order,
        verbose=sys.stderr.isatty(),
    )
    if output:
        truewood.save(model, output)
    print(json.dumps(model.to_dict(), indent=2) if as_json else model)
    if output:
        print(f"Saved the model to {output}.", file=sys.stderr)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    table: Table,
    output: Annotated[
        Path | None, _option("A .csv or .parquet file; else standard output.", "--output", "-o")
    ] = None,
    keep: Annotated[
        list[str] | None, _option("Copy a column to the output. May be repeated.", metavar="COLUMN")
    ] = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from truewood.tables.writing import write_csv, write_table
    from truewood.workflow.batch import predict_file

    if output:
        check_destination(output, model, table)
    predictions = predict_file(model, table, keep or [], encoding, date_order)
    if output:
        write_table(predictions, output)
        print(f"Wrote {len(predictions):,} predictions to {output}.", file=sys.stderr)
    if as_json:
        print(predictions.write_json())
    elif not output:
        write_csv(predictions, sys.stdout.buffer)


def _refuse(message: str) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def main() -> None:
    """Run the command. Bad input gets one line on standard error, and exit code 2."""
    try:
        app(prog_name="truewood")
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(
            f"{error.filename}: {error.strerror}."
            if error.filename and error.strerror
            else str(error)
        )
