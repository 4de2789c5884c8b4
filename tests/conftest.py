import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

from truewood.cli.commands import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def shop(random):
    """A raw table with every kind of column, a number to predict and a label to predict."""
    rows = 400
    city = random.choice(["Bern", "Oslo", "Rome", "Київ"], rows)
    size = random.normal(50, 10, rows)
    day = np.datetime64("2022-01-01") + random.integers(0, 700, rows)
    price = 3 * size + 40 * (city == "Oslo") + random.normal(0, 5, rows)
    return pl.DataFrame(
        {
            "city": city,
            "size": np.where(random.random(rows) < 0.1, np.nan, size),
            "rooms": random.integers(1, 6, rows),
            "day": day,
            "lift": random.random(rows) < 0.5,
            "agent": [f"agent {number}" for number in random.integers(0, 90, rows)],
            "price": price,
            "dear": np.where(price > 165, "yes", "no"),
        }
    ).fill_nan(None)


@pytest.fixture
def run(shop, tmp_path, monkeypatch, capfd):
    """Run the command, in a folder that holds train.csv and new.csv."""
    monkeypatch.chdir(tmp_path)
    shop.drop("price").write_csv("train.csv")
    shop.drop("price", "dear").head(7).write_csv("new.csv")

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["truewood", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run_command
