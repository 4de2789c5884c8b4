"""No row of a file is lost, added or moved, whatever its quotes, separators or format."""

import csv
import gzip
import json
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

import truewood as tw
from truewood.reading import delimited, streams


@pytest.fixture
def write(tmp_path):
    def write_lines(lines, encoding="utf-8"):
        (tmp_path / "table").write_bytes("".join(f"{line}\n" for line in lines).encode(encoding))
        return tmp_path / "table"

    return write_lines


@pytest.fixture(scope="module")
def model():
    a, b = np.random.default_rng(0).normal(size=(2, 60))
    return tw.fit(pl.DataFrame({"a": a, "b": b, "y": 3 * a + b}), "y", use=["a", "b"], holdout=20)


@pytest.mark.parametrize("place", [0, 1, 1500])
@pytest.mark.parametrize("others", ["b{}", '{}" disk'])
def test_a_long_field_loses_no_rows(write, place, others):
    cells = [others.format(n) for n in range(3000)]
    cells.insert(place, "a" * 140_000)
    lines = [f'"{cell}",1' if len(cell) > 99 else f"{cell},1" for cell in cells]
    assert tw.read_table(write(["t,x", *lines]))["t"].to_list() == cells
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize("rows", [50, 3000, 60_000])
@pytest.mark.parametrize("line", [1, 2, 3])
def test_a_quote_that_is_never_closed_is_refused_wherever_it_is(write, rows, line):
    lines = ["t,x", *(f"b{n},{n}" for n in range(rows))]
    lines[line - 1] = '"' + lines[line - 1]
    with pytest.raises(tw.InputError, match=f"line {line} .*never closed"):
        tw.read_table(write(lines))


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(write):
    lines = ["t,x", *(f"b{n},{n}" for n in range(3000))]
    lines[500], lines[900], lines[1500] = '"b,1', "", 'b 5",2'
    with pytest.raises(tw.InputError, match=r"line 501 .*not closed until line 1,501"):
        tw.read_table(write(lines))
    verse = "\n".join(["one, two"] * 20)
    assert tw.read_table(write(["t,x", "a,1", f'"{verse}",2']))["t"].to_list() == ["a", verse]


def test_a_file_is_not_read_again_while_it_is_still_being_read_ahead(write, monkeypatch):
    def slowly(file, *_):
        while not time.sleep(0.01) and (block := file.read(2000)):
            yield block

    monkeypatch.setattr(streams, "utf8_blocks", slowly)
    # The code makes a column that began as numbers need its spellings, and so a second reading.
    cells = [*map(str, range(900)), "007", *map(str, range(2000))]
    assert tw.read_table(write(["n,x", *(f"{n},0.5" for n in cells)]))["n"].to_list() == cells


