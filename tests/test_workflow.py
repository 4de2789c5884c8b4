"""`tw.fit` and the model that it returns."""

import numpy as np
import polars as pl
import pytest

import truewood as tw
from truewood.workflow.candidates import CANDIDATES
from truewood.workflow.wording import describe


def test_the_verdict_in_words_and_as_data(shop):
    model = tw.fit(shop, "DEAR", drop="price")
    result = model.to_dict()
    assert (result["task"], result["metric"], result["rows"]) == ("classification", "brier", 400)
    assert result["low"] < result["score"] < result["high"] < result["baseline"]
    share = (shop["dear"] == "yes").mean()
    assert result["baseline"] == pytest.approx(share * (1 - share), abs=1e-4)
    assert 0 < result["seed_sd"] < result["high"] - result["low"]
    assert str(model).startswith(f"{CANDIDATES[result['model']].title} predicts dear better than")
    assert f"accuracy {result['other_scores']['accuracy']:.1%}" in str(model)
    assert np.mean(model.predict(shop) == shop["dear"].to_numpy()) > 0.95
    assert np.array_equal(
        model.classes_[model.predict_proba(shop).argmax(axis=1)], model.predict(shop)
    )


def test_a_file_a_frame_and_any_thread_count_agree(shop, tmp_path):
    shop.write_csv(tmp_path / "shop.csv")
    sources = [
        (tmp_path / "shop.csv", 1),
        (shop.to_pandas(), 2),
        (shop.cast({"day": pl.String}), 3),
    ]
    models = [
        tw.fit(source, "price", drop=["dear"], holdout=50, n_jobs=jobs) for source, jobs in sources
    ]
    assert models[0].to_dict() == models[1].to_dict() == models[2].to_dict()
    assert len({model.predict(source).tobytes() for model in models for source, _ in sources}) == 1


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([True, False], "classification"),
        ([-1.5, 1.5], "classification"),
        ([0, 1, 2, 3, 5], "classification"),
        ([3, 4, 5, 6, 7, 8], "regression"),
        ([0, 10, 20, 30], "regression"),
        ([0.0, 0.5, 1.0], "regression"),
    ],
    ids=str,
)
def test_the_task_is_inferred(values, task):
    table = pl.DataFrame({"x": np.arange(120) % len(values), "y": np.resize(values, 120)})
    model = tw.fit(table, "y", holdout=30)
    assert model.task == task
    assert task == "regression" or set(model.predict(table).tolist()) == set(values)


@pytest.mark.parametrize("metric", ["rmse", "rmsle", "mae", "r2"])
def test_a_holdout_is_the_last_rows_in_time_and_the_baseline_suits_the_metric(random, metric):
    day, y = random.permutation(200), random.lognormal(size=200)
    result = tw.fit(
        pl.DataFrame({"day": day, "y": y}), "y", time="day", holdout=40, metric=metric
    ).to_dict()
    past, last = y[day < 160], y[day >= 160]
    expected = {
        "rmse": np.sqrt(np.mean((last - past.mean()) ** 2)),
        "rmsle": np.sqrt(np.mean((np.log1p(last) - np.log1p(past).mean()) ** 2)),
        "mae": np.mean(np.abs(last - np.median(past))),
        "r2": 1 - np.mean((last - past.mean()) ** 2) / last.var(),
    }
    assert (result["baseline"], result["rows"]) == (pytest.approx(expected[metric]), 200)


def test_rmsle_learns_the_logarithm_and_predicts_the_target():
    table = pl.DataFrame({"x": [0] * 200, "y": [0.0, 99.0] * 100})
    assert tw.fit(table, "y", metric="rmsle").predict(table[:1]) == pytest.approx(9, rel=0.05)


@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "precision", "f1", "auc", "log_loss"]
)
def test_each_class_metric_knows_its_direction(shop, metric):
    assert tw.fit(shop, "dear", metric=metric, sample=200).to_dict()["outcome"] == "better"


def test_a_group_unmasks_a_score_that_comes_from_repeated_entities(random):
    customer = np.repeat(np.arange(60), 5)
    table = pl.DataFrame(
        {
            "who": customer,
            "age": random.random(60)[customer],
            "y": random.integers(0, 2, 60)[customer],
        }
    )
    assert tw.fit(table, "y", shuffle=True).to_dict()["outcome"] == "better"
    grouped = tw.fit(table, "y", group="who").to_dict()
    assert (grouped["outcome"] != "better", grouped["columns"]) == (True, ["age"])


