"""Clocks, memory gauges and the tables in which results are printed."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

MOST_RUNS = 7
ENOUGH_SECONDS = 4


def best_times(jobs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Each job's shortest wall time. They take turns, so that a slow spell hits them all alike."""
    times = {name: [] for name in jobs}
    for _ in range(MOST_RUNS):
        for name, job in jobs.items():
            if sum(times[name]) < ENOUGH_SECONDS:
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: min(runs) for name, runs in times.items()}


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
    for label, summary in {
        "geometric mean": lambda v: np.exp(np.log(v).mean()),
        "lowest": min,
        "highest": max,
    }.items():
        ratios = (
            [row[c] for row in rows.values()] if c.endswith("ratio") else None for c in columns
        )
        line(
            f"**{label}**",
            [f"**{number(summary(values))}**" if values else "" for values in ratios],
        )
