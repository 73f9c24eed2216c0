"""Rows whose sizes are far from what their files' footers suggest."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from numbered_rows import advised_memory
from sample_files import parquet_dataset
from told import warnings_of

MIB = 2**20
WORDS = [f"é{n:03}" * 100 for n in range(20)]
WINDOW = {"shuffle": "window", "lanes": 2, "window_rows": 2000}


@pytest.fixture
def repeated(tmp_path):
    """20 MB of text in a dictionary. Unlike pyarrow, DuckDB does not write its decoded size."""
    duckdb = pytest.importorskip("duckdb")
    ids = np.arange(40_000)
    table = pa.table({"id": ids, "text": pa.array(WORDS).take(ids % len(WORDS))})
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "t.parquet"), row_group_size=10_000)
    return hr.read_parquet(tmp_path / "t.parquet")


def checked_pass(loader):
    ids = []
    for batch in loader:
        assert np.array_equal(batch["id"], batch.ids)
        assert batch["text"] == [WORDS[row % len(WORDS)] for row in batch.ids.tolist()]
        ids += batch.ids.tolist()
    assert sorted(ids) == list(range(len(loader.dataset)))


@pytest.mark.parametrize("threads", [1, 4])
def test_a_row_store_holds_rows_that_outgrow_their_estimate(repeated, threads):
    for built_before in (False, True):
        with hr.Loader(repeated, batch_size=4000, shuffle="global", threads=threads) as loader:
            checked_pass(loader)
            stats = loader.stats()
        assert (stats["strategy"], stats["rows_read"] == 0) == ("row store", built_before)


@pytest.mark.parametrize("cached", [False, True])
def test_rows_that_outgrow_the_budget_too_still_arrive_and_are_a_warning(repeated, cached):
    dataset = repeated.cache() if cached else repeated
    loader = hr.Loader(dataset, batch_size=1000, shuffle="global", memory="8MiB")
    with loader, pytest.warns(UserWarning, match="over its memory of 8MiB"):
        checked_pass(loader)


def texts(folder, lengths):
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    buffers = map(pa.py_buffer, (offsets, np.full(offsets[-1], ord("a"), np.uint8)))
    column = pa.StringArray.from_buffers(len(lengths), *buffers)
    return parquet_dataset(folder, {"text": column}, use_dictionary=False, write_batch_size=16)


def peak_and_warnings(folder, lengths, **options):
    def read():
        peak = rows = 0
        for batch in loader:
            assert list(map(len, batch["text"])) == lengths[batch.ids].tolist()
            peak, rows = max(peak, loader.stats()["memory_bytes"]), rows + batch.rows
        assert rows == len(lengths)
        return peak

    dataset = texts(folder, lengths)
    with hr.Loader(dataset, batch_size=64, memory="24MiB", epochs=1, **options) as loader:
        return warnings_of(read)


SORTED = np.append(np.full(48_000, 8), np.linspace(1000, 40_000, 2000, dtype=int))
"""The last 2,000 rows hold nearly all of the 41 MB."""


@pytest.mark.parametrize("threads", [1, 4])
def test_texts_sorted_by_length_stream_within_the_budget(tmp_path, threads):
    peak, told = peak_and_warnings(tmp_path, SORTED, threads=threads)
    assert peak <= 24 * MIB
    assert told == []


def test_a_window_that_cannot_fit_is_one_warning_with_its_remedies(tmp_path):
    _, [told] = peak_and_warnings(tmp_path, SORTED, threads=2, **WINDOW)
    assert "table.parquet', which is over its memory of 24MiB" in told
    assert "Raise memory, lower window_rows, or write the files in a random order" in told


def test_the_same_texts_in_a_random_order_fit_without_a_warning(tmp_path):
    mixed = np.random.default_rng(0).permutation(SORTED)
    peak, told = peak_and_warnings(tmp_path, mixed, threads=2, **WINDOW)
    assert peak <= 24 * MIB
    assert told == []


@pytest.mark.parametrize("prefetch", [0, 1])
def test_even_rows_fit_the_advised_budget_without_a_warning(tmp_path, prefetch):
    pages = {"use_dictionary": False, "row_group_size": 1000, "write_batch_size": 16}
    dataset = parquet_dataset(tmp_path, {"blob": [bytes(20_000)] * 8000}, **pages)
    options = {"batch_size": 1024, "prefetch": prefetch}
    with hr.Loader(dataset, memory=advised_memory(dataset, **options), **options) as loader:
        assert warnings_of(lambda: sum(batch.rows for batch in loader)) == (8000, [])
