"""map and map_batches."""

import errno
import os
import pickle
import random
import threading
import time

import numpy as np
import psutil
import pyarrow as pa
import pytest
import torch

import headrace as hr
from headrace import image
from passes import by_id, ids, read_all, rows_of
from sample_files import ROWS


def test_a_row_becomes_what_the_function_returns(table, shuffle):
    def widen(row):
        i = int(row["id"])
        return {
            "id": i,
            "name": row["name"].upper(),
            "grid": np.full((2, 2), i, np.int16),
            "tokens": [i] * (i % 3),
            "words": ["w"] * (i % 2),
        }

    dataset = table.map(widen, processes=0)
    assert [str(field) for field in dataset.schema.values()] == [
        "int64",
        "string",
        "int16[2, 2]",
        "list<int64>",
        "list<string>",
    ]
    assert rows_of(dataset.pad("tokens", 2), shuffle=shuffle) == [
        {
            "id": i,
            "name": f"ROW {i}",
            "grid": [[i, i]] * 2,
            "tokens": ([i] * (i % 3) + [0, 0])[:2],
            "words": ["w"] * (i % 2),
        }
        for i in range(ROWS)
    ]


def test_draws_depend_on_row_epoch_and_seed_and_on_nothing_else(table):
    def draw(_row):
        import torch

        return {
            "python": random.random(),
            "numpy": np.random.rand(),
            "torch": torch.rand(()).item(),
        }

    here, there = (table.limit(20).map(draw, processes=count) for count in (0, 2))
    first = by_id(here)
    assert len({value for row in first.values() for value in row.values()}) == 60
    assert by_id(there, 3, shuffle=True) == first
    halves = [by_id(there, rank=rank, world_size=2, threads=1) for rank in (0, 1)]
    assert halves[0] | halves[1] == first
    assert not by_id(here, seed=1)[0].items() & first[0].items()
    loader = hr.Loader(here, batch_size=20)
    assert not set(next(iter(loader))["torch"]) & set(next(iter(loader))["torch"])


def test_the_callers_generators_are_left_alone(table):
    def next_draws():
        return random.random(), np.random.rand(), torch.rand(()).item()

    def reseed():
        random.seed(0), np.random.seed(0), torch.manual_seed(0)

    reseed()
    expected = next_draws()
    reseed()
    read_all(table.map(lambda _: {"x": next_draws()}, processes=0), epochs=1)
    assert next_draws() == expected


def test_processes_run_the_function_and_end_with_the_dataset(table):
    def slow(_row):
        time.sleep(0.01)
        return {"process": os.getpid()}

    dataset = table.map(slow, processes=3)
    processes = set(read_all(dataset, 2)["process"].tolist())
    assert os.getpid() not in processes
    assert len(processes) == 3
    assert set(read_all(dataset, 2)["process"].tolist()) <= processes
    del dataset
    assert not any(map(psutil.pid_exists, processes))


def test_a_mapped_dataset_can_be_pickled_unless_its_function_cannot(table):
    dataset = pickle.loads(pickle.dumps(table.map(lambda row: {"x": row["id"] + 1}, processes=0)))
    assert read_all(dataset)["x"].tolist() == list(range(1, ROWS + 1))
    lock = threading.Lock()
    with pytest.raises(hr.ArgumentError, match="cannot be sent.*processes=0"):
        table.map(lambda _: {"x": lock.locked()})
    with pytest.raises(hr.ArgumentError, match="cannot leave its process"):
        pickle.dumps(table.map(lambda _: {"x": lock.locked()}, processes=0))


@pytest.mark.filterwarnings("ignore:cache.. after a random")
def test_images_go_from_native_steps_through_pillow_and_back(photos):
    def mirror(row):
        from PIL import Image, ImageOps

        return {**row, "image": ImageOps.mirror(Image.fromarray(row["image"].transpose(1, 2, 0)))}

    mapped = (
        photos.decode_image("image")
        .map(mirror, processes=1)
        .decode_image("image", image.Resize((8, 8)))
    )
    native = (
        photos.decode_image("image", image.RandomHorizontalFlip(1))
        .cache()
        .decode_image("image", image.Resize((8, 8)))
    )
    np.testing.assert_equal(read_all(mapped), read_all(native))


def test_map_batches_gets_and_gives_columns(table, shuffle):
    def vectorised(batch):
        lists = hr.Ragged(np.repeat(batch["id"], 2), np.arange(batch.rows + 1) * 2)
        return {
            "sum": batch["half"] + batch.ids,
            "size": [len(name) for name in batch["name"]],
            "twice": lists,
        }

    assert rows_of(table.map_batches(vectorised, processes=0), shuffle=shuffle) == [
        {"sum": 1.5 * i, "size": len(f"row {i}"), "twice": [i, i]} for i in range(ROWS)
    ]