def test_blank_targets_are_left_out_and_counted(shop):
    model = tw.fit(shop.with_columns(shop["price"].scatter([3, 9], None)), "price", holdout=20)
    assert (model.rows, [finding.kind for finding in model.findings]) == (398, ["blank_target"])
    assert "2 rows have a blank 'price'" in str(model)


def test_a_class_of_one_row_breaks_nothing(shop):
    model = tw.fit(shop.with_columns(shop["dear"].scatter(0, "maybe")), "dear", drop="price")
    assert (model.classes_.tolist(), model.to_dict()["outcome"]) == (
        ["maybe", "no", "yes"],
        "better",
    )


@pytest.mark.parametrize("metric", ["f1", "recall", "balanced_accuracy", "auc"])
def test_a_class_missing_from_a_split_breaks_nothing(random, metric):
    x, day = random.normal(size=200), np.arange(200)
    table = pl.DataFrame({"x": x, "day": day, "y": (day > 40) & (x > 0)})
    assert tw.fit(table, "y", time="day", metric=metric).to_dict()["score"] > 0.6


def test_a_rare_class_is_named_and_does_not_inflate_balanced_accuracy(random):
    table = pl.DataFrame({"x": random.normal(size=200), "y": np.arange(200) < 2})
    result = tw.fit(table, "y", metric="balanced_accuracy").to_dict()
    assert (result["baseline"], result["findings"][0]["kind"]) == (0.5, "rare_class")
    with pytest.raises(tw.InputError, match="in all 10 sampled rows"):
        tw.fit(table, "y", sample=10)


@pytest.mark.parametrize(("first", "later"), [("NA", None), (None, "NA"), ("None", None)])
def test_a_blank_category_is_the_same_in_any_spelling(caplog, first, later):
    table = pl.DataFrame({"pool": [first, "big", "small"] * 10, "y": [1.5, 9.5, 5.5] * 10})
    model = tw.fit(table, "y", task="regression")
    assert model.predict({"pool": [later, "big"]}).tolist() == model.predict(table[:2]).tolist()
    assert model.predict({"pool": later}) == model.predict(table[:1])
    assert not caplog.messages


def test_a_blank_that_could_be_either_of_two_labels_gets_a_notice(caplog):
    model = tw.fit(pl.DataFrame({"pool": ["NA", "None", "big"] * 10, "y": range(30)}), "y")
    model.predict(pl.DataFrame({"pool": [None, "big"]}))
    assert "Blanks in 'pool'" in caplog.text


def test_new_rows_are_read_as_the_training_rows_were(tmp_path):
    days = [f"{day:02}/{month:02}/2024" for month in (1, 2, 3) for day in range(1, 29)]
    table = pl.DataFrame(
        {
            "day": days,
            "code": ["007", "x"] * 42,
            "y": np.repeat([0.5, 10, 20], 28) + np.tile([100, 0], 42),
        }
    )
    (tmp_path / "one.csv").write_text("code,extra,day\n007,a,03/02/2024\n")
    assert tw.fit(table, "y", holdout=10).predict(tmp_path / "one.csv") == pytest.approx(
        [110], abs=1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prise"}, r"no column 'prise'.*Did you mean 'price'\?"),
        ({"time": "city"}, "'city' holds neither dates nor numbers"),
        ({"time": "size"}, "'size' is blank in"),
        ({"time": "price"}, "cannot also be"),
        ({"drop": ["nothing"]}, "no column 'nothing' to drop"),
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
        ({"metric": "auc"}, "too many to be classes"),
        ({"metric": "auc", "task": "regression"}, "not a metric for regression"),
        ({"target": "city", "metric": "mae"}, "need a target of numbers"),
        ({"target": "day"}, "must hold numbers or labels"),
        ({"holdout": 400}, "too few to train on"),
        ({"sample": 3}, "at least 10"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"group": "lift", "time": "day"}, "nothing to train on"),
    ],
    ids=str,
)
def test_a_bad_request_is_refused_with_its_cause(shop, options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.fit(shop, **{"target": "price", **options})


def test_an_undecided_verdict_whose_interval_leaves_out_zero_says_why(shop):
    result = tw.fit(shop.drop("price"), "dear", sample=60).to_dict()
    assert "several models" not in str(describe(result))
    assert "several models" in str(describe({**result, "outcome": "undecided", "p_value": 0.07}))
