"""What `tw.fit` notices about a table, and what it must leave alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter
from sklearn import datasets

import truewood as tw
from truewood.screening import names
from truewood.screening.identifiers import find_identifiers
from truewood.screening.likeness import Variable
from truewood.screening.names import names_key
from truewood.workflow.damage import findings_of
from truewood.workflow.preparing import Options, prepare


def screened(table, target="y", **options):
    """Each finding's kind and columns, and the columns that are left, without any fitting."""
    subject = prepare(table, target, Options(**options))
    return [(f.kind, *f.columns) for f in findings_of(subject, 0)], subject.data.X.columns


@pytest.fixture
def honest(random):
    X = pl.DataFrame(random.normal(size=(600, 3)), ["a", "b", "c"])
    return X.with_columns(y=X["a"] + X["b"] * X["c"] + random.normal(size=600) > 0)


@pytest.fixture
def customers(random):
    who = np.repeat(np.arange(120), 5)
    traits = random.normal(size=(120, 4))[who] + random.normal(0, 0.05, (600, 4))
    return (
        pl.DataFrame(traits)
        .with_columns(who=random.permutation(120)[who], y=random.integers(0, 2, 120)[who])
        .sample(fraction=1, shuffle=True, seed=0)
    )


@pytest.mark.parametrize("name", ["breast_cancer", "iris", "wine", "diabetes", "digits"])
def test_strong_honest_tables_raise_no_alarm(name):
    table = pl.from_pandas(getattr(datasets, f"load_{name}")(as_frame=True).frame)
    assert screened(table, "target") == ([], table.columns[:-1])


@pytest.mark.parametrize("name", ["store", "zip", "x7"])
@pytest.mark.parametrize("levels", [5, 40, 200])
def test_an_ordinary_category_is_not_an_entity(random, name, levels):
    code = random.integers(0, levels, 2000)
    table = pl.DataFrame(random.normal(size=(2000, 3))).with_columns(
        pl.Series(name, code.astype(str)) + "x"
    )
    table = table.with_columns(
        y=table["column_0"] + random.normal(size=levels)[code] + random.normal(size=2000)
    )
    assert screened(table) == ([], table.columns[:-1])


def test_neither_a_sorted_table_nor_coincidences_nor_an_idle_date_is_structure(honest, random):
    x = np.linspace(0, 9, 500)
    assert (
        screened(pl.DataFrame({"x": x, "z": x**2, "y": np.sin(x) + random.normal(0, 0.5, 500)}))[0]
        == []
    )
    assert screened(honest.sort("y"))[0] == screened(honest.select(pl.all() > 0))[0] == []
    assert (
        screened(
            honest.with_columns(date=np.datetime64("2020-01-01") + random.integers(0, 900, 600))
        )[0]
        == []
    )


def test_repeated_customers_with_nothing_to_learn_do_not_beat_guessing(customers):
    model = tw.fit(customers, "y")
    result, (finding,) = model.to_dict(), model.findings
    assert (finding.kind, finding.columns, result["outcome"] != "better") == (
        "group_structure",
        ["who"],
        True,
    )
    assert finding.other_score < result["score"]
    assert "--group who" in finding.message
    assert "grouped" in result["design"]
    for option in {"use": "who"}, {"shuffle": True}, {"group": "who"}:
        assert "group_structure" not in str(screened(customers, **option)[0])


def test_a_named_key_is_left_out_and_one_that_does_no_harm_changes_no_split(
    customers, honest, random
):
    named = customers.with_columns(patientID="p" + pl.col("who").cast(str)).drop("who")
    assert screened(named) == ([("group_structure", "patientID")], named.columns[:4])
    model = tw.fit(honest.with_columns(customer=random.integers(0, 200, 600)), "y")
    assert [finding.kind for finding in model.findings] == ["group_structure"]
    assert "stratified" in model.evaluation.design
    assert model.findings[0].other_score == pytest.approx(model.to_dict()["score"], rel=0.1)


def test_copies_are_kept_together(honest, random):
    noise = honest[:200].with_columns(y=random.integers(0, 2, 200))
    result = tw.fit(pl.concat([noise] * 3), "y").to_dict()
    assert ([f["kind"] for f in result["findings"]], result["outcome"] != "better") == (
        ["duplicates"],
        True,
    )
    assert "400 rows are copies" in result["findings"][0]["message"]


