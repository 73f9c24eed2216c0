"""CSV files as people save them. Python's csv module and pandas write and judge them."""

import csv
import datetime
import io
import random

import numpy as np
import pandas as pd
import pytest

import headrace as hr
from cells import cells, types

HEADER = ["id", "name", "price"]
ROWS = [[1, 'a "b"', 1.5], [2, "x,y;z\tw", 2.25], [3, "two\nlines é", -3.0]]
CLEAN = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))


def written(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hr.read_csv(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        written(),
        written(delimiter=";"),
        written(delimiter="\t"),
        written(delimiter="|"),
        written(lineterminator="\r\n"),
        written(lineterminator="\r\r\n"),
        written(lineterminator="\r", quoting=csv.QUOTE_NONNUMERIC),
        written(quoting=csv.QUOTE_ALL),
        written().rstrip(),
        "\ufeff" + written(),
        "\ufeff" + written(quoting=csv.QUOTE_ALL),
        "sep=;\n" + written(delimiter=";"),
        "\n" + written([HEADER, [], ROWS[0], ["", "", ""], [" "], *ROWS[1:], [], []]),
        written([[*row, ""] for row in (HEADER, *ROWS)]),
        'id, name, price\n1, "a ""b""", 1.5\n2, "x,y;z\tw", 2.25\n3, "two\nlines é", -3\n',
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert cells(read(content)) == CLEAN


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (["1", "-2", "+3", " 4 "], "int64", [1, -2, 3, 4]),
        (["1", "2.5", "1e3", ".5", "-inf"], "float64", [1, 2.5, 1000, 0.5, -np.inf]),
        (["1", "18446744073709551615"], "uint64", [1, 2**64 - 1]),
        (["9007199254740993", "-1"], "int64", [2**53 + 1, -1]),
        (["1", "123456789012345678901234"], "string", None),
        (["10115", "01067"], "string", None),
        (["+4917612345", "1"], "string", None),
        (["12e3", "1e999"], "string", None),
        (["2024-01-02 03:04:05.123456789", "9999-12-31"], "string", None),
        (["TRUE", "false"], "bool", [True, False]),
        (["1", "NA", "abc"], "string", None),
        (["2024-02-29"], "datetime64[D]", [datetime.date(2024, 2, 29)]),
        (["2024-02-29", "2023-02-29"], "string", None),
        (["01/02/2024"], "string", None),
        (
            ["2024-01-02", "2024-01-02 03:04:05.5"],
            "datetime64[us]",
            [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4, 5, 500_000)],
        ),
        (["2024-01-02T03:00:00+02:00"], "datetime64[us]", [datetime.datetime(2024, 1, 2, 1)]),
        (["2024-01-02T03:00:00Z", "2024-01-02T03:00:00"], "string", None),
    ],
)
def test_a_column_gets_the_type_that_holds_all_its_values(read, values, dtype, expected):
    rows = read(written([["k", "v"], *(["k0", value] for value in values)]))
    assert types(rows)["v"] == dtype
    assert cells(rows)["v"] == (expected or values)


def test_an_empty_cell_is_a_null_among_numbers_and_empty_among_text(read):
    rows = read("n,t\n1,a\n,\t\nNA,\n")
    assert list(rows) == [{"n": 1, "t": "a"}, {"n": None, "t": ""}]
    with pytest.raises(hr.DataError, match=r"column 'n' is null in line 4 of .*fill_null"):
        cells(rows)
    assert cells(rows.fill_null("n", -1))["n"] == [1, -1]


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        ("Sales\n\na,b\n1.5,x\n2.5,y\n", "title.*skip_rows=2", {"skip_rows": 2}),
        ("Sales, 2024\na;b\n1.5;x\n2.5;y\n", "title.*skip_rows=1", {"skip_rows": 1}),
        ("Sales,\n,\na,b\n1.5,x\n2.5,y\n", "title.*skip_rows=2", {"skip_rows": 2}),
        ("a;b\n1,5;x\n2,5;y\n", "'1,5' in line 2 .*decimal=','", {"decimal": ","}),
        ('a,b\n"1,5",x\n"2,5",y\n', "decimal=','", {"decimal": ","}),
        ("a,c;b\n1.5,;x\n2.5,;y\n", "both ',' and ';'.*separator=", None),
        ("a,b\n1.5,x\n2.5,y\n".encode("utf-16"), "encoding='utf-16'", {"encoding": "utf-16"}),
        ("a,b\n1.5,x\n2.5,y\n".encode("utf-16-le"), "encoding=", {"encoding": "utf_16_le"}),
        ("a,b\n0.5,x\n9007199254740993,y\n", "float64 might change.*types=", None),
        ("1.5,x\n2.5,y\n", "looks like a row.*header=False", None),
        ("a.jpg,cat\nb.jpg,cat\nc.jpg,dog\nd.jpg,cat\n", "looks like a row.*header=False", None),
    ],
)
def test_what_is_ambiguous_names_the_cause_and_the_argument(read, content, message, options):
    with pytest.raises(hr.DataError, match=message):
        read(content)
    if options:
        assert cells(read(content, **options)) == {"a": [1.5, 2.5], "b": ["x", "y"]}


