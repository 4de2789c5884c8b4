"""The `truewood` command. The library is imported inside each command, to keep `--help` quick."""

import atexit
import gc
import json
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import truewood
from truewood.cli.exits import NOT_BETTER, exit_codes, let_interrupt_end_waiting
from truewood.cli.options import (
    CLUSTER,
    READING,
    TRAINING,
    TYPING,
    AsJson,
    Keep,
    Report,
    Results,
    SavedModel,
    Table,
    Target,
    option,
    taking,
)
from truewood.cli.streams import DataOutput, set_up_streams, show, tell
from truewood.errors import InputError
from truewood.files import check_destination

if TYPE_CHECKING:
    from truewood.reading.options import Dialect
    from truewood.workflow.preparing import Options

app = typer.Typer(
    help="Train a model on a raw table, and learn whether it beats guessing.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"truewood {truewood.__version__}")
        raise typer.Exit


@app.callback()
def _(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Take the options that come before a command."""


def _dialect(given: dict[str, Any]) -> "Dialect":
    """Prepare to read a table, and return how a command's arguments say to read it."""
    from truewood.reading.options import Dialect

    let_interrupt_end_waiting()
    hints: Any = {name: value for name, value in given.items() if name in READING | TYPING}
    return Dialect.of(hints)


def _options(given: dict[str, Any]) -> "Options":
    """A command's arguments, as the library takes them."""
    from truewood.workflow.preparing import Options

    own = {name: value for name, value in given.items() if name in TRAINING}
    return Options(**own, dialect=_dialect(given))


def _cluster(given: dict[str, Any]) -> AbstractContextManager[None]:
    from truewood.resampling.cluster import connected

    return connected(given["scheduler"]) if given["scheduler"] else nullcontext()


def _check_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    wanted = [path for path in outputs if path]
    if len({path.resolve() for path in wanted}) < len(wanted):
        raise InputError(f"{wanted[0]} is named for two outputs. Give each its own file.")
    for path in wanted:
        check_destination(path, *inputs)


def _show(result: Any, *, as_json: bool) -> None:
    show(json.dumps(result.to_dict(), indent=2) if as_json else str(result))


def _save(model: Any, output: Path | None) -> None:
    """Save a model, if a file was named for it."""
    if output:
        truewood.save(model, output)
        tell(f"Saved the model to {output}.")


def _deliver(batches: Iterator[Any], what: str, output: Path | None, *, as_json: bool) -> None:
    """Write a table that comes in batches: to a file, as JSON, both, or else as CSV."""
    from truewood.tables.writing import echoed_as_json, write_csv, write_table

    rows = 0

    def counted() -> Iterator[Any]:
        nonlocal rows
        for batch in echoed_as_json(batches, DataOutput()) if as_json else batches:
            rows += len(batch)
            yield batch

    if output:
        write_table(counted(), output)
        tell(f"Wrote {rows:,} {what} to {output}.")
    elif as_json:
        deque(counted(), maxlen=0)
    else:
        write_csv(batches, DataOutput())


@app.command()
@taking(TRAINING, CLUSTER, READING, TYPING)
def fit(
    table: Table,
    target: Target,
    output: Annotated[Path | None, option("Where to save the model.", "--output", "-o")] = None,
    report: Report = None,
    budget: Annotated[
        float | None, option("Search for a blend of models, for this long.", metavar="SECONDS")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score three models against guessing, then fit one of them on all the rows."""
    from truewood.workflow.fitting import fit_with

    _check_outputs([output, report], table)
    with _cluster(options):
        model = fit_with(table, target, replace(_options(options), budget=budget))
    # The report takes a while. It comes first, so that Ctrl-C meanwhile leaves both earlier files.
    try:
        if report:
            model.report(report)
    except Exception:
        # A report that fails is no reason to lose a long fit.
        _save(model, output)
        raise
    _save(model, output)
    if report:
        tell(f"Wrote the report to {report}.")
    _show(model, as_json=as_json)


@app.command()
@taking(TRAINING, CLUSTER, READING, TYPING)
def compare(
    table: Table,
    models: Annotated[Path, typer.Argument(help="A TOML file with a table for each model.")],
    target: Target,
    require_better: Annotated[
        str | None, option("Exit with code 1 unless this model beats every other.", metavar="NAME")
    ] = None,
    margin: Annotated[
        float | None, option("The largest difference that does not matter.", metavar="X")
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Tell whether some models really differ, from each other and from guessing."""
    from truewood.workflow.studies import compare_file

    _check_outputs([report], table, models)
    with _cluster(options):
        result, shortfall = compare_file(
            table, target, models, _options(options), margin, require_better, report
        )
    _show(result, as_json=as_json)
    if shortfall:
        tell(f"{require_better} is not shown to be better than the rest. {shortfall}")
        raise typer.Exit(NOT_BETTER)


@app.command()
@taking(TRAINING, CLUSTER, READING, TYPING)
def seeds(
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
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Split a score's spread into the luck of the split and the luck of the seed."""
    from truewood.workflow.studies import seeds_of_file

    with _cluster(options):
        study = seeds_of_file(table, target, model, splits, seeds, _options(options))
    _show(study, as_json=as_json)


@app.command()
@taking(READING)
def score(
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
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a saved model on later rows, and tell whether it does as well as it promised."""
    from truewood.workflow.scoring import score_file

    judged = _options({"group": group, "metric": metric, **options})
    _show(score_file(model, table, target, judged), as_json=as_json)


@app.command()
@taking(READING)
def predict(
    model: SavedModel,
    table: Table,
    output: Results = None,
    interval: Annotated[
        float | None, option("Add the ends of an interval, such as 0.9.", metavar="LEVEL")
    ] = None,
    keep: Keep = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from truewood.workflow.batch import predict_file

    _check_outputs([output], model, table)
    batches = predict_file(model, table, keep or [], _dialect(options), interval)
    _deliver(batches, "predictions", output, as_json=as_json)


@app.command()
@taking(READING)
def explain(
    model: SavedModel,
    table: Table,
    output: Results = None,
    top: Annotated[int, option("How many reasons for each row: 3, unless given.", metavar="N")] = 3,
    keep: Keep = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Give the main reasons for each row's prediction."""
    from truewood.display import shortened
    from truewood.workflow.batch import explain_file

    _check_outputs([output], model, table)
    in_words = not (output or as_json)
    batches = explain_file(model, table, keep or [], _dialect(options), top, in_words=in_words)
    if not in_words:
        _deliver(batches, "explanations", output, as_json=as_json)
        return
    done = 0
    for batch in batches:
        lines = []
        for number, (*kept, reasons) in enumerate(batch.rows(), start=done + 1):
            name = ", ".join(shortened(cell, 40) for cell in kept) or f"Row {number}"
            lines.append(f"{name}: {reasons}")
        done += len(lines)
        if lines:
            show("\n".join(lines))


@app.command()
@taking(READING, TYPING)
def inspect(table: Table, as_json: AsJson = False, **options: Any) -> None:
    """Show how each column is read, and what is set aside."""
    from truewood.reading import inspection

    _show(inspection.inspect(table, _dialect(options)), as_json=as_json)


@app.command()
def export(
    model: SavedModel,
    onnx_file: Annotated[Path | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[
        Path | None, option("The ONNX file: beside the model, unless given.", "--output", "-o")
    ] = None,
) -> None:
    """Write a saved model as ONNX."""
    check_destination(path := output or onnx_file or model.with_suffix(".onnx"), model)
    truewood.to_onnx(truewood.load(model), path)
    tell(f"Wrote {path}.")


@app.command()
def warmup() -> None:
    """Compile the whole engine now, as for a container image."""
    from truewood.workflow.warming import warm_up

    tell(f"The engine is compiled, in {warm_up()}.")


def main() -> None:
    """Run the command. Bad input gets one line on standard error, and exit code 2."""
    set_up_streams()
    # Imports leave many objects and no garbage. Searching them, now or at exit, is time lost.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with exit_codes():
        app(prog_name="truewood")
