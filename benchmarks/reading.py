"""Reading a large CSV file, predicting from one under a memory cap, and stopping with Ctrl-C."""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measuring import best_times, in_new_process, peak_megabytes, print_table

import truewood as tw

MEGABYTES = 500
CAP_MEGABYTES, FILE_MEGABYTES = 1500, 3000
READERS = {
    "truewood": tw.read_table,
    "polars": lambda path: pl.read_csv(path, try_parse_dates=True),
}


def columns_of(kind: str, rows: int) -> dict:
    random = np.random.default_rng(0)

    def words(count: int, pattern: str = "name {}") -> pl.Series:
        return pl.Series(list(map(pattern.format, range(count)))).gather(
            random.integers(0, count, rows)
        )

    floats = {f"x{at}": random.normal(size=rows).round(6) for at in range(8)}
    whole = {f"n{at}": random.integers(0, 10 ** (at + 1), rows) for at in range(6)}
    text = {f"t{at}": words(10 ** (at + 1)) for at in range(4)}
    moments = np.datetime64("2020-01-01", "ms") + 1000 * random.integers(0, 10**8, rows)
    return {
        "floats": floats,
        "whole numbers": whole,
        "mixed": {**floats, **whole, **text, "day": moments.astype("M8[D]")},
        "quoted text, keys, times": {
            **floats,
            "key": words(rows, "order-{:012x}"),
            "place": words(5000, "Street {}, Town"),
            "at": moments,
        },
    }[kind]


def write(kind: str, megabytes: int, path: Path) -> None:
    """The same 40 MB or so of rows, again and again."""
    table = pl.DataFrame(columns_of(kind, 400_000))
    header, _, body = table.write_csv(datetime_format="%F %T").encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        while file.tell() < megabytes * 10**6:
            file.write(body)


def memory_of(reader: str, path: Path) -> float:
    return peak_megabytes(lambda: READERS[reader](path))


def reading(folder: Path) -> None:
    rows, path = {}, folder / "table.csv"
    for kind in "floats", "whole numbers", "mixed", "quoted text, keys, times":
        write(kind, MEGABYTES, path)
        times = best_times(
            {name: lambda read=read: read(path) for name, read in READERS.items()}, 3
        )
        peaks = {name: in_new_process(memory_of, name, path) for name in READERS}
        rows[kind] = {
            **{f"{name} s": seconds for name, seconds in times.items()},
            "time ratio": times["truewood"] / times["polars"],
            **{f"{name} MB": peak for name, peak in peaks.items()},
            "memory ratio": peaks["truewood"] / peaks["polars"],
        }
    print_table(f"Reading {MEGABYTES} MB of CSV", rows)


def batches(folder: Path) -> None:
    write("mixed", FILE_MEGABYTES, folder / "rows.csv")
    rows, results = pl.scan_csv(folder / "rows.csv", try_parse_dates=True), {}
    rows.sink_parquet(folder / "rows.parquet")
    first = rows.head(20_000).collect()
    tw.save(
        tw.GradientBoostingRegressor(n_estimators=50).fit(first.drop("x0"), first["x0"]),
        folder / "m.tw",
    )
    for ending in "csv", "parquet":
        start = time.perf_counter()
        command = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "truewood",
                "predict",
                "m.tw",
                f"rows.{ending}",
                "-o",
                f"out.{ending}",
            ],
            cwd=folder,
            preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_DATA, [CAP_MEGABYTES * 10**6] * 2
            ),
        )
        anonymous = 0
        while command.poll() is None:
            status = Path(f"/proc/{command.pid}/status").read_text().partition("RssAnon:")[2]
            anonymous = max(anonymous, int((status.split() or [0])[0]))
            time.sleep(0.05)
        assert command.returncode == 0
        results[ending] = {
            "rows": rows.select(pl.len()).collect().item(),
            "seconds": time.perf_counter() - start,
            "peak MB, mapped files aside": anonymous / 1024,
        }
    print_table(
        f"Predicting {FILE_MEGABYTES:,} MB of rows, capped at {CAP_MEGABYTES:,} MB", results
    )


def interrupts(_: Path) -> None:
    fits = {
        "tree": "tw.DecisionTreeRegressor().fit(X, y)",
        "forest": "tw.RandomForestRegressor().fit(X, y)",
        "forest, absolute error": "tw.RandomForestRegressor(criterion='absolute_error').fit(X, y)",
        "boosting": "tw.GradientBoostingRegressor(n_estimators=10**5).fit(X, y)",
        "AdaBoost": "tw.AdaBoostClassifier(n_estimators=10**5).fit(X, y > 0)",
        "stack": "tw.StackingRegressor([('a', tw.ExtraTreesRegressor())]).fit(X, y)",
        "tw.fit": "tw.fit(np.column_stack([X, y]), 'x50')",
    }
    rows = {}
    for name, fit in fits.items():
        script = (
            "import numpy as np, truewood as tw\n"
            "for rows in 300, 1_000_000:\n"
            "    X = np.random.default_rng(0).normal(size=(rows, 50)); y = X[:, :9].sum(1) + "
            "X[::-1, 0]\n"
            f"    if rows < 1000: {fit.replace('10**5', '5')}; continue\n"
            "    try: print(flush=True); " + fit + "\n"
            "    except KeyboardInterrupt: print(flush=True)\n"
        )
        rows[name] = {}
        for delay in 0.3, 1, 3:
            with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
                run.stdout.readline()
                time.sleep(delay)
                os.kill(run.pid, signal.SIGINT)
                start = time.perf_counter()
                run.stdout.readline()
                rows[name][f"at {delay} s"] = time.perf_counter() - start
    print_table("Seconds from Ctrl-C to the end of a fit on a million rows of 50 columns", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, batches, interrupts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
