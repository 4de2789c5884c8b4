"""CSV and Parquet files."""

from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truewood as tw
from truewood.tables.writing import write_table


@pytest.fixture
def read(tmp_path):
    def read_text(content, encoding="utf-8", **options):
        path = tmp_path / "d[1].csv"
        path.write_bytes(content.encode(encoding))
        return tw.read_table(path, **options)

    return read_text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " -2 ", "NA", "?", "-"], [1, -2, None, None, None]),
        (["1"] * 30_000 + ["1.5"], [1.0] * 30_000 + [1.5]),
        (["1e3", "inf", "null"], [1000.0, float("inf"), None]),
        (["12345678901234567890"], [12345678901234567890]),
        (["01234", "98765"], ["01234", "98765"]),
        (["NA", "SE", ""], ["NA", "SE", None]),
        (["#1", "#2"], ["#1", "#2"]),
        (["TRUE", "false"], [True, False]),
        (["2024-12-31", "N/A"], [date(2024, 12, 31), None]),
        (
            ["1/5/2012 0:00", "1/25/2012 13:30"],
            [datetime(2012, 1, 5), datetime(2012, 1, 25, 13, 30)],
        ),
        (["01/02/2024", "31/12/2024"], [date(2024, 2, 1), date(2024, 12, 31)]),
        (["31.12.24", "1.2.24"], [date(2024, 12, 31), date(2024, 2, 1)]),
        (["31/12/24", "01/02/24"], [date(2024, 12, 31), date(2024, 2, 1)]),
        (["13-01-24", "01-02-24"], [date(2024, 1, 13), date(2024, 2, 1)]),
        (["3 Jan 2024", "14 February 2024"], [date(2024, 1, 3), date(2024, 2, 14)]),
        (
            ["12/31/2024 1:05 PM", "12/31/2024"],
            [datetime(2024, 12, 31, 13, 5), datetime(2024, 12, 31)],
        ),
        (["2024-01-01T12:00:00.5"], [datetime(2024, 1, 1, 12, 0, 0, 500_000)]),
        (
            ["2024-01-01T12:00:00+02:00", "2024-01-01T10:00:00Z"],
            [datetime(2024, 1, 1, 10, tzinfo=UTC)] * 2,
        ),
        (["2024-01", "2024-12"], [date(2024, 1, 1), date(2024, 12, 1)]),
        (["2.5", "#DIV/0!"], [2.5, None]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_a_column_is_typed_from_all_its_values(read, cells, expected):
    values = read("id,value\n" + "".join(f"1,{cell}\n" for cell in cells))["value"].to_list()
    assert [(value, type(value)) for value in values] == [
        (value, type(value)) for value in expected
    ]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_separators_line_ends_and_encodings(read, separator, line_end, encoding):
    lines = ["café~note", '1~"crème, brûlée; thé"', "", "2~déjà vu à côté", ""]
    table = read(line_end.join(lines).replace("~", separator), encoding)
    assert table.to_dict(as_series=False) == {
        "café": [1, 2],
        "note": ["crème, brûlée; thé", "déjà vu à côté"],
    }


@pytest.mark.parametrize(
    ("above", "below", "notice"),
    [
        ("Sales report\n\n", "", "Sales report"),
        ("Sales report,,,,\n,,,,\n", "", "Sales report"),
        ("Source,ledger\n", "", "ledger"),
        ("", "Total,,3,7.5,\n", "totals"),
    ],
)
def test_titles_and_totals_are_set_aside_with_a_notice(read, caplog, above, below, notice):
    clean = "shop,town,units,price,open\na,x,1,2.5,yes\nb,y,2,5,no\n"
    assert read(above + clean + below).equals(read(clean))
    assert [notice in message for message in caplog.messages] == [True]


def test_a_company_called_total_is_not_a_row_of_totals(read):
    assert read("firm,staff\nShell,90\nBP,70\nTotal,100\n").shape == (3, 2)


def test_numbers_that_stay_text_get_a_notice(read, caplog):
    assert read("a;b\n1,5;x\n2,25;y\n")["a"].to_list() == ["1,5", "2,25"]
    assert caplog.messages == [
        "'a' looks like numbers, but was read as text: it has '1,5' in row 1."
    ]


def test_one_column_is_one_column(read):
    assert read("price\n1\n2\n").to_dict(as_series=False) == {"price": [1, 2]}
    assert read("note\na;b\nc\nd\n")["note"].to_list() == ["a;b", "c", "d"]


def test_dates_that_read_both_ways_need_their_order(read):
    content = "day,n\n01/02/2024,1\n03/04/2024,2\n"
    with pytest.raises(ValueError, match=r"'day'.*'01/02/2024'.*--date-order"):
        read(content)
    assert read(content, date_order="dmy")["day"][0] == date(2024, 2, 1)
    assert read(content, date_order="mdy")["day"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("^a$,b\n1,2\n", "Rename"),
        ("a,b\n1,2\n1,2,3\n", "line 3 has 3 fields"),
        ("a,a\n1,2\n", "named 'a'"),
        ("PAR1 cut", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_parquet_and_csv_give_the_same_table(shop, tmp_path):
    for name in "t.csv", "t.parquet":
        write_table(shop, tmp_path / name)
        assert tw.read_table(tmp_path / name).equals(shop)


def test_formulas_are_escaped_but_numbers_and_bare_signs_are_not(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", "@x", "-cmd", "-1.5", "+", "-"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == [
        "'=a",
        "'=1+1",
        "'@x",
        "'-cmd",
        "-1.5",
        "+",
        "-",
    ]


@given(st.lists(st.text("'=+-@a1,\"", min_size=1), max_size=6))
def test_written_text_reads_back_unchanged(tmp_path_factory, cells):
    table, path = (
        pl.DataFrame({"text": ["word", *cells], "n": 1}),
        tmp_path_factory.mktemp("t") / "t.csv",
    )
    write_table(table, path)
    assert tw.read_table(path)["text"].equals(table["text"])
