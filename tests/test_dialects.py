"""One table, written in many dialects and read in blocks of many sizes."""

import csv
import gzip
import io
import json
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import truewood as tw
from truewood.reading import sources, streams, workbooks

NOTES = ["plain", "a, b; c", 'said "no"', "two\nlines", "déjà vu à côté", "NA", "#1 choice", None]
DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
        "money": st.sampled_from(["{}", "${}", "{} €"]),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y"]),
        "blank": st.sampled_from(["", "NA", "?", "-", "null"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "untidy": st.sets(st.sampled_from(["title", "units", "gap", "totals", "padding", "gzip"])),
    }
)


def sample_table(seed, rows=60):
    random = np.random.default_rng(seed)
    amounts = np.append(1234.25, random.normal(0, 5000, rows - 1).round(2))
    return pl.DataFrame(
        {
            "note": [NOTES[at] for at in random.integers(0, len(NOTES), rows)],
            "count": random.integers(1, 10**6, rows),
            "amount": pl.Series(amounts).scatter(random.integers(1, rows, 4), None),
            "day": [date(2024, 1, 31) + timedelta(int(at * 7)) for at in range(rows)],
            "postcode": [f"{code:05}" for code in [123, *random.integers(0, 10**5, rows - 1)]],
        }
    )


def written(table, *, separator, marks, money, dates, blank, quoting, line_end, encoding, untidy):
    def number(value, places):
        return f"{value:,.{places}f}".translate(dict(zip(map(ord, ".,"), marks, strict=True)))

    rows = [
        [
            note,
            number(count, 0),
            blank if amount is None else money.format(number(amount, 2)),
            day.strftime(dates),
            code,
        ]
        for note, count, amount, day, code in table.rows()
    ]
    if "gap" in untidy:
        rows.insert(30, [])
    if "totals" in untidy:
        rows.append(["Total", number(table["count"].sum(), 0), "", "", ""])
    rows = [table.columns, *[["", "", "EUR", "", ""]] * ("units" in untidy), *rows]
    rows = [[*row, ""] if row and "padding" in untidy else row for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([["Ledger"], []] * ("title" in untidy) + rows)
    data = text.getvalue().encode(encoding)
    return gzip.compress(data) if "gzip" in untidy else data


@settings(max_examples=120)
@given(st.integers(0, 99), DIALECTS, st.sampled_from([1500, 2222, streams.BLOCK_BYTES]))
def test_a_table_in_any_dialect_reads_back(tmp_path_factory, seed, dialect, block):
    table, path = sample_table(seed), tmp_path_factory.getbasetemp() / "dialect.csv"
    if dialect["line_end"] == "\r":
        # Before Python 3.13, the writer leaves other line ends unquoted.
        table = table.with_columns(pl.col("note").str.replace("\n", " "))
    path.write_bytes(written(table, **dialect))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block)
        assert_frame_equal(tw.read_table(path), table)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(sources, "_BATCH_CELLS", 500)


@pytest.mark.parametrize("place", [900, 2999])
@pytest.mark.parametrize("late", ["1.5", "007", "NA", " 8", "word", "12345678901234567890", '"9"'])
def test_one_late_value_decides_a_column_as_it_would_in_a_small_file(
    tmp_path, request, late, place
):
    cells = [str(number) for number in range(3000)]
    cells[place] = late
    (tmp_path / "t.csv").write_text("n,x\n" + "".join(f"{cell},0.5\n" for cell in cells))
    whole = tw.read_table(tmp_path / "t.csv")
    request.getfixturevalue("small_blocks")
    assert_frame_equal(tw.read_table(tmp_path / "t.csv"), whole)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("row", "lines"), [("1,a\n", 1), ('1,"a\nb"\n', 2), ('1,5" disk\r\n', 1)])
def test_a_bad_line_far_down_is_named(tmp_path, row, lines):
    (tmp_path / "t.csv").write_bytes(f"Title\n\nn,x\n{row * 2000}1,2,3\n{row * 900}".encode())
    with pytest.raises(ValueError, match=f"line {4 + 2000 * lines:,} has 3 fields"):
        tw.read_table(tmp_path / "t.csv")


@pytest.mark.usefixtures("small_blocks")
def test_an_encoding_that_shows_late_is_found_and_one_that_changes_is_refused(tmp_path):
    plain, accented = "n,word\n" + "1,word\n" * 900, "2,crème brûlée à côté\n" * 900
    (tmp_path / "t.csv").write_bytes((plain + accented).encode("cp1252"))
    assert tw.read_table(tmp_path / "t.csv")["word"][-1] == "crème brûlée à côté"
    (tmp_path / "t.csv").write_bytes((plain + accented).encode() + accented.encode("cp1252"))
    with pytest.raises(ValueError, match="--encoding"):
        tw.read_table(tmp_path / "t.csv")


def test_a_cut_gzip_file_is_refused(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(sample_table(0).write_csv().encode())[:-30])
    with pytest.raises(ValueError, match="damaged gzip"):
        tw.read_table(tmp_path / "t.gz")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at + 1, 1, row)
    return path


