"""`group_by_length`: steps of rows of like length, which are still a function of the position."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from numbered_rows import state_after
from passes import ids, joint_steps, ranks, steps

pytestmark = pytest.mark.filterwarnings("error")

LENGTHS = np.random.default_rng(0).lognormal(3, 1, 5003).astype(int) + 1
GROUPED = {"group_by_length": "tokens", "global_batch_size": 8, "shuffle": True}


def documents(lengths=LENGTHS):
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    tokens = pa.LargeListArray.from_arrays(offsets, np.ones(offsets[-1], np.int16))
    texts = ["x" * length for length in lengths]
    return hr.from_arrow(pa.table({"tokens": tokens, "text": texts, "length": lengths}))


def test_an_epoch_has_every_row_once_and_little_padding(shuffle):
    padded = documents().pad("tokens", "longest")
    batches = list(hr.Loader(padded, **GROUPED | {"shuffle": shuffle}))
    assert sorted(np.concatenate([batch.ids for batch in batches])) == list(range(5003))
    assert all(np.array_equal(batch["tokens"].sum(1), LENGTHS[batch.ids]) for batch in batches)
    assert LENGTHS.sum() / sum(batch["tokens"].size for batch in batches) > 0.9


def test_long_and_short_steps_come_in_a_new_random_order_each_epoch():
    loader = hr.Loader(documents(), **GROUPED)
    first, second = steps(loader), steps(loader)
    widths = [LENGTHS[step].max() for step in first]
    assert abs(np.corrcoef(widths[:-1], widths[1:])[0, 1]) < 0.15
    assert len(set(map(frozenset, first)) & set(map(frozenset, second))) < 5


def test_texts_and_lengths_give_the_order_of_lists():
    expected = ids(hr.Loader(documents(), **GROUPED))
    for column in ("text", "length"):
        assert ids(hr.Loader(documents(), **GROUPED | {"group_by_length": column})) == expected


def test_it_resumes_on_other_ranks(shuffle):
    options = GROUPED | {"shuffle": shuffle}
    loaders = ranks(documents(), 3, **options)
    state = state_after(documents(), 301, **options)
    for loader in loaders:
        loader.load_state_dict(state)
    assert joint_steps(loaders) == steps(hr.Loader(documents(), **options))[301:]


def test_drop_last_does_not_always_drop_the_shortest_or_longest_rows():
    loader = hr.Loader(documents(LENGTHS[:23]), drop_last=True, **GROUPED)
    assert len({row for _ in range(20) for row in ids(loader)}) == 23


def test_the_groups_follow_a_ramp():
    options = GROUPED | {"global_batch_size": [(0, 2), (801, 8)]}
    loader = hr.Loader(documents(), **options)
    epoch = steps(loader)
    assert sorted(row for step in epoch for row in step) == list(range(5003))
    assert LENGTHS.sum() / sum(len(step) * LENGTHS[step].max() for step in epoch) > 0.9
    plain = hr.Loader(documents(), **GROUPED)
    plain.set_epoch(1)
    assert steps(loader) == steps(plain)
    loader.load_state_dict(state_after(documents(), 300, **options))
    assert steps(loader) == epoch[300:]


def test_a_size_that_is_set_within_an_epoch_keeps_every_row_once_and_warns():
    loader = hr.Loader(documents(), **GROUPED)
    batches = iter(loader)
    first = next(batches).ids.tolist()
    loader.set_global_batch_size(20)
    with pytest.warns(UserWarning, match="grouped this epoch for steps of 8"):
        assert sorted(first + ids(batches)) == list(range(5003))


def test_a_long_epoch_is_cut_into_groups():
    lengths = np.random.default_rng(1).permutation(20_001)
    options = {"group_by_length": "x", "global_batch_size": 2}
    order = np.array(ids(hr.Loader(hr.from_numpy(x=lengths), **options)))
    for first, end in [(0, 6668), (6668, 13_336), (13_336, 20_000), (20_000, 20_001)]:
        assert order[first:end].tolist() == sorted(range(first, end), key=lambda i: -lengths[i])


def test_a_small_dataset_gets_other_steps_in_each_epoch():
    loader = hr.Loader(documents(np.arange(1000, 1400)), **GROUPED)
    assert len(set(map(frozenset, steps(loader))) & set(map(frozenset, steps(loader)))) < 3


def test_a_cursor_of_other_lengths_or_another_grouping_is_refused():
    def doubled(times):
        function = lambda row: {"tokens": row["length"] ** times % 50}  # noqa: E731
        return documents(LENGTHS[:100]).select("length").map(function, processes=0)

    state = state_after(doubled(1), 2, **GROUPED)
    with pytest.raises(hr.CursorError, match="had other lengths"):
        hr.Loader(doubled(2), **GROUPED).load_state_dict(state)
    with pytest.raises(hr.CursorError, match="pass group_by_length='tokens'"):
        hr.Loader(doubled(1), **GROUPED | {"group_by_length": None}).load_state_dict(state)


def test_rows_of_a_fixed_length_are_refused():
    with pytest.raises(hr.ArgumentError, match="pad it to 'longest'"):
        hr.Loader(documents().pad("tokens", 9999), **GROUPED)
