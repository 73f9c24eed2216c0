"""The global shuffle on disk gives what the one in memory gives."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from headrace import image
from numbered_rows import (
    advised_memory,
    assert_steps_as_in_memory,
    checked_steps,
    state_after,
    write_numbered,
)
from passes import join
from sample_files import parquet_dataset

ORDER = {"shuffle": "global", "seed": 3, "global_batch_size": 37}


@pytest.fixture(scope="module", params=["fixed", "ragged"])
def rows(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    return write_numbered(folder, 1003, text=request.param == "ragged", files=3, row_group_size=90)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """32 MB."""
    folder = tmp_path_factory.mktemp("large")
    return write_numbered(folder, 40_000, width=100, row_group_size=1000, use_dictionary=False)


@pytest.mark.parametrize("buckets", [1, 2, 7, 100, 1003, 5000])
def test_any_number_of_buckets_gives_the_same_steps(rows, buckets):
    assert_steps_as_in_memory(rows, "scatter", ORDER, buckets=buckets)


@pytest.mark.parametrize(("threads", "prefetch", "ahead"), [(1, 0, 0), (2, 1, 1), (5, 100, 3)])
def test_threads_and_working_ahead_change_no_step(rows, threads, prefetch, ahead):
    resources = {"threads": threads, "prefetch": prefetch, "epochs_ahead": ahead}
    assert_steps_as_in_memory(rows, "scatter", ORDER, buckets=9, **resources)


@pytest.mark.parametrize("world_size", range(1, 8))
@pytest.mark.parametrize("steps_before", [0, 11, 27])
def test_every_rank_starts_or_resumes_at_any_world_size(rows, world_size, steps_before):
    state = state_after(rows, steps_before, **ORDER, buckets=4, rank=1, world_size=2)
    for rank in range(world_size):
        order = {**ORDER, "rank": rank, "world_size": world_size}
        assert_steps_as_in_memory(rows, "scatter", order, state=state, buckets=9)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("batch", [2, 1000])
def test_ranks_with_empty_slices_take_every_step(rows, batch, drop_last):
    order = {**ORDER, "global_batch_size": batch, "drop_last": drop_last, "world_size": 5}
    for rank in (0, 4):
        assert_steps_as_in_memory(rows, "scatter", {**order, "rank": rank}, buckets=9)


def test_an_abandoned_resume_starts_again_with_the_buckets_that_it_skipped(rows):
    loader = hr.Loader(rows, **ORDER, buckets=9)
    loader.load_state_dict(state_after(rows, 20, **ORDER))
    next(iter(loader))
    with pytest.warns(UserWarning, match="again from the top"):
        assert checked_steps(loader) == checked_steps(hr.Loader(rows, **ORDER))


def test_random_transforms_of_encoded_images_draw_as_in_memory(photo_folder, tmp_path):
    files = [path.read_bytes() for path in sorted(photo_folder.glob("*/*"))]
    dataset = parquet_dataset(tmp_path, {"image": pa.array(files)}).decode_image(
        "image", image.RandomResizedCrop(16), image.RandomHorizontalFlip()
    )
    disk, memory = (hr.Loader(dataset, batch_size=5, shuffle=True, buckets=n) for n in (3, None))
    for _ in range(3):
        np.testing.assert_equal(join(disk), join(memory))
    assert (disk.stats()["strategy"], memory.stats()["strategy"]) == ("scatter", "row store")


def test_a_budget_smaller_than_the_rows_puts_the_shuffle_on_disk(large):
    order = {**ORDER, "global_batch_size": 500}
    assert_steps_as_in_memory(large, "scatter", order, memory="16MiB")


@pytest.mark.parametrize("buckets", [None, 1, 2000])
def test_the_budget_that_the_error_advises_is_enough(large, buckets):
    options = {"shuffle": True, "batch_size": 500, "buckets": buckets}
    loader = hr.Loader(large, memory=advised_memory(large, **options), **options)
    assert sum(map(len, checked_steps(loader))) == len(large)


def test_a_file_that_is_lost_between_epochs_is_named(tmp_path):
    dataset = write_numbered(tmp_path, 500, files=5)
    loader = hr.Loader(dataset, **ORDER, buckets=3, epochs_ahead=0, prefetch=0)
    next(batches := iter(loader))
    (tmp_path / "00002.parquet").unlink()
    list(batches)
    with pytest.raises(hr.Error, match="00002.parquet"):
        list(loader)
