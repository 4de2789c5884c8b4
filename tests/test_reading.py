"""Files as people save them."""

from datetime import UTC, date, datetime, time, timedelta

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
        (["Dec-2019", "January-2020"], [date(2019, 12, 1), date(2020, 1, 1)]),
        (["Dec-19", "JAN-20"], [date(2019, 12, 1), date(2020, 1, 1)]),
        (["12/2019", "1/2020"], [date(2019, 12, 1), date(2020, 1, 1)]),
        (["May 2019", "June 2020"], [date(2019, 5, 1), date(2020, 6, 1)]),
        (["25DEC2019", "01JAN2020"], [date(2019, 12, 25), date(2020, 1, 1)]),
        (["25dec19", "01jan20"], [date(2019, 12, 25), date(2020, 1, 1)]),
        (["Dec2019", "Jan2020"], [date(2019, 12, 1), date(2020, 1, 1)]),
        (
            ["11.2019", "12.2019", "10.2020"],
            [date(2019, 11, 1), date(2019, 12, 1), date(2020, 10, 1)],
        ),
        (["11.2019", "12.2019", "10.5"], [11.2019, 12.2019, 10.5]),
        ([f"{n} A" for n in range(20)], list(range(20))),
        (["2019Q4", "2020Q1"], [date(2019, 10, 1), date(2020, 1, 1)]),
        (["Q2 2019", "Q3 2020"], [date(2019, 4, 1), date(2020, 7, 1)]),
        (["2019Q4", "2020Q12"], ["2019Q4", "2020Q12"]),
        (["25/12/55", "01/02/94"], [date(1955, 12, 25), date(1994, 2, 1)]),
        (
            ["25-Dec-55", "01-Feb-04", "01-Feb-70"],
            [date(1955, 12, 25), date(2004, 2, 1), date(1970, 2, 1)],
        ),
        (["25/12/24", "01/02/54"], [date(2024, 12, 25), date(2054, 2, 1)]),
        (["25/12/24", "01/01/70"], [date(2024, 12, 25), date(1970, 1, 1)]),
        (["2 days 16:00:00", "-1 days +23:00:00"], [timedelta(hours=64), timedelta(hours=-1)]),
        (["2h 50m", "19h", "5m"], [timedelta(minutes=m) for m in (170, 1140, 5)]),
        (["PT1H30M", "P2DT0.5S"], [timedelta(minutes=90), timedelta(2, 0.5)]),
        (["45:30", "1:02:03"], ["45:30", "1:02:03"]),
        (["007.1", "038.11", "250.0"], ["007.1", "038.11", "250.0"]),
        (["07.50", "12.25"], [7.5, 12.25]),
        (["1248 CC", "998 cc"], [1248, 998]),
        ([f"{n} Nm" for n in range(20)], list(range(20))),
        (["500", *(f"{n}k" for n in range(20))], [500.0, *(1000.0 * n for n in range(20))]),
        (["$900", "$1.2M", "$45k", "$2 million", "$3m"], [900.0, 1.2e6, 45e3, 2e6, 3e6]),
        (["4K", "8K"], ["4K", "8K"]),
        (["290 K", "300 K"], [290, 300]),
        (["5 mW", "6 MW"], ["5 mW", "6 MW"]),
        (["05.1234", "-03.12", "45.123"], [5.1234, -3.12, 45.123]),
        (["Feb-31", "Mar-03", "Dec-31"], ["Feb-31", "Mar-03", "Dec-31"]),
        (["2001/02", "2010/11"], ["2001/02", "2010/11"]),
        (["4G", "5G"], ["4G", "5G"]),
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