def test_a_field_past_the_limit_is_refused_before_the_end_of_the_file(write, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(delimited, "MOST_FIELD_CHARACTERS", 5000)
    with pytest.raises(tw.InputError, match="line 402 has a quote that is never closed"):
        tw.read_table(write(["t,x", *["a,1"] * 400, '"b,2', *["a,1"] * 9000]))


@pytest.mark.parametrize("block", [40, streams.BLOCK_BYTES])
@pytest.mark.parametrize("seed", range(8))
def test_an_empty_row_keeps_its_place_in_predictions(model, write, monkeypatch, block, seed):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    random = np.random.default_rng(seed)
    rows = [(n + 0.5, 1.25) if random.random() < 0.4 else (None, None) for n in range(40)]
    rows = [(0.5, 0.25), *rows, (0.5, 0.25), *[(None, None)] * (seed % 2)]
    table = pl.DataFrame(rows, ["a", "b"], orient="row")
    lines = table.write_csv().splitlines()
    lines.insert(20, "")  # no row at all
    assert np.array_equal(model.predict(write(lines)), model.predict(table))


def test_empty_rows_that_pad_the_end_get_no_predictions(model, write):
    assert len(model.predict(write(["a,b", "1,2", ",", "0,1", ",", ",", ",", ""]))) == 3
    assert len(tw.read_table(write(["a,b", "1,2", ",", "0,1"]))) == 2


def test_an_empty_row_of_a_workbook_keeps_its_place(model, tmp_path):
    frame = pd.DataFrame({"a": [1.5, None, 0.5], "b": [2.5, None, 1.5]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    assert np.array_equal(model.predict(tmp_path / "t.xlsx"), model.predict(frame))


@pytest.mark.parametrize("between", [[], [",", "South,"], ["", "South"], ["South,", ","]])
def test_a_title_between_sections_is_set_aside(model, write, between):
    rows = [f"{n}.5,{n}.25" for n in range(30)]
    clean = tw.read_table(write(["a,b", *rows]))
    path = write(["North,", "a,b", *rows[:15], *between, "a,b", *rows[15:]])
    assert tw.read_table(path).equals(clean)
    assert np.array_equal(model.predict(path), model.predict(clean))


def test_a_backslash_may_stand_before_a_quote(write):
    lines = ["item,n", r'"pipe 5\" long, steel",1', r'"6\"",2', "bolt,3"]
    assert tw.read_table(write(lines))["item"].to_list() == ['pipe 5" long, steel', '6"', "bolt"]
    assert tw.read_table(write(["folder,n", r'"C:\new\",1', r"D:\\,2"]))["folder"].to_list() == [
        "C:\\new\\",
        r"D:\\",
    ]
    with pytest.raises(tw.InputError, match="double quotes"):
        tw.read_table(write(["item,n", "bolt,1", "nut,2", "'pipe, steel',3"]))


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_row_names_need_no_heading(write, separator):
    rows = [separator.join([f'"{n + 1}"', str(n / 4), f'"arm {n % 2}"']) for n in range(9)]
    table = tw.read_table(write([f'"dose"{separator}"arm"', *rows]))
    assert table.row(1, named=True) == {"column 1": 2, "dose": 0.25, "arm": "arm 1"}


def test_an_extra_field_in_each_unquoted_row_is_not_guessed_at(write):
    with pytest.raises(tw.InputError, match=r"line 2 has 3 fields.*row names"):
        tw.read_table(write(["n,name", "1,Smith,Jo", "2,Ng,Al", "3,Roy,Di"]))


def test_columns_may_be_lined_up_with_spaces(write, random):
    values = random.uniform(0, 20, (400, 3)).round(2)
    lines = [f"{a:6.2f} {b:5.2f} {c:9.2f} " for a, b, c in values]
    assert np.array_equal(tw.read_table(write(lines), header=0).to_numpy(), values)
    assert tw.read_table(write(["  a  b  c", *lines])).columns == ["a", "b", "c"]
    with pytest.raises(tw.InputError, match="line 401 has 2 fields"):
        tw.read_table(write([*lines, " 1.00     2.00"]), header=0)


@pytest.mark.parametrize("cell", ["New York", "Model {}", "{} kg", "1 00{}", "2024-01-1{} 10:00"])
def test_spaces_within_one_column_do_not_split_it(write, cell):
    assert tw.read_table(write(["the value", *map(cell.format, range(9))])).shape == (9, 1)


def test_single_spaces_may_stand_around_an_empty_field(write):
    table = tw.read_table(write(["a b c", "1 2 3", "4  6", "7 8 9", "1 1 1"]), separator=" ")
    assert table.row(1) == (4, None, 6)


def test_json_is_read_as_a_list_or_a_line_at_a_time(model, write, tmp_path):
    rows = [{"a": n, "day": f"2024-01-{n + 1:02}"} for n in range(20)] + [{"a": 0.5, "b": 2}]
    (tmp_path / "t.gz").write_bytes(gzip.compress(json.dumps(rows, indent=2).encode()))
    for path in write(map(json.dumps, rows)), tmp_path / "t.gz":
        assert tw.read_table(path).schema == {"a": pl.Float64, "day": pl.Date, "b": pl.Int64}
        assert np.array_equal(model.predict(path), model.predict(rows))


def test_json_may_have_pythons_nan_and_infinity(write):
    rows = [{"a": value, "b": "NaN, or Infinity"} for value in (1.5, np.nan, -np.inf)]
    table = tw.read_table(write(map(json.dumps, rows)))
    assert table.rows() == [(value, "NaN, or Infinity") for value in (1.5, None, -np.inf)]


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["% Plants", "", "@RELATION plants", "@attribute a numeric", "@data", "1"], "ARFF"),
        (['{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}'], "JSON"),
        (['{"count": 2, "rows": [{"a": 1}, {"a": 2}]}'], "JSON"),
        (['{"a": 1}', '{"a": '], "JSON.*line 2 is not valid"),
        (["[[1, 2], [3, 4]]"], "JSON"),
        (["<!DOCTYPE html>", "<p>Sign in, please</p>"], "HTML"),
    ],
)
def test_another_format_is_refused_by_its_name(write, lines, name):
    with pytest.raises(tw.InputError, match=name):
        tw.read_table(write(lines))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", "東京都 大阪府 名古屋市 さいたま市"),
        ("cp932", "男性 女性"),
        ("gb18030", "北京 上海 广州 深圳"),
        ("big5", "台北市 高雄市 台中市 新竹縣"),
        ("cp949", "서울 부산 대구 인천"),
        ("cp1250", "Łódź Kraków Gdańsk Poznań"),
        ("cp1251", "Москва Казань Самара Пермь"),
        ("cp1252", "Zürich Genève Köln München"),
        ("cp1253", "Αθήνα Θεσσαλονίκη Πάτρα Ηράκλειο"),
        ("cp1254", "İstanbul İzmir Şanlıurfa Muğla"),  # noqa: RUF001
        ("utf-16-le", "Bern Oslo"),
    ],
)
def test_text_is_read_in_its_own_encoding(write, encoding, words):
    towns = words.split() * 50
    path = write(["town,n", *(f"{town},{n}" for n, town in enumerate(towns))], encoding)
    assert tw.read_table(path)["town"].to_list() == towns


@pytest.mark.parametrize("cells", [['"Great film', "so so", 'the end"'], ['"', '"']], ids=len)
def test_a_quote_that_may_swallow_a_few_rows_gets_a_notice(write, caplog, cells):
    rows = [f"{n}\t{cell}\t{n}.5" for n, cell in enumerate(["a", "b", *cells, "c"])]
    tw.read_table(write(["n\treview\tstars", *rows]))
    assert ["may be lost: line 4 has a quote" in message for message in caplog.messages] == [True]


def test_an_address_of_two_lines_gets_no_notice(write, caplog):
    assert len(tw.read_table(write(["to,n", "a,1", '"1 High St, Flat 2\nYork",2']))) == 2
    assert not caplog.messages


@pytest.mark.parametrize(
    "rows", [["100;50;", "200;60;check", "300;70;"], ["8;0;7", "1;1;7", "5;2;7"]], ids=str
)
def test_a_last_column_with_no_name_does_not_shift_the_others(write, rows):
    with pytest.raises(tw.InputError, match="has 3 fields"):
        tw.read_table(write(["price;area", *rows]))


def test_last_rows_that_have_only_a_key_are_not_notes(model, write):
    assert len(model.predict(write(["id,a,b", "A,8,0", "B,1,0", ",,", "C,,", "D,,"]))) == 5
    assert len(model.predict(write(["id,a,b", "1,8,0", "2,1,0", "A3,,"]))) == 3
