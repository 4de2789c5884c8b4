"""What an estimator makes of text that spells numbers or dates, and of recoded categories."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

import truewood as tw
from truewood import notices

ROWS = 200


@pytest.fixture(autouse=True)
def no_recent_notices():
    notices._recent.clear()


def forest(X, y):
    return tw.RandomForestRegressor(10, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("spell", "decimals"),
    [("{}", 2), ("${:,.2f}", 2), ("{} Nm", 1), (" {:.0f}", 0), ("{:.0f}", 0)],
)
@pytest.mark.parametrize("mark", [" ", "?", "see note"])
def test_numbers_as_text_give_the_model_of_the_numbers(random, tmp_path, spell, decimals, mark):
    amount = random.uniform(0, 60 if decimals == 0 else 3000, ROWS).round(decimals)
    is_missing = np.arange(ROWS) % 50 == 0
    text = pd.DataFrame({"paid": np.where(is_missing, mark, [spell.format(a) for a in amount])})
    numbers = pd.DataFrame({"paid": np.where(is_missing, np.nan, amount)})
    tw.save(forest(text, amount), tmp_path / "m.tw")
    model, expected = tw.load(tmp_path / "m.tw"), forest(numbers, amount).predict(numbers)
    assert np.array_equal(model.predict(text), expected)
    assert np.array_equal(model.predict(numbers), expected)


def test_a_stray_word_is_named_once_and_fails_no_fold(random, caplog):
    amount = random.uniform(0, 99, ROWS).round(2)
    X = pd.DataFrame({"paid": ["see note", *map(str, amount[1:])]})
    scores = cross_val_score(tw.RandomForestRegressor(10), X, amount, error_score="raise")
    assert scores.min() > 0.8
    assert ["'paid'" in m and "'see note'" in m for m in caplog.messages] == [True]


def test_dates_as_text_give_the_model_of_the_dates(shop):
    text = shop.select(pl.col("day").dt.strftime("%d/%m/%Y"))
    model, expected = forest(text, shop["price"]), forest(shop[["day"]], shop["price"])
    assert np.array_equal(model.predict(text), expected.predict(shop))
    first = text.filter(shop["day"].dt.day() == 1)  # these read both ways
    assert np.array_equal(
        model.predict(first), expected.predict(shop.filter(pl.col("day").dt.day() == 1))
    )


def test_text_that_reads_two_ways_is_refused():
    with pytest.raises(tw.InputError, match=r"'n'.*decimals or thousands.*categorical"):
        forest(pl.DataFrame({"n": [f"1,{n:03}" for n in range(40)]}), np.arange(40))


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([str(98_000 + n % 20) for n in range(ROWS)]),
        pl.Series([f"{n % 5}.5" for n in range(ROWS)]),
        pl.Series([f"{n % 20}.5" for n in range(ROWS)], dtype=pl.Categorical),
    ],
    ids=["codes", "few", "categorical"],
)
def test_labels_that_look_like_numbers_stay_categories(column):
    model = forest(pl.DataFrame({"code": column}), np.arange(ROWS) % 5)
    assert set(model.schema.columns[0].labels) == set(column)


def test_whole_numbers_that_seldom_recur_are_amounts_unless_they_look_like_keys(random, caplog):
    amounts, keys = random.integers(0, 10**5, ROWS), 70_000 + 7 * np.arange(ROWS)
    model = forest(pl.DataFrame({"paid": amounts, "key": keys}).cast(pl.String), amounts)
    assert [type(own).__name__ for own in model.schema.columns] == [
        "NumberColumn",
        "CategoryColumn",
    ]
    assert ["'key' is text that looks like numbers" in message for message in caplog.messages] == [
        True
    ]


def test_fit_keeps_as_text_what_it_is_told_to():
    codes = [f"1.{n % 20}" for n in range(ROWS)]  # 1.1 and 1.10 among them
    table = pl.DataFrame({"code": codes, "y": [9.5 * (code == "1.10") for code in codes]})
    model = tw.fit(table, "y", as_text="code", use="code", task="regression", holdout=40)
    assert model.predict({"code": ["1.1", "1.10"]}) == pytest.approx([0, 9.5], abs=1)


def test_an_estimator_takes_no_number_for_a_duration_nor_the_reverse(random):
    numbers = pl.DataFrame({"stay": random.integers(0, 90, ROWS)})
    durations = numbers.select(stay=pl.duration(hours="stay"))
    model = forest(durations, numbers["stay"])
    text = durations.to_pandas().astype(str)
    assert np.array_equal(model.predict(text), model.predict(durations))
    with pytest.raises(tw.InputError, match="'stay' held durations"):
        model.predict(numbers)
    with pytest.raises(tw.InputError, match="'stay' held plain numbers"):
        forest(numbers, numbers["stay"]).predict(durations)


FLAGS = [["No", "Yes"], ["n", "y"], ["FALSE", "TRUE"], [False, True]]


@pytest.mark.parametrize("later", [*FLAGS, [0, 1], [0.0, 1.0], ["0", "1"]], ids=str)
@pytest.mark.parametrize("first", FLAGS, ids=str)
def test_yes_and_no_are_the_same_in_any_spelling(first, later):
    model = forest(pl.DataFrame({"member": first * 20}), [1.0, 9.0] * 20)
    assert model.predict(pl.DataFrame({"member": later})).tolist() == [1, 9]


@pytest.mark.parametrize("later", [["female", "male"] * 5, [1], [1, 2] * 400], ids=len)
def test_a_recoded_column_gets_one_notice(random, caplog, later):
    table = pl.DataFrame({"sex": ["F", "M"] * 30, "y": random.normal([0, 2] * 30)})
    model = tw.fit(table, "y", holdout=20)
    for predictor in model.estimator, model, model:
        caplog.clear()
        predictor.predict(pl.DataFrame({"sex": later}))
        assert ["No value of 'sex'" in message for message in caplog.messages] == [True]


def test_a_few_new_categories_get_no_notice(caplog):
    model = forest(pl.DataFrame({"city": ["Bern", "Oslo"] * 30}), np.arange(60))
    for later in ["Lima"], [None] * 50, ["Lima", "Bern"] * 50:
        model.predict(pl.DataFrame({"city": later}))
    assert not caplog.messages


def test_one_known_value_does_not_hide_a_recoding(caplog):
    model = forest(pl.DataFrame({"sex": ["Male", "Female", "Other"] * 30}), np.arange(90))
    model.predict(pl.DataFrame({"sex": ["Other", *["M", "F"] * 90]}))
    assert "Hardly any value of 'sex'" in caplog.text


def test_amounts_among_many_words_get_a_notice(caplog):
    forest(
        pl.DataFrame({"paid": [f"{n}.5" if n % 9 else "unknown" for n in range(ROWS)]}), range(ROWS)
    )
    assert "'paid' is text that looks like numbers" in caplog.text


def test_fractions_for_percentages_get_a_notice(caplog):
    model = forest(pl.DataFrame({"rate": [f"{n}%" for n in range(60)]}), range(60))
    model.predict(pl.DataFrame({"rate": [0.5, 0.25]}))
    assert "'rate' had % signs" in caplog.text


def test_new_labels_that_are_as_rare_as_those_of_training_get_no_notice(caplog):
    cabins = pl.DataFrame({"cabin": ["B96", "C22"] * 3 + [f"E{n}" for n in range(90)]})
    forest(cabins, range(96)).predict(pl.DataFrame({"cabin": [f"F{n}" for n in range(50)]}))
    assert not caplog.messages
