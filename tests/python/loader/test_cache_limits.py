"""The host cache within its size limit, the memory budget and its disk."""

import os

import pytest

import headrace as hr
from numbered_rows import assert_steps_as_in_memory, checked_steps, write_numbered
from processes import cache_entries, cache_folder, run_on_small_disk


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Three cached datasets, and a cache with room for two."""
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "2500KiB")
    return [write_numbered(tmp_path / name, 1000, width=127).cache() for name in "abc"]


def is_decoded(dataset):
    with hr.Loader(dataset, batch_size=500) as loader:
        checked_steps(loader)
        return loader.stats()["rows_read"] > 0


def test_the_entry_that_was_used_longest_ago_goes_first(tables):
    a, b, c = tables
    assert [is_decoded(a), is_decoded(b)] == [True, True]
    for entry in cache_entries():  # File times are coarser than these steps.
        os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert [is_decoded(table) for table in (a, c, a, b)] == [False, True, False, True]
    assert len(cache_entries()) == 2


def test_an_entry_in_use_is_not_evicted(tables):
    a, b, c = tables
    with hr.Loader(a, batch_size=10) as holder:
        next(iter(holder))
        assert [is_decoded(table) for table in (b, c, a)] == [True, True, False]


def test_a_cache_full_of_entries_in_use_is_a_warning(tables):
    holders = [hr.Loader(table, batch_size=10) for table in tables[:2]]
    for holder in holders:
        next(iter(holder))
    with pytest.warns(UserWarning, match="own copy.*HEADRACE_CACHE_SIZE"):
        assert is_decoded(tables[2])


def test_files_that_the_cache_did_not_write_stay(tables):
    names = ("notes.txt", "model.hrcache", "a" * 32 + ".hrcache", "b" * 32)
    for name in names:
        (cache_folder() / name).write_bytes(bytes(1 << 20))
    assert all(is_decoded(table) for table in tables)
    assert all((cache_folder() / name).read_bytes() == bytes(1 << 20) for name in names)


def test_a_limit_that_is_no_size_is_named(tables, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "plenty")
    with pytest.raises(hr.ArgumentError, match="HEADRACE_CACHE_SIZE"):
        is_decoded(tables[0])


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("width", [100, 1000])
def test_a_store_larger_than_the_budget_is_decoded_once(tmp_path, width, text):
    pages = {"row_group_size": 50_000 // width, "use_dictionary": False}
    dataset = write_numbered(tmp_path, 2_500_000 // width, width=width, text=text, **pages)
    counts = []
    for shuffle in ("global", "window", "none"):
        order = {"shuffle": shuffle, "global_batch_size": 100}
        order |= {"lanes": 2, "window_rows": 50} if shuffle == "window" else {}
        on_disk = "scatter" if shuffle == "global" else "stream"
        strategy = "row store" if width == 1000 else on_disk
        stats = assert_steps_as_in_memory(dataset.cache(), strategy, order, memory="16MiB")
        counts.append(stats["rows_read"])
    assert counts == [len(dataset), 0, 0]


def test_a_store_that_fits_neither_cache_nor_memory_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "1MiB")
    dataset = write_numbered(tmp_path, 2500, width=1000, row_group_size=50).cache()
    with pytest.raises(hr.Error, match="cannot cache.*HEADRACE_CACHE_SIZE"):
        next(iter(hr.Loader(dataset, batch_size=10, memory="16MiB")))


@pytest.mark.parametrize("disk", ["size=1m", "size=50m,nr_inodes=2", "ro"])
def test_a_full_or_read_only_disk_is_a_warning_and_is_left_empty(tmp_path, disk):
    write_numbered(tmp_path / "rows", 2000, text=True)
    program = """
        os.environ.update(HEADRACE_CACHE_DIR=sys.argv[1], HEADRACE_CACHE_SIZE="1GiB")
        with warnings.catch_warnings(record=True) as seen:
            loader = hr.Loader(hr.read_parquet(sys.argv[2]).cache(), batch_size=100)
            print([row for batch in loader for row in batch["id"]] == list(range(2000)))
        print(["HEADRACE_CACHE_DIR" in str(warning.message) for warning in seen])
        print(os.listdir(sys.argv[1]))
    """
    lines = run_on_small_disk(tmp_path / "disk", disk, program, tmp_path / "rows")
    assert lines == ["True", "[True]", "[]"]
