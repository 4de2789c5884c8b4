"""Pictures and reports."""

import html
import re
import shutil
import subprocess

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import truewood as tw

mpl.use("agg")
HOSTILE = {"size": "<script>x</script>", "city": "$\\frac{$ Київ", "dear": "_<b>&"}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts(figure):
    figure.canvas.draw()
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_every_picture_draws_on_the_axes_given_and_keeps_names_as_text(shop):
    table = shop.rename(HOSTILE)
    X, y, labels = table.drop("price", HOSTILE["dear"]), table["price"], table[HOSTILE["dear"]]
    forest = tw.RandomForestClassifier(10, random_state=0).fit(X, labels)
    booster = tw.GradientBoostingRegressor(n_estimators=20, intervals=True).fit(X, y)
    comparison = tw.compare({"_$a^$": forest, "b": tw.LinearClassifier()}, X, labels, cv=3)
    pictures = [
        (lambda ax: tw.draw_tree(forest.estimators_[0], ax=ax), "Gini"),
        (lambda ax: tw.draw_tree(booster, tree=1, ax=ax), "step"),
        (lambda ax: tw.draw_stages(booster, X, y, ax=ax), HOSTILE["size"]),
        (lambda ax: comparison.plot("violins", ax), "_$a^$"),
        (lambda ax: comparison.plot("histograms", ax), "_$a^$"),
        (lambda ax: comparison.plot("differences", ax), "vs baseline"),
        (comparison.verdict("b", "baseline").plot, "b vs baseline"),
        (tw.seed_study(forest, X, labels, splits=3).plot, "another seed"),
        (tw.split_study(labels, seeds=100).plot, "training share"),
        (tw.score_by_trees(forest, X, labels, X[:50], labels[:50]).plot, "out of bag"),
        (tw.importance(forest, X, labels).plot, HOSTILE["city"]),
        (tw.partial_dependence(forest, X, HOSTILE["city"]).plot, "Київ"),
        (tw.partial_dependence(booster, X, "day").plot, "2023"),
        (tw.explain(booster, X).plot, HOSTILE["city"]),
        (lambda ax: tw.explain(forest, X).plot(ax, row=1), "probability of"),
        (lambda ax: tw.diagnose(booster, X, y).plot(ax=ax), "90% interval"),
        (lambda ax: tw.diagnose(forest, X, labels).plot("confusion", ax), "yes"),
        (lambda ax: tw.diagnose(forest, X, labels).plot("calibration", ax), HOSTILE["dear"]),
    ]
    for draw, expected in pictures:
        figure, (_, ax) = pyplot.subplots(1, 2, figsize=(9, 4))
        assert draw(ax) is figure
        assert expected in texts(figure)
        assert tuple(figure.get_size_inches()) == (9, 4)
        pyplot.close(figure)
    assert "rows" in texts(tw.draw_tree(forest))


def test_a_report_is_one_quiet_file_in_which_names_stay_text(shop, tmp_path):
    tw.save(tw.fit(shop.drop("price").rename(HOSTILE), HOSTILE["dear"]), tmp_path / "m.tw")
    tw.load(tmp_path / "m.tw").report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert not re.search(r"<script|<img|<link|<image|https?:|<b>&", page)
    assert all(name in html.unescape(page) for name in HOSTILE.values())
    assert "better than guessing" in re.search("<h1>(.*)</h1>", page)[1]
    assert (page.count("<svg") >= 9, len(page) < 1e6, pyplot.get_fignums()) == (True, True, [])
    if browser := shutil.which("chromium"):
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
        command = [browser, *flags, f"--user-data-dir={tmp_path}", (tmp_path / "r.html").as_uri()]
        shown = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
        assert (shown.count("<svg"), "<script" in re.sub('"[^"]*"', "", shown)) == (
            page.count("<svg"),
            False,
        )


def test_a_serious_finding_takes_the_headline(shop, tmp_path):
    tw.fit(shop, "dear", holdout=100).report(tmp_path / "r.html")
    page = html.unescape((tmp_path / "r.html").read_text("utf-8"))
    assert "<h1>A column gives the answer away" in page
    assert "truewood fit TABLE --target dear --holdout 100 --seed 0" in page


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_report_on_ten_odd_rows(tmp_path, random, scale):
    table = np.column_stack(
        [random.normal(size=10) * scale, np.full(10, np.inf), np.arange(10) * scale]
    )
    tw.fit(table, "x2", shuffle=True).report(tmp_path / "r.html")
    assert "Where does it err?" in (tmp_path / "r.html").read_text("utf-8")


def test_the_commands_write_reports(run, tmp_path):
    (tmp_path / "m.toml").write_text('[a]\nmodel = "Linear"\n[b]\nmodel = "DecisionTree"')
    assert run("compare train.csv m.toml --target dear --report c.html")[0] == 0
    assert "The figures are those of a," in (tmp_path / "c.html").read_text("utf-8")
    assert run("fit train.csv --target dear --report train.csv")[0] == 2
    assert run("fit train.csv --target dear --report same -o same")[0] == 2