@pytest.mark.usefixtures("no_warning")
def test_a_word_that_turns_numbers_into_text_is_warned_of(read):
    content = "n,zip\n1,10115\n2,01067\n3,20095\nTotal,80331\n"
    with pytest.warns(UserWarning, match="column 'n' is read as text.*'Total' in line 5"):
        read(content)
    assert types(read(content, types={"n": str})) == {"n": "string", "zip": "string"}


@pytest.mark.parametrize("content", ["kind,n\nkind,1\nkind,2\n", "word,tag\nword,noun\nis,verb\n"])
def test_a_header_may_share_a_word_with_the_rows_below_it(read, content):
    assert len(read(content)) == 2


def test_fill_null_fills_empty_text_and_the_stated_marks(read):
    rows = read("age,port\n39,S\n?,\n50,?\n", null_values="?")
    filled = {"age": [39, 0, 50], "port": ["S", "C", "C"]}
    for plan in rows, rows.cache():
        assert cells(plan.fill_null({"age": 0, "port": "C"})) == filled


def test_a_space_is_dropped_only_where_one_follows_each_separator(read):
    assert cells(read('"Name, full",code\na,  x\n'))["code"] == ["  x"]


def test_a_stray_note_beside_the_table_is_no_sign_of_a_title(read):
    rows = read("label,text,,\nham,x,,\nspam,y,note,\nham,z,,\n")
    assert cells(rows)["column_3"] == ["", "note", ""]
    with pytest.raises(hr.DataError, match="one cell less.*header=False"):
        read("a,b\nrow 1,1,2\nrow 2,3,4\n")


@pytest.mark.parametrize(("encoding", "text"), [("shift_jis", "あ\\~"), ("cp1258", "xin chao")])
def test_an_encoding_means_what_it_does_in_python(read, encoding, text):
    assert cells(read(f"t\n{text}".encode(encoding), encoding=encoding)) == {"t": [text]}


def test_another_encoding_is_never_guessed(read):
    content = "name,n\nZoe,1\nZoë,2\n".encode("cp1252")
    with pytest.raises(hr.DataError, match=r"line 3 of .* is not UTF-8.*encoding="):
        read(content)
    assert cells(read(content, encoding="latin-1"))["name"] == ["Zoe", "Zoë"]
    with pytest.warns(UserWarning, match="line 3"):
        assert cells(read(content, encoding="utf-8"), on_error="skip")["name"] == ["Zoe"]


def test_a_stated_decimal_mark_lets_the_other_group_thousands(read):
    assert cells(read("a;b\n1.234,5;1\n-2;1.000\n", decimal=",")) == {
        "a": [1234.5, -2],
        "b": [1, 1000],
    }
    assert cells(read('a,b\n"1,234.5",x\n', decimal="."))["a"] == [1234.5]
    with pytest.raises(hr.DataError, match="'1.5' in line 3.*no number with decimal=','"):
        read("a;b\n1,5;x\n1.5;y\n", decimal=",")