@pytest.mark.parametrize("dated", [True, False])
def test_drifting_noise_is_tested_forward_in_time(random, dated):
    table = pl.DataFrame(
        lfilter([1], [1, -0.99], random.normal(size=(800, 5)), axis=0), [*"abcd", "y"]
    )
    if dated:
        table = table.with_columns(when=np.datetime64("2020-01-01") + np.arange(800)).sample(
            fraction=1, shuffle=True, seed=0
        )
    result = tw.fit(table, "y").to_dict()
    (finding,) = result["findings"]
    assert (finding["kind"], finding["columns"]) == ("time_structure", ["when"] * dated)
    assert ("forward in time" in result["design"], result["outcome"] != "better") == (True, True)


def test_a_relation_that_turns_round_in_time_is_found(random):
    x, day = random.normal(size=1500), np.arange(1500)
    table = pl.DataFrame(
        {"x": x, "date": day, "y": x * np.sin(day / 100) + random.normal(0, 0.2, 1500)}
    )
    assert screened(table)[0] == [("time_structure", "date")]


def test_every_leak_is_left_out_and_its_damage_shown(honest, random, tmp_path):
    y = honest["y"].to_numpy()
    leaky = honest.with_columns(
        copy=pl.Series(np.where(y, "gone", "stayed")),
        nearly=y ^ (random.random(600) < 0.02),
        refund=pl.Series(np.where(y, random.random(600), np.nan)),
        closed=pl.when("y").then(pl.date(2020, 1, 1)),
        rescaled=y * 7 + random.normal(0, 0.5, 600),
    )
    model = tw.fit(leaky, "y")
    assert {(f.kind, *f.columns) for f in model.findings} == {
        ("target_leak", n) for n in leaky.columns[4:]
    }
    assert model.to_dict()["score"] == tw.fit(honest, "y").to_dict()["score"] > 0.1
    assert model.findings[0].other_score < 0.01
    tw.save(model, tmp_path / "m.tw")
    assert np.array_equal(tw.load(tmp_path / "m.tw").predict(honest), model.predict(leaky))
    assert screened(leaky.drop("nearly"), use=["copy"])[1] == [*"abc", "copy"]


def test_leaks_of_a_number(honest, random):
    parts = random.poisson(np.exp(honest["a"].to_numpy() / 6 + 3), (2, 600))
    table = honest.with_columns(y=parts.sum(axis=0))
    due = random.integers(0, 1000, 600)
    for columns, leaks in [
        ({"tax": 0.2 * table["y"] * random.normal(1, 0.01, 600)}, ["tax"]),
        ({"casual": parts[0], "registered": parts[1]}, ["casual", "registered"]),
        ({"due_arrival": due, "arrival": due + table["y"].to_numpy() * 60}, ["arrival"]),
    ]:
        assert screened(table.with_columns(**columns))[0] == [
            ("target_leak", name) for name in leaks
        ]


def test_a_strong_column_is_named_and_kept_and_so_is_an_only_column(honest, random):
    table = honest.with_columns(y=3 * honest["a"] + random.normal(size=600))
    assert screened(table) == ([("suspicious_column", "a")], [*"abc"])
    assert screened(honest.select("a", y=2 * pl.col("a"))) == ([("suspicious_column", "a")], ["a"])


def test_identifiers_are_left_out_but_distinct_amounts_are_not(honest, random):
    table = honest.sort("y").with_columns(
        n=np.arange(600),
        OrderID=random.choice(10**9, 600),
        label=pl.Series([f"row {at}" for at in range(600)]),
        income=random.choice(10**7, 600),
    )
    assert screened(table) == (
        [("identifier", name) for name in ("n", "OrderID", "label")],
        [*"abc", "income"],
    )
    assert "OrderID" in screened(table, use="orderid")[1]


def identifiers_in(**columns):
    return find_identifiers({name: Variable(pl.Series(own)) for name, own in columns.items()})


def test_decimals_are_screened_as_the_same_floats_are(random):
    prices = pl.Series(random.uniform(0, 100, 300).round(2)).cast(pl.Decimal(10, 2))
    counter = pl.Series(np.arange(300))
    found = identifiers_in(
        price=prices, n=counter.cast(pl.Decimal(10, 0)), m=counter.cast(pl.Decimal(10, 2))
    )
    assert found == ["n", "m"]


def test_a_name_without_latin_letters_is_no_sign_of_a_key(random):
    amounts = random.choice(10**6, 300)
    assert identifiers_in(**{"価格": amounts, "3": amounts, "#": amounts}) == ["#"]


