"""An order that does not mix the data, or that repeats in each epoch, is named. No other is."""

import itertools
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import ids

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SORTED = np.arange(4096) // 32


def labelled(tmp_path, labels, group_rows=512):
    table = pa.table({"id": np.arange(len(labels)), "label": labels})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=group_rows)
    return hr.read_parquet(tmp_path / "a.parquet")


def labels_in_a_batch(dataset, **options):
    loader = hr.Loader(dataset, batch_size=32, rank=0, world_size=4, **options)
    return np.mean([len(set(batch["label"])) for batch in loader])


@pytest.mark.parametrize("labels", [SORTED, SORTED.astype(str)], ids=["numbers", "texts"])
def test_a_window_that_leaves_classes_apart_is_named_with_remedies_that_help(tmp_path, labels):
    dataset = labelled(tmp_path, labels, group_rows=32)
    with pytest.warns(
        UserWarning, match="sorted by 'label'.*shuffle='global', or lanes=128"
    ) as said:
        assert labels_in_a_batch(dataset, shuffle="window", window_rows=16) == 4
    assert len(said) == 1
    assert labels_in_a_batch(dataset, shuffle="global") > 25
    assert labels_in_a_batch(dataset, shuffle="window", lanes=128, window_rows=4) > 25


def test_more_lanes_are_not_advised_for_a_few_large_blocks(tmp_path):
    with pytest.warns(UserWarning, match="shuffle='global', or write"):
        labels_in_a_batch(labelled(tmp_path, SORTED), shuffle="window", window_rows=16)


@pytest.mark.parametrize(
    "labels",
    [
        np.random.default_rng(0).permutation(SORTED),
        np.random.default_rng(0).random(4096) < 0.005,
        np.zeros(4096, int),
    ],
    ids=["written shuffled", "rare", "constant"],
)
def test_a_small_window_is_enough_for_mixed_files(tmp_path, labels):
    dataset = labelled(tmp_path, labels)
    assert len(ids(hr.Loader(dataset, batch_size=32, shuffle="window", window_rows=16))) == 4096


@pytest.fixture
def rows():
    return hr.from_numpy({"x": np.arange(80)})


@pytest.mark.parametrize(("steps", "seed"), [(None, 7), (20, 8)])
def test_a_loader_that_is_made_for_each_epoch_is_named_once(table_folder, steps, seed):
    def epoch():
        loader = hr.Loader(hr.read_parquet(table_folder), batch_size=2, shuffle=True, seed=seed)
        return ids(itertools.islice(loader, steps))

    with pytest.warns(UserWarning, match=f"seed {seed}, so every pass has the same order") as said:
        orders = [epoch() for _ in range(6)]
    assert len(said) == 1
    assert orders[0] == orders[5]


def shuffled(rows, **options):
    return hr.Loader(rows, batch_size=4, **{"shuffle": True, **options})


def with_set_epoch(rows, number):
    (loader := shuffled(rows)).set_epoch(number % 1)
    return loader


def restored(rows, _):
    (loader := shuffled(rows)).load_state_dict(shuffled(rows).state_dict())
    return loader


def for_two_epochs(rows, _):
    return itertools.chain.from_iterable([shuffled(rows)] * 2)


@pytest.mark.parametrize(
    "make",
    [
        with_set_epoch,
        restored,
        for_two_epochs,
        lambda rows, number: shuffled(rows, seed=number),
        lambda rows, number: shuffled(rows, rank=number, world_size=4),
        lambda rows, number: shuffled(rows, threads=number + 1),
        lambda rows, _: shuffled(rows, shuffle=False),
        lambda rows, _: itertools.islice(shuffled(rows), 3),
        lambda _, number: shuffled(hr.from_numpy({"x": np.arange(80) + number})),
    ],
)
def test_loaders_that_mean_their_order_are_not_named(rows, make):
    assert all(ids(make(rows, number)) for number in range(4))


def test_loaders_side_by_side_or_from_other_lines_are_not_named(rows):
    loaders = [shuffled(rows) for _ in range(4)]
    assert len(list(zip(*loaders, strict=True))) == 20
    first = ids(shuffled(rows))
    assert ids(shuffled(rows)) == first
    assert ids(shuffled(rows)) == first


def test_each_scope_of_warning_filters_counts_anew(rows):
    for _ in range(3):
        with warnings.catch_warnings():
            assert len(ids(shuffled(rows))) == 80


def test_each_run_may_make_its_own_loader(rows):
    def train(_ctx):
        return len(ids(shuffled(rows)))

    assert [hr.fit(train, workers=0).value for _ in range(3)] == [80] * 3
