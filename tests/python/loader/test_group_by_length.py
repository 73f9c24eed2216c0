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


def test_a_ramp_keeps_every_row_once_and_regroups_in_the_next_epoch():
    loader = hr.Loader(documents(), **GROUPED | {"global_batch_size": [(0, 8), (100, 20)]})
    assert sorted(ids(loader)) == list(range(5003))
    plain = hr.Loader(documents(), **GROUPED | {"global_batch_size": 20})
    plain.set_epoch(1)
    assert steps(loader) == steps(plain)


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