@pytest.mark.parametrize(
    ("cells", "misfit"),
    [
        (
            ["1.5"] * 40 + ["about 2"],
            "looks like numbers, but was read as text: it has 'about 2' in row 41",
        ),
        (["$1"] * 40 + ["€2"], "'€2' in row 41"),
        ([f"{n} kmpl" for n in range(30)] + ["9 km/kg"] * 10, "'9 km/kg' in row 31"),
        (
            ["31/01/2024"] * 40 + ["31/02/2024"],
            "looks like dates, but was read as text: it has '31/02/2024' in row 41",
        ),
    ],
)
def test_values_that_stay_text_get_a_notice(read, caplog, cells, misfit):
    assert read("a;b\n" + "".join(f"{cell};1\n" for cell in cells))["a"].to_list() == cells
    assert [misfit in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3.0]),
        (["1.234,5", "12"], [1234.5, 12.0]),
        (["1\xa0234,5", "1 000 000"], [1234.5, 1e6]),
        (["1,234,567", "12"], [1234567, 12]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567.0]),
        (["$1,234.50", "-$3", "($7.25)", "$-1"], [1234.5, -3.0, -7.25, -1.0]),
        (["12 %", "7%", "n/a"], [12, 7, None]),
        (["3,5 €", "\N{MINUS SIGN}4 €"], [3.5, -4.0]),
        (["70 kg", "65kg", "\N{FULLWIDTH DIGIT EIGHT}0"], [70, 65, 80]),
        (["2 Valve", "3 Valve"], ["2 Valve", "3 Valve"]),
        (["3B", "4B"], ["3B", "4B"]),
        (["1,2,3", "4,5"], ["1,2,3", "4,5"]),
        (["18.00.00", "09.30.00"], [time(18), time(9, 30)]),
        (["7:05 pm", "07:05:30"], [time(19, 5), time(7, 5, 30)]),
        (["25:00", "07:05"], [timedelta(hours=25), timedelta(hours=7, minutes=5)]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_marks_and_units(read, cells, expected):
    values = read("value;id\n" + "".join(f"{cell};1\n" for cell in cells))["value"].to_list()
    assert [(v, type(v)) for v in values] == [(v, type(v)) for v in expected]


@pytest.mark.parametrize(
    ("content", "hints", "expected"),
    [
        ('a,b\n"1,234",x\n', {}, 1234),
        ("a,b\n1.234,x\n", {}, 1.234),
        ("a\tb\n1.234\tx\n", {}, 1.234),
        ("a;b\n1.234;0,5\n", {}, 1234),
        ("a;b\n1,234;0,5\n", {}, 1.234),
        ("a;b\n1,234;0.5\n", {}, 1234),
        ('a,b\n"1,234","0,5"\n', {}, 1.234),
        ("a;b\n1.234;x\n", {"decimal": ","}, 1234),
        ("a;b\n1.234;x\n", {}, None),
        ("a;b\n1,234;x\n", {}, None),
        ("a\tb\n1,234\tx\n", {}, None),
    ],
)
def test_a_mark_before_three_digits_is_settled_by_the_file_or_asked_about(
    read, content, hints, expected
):
    if expected is None:
        with pytest.raises(ValueError, match=r"'a'.*'1[.,]234'.*--decimal"):
            read(content)
    else:
        assert read(content, **hints)["a"][0] == expected


def test_spellings_of_a_label_are_merged_but_not_those_of_keys_or_genotypes(read, caplog):
    content = (
        "ok,user_id,gene,n\nYes,ab,AA,1\nyes ,AB,Aa,2\nYES,Ab,aa,3\nYes,cd,aa,4\nNo.,ef,AA,5\n"
    )
    table = read(content)
    assert table["ok"].to_list() == ["Yes"] * 4 + ["No."]
    assert (table["user_id"].n_unique(), table["gene"].n_unique()) == (5, 3)
    assert ["'YES' and 'yes' were read as 'Yes'" in m for m in caplog.messages] == [True]
    kept = read(content, as_text=["OK", "n"])
    assert (kept["ok"].n_unique(), kept["n"][0]) == (4, "1")


def test_a_number_that_stands_for_a_blank_is_pointed_out(read, caplog):
    content = "a,b\n" + "".join(f"{v},x\n" for v in [1, 2, 3, 4, 5.5, -999, -999.0, -999])
    assert read(content)["a"].null_count() == 0
    assert ["--blank=-999" in message for message in caplog.messages] == [True]
    assert read(content, blank=[-999, "x"]).null_count().row(0) == (3, 8)


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n5,3,1\n2,9,4\n", ["0", "1", "2"], 2),
        (",age\nBob,unknown\nAl,3\nJo,4\nMo,5\nDi,6\n", ["column 1", "age"], 5),
        ("Report\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("Source,ledger\n\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("Size,,Cost,\nw,h,net,tax\n1,2,3,4\n5,6,7,9\n", ["w", "h", "net", "tax"], 2),
        ("w,h\ncm,kg\n1,2\n3,4\n", ["w", "h"], 2),
        ("a,b\n1,2\na,b\n3,4\n", ["a", "b"], 2),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"], 2),
        ('a, b\n1, "x, y"\n2, 5" disk\n3, z\n', ["a", "b"], 3),
        ("a,b\n#1,2\n#2,4\n\nSource: the ledger\n", ["a", "b"], 2),
        ("sep=;\na,x;b\n1;2\n", ["a,x", "b"], 1),
        ("price\n1,5\n2\n2,25\n\n\n", ["price"], 3),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_where_the_table_is(read, content, names, rows):
    table = read(content)
    assert (table.columns, len(table)) == (names, rows)


@pytest.mark.parametrize(
    ("content", "header", "first"),
    [
        (
            "5.1,3.5,setosa\n4.9,3.0,setosa\n",
            0,
            {"column 1": 5.1, "column 2": 3.5, "column 3": "setosa"},
        ),
        ("north,Oslo\nnorth,Umeå\nnorth,Oulu\n", 0, {"column 1": "north", "column 2": "Oslo"}),
        ("V1,V2\nWidth,Height\n1,2\n3,4\n", 1, {"V1": 1, "V2": 2}),
        ("V1,V2\nWidth,Height\n1,2\n3,4\n", 2, {"Width": 1, "Height": 2}),
    ],
)
def test_a_file_with_no_header_or_two_needs_to_be_told(read, content, header, first):
    with pytest.raises(ValueError, match="--header"):
        read(content)
    assert read(content, header=header).row(0, named=True) == first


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
        ('a,b\n1,"2\n3,4\n5,6\n', "line 2 .*never closed"),
        ("a,a\n1,2\n", "named 'a'"),
        ("PAR1 cut", "cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_parquet_and_csv_give_the_same_table(shop, tmp_path):
    for name in "t.csv", "t.tsv", "t.csv.gz", "t.parquet":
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


def test_a_row_of_dashes_under_the_values_is_a_row_of_units(read):
    rows = "".join(f"n{at},{at},{at}.5\n" for at in range(9))
    assert read(f"name,a,b\n,-,-\n{rows}").equals(read(f"name,a,b\n{rows}"))
    assert len(read(f"name,a,b\nunknown,-,-\n{rows}")) == 10


def test_a_no_break_space_in_a_key_or_a_label_is_a_space(read):
    rows = "".join(f"order {at},New York\n" for at in range(30))
    hard = rows.replace(" ", "\N{NO-BREAK SPACE}")
    assert read(f"key,city\n{hard}").equals(read(f"key,city\n{rows}"))


@pytest.mark.parametrize(
    ("last", "expected"),
    [("9,1.5", (9, 1.5)), ("9,NaN", (9, None)), ("9.5,?", (9.5, None)), ("009,1", ("009", 1.0))],
)
def test_a_row_past_the_sample_can_still_change_plain_columns(read, last, expected):
    assert read("a,b\n" + "1,2.25\n" * 300 + last).row(-1) == expected


def test_quoted_blanks_do_not_make_a_column_of_keys_into_labels(read):
    keys = ["Ab", "aB", *(f"key {at}" for at in range(25))]
    rows = "".join(f'"{key}",1\n' for key in [*keys, *[""] * 80])
    assert read(f"code,n\n{rows}")["code"].drop_nulls().to_list() == keys


@pytest.mark.parametrize(
    ("cells", "notice"),
    [
        (["25/12/55", "01/02/94"], "read as 1955 to 1994"),
        (["25/12/55", "01/02/64"], "read as 2055 to 2064"),
        (["Dec-19", "Jan-20"], "read as a month and a year"),
        (["19-Dec", "20-Jan"], "looks like dates, but was read as text"),
        (["12/19", "01/20"], "looks like dates, but was read as text"),
        (["18:00", "44:59"], "read as hours and minutes"),
        (["1:02:03", "45:30"], "looks like durations, but was read as text: it has '45:30'"),
        (["007.1", "038.11"], "read as text: it has '007.1'"),
        (["1.1", "1.10", "1.2"], "'1.1' and '1.10' were read as the same number"),
    ],
)
def test_a_reading_that_may_be_wrong_gets_a_notice(read, caplog, cells, notice):
    read("a,b\n" + "".join(f"{cell},1\n" for cell in cells))
    assert [notice in message for message in caplog.messages] == [True]
