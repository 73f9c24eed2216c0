"""A mapped function gets the nulls and lists of a document as they were."""

import json

import pytest

import headrace as hr
from passes import read_all, rows_of

RECORDS = [{"i": i, "n": None, "text": None, "ids": [], "meta": None} for i in range(20)] + [
    {"i": 20, "n": 1, "text": "a", "ids": [1, None], "meta": {"tags": ["x", None]}},
    {"i": 21, "n": 2, "text": "", "ids": None, "meta": [1, {}]},
]


@pytest.fixture
def records(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    return hr.read_json(tmp_path / "a.jsonl")


@pytest.mark.parametrize("cached", [False, True])
def test_a_null_reaches_the_function_as_none(records, shuffle, cached):
    def nulls(row):
        return {"nulls": " ".join(name for name, value in row.items() if value is None)}

    mapped = (records.cache() if cached else records).map(nulls, processes=0)
    assert rows_of(mapped, shuffle=shuffle) == list(map(nulls, RECORDS))
    both = rows_of(hr.concat([mapped, mapped]), shuffle=shuffle, on_error="skip")
    assert both == list(map(nulls, RECORDS * 2))


def test_a_cache_keeps_the_nulls_of_a_document(records):
    numbers = records.select("n").cache()
    assert read_all(numbers.fill_null("n", -1))["n"].tolist() == [-1] * 20 + [1, 2]
    with pytest.raises(hr.DataError, match="column 'n' is null in line 1"):
        read_all(numbers)
    with pytest.warns(UserWarning, match="skipped"):
        assert read_all(numbers, on_error="skip", shuffle=True)["n"].sum() == 3


@pytest.mark.parametrize("verb", ["map", "map_batches"])
def test_columns_that_pass_through_keep_their_types_and_nulls(records, verb):
    mapped = getattr(records, verb)(lambda row: {**row, "j": row["i"]}, processes=0)
    assert mapped.select(list(records.schema)).schema == records.schema
    assert list(mapped) == [{**record, "j": record["i"]} for record in RECORDS]
    assert read_all(mapped.select("n").fill_null("n", -1))["n"].tolist() == [-1] * 20 + [1, 2]
    with pytest.raises(hr.DataError, match="column 'n' is null"):
        read_all(mapped.select("n"))


def test_a_null_in_another_column_still_makes_a_bad_row(records):
    mixed = records.select(["n", "text"]).hash("text", 5)
    with pytest.raises(hr.DataError, match="column 'text' is null"):
        read_all(mixed.map(lambda row: {"x": 1}, processes=0))