def test_a_cache_keeps_one_run_of_a_map_and_never_serves_another_function(table):
    calls = []

    def scaled(factor):
        return table.map(
            lambda row: calls.append(1) or {"x": row["id"] * factor}, processes=0, random=False
        ).cache()

    double = scaled(2)
    calls.clear()
    assert [read_all(double)["x"][1], read_all(double)["x"][1], len(calls)] == [2, 2, ROWS]
    assert read_all(scaled(3))["x"][1] == 3
    with pytest.warns(UserWarning, match="freezes epoch 0's draws.*random=False"):
        table.map(dict, processes=0).cache()


def test_an_exception_names_row_and_line_and_can_be_skipped(table):
    dataset = table.map(lambda row: {"x": 1 // (int(row["id"]) % 50)}, processes=1)
    with pytest.raises(
        hr.DataError, match="row 0 of .*part-0.parquet': ZeroDivisionError.*line .*test_map.py"
    ):
        read_all(dataset)
    with pytest.warns(UserWarning, match="skipped row"):
        assert ids(hr.Loader(dataset, batch_size=1, on_error="skip")) == [
            i for i in range(ROWS) if i % 50
        ]


def test_a_passing_io_error_in_the_function_is_never_skipped(table):
    def fetch(row):
        if row["id"] == 60:
            raise OSError(errno.EIO, "the disk hiccups")
        return row

    with pytest.raises(hr.IoError, match="the disk hiccups"):
        read_all(table.map(fetch, processes=0), on_error="skip")


def test_a_process_that_dies_is_an_error_and_is_replaced(table, tmp_path):
    mended = tmp_path / "mended"

    # Not just once: that death could fall in a batch prefetched for the next epoch.
    def crash(row):
        if row["id"] == 60 and not mended.exists():
            os.kill(os.getpid(), 9)
        return row

    dataset = table.map(crash, processes=1)
    with pytest.raises(hr.Error, match="process of map.. was ended by signal 9"):
        read_all(dataset, on_error="skip")
    mended.touch()
    assert len(read_all(dataset)["id"]) == ROWS


def test_a_call_that_is_abandoned_does_not_answer_the_next(table):
    def slow(row):
        time.sleep(0.002)
        return row

    dataset = table.map(slow, processes=0)
    with hr.Loader(dataset, batch_size=40, shuffle=True) as loader:
        next(iter(loader))
    assert read_all(dataset)["id"].tolist() == list(range(ROWS))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda row: row["id"], "must return a dict"),
        (lambda row: row["nope"], "fails on the first rows: KeyError"),
        (lambda row: {"x": object()}, "column 'x': .* is no number"),
        (lambda row: {"x": 1 if row["id"] < 50 else 0.5}, "column 'x': it is int64, and now 0.5"),
        (
            lambda row: {"x": np.zeros(1 + row["id"] // 50)},
            "column 'x': it has the shape .1., and now .2.",
        ),
        (lambda row: {"x" if row["id"] < 50 else "y": 1}, r"\['x'\] for some rows, and \['y'\]"),
        (lambda row: {"x": 1 if row["id"] < 50 else None}, "None for column 'x'"),
    ],
)
def test_a_result_that_fits_no_column_is_named(table, function, message):
    with pytest.raises(hr.DataError, match=message):
        read_all(table.map(function, processes=0))


def test_map_batches_cannot_change_the_number_of_rows(table):
    with pytest.raises(hr.DataError, match="column 'x' of its result must have as many"):
        table.map_batches(lambda batch: {"x": batch["id"][1:]})


@pytest.mark.parametrize("processes", [0, 1])
def test_a_program_exits_cleanly_while_its_function_is_running(run_python, processes):
    program = """
        import time
        def slow(row):
            time.sleep(1000 if row["x"] == 17 else 0)
            return row
        dataset = hr.from_numpy(x=range(30)).map(slow, processes=int(sys.argv[1]))
        loader = hr.Loader(dataset, batch_size=10, threads=1)
        print(next(iter(loader))["x"].sum())
    """
    assert run_python(program, str(processes)) == "45"


def test_a_function_may_return_the_same_array_for_every_row():
    buffer = np.zeros(2)

    def refill(row):
        buffer[:] = row["x"]
        return {"array": buffer, "tensor": torch.from_numpy(buffer), "list": [buffer]}

    rows = rows_of(hr.from_numpy(x=range(3)).map(refill, processes=0))
    assert rows == [{"array": [i, i], "tensor": [i, i], "list": [[i, i]]} for i in range(3)]


@pytest.mark.parametrize("verb", ["map", "map_batches"])
def test_columns_that_pass_through_keep_their_kind_whatever_the_first_rows_are(verb):
    table = pa.table(
        {"n": [[1, 2]] * 20 + [[3]], "s": [[]] * 20 + [["a"]], "f": [[]] * 20 + [[0.5]]}
    )
    assert rows_of(getattr(hr.from_arrow(table), verb)(dict, processes=0)) == table.to_pylist()


def test_two_functions_in_this_process_do_not_draw_from_each_others_seeds():
    def draw(row):
        time.sleep(0.0005)
        return {"x": row["x"] + random.random()}

    twice = hr.from_numpy(x=np.zeros(60)).map(draw, processes=0).map(draw, processes=0)
    assert rows_of(twice, threads=3) == rows_of(twice, threads=1)
