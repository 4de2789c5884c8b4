"""The worked examples run, at a small size and on generated tables."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib as mpl
import polars as pl
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
TABLES = {
    "auction_prices": lambda shop: shop.drop("dear").rename(
        {"price": "SalePrice", "day": "saledate"}
    ),
    "how_much_is_luck": lambda shop: shop.select(
        Survived=(pl.col("dear") == "yes").cast(int),
        Pclass="rooms",
        SibSp="lift",
        Fare="size",
        Sex="city",
    ),
    "bag_boost_stack": lambda shop: shop.select("size", "rooms", medv="price").drop_nulls(),
}


@pytest.mark.parametrize(
    ("name", "pictures", "expected"),
    [
        ("auction_prices", 3, r"half the features .* out-of-bag R² 0\.[6-9]"),
        ("worth_anything", 2, r"'search', 0\.9[4-9]"),
        ("tree_or_forest", 1, r"90% interval covers (8[6-9]|9[0-4])"),
        ("how_much_is_luck", 6, r"ten seeds averaged: SD 0\.\d+ across splits"),
        ("bag_boost_stack", 1, r"is better than baseline"),
    ],
)
def test_an_example(name, pictures, expected, shop, tmp_path, monkeypatch, capsys):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, "--small", *["table.csv"] * (name in TABLES)])
    if name in TABLES:
        TABLES[name](shop).write_csv("table.csv")
    runpy.run_path(EXAMPLES / f"{name}.py")
    assert re.search(expected, capsys.readouterr().out)
    assert len(list(tmp_path.glob("pictures/*.png"))) == pictures
