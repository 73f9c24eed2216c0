"""JSON as Python's json module writes and reads it."""

import datetime
import json
import math

import pytest
import torch

import headrace as hr
from cells import cells, types
from passes import rows_of

ROWS = [
    {"id": 1, "text": 'a "b"\n]', "ids": [1, 2], "tags": [], "meta": {"k": [1, {"x": None}]}},
    {"id": 2, "text": "é 😀 \\", "ids": [], "tags": ["x"], "meta": {"other": 0.5, "ok": True}},
]


def lines(rows, end="\n", **options):
    return "".join(json.dumps(row, **options) + end for row in rows)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hr.read_json(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        lines(ROWS),
        lines(ROWS, ensure_ascii=False).rstrip(),
        lines(ROWS, "\r\n"),
        lines(ROWS, "\r"),
        "\ufeff\n" + lines(ROWS, "\n \n"),
        lines(ROWS, indent=2),
        lines(ROWS).replace(', "text', ',\n "text'),
        json.dumps(ROWS),
        "\ufeff\n" + json.dumps(ROWS, indent=4).replace("\n", "\r\n") + "\r\n",
    ],
)
def test_values_come_as_the_lists_and_dicts_that_they_were(read, content):
    assert rows_of(read(content)) == ROWS
    assert list(read(content)) == ROWS


def test_nested_values_stay_plain_in_a_map_and_with_torch_output(read):
    rows = read(lines(ROWS))
    batch = next(iter(hr.Loader(rows, batch_size=2, output="torch")))
    assert torch.equal(batch["id"], torch.tensor([1, 2]))
    assert (batch["ids"], batch["meta"]) == ([[1, 2], []], [row["meta"] for row in ROWS])
    mapped = rows.map(lambda row: {"n": len(row["ids"] + [0]) + len(row["meta"])}, processes=0)
    assert cells(mapped) == {"n": [4, 3]}
    assert cells(rows.pad("ids", 3))["ids"] == [[1, 2, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 2.5], "float64"),
        ([2**63, 1], "uint64"),
        ([2**53 + 1, 0.5], "nested"),
        ([1, "1"], "nested"),
        ([True, 1], "nested"),
        (["007", "12"], "string"),
        (["2024-01-02", "soon"], "string"),
        ([[1], [0.5, math.inf, -math.inf]], "list<float64>"),
        ([[True], []], "list<bool>"),
        ([[1, None], None], "nested"),
        ([[[1], [2, 3]], []], "nested"),
        ([{"a": math.inf, "NaN": "NaN"}, {}], "nested"),
    ],
)
def test_a_column_gets_a_type_that_changes_no_value(read, values, dtype):
    rows = read(lines({"v": value} for value in values))
    assert types(rows) == {"v": dtype}
    assert cells(rows)["v"] == values


def test_what_python_writes_beyond_the_standard_is_read(read):
    row = read(lines([{"x": math.nan, "hash": 2**100, "day": "2024-01-02"}]))[0]
    assert math.isnan(row["x"])
    assert (row["hash"], row["day"]) == (str(2**100), datetime.date(2024, 1, 2))


def test_a_key_that_a_row_lacks_is_a_null(read):
    rows = read('{"a": 1}\n{"b": {"c": 1}, "a": 2, "a": 3}\n{"t": "x", "a": null}\n')
    assert list(rows) == [
        {"a": 1, "b": None, "t": None},
        {"a": 3, "b": {"c": 1}, "t": None},
        {"a": None, "b": None, "t": "x"},
    ]


def test_stated_types_give_text_ragged_lists_and_narrow_numbers(read):
    content = lines([{"day": "2024-01-02", "n": 7, "ids": [1, 2], "x": "1.5"}])
    rows = read(content, types={"day": str, "n": str, "ids": "list<int32>", "x": "float32"})
    assert types(rows) == {"day": "string", "n": "string", "ids": "list<int32>", "x": "float32"}
    assert isinstance(rows.head()["ids"], hr.Ragged)
    assert cells(rows) == {"day": ["2024-01-02"], "n": ["7"], "ids": [[1, 2]], "x": [1.5]}


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        ("int8", 1.0, 300),
        ("float32", 1, 1e50),
        ("list<int32>", [1.0, 2], [1.5]),
        ("uint8[1]", [1], [-1]),
        ("int32[?, 2]", [[1, 2]], [[1.7, 2]]),
        ("bool[?, 2]", [[1, 0]], [[7, 0]]),
    ],
)
def test_a_value_that_its_stated_type_would_change_makes_a_bad_row(read, dtype, good, bad):
    rows = read(lines([{"v": good}, {"v": bad}]), types={"v": dtype})
    with pytest.warns(UserWarning, match="line 2 .* would change"):
        assert cells(rows, on_error="skip") == {"v": [good]}


@pytest.mark.parametrize("document", [{"a": {"0": 1, "1": 2}}, {"a": [1] * 20, "b": ["x"] * 20}])
def test_a_document_that_gives_one_row_is_warned_of(read, document):
    with pytest.warns(UserWarning, match="one JSON object.*orient='records'"):
        read(lines([document]))


def test_a_stated_shape_gives_arrays_or_a_bad_row(read):
    content = lines([{"v": [1, 2], "boxes": [[0, 1, 2, 3]]}, {"v": [3], "boxes": []}])
    rows = read(content, types={"v": "float32[2]", "boxes": "float32[?, 4]"})
    assert types(rows) == {"v": "float32[2]", "boxes": "list<float32[4]>"}
    assert cells(rows.select("boxes")) == {"boxes": [[[0, 1, 2, 3]], []]}
    assert rows[0]["v"].tolist() == [1, 2]
    with pytest.raises(hr.DataError, match="line 2"):
        rows[1]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"n": 9', "no valid JSON"),
        (b'{"n": 9}{"n": 9}', "no valid JSON"),
        (b"[9]", "no object"),
        (b'{"n": "\xff"}', "not UTF-8"),
        (b'{"n": ' + b"[" * 200 + b"]" * 200 + b"}", "128 levels"),
    ],
)
def test_a_malformed_line_is_one_bad_row_named_by_file_and_line(read, line, reason):
    rows = read(b'{"n": 1}\n' + b"\n" * 300 + line + b'\n{"n": 2}\n')
    with pytest.raises(hr.DataError, match=rf"line 302 of '.*0.jsonl'.*{reason}"):
        cells(rows)
    with pytest.warns(UserWarning, match="line 302"):
        assert cells(rows, on_error="skip") == {"n": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"n": 1},\n{"n": 2', "truncated.*starts on line 2"),
        ('[{"n": 1},', "truncated"),
        ('[{"n": 1}]\n[{"n": 2}]', "line 2 .* more text after the JSON array"),
        ("a,b\n1,2\n", "no row of .* can be read. In line 1"),
        ("[1, 2]", "no object"),
        ("[]", "is empty"),
    ],
)
def test_a_file_that_is_no_list_of_objects_is_refused(read, content, message):
    with pytest.raises(hr.DataError, match=message):
        read(content)
