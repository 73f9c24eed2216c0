"""Vocabularies without their rare values."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import read_all


def test_values_are_counted_over_all_blocks_and_within_lists(tmp_path):
    numbers = np.random.default_rng(0).integers(0, 1000, (1500, 2))
    words = [[f"w{n}" for n in row] for row in numbers]
    pq.write_table(pa.table({"words": words}), tmp_path / "a.parquet", row_group_size=50)
    counts = Counter(word for row in words for word in row)
    expected = sorted(word for word in counts if counts[word] >= 4)
    dataset = hr.read_parquet(tmp_path)
    assert dataset.vocabulary("words", min_count=4) == expected
    numbered = dataset.lookup("words", min_count=4)
    assert numbered.vocabulary("words") == expected
    indices = {word: i for i, word in enumerate(expected)}
    wanted = [[indices.get(word, len(expected)) for word in row] for row in words]
    assert read_all(numbered)["words"] == wanted


def test_nulls_are_not_counted_and_unknown_can_be_chosen():
    dataset = hr.from_arrow(pa.table({"n": [5, 5, 0, None, None]}))
    assert dataset.vocabulary("n", min_count=2) == [5]
    assert read_all(dataset.limit(3).lookup("n", min_count=2, unknown=-1))["n"].tolist() == [
        0,
        0,
        -1,
    ]


@pytest.mark.parametrize(
    ("verb", "cause"),
    [
        (lambda rows: rows.lookup("n", [1], min_count=2), "not both"),
        (lambda rows: rows.lookup("n", min_count=0), "at least 1"),
        (lambda rows: rows.lookup("n").vocabulary("n", min_count=2), "numbered column 'n' already"),
    ],
)
def test_a_min_count_that_cannot_apply_is_refused(verb, cause):
    with pytest.raises(hr.ArgumentError, match=cause):
        verb(hr.from_numpy(n=np.arange(3)))
