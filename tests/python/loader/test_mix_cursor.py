"""A mix's cursor, under the same mix and under others."""

import json

import numpy as np
import pytest

import headrace as hr
from mixes import assert_whole_passes, numbers, take

pytestmark = pytest.mark.filterwarnings("error")

SIZES = {"a": 23, "b": 7, "c": 50, "d": 2}


def loader_of(weights, state=None, rows=40, sizes=SIZES, **options):
    mixed = hr.mix({name: numbers(sizes[name]) for name in weights}, weights, rows=rows)
    loader = hr.Loader(mixed, **{"global_batch_size": 6, "shuffle": True} | options)
    if state is not None:
        loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


def test_it_resumes_at_every_step(shuffle):
    weights = {"a": 2, "b": 1, "c": 0.3}
    expected = take(loader_of(weights, shuffle=shuffle), 20)
    rows, state = [], None
    for _ in range(20):
        loader = loader_of(weights, state, shuffle=shuffle)
        rows += take(loader, 1)
        state = loader.state_dict()
    assert rows == expected
    taken = {source["name"]: source["taken"] for source in state["sources"]}
    assert taken == {name: sum(source == name for source, _ in rows) for name in weights}


@pytest.mark.parametrize("seed", range(5))
def test_no_source_repeats_or_skips_a_row_as_weights_sources_and_epochs_change(seed):
    random = np.random.default_rng(seed)
    rows, state = [], None
    for _ in range(30):
        names = ["a", *(name for name in "bcd" if random.random() < 0.6)]
        weights = {str(name): random.random() for name in random.permutation(names)}
        loader = loader_of(weights, state, rows=int(random.integers(5, 90)))
        rows += take(loader, int(random.integers(1, 9)))
        state = loader.state_dict()
    assert_whole_passes(rows, SIZES)
    for name in SIZES:
        own = [row for row in rows if row[0] == name]
        assert own == take(loader_of({name: 1}, global_batch_size=1), len(own))


def test_new_weights_hold_from_the_next_step():
    first = loader_of({"a": 1, "b": 1})
    take(first, 2)
    rows = take(loader_of({"a": 5, "b": 1}, first.state_dict()), 4)
    assert sum(source == "b" for source, _ in rows) == 4


def test_a_started_loader_takes_the_places_of_another_mix():
    other = loader_of({"a": 1, "b": 9})
    take(other, 3)
    started = loader_of({"a": 1, "b": 1})
    take(started, 3)
    started.load_state_dict(other.state_dict())
    assert take(started, 9) == take(loader_of({"a": 1, "b": 1}, other.state_dict()), 9)


def test_going_back_to_before_a_change_starts_the_mix_afresh():
    old = loader_of({"a": 1})
    take(old, 17)
    new = loader_of({"a": 1, "b": 1}, old.state_dict())
    take(new, 1)
    new.set_epoch(0)
    assert take(new, 5) == take(loader_of({"a": 1, "b": 1}), 5)


def test_a_far_position_is_reached_without_the_steps_before_it():
    state = loader_of({"a": 3, "b": 1}, rows=10**12).state_dict()
    state["position"] = 6 * 10**10
    state["sources"][0]["taken"], state["sources"][1]["taken"] = 45 * 10**9, 15 * 10**9
    loader = loader_of({"a": 3, "b": 1}, state, rows=10**12)
    take(loader, 2)
    taken = [source["taken"] for source in loader.state_dict()["sources"]]
    assert taken == [45 * 10**9 + 9, 15 * 10**9 + 3]


def test_arrays_of_one_shape_are_told_apart_by_their_values():
    a, b, c = (numbers(9, first) for first in (0, 10, 20))
    loader = hr.Loader(hr.mix([a, b, c]), batch_size=6)
    take(loader, 1)
    with pytest.raises(hr.CursorError, match="the source '0' had other"):
        hr.Loader(hr.mix([b, c]), batch_size=6).load_state_dict(loader.state_dict())
    turned = hr.Loader(hr.mix({2: c, 1: b, 0: a}), batch_size=6)
    turned.load_state_dict(loader.state_dict())
    assert turned.state_dict()["position"] == 6


def test_a_source_under_a_new_name_gets_a_warning():
    loader = loader_of({"a": 1, "b": 1})
    take(loader, 1)
    with pytest.warns(UserWarning, match="'e' starts at its first pass.*the cursor's 'b'"):
        loader_of({"a": 1, "e": 1}, loader.state_dict(), sizes={"a": 23, "e": 7})


def test_a_cursor_of_other_data_is_refused():
    loader = loader_of({"a": 1, "b": 1})
    take(loader, 1)
    state = loader.state_dict()
    with pytest.raises(hr.CursorError, match="the source 'b' had other files, values or rows"):
        loader_of({"a": 1, "b": 1}, state, sizes={"a": 23, "b": 8})
    with pytest.raises(hr.CursorError, match="none of its sources"):
        loader_of({"c": 1}, state)
    with pytest.raises(hr.CursorError, match="seed=0"):
        loader_of({"a": 1}, state, seed=1)
    with pytest.raises(hr.CursorError, match="that was a mix"):
        hr.Loader(numbers(40), batch_size=6).load_state_dict(state)


@pytest.mark.parametrize(
    "damage",
    [
        {"stages": []},
        {"stages": [3]},
        {"stages": [0, 4]},
        {"sources": [1]},
        {"rows": 0, "position": 0},
        {"epoch": 2**61},
    ],
)
def test_a_damaged_cursor_is_refused(damage):
    with pytest.raises(hr.CursorError):
        loader_of({"a": 1}, loader_of({"a": 1}).state_dict() | damage)
