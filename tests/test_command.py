"""The `truewood` command."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import truewood as tw
from truewood.cli.commands import main


@pytest.fixture
def run(shop, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    shop.drop("price").write_csv("train.csv")
    shop.drop("price", "dear").head(7).write_csv("new.csv")

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["truewood", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run_command


def test_fit_then_predict(run):
    code, out, _ = run("fit train.csv --target dear -o m.tw --sample 200 --json")
    result = json.loads(out)
    assert (code, result["rows"], result["outcome"], result["findings"]) == (0, 200, "better", [])
    assert {
        "task",
        "metric",
        "model",
        "score",
        "low",
        "high",
        "seed_sd",
        "baseline",
    } < result.keys()

    assert run("predict m.tw new.csv -o p.csv --keep agent")[:2] == (0, "")
    written = pl.read_csv("p.csv")
    assert written.columns == ["agent", "prediction", "probability_no", "probability_yes"]
    assert np.array_equal(written[:, 2:], tw.load("m.tw").predict_proba("new.csv"))
    assert run("predict m.tw new.csv --keep agent")[1] == written.write_csv()
    assert json.loads(run("predict m.tw new.csv --keep agent --json")[1]) == written.to_dicts()


def test_a_saved_estimator_predicts_a_file(run, shop):
    model = tw.RandomForestRegressor(3).fit(shop.drop("price", "dear"), shop["price"])
    tw.save(model, "m.tw")
    assert run("predict m.tw new.csv -o p.parquet")[0] == 0
    assert np.array_equal(pl.read_parquet("p.parquet")["prediction"], model.predict(shop.head(7)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit none.csv --target dear", "none.csv: No such file"),
        ("fit train.csv --target deer", "Did you mean 'dear'?"),
        ("fit train.csv --target dear --time city", "neither dates nor numbers"),
        ("fit train.csv --target dear -o train.csv", "also an input"),
        ("fit train.csv --target dear -o no/m.tw", "no folder no"),
        ("predict none.tw new.csv", "none.tw: No such file"),
        ("predict train.csv new.csv", "not a truewood model"),
        ("predict m.tw new.csv", "lacks the column 'dear'"),
        ("predict m.tw train.csv -o m.tw", "also an input"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(run, shop, line, message):
    tw.save(tw.DecisionTreeRegressor().fit(shop.drop("price"), shop["price"]), "m.tw")
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "truewood", "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert not [name for name in ("numba", "sklearn", "polars", "numpy") if name in result.stderr]
