"""The target is typed as its user meant it, and so are the columns that options name."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import truewood as tw


def fit_on(y, **options):
    x = np.random.default_rng(0).normal(size=len(y))
    return tw.fit(pd.DataFrame({"x": x, "y": y}), "y", holdout=20, **options)


def messages(model):
    return " ".join(finding.message for finding in model.findings)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "labels", [[0, 1], [2, 10, 30], [False, True], [0.5, 1.5], ["0", "1"]], ids=str
)
def test_the_labels_of_a_categorical_come_back_as_given(labels, ordered):
    classes = fit_on(pd.Categorical(labels * 30, ordered=ordered)).classes_.tolist()
    assert [(own, type(own)) for own in classes] == [(own, type(own)) for own in labels]


@pytest.mark.parametrize(
    ("labels", "mark"),
    [
        (["FALSE", "TRUE"], "NA"),
        (["NO", "YES"], "NA"),
        (["female", "male"], "?"),
        (["no", "yes"], "-"),
        (["a", "b", "c"], "NULL"),
    ],
)
def test_a_mark_of_a_missing_target_is_no_class(labels, mark):
    model = fit_on([*labels, mark] * 30)
    assert (model.classes_.tolist(), model.rows) == (labels, 30 * len(labels))
    assert f"is {mark!r} in 30 of the rows" in messages(model)
    assert mark in fit_on([*labels, mark] * 30, as_text="y").classes_


@pytest.mark.parametrize("labels", [["AS", "EU", "NA"], ["Apnea", "Insomnia", "None"]], ids=str)
def test_a_mark_that_may_be_a_class_stays_one_with_a_finding(labels):
    model = fit_on(labels * 30)
    assert model.classes_.tolist() == labels
    assert f"--blank={labels[-1]}" in messages(model)


def test_plus_and_minus_are_two_classes():
    assert fit_on(["+", "-", "?"] * 30).classes_.tolist() == ["+", "-"]
    model = fit_on(["+", "-"] * 30)
    assert (model.classes_.tolist(), model.findings) == (["+", "-"], [])


@pytest.mark.parametrize(("stray", "every"), [("<1.0", 12), ("DNF", 3), ("pending", 200)])
def test_a_stray_word_does_not_turn_amounts_into_classes(stray, every):
    y = [stray if row % every == 0 else str(40 + row % 17) for row in range(200)]
    with pytest.raises(tw.InputError, match=f"has '{stray}'.*--blank="):
        fit_on(y)
    assert fit_on(y, blank=stray).task == "regression"
    assert stray in fit_on(y, task="classification").classes_


@pytest.mark.parametrize(
    "spell", ["{}m".format, "{}h 30m".format, lambda n: str(n) if n % 3 == 0 else "<5"]
)
def test_amounts_that_cannot_be_read_are_not_classes(spell):
    with pytest.raises(tw.InputError, match="looks like numbers"):
        fit_on([spell(10 + row % 45) for row in range(200)])


def test_amounts_with_a_multiplier_are_a_regression_and_padded_codes_are_classes():
    assert fit_on([f"${10 + row % 45}K" for row in range(200)]).task == "regression"
    assert "so its values are classes" in messages(fit_on([f"{n % 12:02}" for n in range(120)]))


def test_a_word_among_a_few_numbers_is_a_class_with_a_finding():
    model = fit_on(["0", "1", "2", "3+"] * 20)
    assert len(model.classes_) == 4
    assert "has '3+', so its values are classes" in messages(model)


def test_decimals_are_used_as_the_same_floats_are(random):
    table = pl.DataFrame({"price": random.uniform(0, 99, 90).round(2), "x": random.random(90)})
    table = table.with_columns(y=pl.col("price") + random.normal(0, 20, 90))
    as_decimals = table.cast({"price": pl.Decimal(10, 2)})
    assert (
        tw.fit(as_decimals, "y", holdout=20).to_dict() == tw.fit(table, "y", holdout=20).to_dict()
    )


@pytest.mark.parametrize("rows", [60, 600])
@pytest.mark.parametrize("cell", [["a", "b"], {"a": 1}, np.zeros(2)], ids=type)
def test_a_column_of_objects_is_refused_by_name_unless_it_is_dropped(random, rows, cell):
    frame = pd.DataFrame(
        {"tags": [cell] * rows, "x": random.random(rows), "y": random.random(rows)}
    )
    with pytest.raises(tw.InputError, match=r"'tags'.*--drop tags"):
        tw.fit(frame, "y")
    frame.loc[3, "y"] = np.nan
    model = tw.fit(frame, "y", drop="tags", holdout=20)
    assert len(model.predict(frame)) == rows


def test_columns_may_be_named_by_numbers(random):
    frame = pd.DataFrame(random.random((60, 4)))
    assert tw.fit(frame, 3, drop=0, use=np.int64(1), time=2).to_dict()["columns"] == ["1", "2"]


def test_a_class_that_looks_like_a_missing_value_is_scored_as_a_class(run, random):
    for name in "first.csv", "later.csv":
        x = random.normal(size=90)
        pl.DataFrame(
            {"x": x, "y": np.array(["NA", "a", "b"])[np.digitize(x, [-0.5, 0.5])]}
        ).write_csv(name)
    run("fit first.csv --target y --as-text y --holdout 20 -o m.tw")
    assert '"rows": 90' in run("score m.tw later.csv --json")[1]


def test_findings_quote_no_infrequent_value(random, tmp_path):
    table = pl.DataFrame(
        {
            "phone": ["ask for Jane", *map(str, range(5550, 5639))],
            "contact": ["jane@x.example", "JANE@x.example", *["sales", "help"] * 44],
            "y": random.random(90),
        }
    )
    model = tw.fit(table, "y", holdout=20)
    assert {"read_as_text", "spellings"} <= {finding.kind for finding in model.findings}
    tw.save(model, tmp_path / "m.tw")
    assert b"jane" not in (tmp_path / "m.tw").read_bytes().lower()
