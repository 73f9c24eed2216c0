"""filter, by conditions and by a function."""

import os
import pickle
import random
import threading
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from headrace import image
from passes import joint_steps, ranks, read_all, rows_of, steps
from sample_files import ROWS, parquet_dataset


def kept(dataset, column="id", **options):
    return [row[column] for row in rows_of(dataset, **options)]


@pytest.mark.parametrize(
    "conditions",
    [
        [("id", ">=", 50)],
        [("id", "<", 60), ("half", ">", 10.2)],
        [[("name", "in", ["row 3", "row 44"])], [("id", ">", 90)]],
        [("id", "<", 0)],
    ],
)
def test_conditions_keep_what_pyarrow_does(table, table_folder, conditions):
    expected = pq.read_table(table_folder, filters=conditions)["id"].to_pylist()
    assert [row["id"] for row in table.filter(conditions)] == expected


@pytest.mark.parametrize(
    "make",
    [
        lambda d: d.filter([("id", "in", range(0, ROWS, 3))]),
        lambda d: d.filter(lambda row: row["id"] % 3 == 0, processes=0).cache(),
        lambda d: d.cache().filter(lambda row: row["id"] % 3 == 0, processes=0),
        lambda d: d.map(lambda row: {**row, "rest": row["id"] % 3}, processes=0).filter(
            [("rest", "==", 0)]
        ),
    ],
)
def test_every_step_is_full_under_each_shuffle_and_resumes(table, shuffle, make):
    dataset = make(table)
    assert kept(dataset, shuffle=shuffle) == list(range(0, ROWS, 3))
    options = {"global_batch_size": 6, "shuffle": shuffle}
    expected = joint_steps(ranks(dataset, 2, **options))
    assert sum(map(len, expected)) == len(dataset)
    assert {len(step) for step in expected[:-1]} == {6}
    first = hr.Loader(dataset, **options)
    next(iter(first))
    second = hr.Loader(make(table), **options, buckets=2 if shuffle == "global" else None)
    second.load_state_dict(first.state_dict())
    assert list(map(sorted, steps(second))) == list(map(sorted, expected[1:]))


def test_filters_that_keep_as_many_rows_share_no_cache_and_no_cursor(table):
    low, high = (table.filter([("id", ">=", n), ("id", "<", n + 5)]).cache() for n in (0, 1))
    assert (kept(low), kept(high)) == ([0, 1, 2, 3, 4], [1, 2, 3, 4, 5])
    with pytest.raises(hr.CursorError, match="other data"):
        hr.Loader(high, batch_size=2).load_state_dict(hr.Loader(low, batch_size=2).state_dict())


def test_a_function_runs_in_processes_that_end_with_the_pass(table):
    before = psutil.Process().children()
    mapped = table.map(lambda row: {"id": row["id"], "text": row["name"] * 2}, version="1")
    assert len(dataset := mapped.filter(lambda row: row["text"].endswith("7"))) == len(
        range(7, ROWS, 10)
    )
    assert psutil.Process().children() == before
    assert kept(dataset) == list(range(7, ROWS, 10))


