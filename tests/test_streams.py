"""The command under Ctrl-C, closed pipes and full disks; and control codes on a terminal."""

import io
import json
import logging
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import truewood as tw
from truewood.cli import streams
from truewood.progress import progress_bar
from truewood.reading.cells import announce

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes")
CODES = "\x1b[2J\r\x07\x9b\u202e"
SPELLED = r"\x1b[2J\r\x07\u009b\u202e"
RAW_CODE = re.compile("[\x1b\r\x07\x9b\u202e]")


def command(line, setup="", unbuffered="", stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    """Run the command in a process of its own, after some lines of Python."""
    script = f"import os, sys\n{setup}\nfrom truewood.cli.commands import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *line.split()],
        env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
        stdout=stdout,
        stderr=stderr,
        text=True,
        timeout=300,
    )


@pytest.fixture
def saved(run, shop):
    """m.tw, beside train.csv."""
    tw.save(tw.LinearRegressor().fit(shop["size", "rooms"], shop["price"]), "m.tw")


INTERRUPTING = """
import itertools, signal, truewood.{module} as module
signal.signal(signal.SIGINT, signal.default_int_handler)
real, calls = module.{function}, itertools.count(1)
def interrupting(*arguments):
    if next(calls) == {call}:
        signal.raise_signal(signal.SIGINT)
    return real(*arguments)
module.{function} = interrupting
"""


@posix
@pytest.mark.parametrize(
    ("line", "module", "function", "call"),
    [
        ("fit --budget 600 -o old.tw --report old.html", "search.expedition", "side_by_side", 2),
        ("fit --holdout 50 -o old.tw --report old.html", "files", "os.fsync", 1),
        ("compare m.toml --report old.html", "evaluation.comparing", "fit_task", 9),
        ("seeds", "resampling.runner", "fit_task", 1),
    ],
)
def test_an_interrupt_leaves_the_earlier_files(run, line, module, function, call):
    Path("m.toml").write_text("[a]\nmodel = 'Linear'")
    for name in "old.tw", "old.html":
        Path(name).write_text("earlier")
    before, (verb, *options) = sorted(Path().iterdir()), line.split()
    done = command(
        f"{verb} train.csv --target dear --jobs 1 {' '.join(options)}",
        INTERRUPTING.format(module=module, function=function, call=call),
    )
    assert (done.returncode, done.stdout) == (130, ""), done.stderr
    assert Path("old.tw").read_text() == Path("old.html").read_text() == "earlier"
    assert sorted(Path().iterdir()) == before


@posix
def test_an_interrupt_ends_the_wait_for_a_stalled_pipe():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from truewood.cli.commands import main; main()"
    )
    line = [sys.executable, "-c", script, "inspect", "-"]
    with subprocess.Popen(line, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"a,b\n" * 1_000_000)
        process.stdin.flush()
        for _ in range(60):
            # A signal that lands between two reads is not acted on until the next one.
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        assert process.returncode == 130


def test_a_report_that_fails_does_not_lose_the_model(run, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device", "r.html")

    monkeypatch.setattr(tw.Model, "report", fail)
    code, _, err = run("fit train.csv --target dear --holdout 50 -o m.tw --report r.html")
    assert (code, err.splitlines()[-1]) == (2, "Error: r.html: No space left on device.")
    assert tw.load("m.tw").target == "dear"


@posix
@pytest.mark.parametrize("line", ["predict m.tw train.csv", "inspect train.csv", "--help"])
def test_a_closed_pipe_ends_quietly(saved, line):
    reading, writing = os.pipe()
    os.close(reading)
    done = command(line, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


LIMIT = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))"


@posix
@pytest.mark.parametrize(
    ("line", "unbuffered"),
    [
        ("predict m.tw train.csv", "1"),
        ("predict m.tw train.csv --json", ""),
        ("inspect train.csv --json", "1"),
        ("--version", ""),
    ],
)
def test_a_short_write_is_an_error(saved, line, unbuffered):
    with Path("out").open("w") as file:
        done = command(line, LIMIT, unbuffered, stdout=file)
    assert done.returncode == 2
    assert done.stderr.endswith("Error: standard output: File too large.\n")


@posix
def test_both_streams_on_one_full_disk(tmp_path):
    with (tmp_path / "out").open("w") as file:
        assert command("--help", LIMIT, "1", stdout=file, stderr=file).returncode == 2


@posix
def test_closed_streams():
    done = command("--version", "sys.stdout = None")
    assert (done.returncode, done.stderr) == (2, "Error: standard output: Bad file descriptor.\n")
    done = command("inspect none.csv", "sys.stderr = None")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.fixture
def coded(run, shop):
    """A table with control codes in its names and its labels."""
    labels = (pl.col("dear") + CODES + "!").alias("dear")
    table = shop.select("size", labels, pl.col("city") + CODES + "!", key=pl.int_range(len(shop)))
    return table.rename(lambda name: name + CODES.replace("\r", "") + "!")


def test_control_codes_in_names_are_printed_as_text(run, coded):
    target, file = coded.columns[1], "t\x1b\x07.parquet"
    coded.write_parquet(file)
    lines = [
        f"inspect {file}",
        f"fit {file} --target {target} --holdout 100 -o m\x1b.tw",
        f"explain m\x1b.tw {file}",
        f"score m\x1b.tw {file}",
        f"fit {file} --target none",
        "inspect none\x1b.csv",
    ]
    printed = ["".join(run(line)[1:]) for line in lines]
    assert r"predicts dear\x1b[2J" in printed[1]
    model = tw.load("m\x1b.tw")
    tree = tw.DecisionTreeClassifier().fit(coded.drop(target), coded[target])
    printed += [str(model), tw.tree_text(tree), *tw.explain(model, coded).sentences()]
    assert all(printed)
    assert not RAW_CODE.search("".join(printed))


def test_data_is_kept_as_it_is_unless_it_goes_to_a_terminal(saved, run, shop, monkeypatch):
    shop.head(1).with_columns(note=pl.lit(CODES)).write_parquet("one.parquet")
    line = "predict m.tw one.parquet --keep note"
    assert run(f"{line} -o p.csv")[0] == 0
    assert pl.read_csv("p.csv")["note"][0] == CODES
    assert "\x1b[2J" in run(line)[1]

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    as_csv, as_json = run(line)[1], run(f"{line} --json")[1]
    assert SPELLED in as_csv
    assert json.loads(as_json)[0]["note"] == CODES
    assert not RAW_CODE.search(as_csv + as_json)


def test_control_codes_in_errors_and_notices():
    assert str(tw.InputError(f"No {CODES}.")) == f"No {SPELLED}."
    notice = logging.makeLogRecord({"msg": "Read %s.", "args": (CODES,)})
    assert streams._NoticeFormatter().format(notice) == f"Read {SPELLED}."


def test_control_codes_in_the_librarys_notices(caplog):
    announce([f"Read {CODES}."])
    assert caplog.messages == [f"Read {SPELLED}."]


def test_a_progress_bar_shows_markup_and_control_codes_as_text(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setenv("COLUMNS", "200")
    with progress_bar("Searching", 1, shown=True) as advance:
        advance(1, f": [/red] {CODES}")
    assert f"Searching: [/red] {SPELLED}" in sys.stderr.getvalue()
