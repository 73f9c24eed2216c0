"""Which rows a step holds: the four shuffles, and their division among ranks."""

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import ids, join, joint_steps, ranks, read_all, steps
from sample_files import ROWS, parquet_dataset

AUGMENT = (image.RandomResizedCrop(12), image.RandomHorizontalFlip(), image.Normalize(0.5, 0.25))


def test_each_epoch_holds_every_row_once_with_its_own_values(table, shuffle):
    loader = hr.Loader(table, batch_size=8, shuffle=shuffle)
    for _ in range(3):
        batches = list(loader)
        order = [row for batch in batches for row in batch.ids.tolist()]
        columns = join(batches)
        assert sorted(order) == list(range(ROWS))
        assert columns["id"].tolist() == order
        assert columns["half"].tolist() == [row / 2 for row in order]
        assert columns["name"] == [f"row {row}" for row in order]


def test_the_default_is_file_order_and_true_means_global(table):
    assert ids(hr.Loader(table, batch_size=8)) == list(range(ROWS))
    assert ids(hr.Loader(table, batch_size=8, shuffle=False)) == list(range(ROWS))
    assert ids(hr.Loader(table, batch_size=8, shuffle=True)) == ids(
        hr.Loader(table, batch_size=8, shuffle="global")
    )


@pytest.mark.parametrize("shuffle", ["blocks", "window", "global"])
def test_each_pair_of_seed_and_epoch_has_its_own_order(table, shuffle):
    loaders = [hr.Loader(table, batch_size=8, shuffle=shuffle, seed=seed) for seed in range(3)]
    assert len({tuple(ids(loader)) for loader in loaders for _ in range(3)}) == 9


def test_blocks_keeps_each_row_group_whole_and_in_order(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": np.arange(120)}, row_group_size=10)
    groups = np.reshape(ids(hr.Loader(dataset, batch_size=7, shuffle="blocks")), (12, 10))
    assert sorted(groups.tolist()) == np.arange(120).reshape(12, 10).tolist()


def test_window_permutes_rows_only_within_each_window_of_a_lane(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": np.arange(120)})
    loader = hr.Loader(dataset, batch_size=12, shuffle="window", lanes=3, window_rows=8)
    lanes = np.reshape(ids(loader), (10, 3, 4)).transpose(1, 0, 2)
    windows = lanes.reshape(15, 8)
    assert np.sort(windows).ravel().tolist() == list(range(120))
    assert windows.ravel().tolist() != list(range(120))


def test_class_sorted_rows_give_batches_like_uniform_draws(tmp_path):
    dataset = parquet_dataset(tmp_path, {"label": np.arange(20_000) // 2000}, row_group_size=1000)
    loader = hr.Loader(dataset, batch_size=200, shuffle="global")
    counts = np.array([np.bincount(batch["label"], minlength=10) for batch in loader])
    freedom = 99 * 9
    assert abs(((counts - 20) ** 2 / 20).sum() - freedom) < 4 * np.sqrt(2 * freedom)


@pytest.mark.filterwarnings("ignore:.*lanes")
@pytest.mark.parametrize("world_size", range(1, 8))
def test_steps_hold_the_same_rows_at_every_world_size(table, shuffle, world_size):
    options = {"global_batch_size": 11, "shuffle": shuffle, "seed": 3}
    alone, loaders = hr.Loader(table, **options), ranks(table, world_size, **options)
    for _ in range(2):
        assert joint_steps(loaders) == steps(alone)


@pytest.mark.filterwarnings("ignore:.*lanes")
@pytest.mark.parametrize("world_size", range(1, 8))
def test_steps_hold_the_same_pixels_at_every_world_size(photos, shuffle, world_size):
    dataset = photos.decode_image("image", *AUGMENT)
    options = {"global_batch_size": 11, "shuffle": shuffle}
    slices = zip(*ranks(dataset, world_size, **options), strict=True)
    for whole, parts in zip(hr.Loader(dataset, **options), slices, strict=True):
        np.testing.assert_array_equal(join(parts)["image"], whole["image"])


@pytest.mark.parametrize("world_size", range(2, 8))
def test_slices_differ_by_at_most_one_row_and_add_up_to_the_step(table, world_size):
    loaders = ranks(table, world_size, global_batch_size=11)
    assert {len(loader) for loader in loaders} == {10}
    for step, expected in zip(zip(*loaders, strict=True), [11] * 9 + [2], strict=True):
        rows = [batch.rows for batch in step]
        assert max(rows) - min(rows) <= 1
        assert {batch.global_rows for batch in step} == {sum(rows)} == {expected}


def test_an_empty_slice_keeps_its_columns_dtypes_and_shapes(table):
    dataset = table.stack("x", ["id", "half"], "float32")
    last = [list(loader)[-1] for loader in ranks(dataset, 3, global_batch_size=50)]
    assert sorted(batch.rows for batch in last) == [0, 0, 1]
    for batch in last:
        assert (batch["x"].shape, batch["x"].dtype) == ((batch.rows, 2), np.float32)
        assert len(batch["name"]) == len(batch.ids) == batch.rows


def test_drop_last_leaves_out_only_the_short_step(table, shuffle):
    whole = hr.Loader(table, batch_size=8, shuffle=shuffle)
    dropping = hr.Loader(table, batch_size=8, shuffle=shuffle, drop_last=True)
    assert (len(whole), len(dropping)) == (13, 12)
    for _ in range(2):
        assert steps(dropping) == steps(whole)[:-1]
    assert ids(hr.Loader(table, batch_size=ROWS, drop_last=True)) == list(range(ROWS))


@pytest.mark.parametrize(
    "resources",
    [{"threads": 1, "prefetch": 0}, {"threads": 5, "prefetch": 9}, {"memory": "32MiB"}],
    ids=str,
)
def test_resources_do_not_change_rows_or_pixels(photos, resources):
    dataset = photos.decode_image("image", *AUGMENT)
    np.testing.assert_equal(
        read_all(dataset, 5, shuffle=True, **resources), read_all(dataset, 5, shuffle=True)
    )


def test_a_rows_augmentation_depends_on_seed_and_epoch_but_not_on_its_position(photos):
    dataset = photos.decode_image("image", *AUGMENT)
    loader = hr.Loader(dataset, batch_size=17)
    [first], [second] = list(loader), list(loader)
    [shuffled] = hr.Loader(dataset, batch_size=17, shuffle=True)
    np.testing.assert_array_equal(shuffled["image"], first["image"][shuffled.ids])
    for other in (second["image"], read_all(dataset, seed=1)["image"]):
        assert (other != first["image"]).any(axis=(1, 2, 3)).all()
