"""The `truewood` command."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import truewood as tw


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
    assert written.columns == [
        "agent",
        "prediction",
        "probability_no",
        "probability_yes",
        "outside",
    ]
    assert np.array_equal(written[:, 2:4], tw.load("m.tw").predict_proba("new.csv"))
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


MODELS = """
[forest]
model = "RandomForest"
n_estimators = 20
class_weight = { yes = 1.1 }

[stump]
model = "DecisionTree"
max_depth = 1

[stack]
model = "Stacking"
cv = 2
estimators.near = { model = "sklearn.neighbors.KNeighborsClassifier" }
"""


def test_compare_gates_on_one_model_beating_the_rest(run, tmp_path):
    (tmp_path / "m.toml").write_text(MODELS, "utf-8-sig")
    code, out, _ = run("compare train.csv --target dear m.toml --require-better forest --json")
    result = json.loads(out)
    assert [row["model"] for row in result["summary"]] == ["forest", "stump", "stack", "baseline"]
    assert (code, len(result["verdicts"]), result["failures"]) == (0, 6, {})
    code, out, err = run(
        "compare train.csv --target dear m.toml --require-better stump --holdout 200"
    )
    assert (code, "stump is worse than forest" in err, "forest is better than stump" in out) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "is not TOML"),
        ("", "no models"),
        ("[b]\nmodel = 'Ridge'", "no model 'a'"),
        ("[a]\nn_estimators = 3", "a line such as"),
        ("[a]\nmodel = 'RandomForrest'", "Did you mean 'RandomForest'"),
        ("[a]\nmodel = 'os.system'", "not a classifier of truewood or scikit-learn"),
        ("[a]\nmodel = 'RandomForest'\nmax_deph = 3", "Did you mean 'max_depth'"),
        ("[a]\nmodel = 'RandomForest'\nmax_depth = -3", "'max_depth' parameter"),
    ],
)
def test_a_wrong_list_of_models_gets_one_line(run, tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    code, out, err = run("compare train.csv --target dear m.toml --require-better a")
    assert (code, out, err.count("\n"), message in err) == (2, "", 1, True)


def test_seeds(run):
    result = json.loads(run("seeds train.csv --target dear --splits 10 --json")[1])
    assert 0 < result["seed_sd"] < result["split_sd"] < result["score"]
    assert run("seeds train.csv --target dear --splits 10")[1].startswith(result["advice"])


def test_score_tells_whether_later_rows_keep_the_promise(run, shop):
    shop = shop.drop("price")
    tw.save(model := tw.fit(shop[:250], "dear"), "m.tw")
    later = shop[250:]
    later.write_csv("later.csv")
    result = json.loads(run("score m.tw later.csv --json")[1])
    brier = np.mean((model.predict_proba(later)[:, 1] - (later["dear"] == "yes").to_numpy()) ** 2)
    assert (result["score"], result["outcome"], result["change"]) == (
        pytest.approx(brier),
        "better",
        "undecided",
    )
    later.with_columns(later["dear"].reverse().scatter([0, 1], ["maybe", None])).write_csv(
        "later.csv"
    )
    code, out, _ = run("score m.tw later.csv")
    assert code == 0
    assert all(
        part in out
        for part in ("does worse on these rows", "never met the class 'maybe'", "1 row has a blank")
    )
    assert "no column 'dear' to score against" in run("score m.tw new.csv")[2]
