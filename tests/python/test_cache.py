"""The host cache: what is shared, and what must not be."""

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import join, read_all
from sample_files import ROWS, parquet_dataset


def test_a_second_global_shuffle_reads_no_file(table):
    counts = []
    for seed in range(2):
        loader = hr.Loader(table, batch_size=50, shuffle=True, seed=seed)
        list(loader)
        counts.append(loader.stats()["rows_read"])
    assert counts == [ROWS, 0]


def test_rewritten_files_are_not_served_from_the_cache(tmp_path):
    for value in (1, 2):
        assert read_all(parquet_dataset(tmp_path, {"a": [value]}).cache())["a"] == [value]


def test_plans_that_differ_only_in_the_middle_do_not_share_rows(table):
    direct, rounded = table, table.cast("half", "int8").cast("half", "float64")
    assert [read_all(plan.cache())["half"][3] for plan in (direct, rounded)] == [1.5, 1]
    stacks = [table.stack("x", names, "float32") for names in (["id", "half"], ["half", "id"])]
    assert [read_all(plan.cache())["x"][2].tolist() for plan in stacks] == [[2, 1], [1, 2]]


def test_cache_after_a_random_transform_warns_and_freezes_the_first_epoch(photos):
    dataset = photos.decode_image("image", image.RandomResizedCrop(8))
    with pytest.warns(UserWarning, match="freezes epoch 0"):
        frozen = dataset.cache()
    for seed in range(2):
        loader = hr.Loader(frozen, batch_size=5, seed=seed)
        for _ in range(2):
            np.testing.assert_equal(join(loader), read_all(dataset, seed=seed))


def test_caching_decoded_images_changes_no_later_crop(photos):
    crop = image.RandomCrop(30)
    cached = photos.decode_image("image").cache().decode_image("image", crop)
    np.testing.assert_equal(read_all(cached), read_all(photos.decode_image("image", crop)))


def test_an_unusable_cache_folder_is_a_warning(table, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="HEADRACE_CACHE_DIR"):
        assert sorted(read_all(table, shuffle=True)["id"]) == list(range(ROWS))