def test_a_function_sees_nulls_as_none_and_only_its_columns(tmp_path):
    columns = {
        "id": [0, 1, 2],
        "age": [3, None, 5],
        "tags": [["a", None], ["b"], None],
        "odd": pa.array([[("k", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
    }
    dataset = parquet_dataset(tmp_path, columns)
    seen = []
    dataset.filter(seen.append, columns=["age", "tags"], processes=0)
    assert seen == [
        {"age": 3, "tags": ["a", None]},
        {"age": None, "tags": ["b"]},
        {"age": 5, "tags": None},
    ]
    aged = dataset.select(["id", "age"]).filter(lambda row: row["age"] is not None)
    assert rows_of(aged) == [{"id": 0, "age": 3}, {"id": 2, "age": 5}]


def test_after_a_random_step_it_judges_epoch_0_of_seed_0(photos):
    crops = photos.decode_image("image", image.RandomCrop(8))
    means = read_all(crops, seed=0)["image"].mean((1, 2, 3))
    limit = np.median(means)
    bright = crops.filter(lambda row: row["image"].mean() > limit, processes=0)
    assert kept(bright, "label", seed=5) == read_all(photos)["label"][means > limit].tolist()


def test_a_function_that_draws_keeps_the_same_rows_wherever_it_runs(table):
    here, there = (kept(table.filter(lambda _: random.random() < 0.5, processes=n)) for n in (0, 2))
    assert here == there
    assert ROWS / 4 < len(here) < 3 * ROWS / 4


def test_a_function_with_state_is_refused_unless_it_runs_in_order(table):
    seen = set()

    def first_of_its_kind(row):
        new = row["id"] % 10 not in seen
        seen.add(row["id"] % 10)
        return new

    with pytest.raises(hr.ArgumentError, match="pass processes=0"):
        table.filter(first_of_its_kind)
    assert kept(table.filter(first_of_its_kind, processes=0)) == list(range(10))


def test_a_pickle_holds_the_result_even_of_a_function_that_cannot_be_pickled(table):
    lock = threading.Lock()
    dataset = table.filter(lambda row: not lock.locked() and row["id"] < 3)
    assert kept(pickle.loads(pickle.dumps(dataset))) == [0, 1, 2]


def test_rows_that_cannot_be_tested_are_an_error_unless_skipped(table):
    def test(row):
        return 1 / (int(row["id"]) - 41) > 0

    with pytest.raises(hr.DataError, match=r"row 1 of '.*part-1.parquet': ZeroDivisionError"):
        table.filter(test, processes=0)
    with pytest.warns(UserWarning, match="leaves out 1 bad rows"):
        assert kept(table.filter(test, processes=0, on_error="skip")) == list(range(42, ROWS))


def test_image_folders_are_filtered_by_their_own_classes(photos, photo_folder):
    assert kept(photos.filter([("label", "!=", 1)]), "label") == [0] * 6 + [2] * 5
    swapped = hr.read_images(photo_folder, classes=["cat", "ant", "bee"])
    assert len(swapped.filter([("label", "==", 0)])) == 5


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("id > 3", "a function, or conditions"),
        (None, "a function, or conditions"),
        ([("size", ">", 3)], "no column 'size'"),
        ([("id", "~", 3)], "no comparison"),
        ([("name", ">", 3)], "name"),
    ],
)
def test_a_wrong_test_is_refused(table, test, message):
    with pytest.raises(hr.ArgumentError, match=message):
        table.filter(test)


def test_state_that_shows_only_in_later_rows_is_refused(table):
    seen = set()

    def late_and_new(row):
        return row["id"] > 50 and row["id"] % 2 not in seen and not seen.add(row["id"] % 2)

    with pytest.raises(hr.DataError, match="pass processes=0"):
        table.filter(late_and_new)


def test_a_cache_below_a_filter_holds_the_judged_draws_and_is_built_once(table):
    calls = []

    def draw(row):
        calls.append(row["id"])
        if row["id"] == 60:
            raise ValueError("unlucky")
        return {"y": random.random()}

    with pytest.warns(UserWarning, match="freezes|leaves out 1 bad rows"):
        high = table.map(draw, processes=0).cache().filter([("y", ">", 0.5)], on_error="skip")
    assert min(kept(high, "y", seed=1, shuffle=True)) > 0.5
    assert calls.count(50) == 1


def test_nulls_that_a_filter_removes_do_not_fail_a_cache_below_it():
    dataset = hr.from_arrow(pa.table({"id": [0, None, 2]})).cache()
    assert kept(dataset.filter([("id", ">=", 0)])) == [0, 2]


@pytest.mark.parametrize("mapped", [False, True])
def test_a_vocabulary_counts_rows_that_are_bad_in_another_cached_column(photos, mapped):
    dataset = hr.concat([photos, hr.from_arrow(pa.table({"image": [b"no image"], "label": [7]}))])
    if mapped:
        dataset = dataset.map(dict, version="1", processes=0)
    assert dataset.decode_image("image").cache().vocabulary("label") == [0, 1, 2, 7]


def test_a_function_without_a_version_leaves_nothing_in_the_host_cache(table):
    table.filter(bool, processes=0)
    assert not list(Path(os.environ["HEADRACE_CACHE_DIR"]).iterdir())
