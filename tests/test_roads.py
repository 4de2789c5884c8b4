"""A table means the same whether it comes as a frame, as dicts, or as CSV, Parquet or Excel."""

import datetime as dt
from decimal import Decimal

import dateutil.parser
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import truewood as tw
from truewood.tables.frames import as_frame

ROWS = 120
LEVELS = ["low", "middle", "high", "top"]


def timestamps(steps, zone=None):
    naive = pd.Timestamp("2023-02-01 10:00") + pd.to_timedelta(steps * 53, unit="h")
    return naive if zone is None else naive.tz_localize("UTC").tz_convert(zone)


def offset(hours):
    return dt.timezone(dt.timedelta(hours=hours))


COLUMNS = {
    "whole": lambda steps: steps - 20,
    "nullable": lambda steps: pd.array(steps, "Int64"),
    "float": lambda steps: (steps * 1.237).round(3),
    "float32": lambda steps: np.float32(steps / 10),
    "decimal": lambda steps: [Decimal(int(step)) / 4 for step in steps],
    "boolean": lambda steps: pd.array(steps > 30, "boolean"),
    "yes_no": lambda steps: np.where(steps > 30, "Yes", "No"),
    "words": lambda steps: np.array(["Bern", "Київ", 'say "a, b"', "", "=1+1"])[steps // 12],
    "postcode": lambda steps: [f"{step // 10 * 17:05}" for step in steps],
    "category": lambda steps: pd.Categorical(np.array(LEVELS)[steps // 15]),
    "ordered": lambda steps: pd.Categorical.from_codes(steps // 15, LEVELS, ordered=True),
    "coded_floats": lambda steps: pd.Categorical(steps // 15 * 0.25),
    "coded_days": lambda steps: pd.Categorical(pd.to_datetime(steps // 15 + 20, unit="D")),
    "coded": lambda steps: pd.Categorical(steps // 15 * 10),
    "date": lambda steps: [dt.date(1950, 1, 13) + dt.timedelta(int(s) * 200) for s in steps],
    "timestamp": timestamps,
    "utc": lambda steps: timestamps(steps, "UTC"),
    "tokyo": lambda steps: timestamps(steps, offset(9)),
    "west": lambda steps: timestamps(steps, offset(-5)),
    "india": lambda steps: timestamps(steps, offset(5.5)),
    "daylight_saving": lambda steps: timestamps(steps, "Europe/Oslo"),
    "month": lambda steps: pd.period_range("2019-01", periods=60, freq="M")[steps],
    "quarter": lambda steps: pd.period_range("2010Q1", periods=60, freq="Q")[steps],
    "time": lambda steps: [dt.time(step // 3, step) for step in steps],
    "duration": lambda steps: pd.to_timedelta(steps * 90 - 300, unit="min"),
    "whole_days": lambda steps: pd.to_timedelta(steps, unit="D"),
}


def random_frame(random, names):
    """A target that depends on each column, of which some values are missing."""
    steps = {name: random.integers(0, 60, ROWS) for name in names}
    frame = pd.DataFrame({name: COLUMNS[name](steps[name]) for name in names})
    for name in names:
        if frame[name].dtype.kind != "i" or name == "nullable":
            frame[name] = frame[name].mask(random.random(ROWS) < 0.1)
    waves = sum(np.sin(own / 6) + (own % 2) / 3 for own in steps.values())
    return frame.assign(y=waves + random.normal(0, 0.1, ROWS))


def to_workbook(frame, path):
    """Excel has no time zones, so people save the local clock."""
    zoned = frame.select_dtypes("datetimetz")
    frame.assign(**{c: zoned[c].dt.tz_localize(None) for c in zoned}).to_excel(path, index=False)


def roads(frame, folder):
    """The same table, as each of the things that a user could hand over."""
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_csv(folder / "european.csv", index=False, sep=";", decimal=",")
    frame.to_parquet(folder / "t.parquet")
    # A workbook would take this text for a formula.
    is_safe = "words" not in frame
    to_workbook(frame, folder / "t.xlsx")
    return {
        "pandas": frame,
        "arrow": pa.Table.from_pandas(frame),
        "polars": tw.read_table(folder / "t.parquet"),
        "records": frame.to_dict("records"),
        "csv": folder / "t.csv",
        "european": folder / "european.csv",
        "read_table": tw.read_table(folder / "t.csv"),
        "parquet": folder / "t.parquet",
        **({"xlsx": folder / "t.xlsx"} if is_safe else {}),
    }


@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_any_frame_predicts_the_same_by_every_road_or_is_refused_by_name(seed, tmp_path):
    random = np.random.default_rng(seed)
    names = list(dict.fromkeys([list(COLUMNS)[seed], *map(str, random.choice(list(COLUMNS), 3))]))
    frame = random_frame(random, names)
    tables = roads(frame, tmp_path)
    for first in "pandas", random.choice(list(tables)[1:]):
        model = tw.fit(tables[first], "y", use=names, holdout=30)
        expected, refused = model.predict(tables[first]), set()
        for road, table in tables.items():
            try:
                predicted = model.predict(table)
            except tw.InputError as error:
                assert any(repr(name) in str(error) for name in names), (first, road)
                refused.add(road)
            else:
                np.testing.assert_allclose(
                    predicted, expected, atol=1e-5, err_msg=f"{first} {road}"
                )
        # Only a duration that has become a bare number on its way is in doubt.
        assert not refused or {"duration", "whole_days"} & set(names), (first, refused)


def fit_on(table, **options):
    return tw.fit(table, "y", holdout=30, **options)


@pytest.mark.parametrize("zone", [offset(9), offset(5.5), offset(-4), "America/New_York"])
def test_a_csv_with_offsets_keeps_its_local_clock(zone, tmp_path):
    when = pd.Series(timestamps(np.arange(60), zone))
    when.to_frame("when").assign(n=1).to_csv(tmp_path / "t.csv", index=False)
    read = tw.read_table(tmp_path / "t.csv")["when"]
    assert read.dt.hour().to_list() == when.dt.hour.tolist()
    assert read.dt.epoch("s").to_list() == [int(stamp.timestamp()) for stamp in when]


@pytest.fixture
def rates(random, tmp_path):
    rate = random.uniform(0.05, 0.3, ROWS).round(3)
    frame = pd.DataFrame({"rate": rate, "y": np.sin(40 * rate) + random.normal(0, 0.1, ROWS)})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.assign(rate=[f"{value:.1%}" for value in rate]).to_csv(tmp_path / "t.csv", index=False)
    return frame, tmp_path / "t.xlsx", tmp_path / "t.csv"


@pytest.mark.parametrize("first", [0, 1, 2])
def test_percentages_predict_the_same_from_a_workbook_and_from_its_csv(rates, first):
    _, workbook, text = rates
    model = fit_on(rates[first], use="rate")
    expected = model.predict(rates[first])
    assert np.array_equal(model.predict(workbook), expected)
    assert np.array_equal(model.predict(text), expected)


def test_plain_numbers_for_percentages_are_taken_as_they_are_unless_they_look_like_fractions(rates):
    frame, _, text = rates
    model = fit_on(text, use="rate")
    assert np.array_equal(model.predict(tw.read_table(text)), model.predict(text))
    assert model.predict({"rate": 0.5}) == model.predict({"rate": "0.5%"})
    with pytest.raises(tw.InputError, match="'rate' had % signs"):
        model.predict(frame)
    assert np.array_equal(
        fit_on(tw.read_table(text), use="rate").predict(text), model.predict(text)
    )


def test_a_percentage_that_fits_neither_scale_better_is_refused(rates):
    with pytest.raises(tw.InputError, match="'rate' has % signs"):
        fit_on(rates[0], use="rate").predict({"rate": "1.6%"})


def test_a_workbooks_durations_may_pass_a_day(tmp_path):
    lengths = [dt.timedelta(hours=hours) for hours in (5, 30.25, 2550, 12)]
    book = openpyxl.Workbook()
    book.active.append(["worked", "on", "n"])
    for length in [*lengths, "n/a"]:
        book.active.append(
            [length, dt.date(1900, 3, 1) if length == "n/a" else dt.date(2020, 1, 1), 1]
        )
    book.save(tmp_path / "t.xlsx")
    table = tw.read_table(tmp_path / "t.xlsx")
    assert (table["worked"].to_list(), table["on"].dtype) == ([*lengths, None], pl.Date)


def test_numbers_and_durations_are_not_taken_for_each_other(random):
    hours = random.integers(0, 90, ROWS)
    numbers = pl.DataFrame({"stay": hours, "y": np.sin(hours / 9)})
    durations = numbers.with_columns(stay=pl.duration(hours="stay"))
    with pytest.raises(tw.InputError, match="'stay' held durations"):
        fit_on(durations, use="stay").predict(numbers)
    with pytest.raises(tw.InputError, match="'stay' held plain numbers"):
        fit_on(numbers, use="stay").predict(durations)
    with_unit = numbers.with_columns(stay=pl.format("{} hours", "stay"))
    model = fit_on(with_unit, use="stay")
    assert np.array_equal(model.predict(durations), model.predict(with_unit))


def test_a_two_digit_year_is_near_the_years_of_training():
    born = [dt.date(year, 12, 25) for year in range(1930, 1990)] * 2
    model = fit_on(pl.DataFrame({"born": born, "y": [1.5 * day.year for day in born]}))
    assert model.predict({"born": "25/12/55"}) == model.predict({"born": dt.date(1955, 12, 25)})


def test_a_workbooks_numbers_have_decimal_points_whatever_training_had(tmp_path):
    table = pl.DataFrame({"price": [f"1.{n:03},5" for n in range(ROWS)], "y": np.arange(ROWS) / 7})
    model = fit_on(table, use="price")
    pd.DataFrame({"price": [1.234, 1.119], "n": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    assert np.array_equal(model.predict(tmp_path / "t.xlsx"), model.predict({"price": [1.2, 1.1]}))


def test_dicts_are_tables(shop):
    model, rows = tw.fit(shop.drop("dear"), "price", sample=60), shop.head(3)
    for same in rows.to_dicts(), rows.to_dict(as_series=False):
        assert np.array_equal(model.predict(same), model.predict(rows))
        assert np.array_equal(model.estimator.predict(same), model.predict(rows))
    assert model.predict(rows.row(0, named=True)) == model.predict(rows[:1])
    with pytest.raises(tw.InputError, match="a dict of dicts"):
        model.predict(rows.to_pandas().to_dict())


def test_a_multiplier_is_applied_whichever_table_has_it():
    amounts = np.arange(1, ROWS + 1) * 1000
    for written in [f"${n}" for n in amounts], [f"{n // 1000}k" for n in amounts], amounts:
        model = fit_on(pl.DataFrame({"pay": written, "y": np.sin(amounts / 2e4)}), use="pay")
        same = [model.predict({"pay": pay})[0] for pay in (80_000, "80k", "$0.08M", "$80,000.0")]
        assert len(set(same)) == 1
    with pytest.raises(tw.InputError, match=r"'pay'.*'80A'"):
        model.predict({"pay": "80A"})


def test_what_could_be_minutes_or_a_day_of_the_month_is_refused(shop):
    table = shop.select("day", y="price", lap=pl.duration(minutes="rooms"))
    model = fit_on(table)
    with pytest.raises(tw.InputError, match=r"'lap'.*'59:00'"):
        model.predict(table[:2].with_columns(lap=pl.Series(["59:00", "1:02:03"])))
    with pytest.raises(tw.InputError, match="'day' held days"):
        model.predict(table[:1].with_columns(day=pl.lit("Dec-05")))


def test_values_in_a_dict_keep_their_meaning():
    written = "2023-02-01T20:00+09:00"
    table = as_frame(
        {
            "when": [dateutil.parser.parse(written), dt.datetime.fromisoformat(written)],
            "lap": [np.timedelta64(1, "h"), np.timedelta64(3600 * 10**9, "ns")],
            "n": np.ma.masked_array([1, 2], [False, True]),
        }
    )
    assert table["when"].dt.hour().to_list() == [20, 20]
    assert table.drop("when").rows() == [(dt.timedelta(hours=1), 1), (dt.timedelta(hours=1), None)]
    with pytest.raises(tw.InputError, match="different indexes"):
        as_frame({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], [1, 0])})
    with pytest.raises(tw.InputError, match="spell their keys"):
        as_frame([{"a": 1}, {"A": 2}])


def test_another_offset_than_the_one_of_training_gets_a_notice(caplog):
    winter = timestamps(np.arange(ROWS) / 9, offset(1))
    model = fit_on(pd.DataFrame({"when": winter, "y": np.sin(winter.hour)}))
    model.predict({"when": "2023-07-01 12:00+02:00"})
    assert "'when' had one fixed offset" in caplog.text


def test_a_percentage_typed_among_a_workbooks_fractions_is_one(tmp_path):
    pd.DataFrame({"rate": [0.125, "15%", 0.2], "n": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    assert tw.read_table(tmp_path / "t.xlsx")["rate"].to_list() == [0.125, 0.15, 0.2]