SAVED_FRAMES = {
    "filtered": lambda frame: frame[frame["a"] > 0],
    "sampled": lambda frame: frame.sample(100, random_state=0),
    "concatenated": lambda frame: frame.set_axis(np.arange(600) % 60),
    "concatenated and sampled": lambda frame: frame.set_axis(np.arange(600) % 60).sample(
        300, random_state=0
    ),
    "from single rows": lambda frame: frame.set_axis([0] * 600),
}


@pytest.mark.parametrize("change", SAVED_FRAMES)
def test_a_saved_index_is_left_out(honest, tmp_path, change):
    frame = SAVED_FRAMES[change](honest.to_pandas())
    frame.to_csv(path := tmp_path / "saved.csv")
    frame.to_parquet(tmp_path / "saved.parquet", index=True)
    twice = frame.reset_index().reset_index()
    for table in path, tmp_path / "saved.parquet", pd.read_csv(path), twice:
        assert screened(table, shuffle=True)[1] == [*"abc"]
    assert screened(path, shuffle=True, use="column 1")[1] == ["column 1", *"abc"]


@pytest.mark.parametrize("name", ["...1", "rownames", "X", "level_0", "__index_level_0__"])
def test_row_labels_are_known_by_the_names_that_pandas_and_r_give_them(random, name):
    assert identifiers_in(**{name: random.permutation(3000)[:300], "a": np.ones(300)}) == [name]


def test_real_data_in_the_place_of_row_labels_stays(random):
    labels, a = random.permutation(3000)[:300], random.normal(size=300)
    days = np.datetime64("2020-01-01") + labels
    for first in [
        days,
        pl.Series(days).dt.strftime("%Y%m%d").cast(int),
        random.integers(0, 4, 300),
        random.choice(["north", "south"], 300),
        labels - 1500,
        labels / 10,
    ]:
        assert identifiers_in(**{"column 1": first, "a": a}) == []
    assert identifiers_in(**{"column 1": labels, "column 2": a}) == []
    assert identifiers_in(X=labels, Y=labels[::-1]) == identifiers_in(a=a, X=labels) == []
    assert identifiers_in(X=random.integers(0, 200, 300), a=a) == []


@pytest.mark.parametrize("prefixes", [["c"], ["item_id_"], ["cost_", "planned_cost_"]])
def test_screening_does_as_much_for_each_column_of_a_wider_table(random, monkeypatch, prefixes):
    calls = []

    def counted(function):
        return lambda *given: calls.append(function) or function(*given)

    monkeypatch.setattr(pl.Series, "n_unique", counted(pl.Series.n_unique))
    monkeypatch.setattr(Variable, "order", counted(Variable.order))
    monkeypatch.setattr(names, "words", counted(names.words))
    counts = []
    for width in 20, 80:
        headings = [f"{prefix}{at}" for prefix in prefixes for at in range(width)]
        table = pl.DataFrame(random.integers(0, 25, (600, len(headings))), headings)
        calls.clear()
        screened(table.with_columns(y=random.normal(size=600)))
        counts.append(len(calls))
    assert counts[1] < 4.5 * counts[0]


def test_one_of_many_numbered_columns_is_set_against_its_own_plan(random):
    headings = [f"{prefix}{at}" for prefix in ("cost_", "planned_cost_") for at in range(20)]
    table = pl.DataFrame(random.normal(size=(600, 40)), headings)
    table = table.with_columns(y=pl.col("cost_17") > pl.col("planned_cost_17"))
    assert screened(table)[0] == [("target_leak", "cost_17")]


def test_the_simplest_model_is_kept_unless_another_is_clearly_better(random):
    X = pl.DataFrame(random.normal(size=(400, 3)), [*"abc"])
    noise = random.normal(size=400)
    straight, curved = (
        tw.fit(X.with_columns(y=y + noise), "y") for y in (X["a"] + X["b"], 2 * X["a"] * X["b"])
    )
    assert (straight.name, type(straight.estimator)) == ("linear", tw.LinearRegressor)
    assert curved.evaluation.verdict(curved.name, "linear").outcome == "better"
    assert curved.to_dict()["score"] == pytest.approx(
        curved.evaluation.score(curved.name).mean + curved.optimism
    )


@pytest.mark.parametrize(
    ("name", "is_key"), [("SALESID", True), ("modelid", True), ("prepaid", False), ("BID", False)]
)
def test_a_key_is_known_by_its_name_in_any_case(name, is_key):
    assert names_key(name) == is_key
