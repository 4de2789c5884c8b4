"""Clocks, memory gauges and the tables in which results are printed."""

import argparse
import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from tables import catalogue

THREADS = 2
MOST_RUNS = 7
ENOUGH_SECONDS = 4


def best_times(
    jobs: dict[str, Callable[[], object]],
    most_runs: int = MOST_RUNS,
    enough: float = ENOUGH_SECONDS,
) -> dict[str, float]:
    """Each job's shortest wall time. They take turns, so that a slow spell hits them all alike."""
    times = {name: [] for name in jobs}
    for _ in range(most_runs):
        for name, job in jobs.items():
            if sum(times[name]) < enough:
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: min(runs) for name, runs in times.items()}


def versus_fastest_peer(times: dict[str, float], unit: str, scale: float) -> dict[str, float]:
    peers = [time for library, time in times.items() if library != "truewood"]
    return {
        **{f"{name} {unit}": time * scale for name, time in times.items()},
        "speed ratio": min(peers) / times["truewood"],
    }


def in_new_process(function: Callable, *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(job: Callable[[], object]) -> float:
    """How far resident memory rises during a job, by Linux's own high-water mark."""

    def read(field: str) -> float:
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS")
    job()
    return read("VmHWM") - before


def print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    """A Markdown table. Columns whose name ends in "ratio" are summed up below it."""
    if not rows:
        return
    columns = list(next(iter(rows.values())))

    def line(label: str, cells: list[str]) -> None:
        print("|", " | ".join([label, *cells]), "|", flush=True)

    def number(value: float) -> str:
        return (
            f"{value:,.0f}"
            if value >= 1000
            else f"{value:.4g}"
            if 0.9 < value < 1.1
            else f"{value:.3g}"
        )

    print(f"\n### {title}\n")
    line("table", columns)
    line("---", ["--:"] * len(columns))
    for name, row in rows.items():
        line(name, [number(value) for value in row.values()])
    if not any(column.endswith("ratio") for column in columns):
        return
    for label, summary in {
        "geometric mean": lambda v: np.exp(np.nanmean(np.log(v))),
        "lowest": np.nanmin,
        "highest": np.nanmax,
    }.items():
        ratios = (
            [row[c] for row in rows.values()] if c.endswith("ratio") else None for c in columns
        )
        line(
            f"**{label}**",
            [f"**{number(summary(values))}**" if values else "" for values in ratios],
        )


def main(measures: list[Callable], description: str) -> None:
    """Run some measures on some tables. Each takes a name and a table, and gives titled rows."""
    parts = {part.__name__: part for part in measures}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", type=Path, help="a folder of real tables; see tables.py")
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of table names")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    results: dict[str, dict[str, dict[str, float]]] = {}
    for name, load in catalogue(options.tables).items():
        if name.startswith(tuple(options.only)):
            print(name, file=sys.stderr)
            problem = load()
            for part in options.parts:
                for title, row in parts[part](name, problem).items():
                    results.setdefault(title, {})[name] = row
    for title, rows in results.items():
        print_table(title, rows)
