"""`uneven="pad"`: every rank gets equally many rows, and the added ones are marked."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from mixes import numbers
from passes import ranks


@pytest.mark.parametrize("output", ["numpy", "torch"])
@pytest.mark.parametrize("rows", [1, 15, 20])
def test_slices_are_equal_and_the_unmarked_rows_are_those_without_padding(table, rows, output):
    options = {"global_batch_size": 7, "shuffle": "window", "output": output}
    plain = zip(*ranks(table.limit(rows), 3, **options), strict=True)
    padded = zip(*ranks(table.limit(rows), 3, uneven="pad", **options), strict=True)
    for expected, step in zip(plain, padded, strict=True):
        for own, batch in zip(expected, step, strict=True):
            assert batch.rows == len(batch["half"]) == len(batch.added) == expected[0].rows
            assert batch["id"][~batch.added].tolist() == own["id"].tolist()
            assert batch["name"] == [f"row {i}" for i in batch.ids.tolist()]
            assert (batch.global_rows, batch.step) == (own.global_rows, own.step)


def test_an_empty_slice_of_a_mix_gets_padded_lists_and_a_source():
    lists = hr.from_arrow(pa.table({"x": [[1, 2], [3]]})).pad("x", "longest")
    (batch,) = ranks(hr.mix({"a": lists}), 3, batch_size=1, uneven="pad")[2]
    assert (batch["x"].tolist(), batch.sources.tolist()) == ([[1, 2]], ["a"])
    assert batch.added.tolist() == [True]


def test_a_skipped_row_is_made_up_for():
    dataset = hr.from_arrow(pa.table({"x": [0, None, 2]}))
    with pytest.warns(UserWarning, match="skipped row 1"):
        (batch,) = hr.Loader(dataset, batch_size=3, uneven="pad", on_error="skip")
    assert (batch["x"].tolist(), batch.added.tolist()) == ([0, 2, 2], [False, False, True])


def test_without_padding_no_row_is_marked():
    assert not np.any(next(iter(hr.Loader(numbers(3), batch_size=2))).added)