def test_headers_may_be_missing_numbered_empty_or_repeated(read):
    assert cells(read("1,x\n2,y\n", header=False)) == {"column_1": [1, 2], "column_2": ["x", "y"]}
    assert list(read(pd.DataFrame(np.eye(2)).to_csv(index=False)).schema) == ["0", "1"]
    assert list(read("land,2020,2021\nx,1,2\n").schema) == ["land", "2020", "2021"]
    assert list(read(",a,a\n0,1,2\n").schema) == ["column_1", "a", "a.1"]
    assert len(read("a,b\n")) == 0
    with pytest.raises(hr.DataError, match="is empty"):
        read("")


def test_stated_types_hold_or_make_a_bad_row(read):
    content = "zip,x,n\n10115,1,2.0\n20095,2,2.5\n"
    rows = read(content, types={"zip": str, "x": np.float32, "n": "int8"})
    assert types(rows) == {"zip": "string", "x": "float32", "n": "int8"}
    assert rows[0] == {"zip": "10115", "x": 1, "n": 2}
    with pytest.raises(hr.DataError, match=r"column 'n' in line 3 of .*2.5 would change"):
        rows[1]
    with pytest.raises(hr.ArgumentError, match="no column 'y'"):
        read(content, types={"y": int})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("9", "has 1 cell, and the header has 2"),
        ("9,x,y", "has 3 cells"),
        ('9,"open', "quoting=False"),
        ('9,"So" she said', "quoting=False"),
        ("n,t", "repeats the header"),
        ("\ufeffn,t", "repeats the header"),
    ],
)
def test_a_malformed_line_is_one_bad_row_named_by_file_and_line(read, line, reason):
    rows = read(f'n,t\n1,"a\nb"\n\n2,b\n{line}\n3,c\n4,"d"\n')
    with pytest.raises(hr.DataError, match=rf"line 6 of '.*0.csv'.*{reason}"):
        cells(rows)
    with pytest.warns(UserWarning, match="line 6"):
        assert cells(rows, on_error="skip") == {"n": [1, 2, 3, 4], "t": ["a\nb", "b", "c", "d"]}


def test_quotes_can_be_plain_text(read):
    content = 'n\tt\n1\t"So\n2\tshe said"\n'
    with pytest.raises(hr.DataError, match=r"a quote joins line 2 .*quoting=False"):
        read(content)
    assert cells(read(content, quoting=False))["t"] == ['"So', 'she said"']
    assert cells(read(content, quoting=True))["t"] == ["So\n2\tshe said"]


def test_rows_without_quotes_are_cut_as_arrow_cuts_them(read):
    draw = random.Random(0)
    rows = [["é" * draw.randrange(70) + "x" for _ in range(5)] for _ in range(300)]
    rows[100:100] = [["short"], ["long"] * 200]
    plain, quoted = (written([list("abcde"), *rows], quoting=q) for q in (0, csv.QUOTE_ALL))
    with pytest.warns(UserWarning, match="line 102 .* has 1 cell|line 103 .* has 200"):
        columns = [cells(read(content), on_error="skip") for content in (plain, quoted)]
    assert columns[0] == columns[1]
    assert columns[0]["e"] == [row[4] for row in rows if len(row) == 5]


def test_files_are_matched_by_their_column_names(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.TSV").write_text("y\tz\tx\n0.5\tnew\t3\n")
    assert list(hr.read_csv(tmp_path)) == [
        {"x": 1, "y": 2, "z": None},
        {"x": 3, "y": 0.5, "z": "new"},
    ]


@pytest.mark.parametrize("seed", range(4))
def test_random_text_reads_as_in_pythons_csv_module(read, seed):
    draw = random.Random(seed)
    parts = ["a", "é", '"', ",", ";", "\n", "\r\n", " ", "long words " * 40]
    rows = [[i, "t" + "".join(draw.choices(parts, k=draw.randrange(6)))] for i in range(6000)]
    ending = draw.choice(["\n", "\r\n"])
    content = written([["i", "t"], *rows], lineterminator=ending, delimiter=",;"[seed % 2])
    assert cells(read(content))["t"] == [text for _, text in rows]


def test_floats_keep_every_bit(read):
    values = np.random.default_rng(0).normal(size=3000) * 10.0 ** np.arange(-150, 150).repeat(10)
    short = [
        round(value, digits) for digits in range(1, 15) for value in values[1500:1550].tolist()
    ]
    wanted = [*values.tolist(), *short]
    assert cells(read(written([["x"], *zip(wanted, strict=True)])))["x"] == wanted
