"""What a batch holds, and who owns its memory."""

import gc

import numpy as np
import pytest
import torch

import headrace as hr
from passes import join, read_all
from sample_files import ROWS


def test_a_batch_maps_names_to_columns_and_knows_its_rows(table):
    batch = next(iter(hr.Loader(table, batch_size=3)))
    assert list(batch) == ["id", "half", "name"]
    assert (batch.ids.dtype, batch.ids.tolist()) == (np.int64, [0, 1, 2])
    assert (batch.rows, batch.global_rows) == (3, 3)
    assert batch["name"] == ["row 0", "row 1", "row 2"]


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_held_views_outlive_later_batches_and_the_loader(table, output):
    loader = hr.Loader(table, batch_size=4, prefetch=1, shuffle=True, output=output)
    held = [(batch["id"][1:], batch.ids[1:].tolist()) for batch in loader]
    for _ in range(3):
        for batch in loader:
            batch["id"][:] = -1
    loader.close()
    del loader
    gc.collect()
    assert [view.tolist() for view, _ in held] == [expected for _, expected in held]


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_writing_to_a_batch_does_not_reach_the_cache(table, shuffle, output):
    dataset = table.cache()
    loader = hr.Loader(dataset, batch_size=ROWS, shuffle=shuffle, output=output)
    for batch in loader:
        batch["id"][:] = -1
        batch.ids[:] = -1
    assert sorted(join(loader)["id"]) == list(range(ROWS))
    assert read_all(dataset)["id"].tolist() == list(range(ROWS))


def test_buffers_of_dropped_batches_are_used_again(table):
    loader = hr.Loader(table.select("id"), batch_size=10, prefetch=2, drop_last=True)
    addresses = {batch["id"].ctypes.data for _ in range(20) for batch in loader}
    assert len(addresses) < 30


def test_torch_output_has_the_same_values_in_memory_that_torch_does_not_own(table):
    batch = next(iter(hr.Loader(table, batch_size=3, output="torch")))
    torch.testing.assert_close(batch["half"], torch.arange(3, dtype=torch.float64) / 2)
    torch.testing.assert_close(batch.ids, torch.arange(3))
    assert batch["name"] == ["row 0", "row 1", "row 2"]
    assert not batch["half"].untyped_storage().resizable()


def test_numpy_output_is_contiguous_in_memory_that_numpy_does_not_own(table):
    flags = next(iter(hr.Loader(table.stack("x", ["id", "id"]), batch_size=3)))["x"].flags
    assert (flags.owndata, flags.c_contiguous, flags.aligned) == (False, True, True)


def test_images_of_differing_sizes_come_as_a_list_of_tensors(photos):
    batch = next(iter(hr.Loader(photos.decode_image("image"), batch_size=2, output="torch")))
    assert {type(picture) for picture in batch["image"]} == {torch.Tensor}
    assert batch["image"][0].shape == (3, 70, 171)


def test_a_device_implies_torch(table):
    assert next(iter(hr.Loader(table, batch_size=3, device="meta")))["id"].is_meta


def test_collate_replaces_each_batch_with_its_result(table):
    loader = hr.Loader(table, batch_size=50, collate=lambda batch: (batch.rows, batch["name"][0]))
    assert list(loader) == [(50, "row 0"), (50, "row 50"), (1, "row 100")]


def test_stats_count_what_was_given(table):
    loader = hr.Loader(table, batch_size=10, shuffle=True, threads=2, prefetch=3)
    assert loader.stats()["batches"] == 0
    for _ in range(2):
        list(loader)
    stats = loader.stats()
    assert (stats["batches"], stats["rows"], stats["rows_read"]) == (22, 2 * ROWS, ROWS)
    assert (stats["threads"], stats["prefetch"], stats["skipped_ids"]) == (2, 3, [])
    assert stats["wait_seconds"] >= stats["startup_seconds"] > 0