def test_a_workbook_keeps_every_digit_date_and_time(tmp_path):
    rows = [
        (
            1.23456789012e-7,
            date(2024, 1, 2),
            datetime(2024, 1, 2, 3, 4, 5),
            time(12, 30),
            "007",
            True,
            1.234,
        ),
        (None, date(2024, 2, 1), datetime(2024, 1, 3), time(1, 3), "12", False, 5.678),
    ]
    body = [["Title"], [], list("abcdefg"), rows[0], ["?", *rows[1][1:]]]
    table = tw.read_table(workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=body))
    assert (table.columns, table.rows()) == (list("abcdefg"), rows)


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    path = workbook(tmp_path / "t.xlsx", North=[["a", "b"], [5, 2]], South=[["a", "b"], [4, 3]])
    with pytest.raises(ValueError, match=r"'North' and 'South'.*--sheet"):
        tw.read_table(path)
    assert (
        tw.read_table(path, sheet="south").rows() == tw.read_table(path, sheet=2).rows() == [(4, 3)]
    )
    with pytest.raises(ValueError, match="Did you mean 'South'"):
        tw.read_table(path, sheet="Sout")


def test_a_workbook_that_would_not_fit_in_memory_is_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(ValueError, match="XFD1048576"):
        tw.read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(workbooks, "MOST_WORKBOOK_BYTES", 1000)
    with pytest.raises(ValueError, match="when unpacked"):
        tw.read_table(workbook(tmp_path / "t.xlsx", data=[["a"], [1]]))
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a\n1\n")
    with pytest.raises(ValueError, match="Unpack it"):
        tw.read_table(tmp_path / "t.zip")


def test_inspect_reads_standard_input(run, monkeypatch):
    data = gzip.compress("Sales\nday;price\n31.12.2024;1.234,5 €\n01.02.2024;\n".encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    result = json.loads(run("inspect - --json")[1])
    assert [(c["kind"], c["format"], c["blanks"]) for c in result["columns"]] == [
        ("date", "dd.mm.yyyy", 0),
        ("number", "1.234,5 €", 1),
    ]
    assert ["'Sales'" in note for note in result["notes"]] == [True]


PLAIN = {
    "separator": ",",
    "marks": (".", ""),
    "money": "{}",
    "dates": "%d/%m/%Y",
    "blank": "",
    "quoting": csv.QUOTE_MINIMAL,
    "line_end": "\n",
    "encoding": "utf-8",
    "untidy": set(),
}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    table, path = sample_table(1), tmp_path_factory.mktemp("ledger") / "train.csv"
    path.write_bytes(written(table, **PLAIN))
    cells = pl.read_csv(path, infer_schema=False)
    y = table["count"] / 1e5 + table["amount"].fill_null(0) / 1e3 + np.arange(60) % 7
    return tw.fit(cells.with_columns(y=y), "y", use=table.columns, shuffle=True), table


@given(DIALECTS)
def test_a_file_from_another_locale_gets_the_same_predictions(ledger, tmp_path_factory, dialect):
    (model, table), path = ledger, tmp_path_factory.getbasetemp() / "locale.csv"
    table = table.filter(pl.col("note").ne_missing("two\nlines"), pl.col("day").dt.day() > 12)
    path.write_bytes(written(table, **dialect | {"untidy": dialect["untidy"] - {"gap"}}))
    assert np.array_equal(model.predict(path), model.predict(table))


def test_one_row_is_read_as_the_training_rows_were(ledger, tmp_path):
    model, _ = ledger
    (tmp_path / "one.csv").write_text(
        "extra;POSTCODE;Day;amount;count;note\nx;98765;01/02/2024;1.234;7;PLAIN \n"
    )
    row = {
        "note": "plain",
        "count": 7,
        "amount": 1.234,
        "day": date(2024, 2, 1),
        "postcode": "98765",
    }
    assert model.predict(tmp_path / "one.csv") == model.predict(pl.DataFrame([row]))


def test_another_unit_is_refused(shop):
    model = tw.fit(
        shop.with_columns(size=pl.format("{} kg", "size")).drop("dear"), "price", sample=60
    )
    assert len(model.predict(shop)) == len(shop)
    with pytest.raises(ValueError, match="'size' was in kg in training, not in lb"):
        model.predict(shop.with_columns(size=pl.format("{} lb", "size")))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_predicting_in_batches_changes_nothing(run, shop, request, kind):
    getattr(shop, f"write_{kind}")(f"rows.{kind}")
    run("fit train.csv --target dear --sample 60 -o m.tw")
    whole = run(f"predict m.tw rows.{kind} --keep size --json")[1]
    request.getfixturevalue("small_blocks")
    batched = run(f"predict m.tw rows.{kind} --keep size --json -o p.parquet")[1]
    for found in pl.read_json(batched.encode()), pl.read_parquet("p.parquet"):
        assert_frame_equal(found, pl.read_json(whole.encode()), rel_tol=1e-12)


@pytest.mark.usefixtures("small_blocks")
def test_dates_that_turn_out_to_be_in_the_other_order_are_not_misread(ledger, tmp_path):
    rows = "x,1,1,01/02/2024,1\n" * 500 + "x,1,1,12/31/2024,1\n"
    (tmp_path / "t.csv").write_text("note,count,amount,day,postcode\n" + rows)
    with pytest.raises(ValueError, match=r"'day'.*--date-order"):
        ledger[0].predict(tmp_path / "t.csv")
    assert len(ledger[0].predict(tmp_path / "t.csv", date_order="mdy")) == 501
