"""Write a made-up table of subscribers, with text, dates and blanks, for trying the command."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

ROWS, NEW_ROWS = 3000, 200


def subscribers(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    plan = random.choice(["basic", "family", "student", "premium"], rows)
    joined = np.datetime64("2021-01-01") + random.integers(0, 1400, rows)
    hours = random.gamma(2, 6, rows).round(1)
    complaints = random.poisson(0.6, rows)
    risk = 0.9 * complaints - 0.15 * hours + 1.2 * (plan == "student")
    risk += 1.0 * (joined > np.datetime64("2024-01-01"))
    return pl.DataFrame(
        {
            "customer": [f"C{number:05}" for number in range(rows)],
            "plan": plan,
            "joined": joined,
            "hours_watched": np.where(random.random(rows) < 0.1, np.nan, hours),
            "complaints": complaints,
            "churned": np.where(2 * risk + random.logistic(size=rows) > 0, "yes", "no"),
        }
    ).fill_nan(None)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    table = subscribers(ROWS + NEW_ROWS)
    table.head(ROWS).write_csv(folder / "train.csv")
    table.tail(NEW_ROWS).drop("churned").write_csv(folder / "new.csv")
