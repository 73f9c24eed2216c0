"""`state_dict` and `load_state_dict`."""

import json
import shutil

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import ids, join, joint_steps, ranks, steps
from sample_files import parquet_dataset, write_idx


def state_after(loader, count):
    batches = iter(loader)
    for _ in range(count):
        next(batches)
    return json.loads(json.dumps(loader.state_dict()))


@pytest.mark.filterwarnings("ignore:.*lanes")
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("world_size", [1, 3])
def test_a_restore_at_every_step_gives_the_uninterrupted_stream(
    table, shuffle, world_size, drop_last
):
    options = {"global_batch_size": 16, "shuffle": shuffle, "seed": 5, "drop_last": drop_last}
    original = hr.Loader(table, **options)
    states, stream = [original.state_dict()], []
    for _ in range(2):
        for batch in original:
            stream.append(batch.ids.tolist())
            states.append(original.state_dict())
    for done, state in enumerate(states[:-1]):
        loaders = ranks(table, world_size, **options)
        for loader in loaders:
            loader.load_state_dict(state)
        rest = [step for _ in range(state["epoch"], 2) for step in joint_steps(loaders)]
        assert rest == stream[done:]


def test_a_restore_gives_the_same_pixels(photos):
    dataset = photos.decode_image("image", image.RandomResizedCrop(12))
    original, resumed = (hr.Loader(dataset, batch_size=4, shuffle=True) for _ in range(2))
    original.set_epoch(2)
    batches = iter(original)
    next(batches)
    resumed.load_state_dict(original.state_dict())
    np.testing.assert_equal(join(resumed), join(batches))


def test_the_state_is_small_and_the_same_on_every_rank(table):
    states = [state_after(loader, 3) for loader in ranks(table, 3, batch_size=4, shuffle=True)]
    assert states[0] == states[1] == states[2]
    assert len(json.dumps(states[0])) < 500


@pytest.mark.parametrize("count", [2, 9], ids=["in an epoch", "at its edge"])
def test_the_global_batch_that_batch_size_implied_outlasts_a_resize(table, count):
    before = hr.Loader(table, batch_size=4, rank=0, world_size=3, shuffle=True)
    state = state_after(before, count)
    after = ranks(table, 2, batch_size=4, shuffle=True)
    for loader in after:
        loader.load_state_dict(state)
    whole = hr.Loader(table, global_batch_size=12, shuffle=True)
    stream = steps(whole) + steps(whole)
    assert (after[0].global_batch_size, after[0].batch_size) == (12, 6)
    assert joint_steps(after) == stream[count : 9 if count < 9 else 18]


def test_a_running_loader_can_be_wound_back(table, shuffle):
    loader = hr.Loader(table, batch_size=8, shuffle=shuffle)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    rest = steps(batches)
    steps(loader)
    loader.load_state_dict(state)
    assert steps(loader) == rest


def test_a_moved_copy_of_the_data_resumes(table, table_folder, tmp_path):
    shutil.copytree(table_folder, tmp_path / "moved", copy_function=shutil.copyfile)
    moved = hr.Loader(hr.read_parquet(tmp_path / "moved"), batch_size=50)
    moved.load_state_dict(state_after(hr.Loader(table, batch_size=50), 2))
    assert ids(moved) == [100]


def test_a_cursor_from_data_of_another_length_is_refused(table, tmp_path):
    other = hr.Loader(parquet_dataset(tmp_path, {"a": [1, 2, 3]}), batch_size=8)
    with pytest.raises(hr.CursorError, match="other data.*101 rows.*3"):
        other.load_state_dict(hr.Loader(table, batch_size=8).state_dict())


def test_a_cursor_from_other_files_of_the_same_length_is_refused(tmp_path):
    first, second = (
        hr.Loader(hr.read_idx(write_idx(tmp_path / name, np.zeros(9, "u1"))), batch_size=2)
        for name in ("first", "second")
    )
    with pytest.raises(hr.CursorError, match="other data.*fingerprint"):
        second.load_state_dict(first.state_dict())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", 1),
        ("shuffle", "blocks"),
        ("lanes", 2),
        ("window_rows", 5),
        ("global_batch_size", 4),
    ],
)
def test_a_cursor_of_another_order_names_the_option(table, name, value):
    options = {"global_batch_size": 16, "shuffle": "window"}
    state = state_after(hr.Loader(table, **options), 1)
    with pytest.raises(hr.CursorError, match=f"saved with {name}="):
        hr.Loader(table, **options | {name: value}).load_state_dict(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version 99.*upgrade"),
        ({"epoch": -1}, "'epoch' must be a whole number"),
        ({"position": "eight"}, "'position' must be a whole number"),
        ({"position": 9}, "no step.*position 9"),
        ({"position": 800}, "no step.*position 800"),
        ({"shuffle": "random"}, "unknown shuffle 'random'"),
        ({"seed": object()}, "not one of state_dict"),
    ],
)
def test_a_damaged_cursor_is_refused_and_leaves_the_loader_as_it_was(table, change, message):
    loader = hr.Loader(table, batch_size=8)
    state = state_after(loader, 2)
    with pytest.raises(hr.CursorError, match=message):
        loader.load_state_dict(state | change)
    assert loader.state_dict() == state


@pytest.mark.parametrize("state", [None, "{}", [], {}, {"loader": {}}])
def test_what_is_no_cursor_is_refused(table, state):
    with pytest.raises(hr.CursorError, match="state_dict"):
        hr.Loader(table, batch_size=8).load_state_dict(state)
