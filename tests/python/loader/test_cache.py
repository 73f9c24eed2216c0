"""The host cache: what is shared, and what must not be."""

import os

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import join, read_all
from processes import cache_entries
from sample_files import ROWS, parquet_dataset, photo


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


def rows_read(dataset):
    with hr.Loader(dataset, batch_size=50) as loader:
        list(loader)
        return loader.stats()["rows_read"]


def test_images_cached_before_or_after_decoding_are_read_once_and_cropped_afresh(photos):
    crop = image.RandomCrop(30)
    for stored in (photos.cache(), photos.decode_image("image").cache()):
        dataset = stored.decode_image("image", crop)
        assert [rows_read(dataset), rows_read(dataset)] == [len(photos), 0]
        cached = hr.Loader(dataset, batch_size=5, shuffle=True)
        plain = hr.Loader(photos.decode_image("image", crop), batch_size=5, shuffle=True)
        for _ in range(2):
            np.testing.assert_equal(join(cached), join(plain))


def test_a_replaced_image_is_not_served_from_the_cache(tmp_path):
    (tmp_path / "ant").mkdir()
    for seed in range(2):
        photo(20, 20, seed).save(tmp_path / "ant" / "0.png")
        found = read_all(hr.read_images(tmp_path).decode_image("image").cache())["image"][0]
        np.testing.assert_equal(found, np.asarray(photo(20, 20, seed)).transpose(2, 0, 1))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="emptied"),
        pytest.param(lambda content: content[:20], id="cut in the header"),
        pytest.param(lambda content: content[:-1], id="cut at the end"),
        pytest.param(lambda content: content + b"more", id="extended"),
        pytest.param(lambda content: bytes(len(content)), id="zeroed"),
    ],
)
def test_a_damaged_entry_is_rebuilt(table, damage):
    rows_read(table.cache())
    (entry,) = cache_entries()
    damaged = damage(entry.read_bytes())
    entry.unlink()
    entry.write_bytes(damaged)
    assert [rows_read(table.cache()), rows_read(table.cache())] == [ROWS, 0]
    np.testing.assert_equal(read_all(table.cache()), read_all(table))


def test_damaged_lengths_within_an_entry_are_an_error_with_a_remedy(table_folder, run_python):
    rows_read(hr.read_parquet(table_folder).cache())
    (entry,) = cache_entries()
    with entry.open("r+b") as file:
        file.seek(entry.read_bytes().index(b"row 50") - 4)
        file.write(b"\xff\xff\xff\x0f")
    program = """
        try:
            list(hr.Loader(hr.read_parquet(sys.argv[1]).cache(), batch_size=50))
        except hr.Error as error:
            print(error)
    """
    assert "headrace cache clear" in run_python(program, table_folder)


def test_a_running_loader_outlives_the_removal_of_its_entry(table):
    loader = hr.Loader(table.cache(), batch_size=10)
    before = join(loader)
    cache_entries().pop().unlink()
    np.testing.assert_equal(join(loader), before)


def test_only_its_owner_can_read_the_cache(table, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "new"))
    mask = os.umask(0)
    try:
        rows_read(table.cache())
    finally:
        os.umask(mask)
    modes = [path.stat().st_mode & 0o777 for path in (tmp_path / "new", *cache_entries())]
    assert modes == [0o700, 0o600]
