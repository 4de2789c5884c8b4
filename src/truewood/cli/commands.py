"""The `truewood` command. The library is imported inside each command, to keep `--help` quick."""

import json
import logging
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import truewood
from truewood.cli.options import (
    AsJson,
    Drop,
    Encoding,
    Group,
    Holdout,
    Jobs,
    Metric,
    Order,
    Sample,
    SavedModel,
    Seed,
    Shuffle,
    Table,
    Target,
    Task,
    Time,
    Use,
    option,
)
from truewood.errors import InputError
from truewood.files import check_destination

if TYPE_CHECKING:
    from truewood.workflow.preparing import Options

NOT_BETTER, BAD_INPUT = 1, 2

app = typer.Typer(
    help="Train a model on a raw table, and learn whether it beats guessing.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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


def _options(given: dict[str, Any]) -> "Options":
    """A command's arguments, as the library takes them."""
    from truewood.workflow.preparing import Options

    given = {"random_state": given.get("seed", 0), "n_jobs": given.get("jobs"), **given}
    return Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})


def _show(result: Any, *, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)


@app.command()
def fit(
    context: typer.Context,
    table: Table,
    target: Target,
    output: Annotated[Path | None, option("Where to save the model.", "--output", "-o")] = None,
    time: Time = None,
    group: Group = None,
    drop: Drop = None,
    use: Use = None,
    shuffle: Shuffle = False,
    metric: Metric = None,
    task: Task = None,
    holdout: Holdout = None,
    sample: Sample = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Score three models against guessing, then fit one of them on all the rows."""
    from truewood.workflow.fitting import fit_with

    if output:
        check_destination(output, table)
    model = fit_with(table, target, _options(context.params))
    if output:
        truewood.save(model, output)
    _show(model, as_json=as_json)
    if output:
        print(f"Saved the model to {output}.", file=sys.stderr)


@app.command()
def compare(
    context: typer.Context,
    table: Table,
    models: Annotated[Path, typer.Argument(help="A TOML file with a table for each model.")],
    target: Target,
    require_better: Annotated[
        str | None, option("Exit with code 1 unless this model beats every other.", metavar="NAME")
    ] = None,
    margin: Annotated[
        float | None, option("The largest difference that does not matter.", metavar="X")
    ] = None,
    time: Time = None,
    group: Group = None,
    drop: Drop = None,
    use: Use = None,
    shuffle: Shuffle = False,
    metric: Metric = None,
    task: Task = None,
    holdout: Holdout = None,
    sample: Sample = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Tell whether some models really differ, from each other and from guessing."""
    from truewood.workflow.studies import compare_file

    result, shortfall = compare_file(
        table, target, models, _options(context.params), margin, require_better
    )
    _show(result, as_json=as_json)
    if shortfall:
        print(
            f"{require_better} is not shown to be better than the rest. {shortfall}",
            file=sys.stderr,
        )
        raise typer.Exit(NOT_BETTER)


@app.command()
def seeds(
    context: typer.Context,
    table: Table,
    target: Target,
    model: Annotated[
        Literal["linear", "forest", "boosting"],
        option("The model to study: the forest, unless given."),
    ] = "forest",
    splits: Annotated[int, option("How many splits: 25, unless given.", metavar="N")] = 25,
    seeds: Annotated[
        int, option("How many seeds on each split: 2, unless given.", metavar="N")
    ] = 2,
    time: Time = None,
    group: Group = None,
    drop: Drop = None,
    use: Use = None,
    shuffle: Shuffle = False,
    metric: Metric = None,
    task: Task = None,
    holdout: Holdout = None,
    sample: Sample = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Split a score's spread into the luck of the split and the luck of the seed."""
    from truewood.workflow.studies import seeds_of_file

    _show(
        seeds_of_file(table, target, model, splits, seeds, _options(context.params)),
        as_json=as_json,
    )


@app.command()
def score(
    context: typer.Context,
    model: SavedModel,
    table: Table,
    target: Annotated[
        str | None,
        option("The column of true values: as in training, unless given.", metavar="COLUMN"),
    ] = None,
    group: Annotated[
        str | None, option("Rows that belong together, for a fair interval.", metavar="COLUMN")
    ] = None,
    metric: Annotated[
        str | None, option("What to judge by: as in training, unless given.", metavar="NAME")
    ] = None,
    encoding: Encoding = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on later rows, and tell whether it does as well as it promised."""
    from truewood.workflow.scoring import score_file

    _show(score_file(model, table, target, _options(context.params)), as_json=as_json)


@app.command()
def predict(
    model: SavedModel,
    table: Table,
    output: Annotated[
        Path | None, option("A .csv or .parquet file; else standard output.", "--output", "-o")
    ] = None,
    keep: Annotated[
        list[str] | None, option("Copy a column to the output. May be repeated.", metavar="COLUMN")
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
