"""A global batch that changes in the middle of an epoch."""

import pickle

import numpy as np
import pytest

import headrace as hr
from mixes import numbers
from numbered_rows import checked_steps, state_after, write_numbered
from passes import ids, steps

pytestmark = pytest.mark.filterwarnings("error", "ignore:reads are amplified")

RAMP = [(0, 4), (10, 7), (30, 16), (130, 5)]


def sizes(loader):
    return [len(step) for step in steps(loader)]


def test_a_step_has_the_size_that_holds_at_its_first_position():
    loader = hr.Loader(numbers(100), global_batch_size=RAMP)
    assert len(loader) == 11
    batches = list(loader)
    assert len(loader) == 16
    assert [batch.rows for batch in batches] == [4] * 3 + [7] * 3 + [16] * 4 + [3]
    assert [batch.step for batch in batches] == list(range(11))
    assert sizes(loader) == [16] * 2 + [5] * 13 + [3]


def test_drop_last_goes_by_the_size_of_the_last_step():
    loader = hr.Loader(numbers(40), global_batch_size=RAMP, drop_last=True)
    assert len(loader) == 6
    assert (sizes(loader), sizes(loader)) == ([4] * 3 + [7] * 3, [16] * 2)


@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": "none"},
        {"shuffle": "window", "lanes": 3, "window_rows": 8},
        {"shuffle": "global"},
        {"shuffle": "global", "buckets": 5},
    ],
)
def test_each_step_has_its_positions_under_every_strategy(tmp_path, options, world_size):
    dataset = write_numbered(tmp_path, 203, row_group_size=20)
    single = hr.Loader(dataset, global_batch_size=1, **options)
    loaders = [
        hr.Loader(dataset, global_batch_size=RAMP, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    for _ in range(2):
        order = ids(single)
        for slices in zip(*map(checked_steps, loaders), strict=True):
            step = [row for part in slices for row in part]
            assert sorted(step) == sorted(order[: len(step)])
            order = order[len(step) :]
        assert order == []


def test_a_ramp_resumes_at_every_step():
    options = {"global_batch_size": RAMP, "shuffle": True}
    expected = steps(hr.Loader(numbers(100), **options))
    for done in range(11):
        loader = hr.Loader(numbers(100), **options)
        loader.load_state_dict(state_after(numbers(100), done, **options))
        assert [(it.step, it.ids.tolist()) for it in loader] == list(enumerate(expected))[done:]


def test_a_size_that_is_set_holds_from_the_next_step_and_stays_in_the_cursor():
    loader = hr.Loader(numbers(50), global_batch_size=4)
    batches = iter(loader)
    next(batches)
    loader.global_batch_size = 9
    resumed = hr.Loader(numbers(50), global_batch_size=4)
    resumed.load_state_dict(loader.state_dict())
    expected = [part.tolist() for part in np.split(np.arange(4, 50), range(9, 46, 9))]
    assert steps(batches) == steps(pickle.loads(pickle.dumps(resumed))) == expected
    assert (len(loader), sizes(loader)) == (6, [9] * 5 + [5])
    other = hr.Loader(numbers(50), global_batch_size=25)
    other.load_state_dict(loader.state_dict())
    assert sizes(other) == [25, 25]


def test_a_cursor_takes_another_size_only_from_a_ramp():
    state = state_after(numbers(20), 1, global_batch_size=4)
    with pytest.raises(hr.CursorError, match=r"global_batch_size=\[\(0, 6\)\]"):
        hr.Loader(numbers(20), global_batch_size=6).load_state_dict(state)
    loader = hr.Loader(numbers(20), global_batch_size=[(0, 6)])
    loader.load_state_dict(state)
    assert (state["version"], loader.state_dict()["version"]) == (1, 2)
    assert ids(loader) == list(range(4, 20))


@pytest.mark.parametrize("ramp", [[], [4, 8], {0: 4}, [(1, 4)], [(0, 4), (0, 8)], [(0, 0)]])
def test_a_ramp_must_start_at_zero_and_rise(ramp):
    with pytest.raises(hr.ArgumentError):
        hr.Loader(numbers(20), global_batch_size=ramp)
