"""The shuffles that stream give the same steps as a row store in the same order."""

import time
import warnings

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from numbered_rows import advised_memory, assert_steps_as_in_memory, state_after, write_numbered
from passes import ranks, read_all, steps
from sample_files import parquet_dataset

pytestmark = pytest.mark.filterwarnings("ignore:reads are amplified")

ORDERS = [
    {"shuffle": "none"},
    {"shuffle": "none", "lanes": 5},
    {"shuffle": "blocks"},
    {"shuffle": "blocks", "lanes": 5},
    {"shuffle": "window"},
    {"shuffle": "window", "lanes": 1, "window_rows": 700},
    {"shuffle": "window", "lanes": 3, "window_rows": 1},
    {"shuffle": "window", "lanes": 12, "window_rows": 50},
    {"shuffle": "window", "lanes": 200, "window_rows": 7},
]


@pytest.fixture(params=ORDERS, ids=lambda order: "-".join(map(str, order.values())))
def order(request):
    return {**request.param, "seed": 5, "global_batch_size": 97}


@pytest.fixture(scope="module", params=["fixed", "ragged"])
def rows(request, tmp_path_factory):
    """Several segments to a lane, and many pages to a row group."""
    pages = {"row_group_size": 400, "data_page_size": 256, "write_batch_size": 16}
    folder = tmp_path_factory.mktemp("rows")
    return write_numbered(folder, 2003, width=400, text=request.param == "ragged", files=2, **pages)


@pytest.mark.parametrize(("threads", "prefetch"), [(1, 0), (4, 30)])
def test_a_stream_gives_the_steps_of_a_row_store(rows, order, threads, prefetch):
    assert_steps_as_in_memory(rows, "stream", order, threads=threads, prefetch=prefetch)


@pytest.mark.parametrize(("world_size", "steps_before"), [(2, 20), (3, 0), (7, 9)])
def test_ranks_start_or_resume_at_any_world_size(rows, order, world_size, steps_before):
    state = state_after(rows, steps_before, **order)
    for rank in (world_size // 3, world_size - 1):
        place = {"rank": rank, "world_size": world_size}
        assert_steps_as_in_memory(rows, "stream", order | place, state=state)


def test_the_minimum_budget_which_keeps_one_reader_open_is_enough(rows, order):
    assert_steps_as_in_memory(rows, "stream", order, memory=advised_memory(rows, **order))


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_lanes_enter_a_row_group_before_and_after_its_dictionary_overflows(
    tmp_path, version, index
):
    words = [f"word {i % 5 if i < 9000 else i}" for i in range(20_000)]
    pages = {"data_page_size": 512, "dictionary_pagesize_limit": 4096, "write_batch_size": 100}
    dataset = parquet_dataset(
        tmp_path,
        {"word": pa.array(words), "id": np.arange(len(words))},
        data_page_version=version,
        write_page_index=index,
        **pages,
    )
    found = read_all(dataset, 1000, shuffle="window", lanes=7, window_rows=300)
    assert sorted(found["id"]) == list(range(len(words)))
    assert found["word"] == [words[row] for row in found["id"]]


def test_a_row_group_larger_than_the_budget_streams(tmp_path):
    rows = 3_000_000
    plain = {"row_group_size": rows, "use_dictionary": False, "compression": "none"}
    dataset = write_numbered(tmp_path, rows, width=1, **plain)
    options = {"shuffle": "window", "lanes": 4, "window_rows": 10_000, "memory": "20MiB"}
    found = read_all(dataset, 10_000, **options)
    assert np.array_equal(np.sort(found["id"]), np.arange(rows))
    assert np.array_equal(found["x"][:, 0], found["id"] + 1)


def test_thousands_of_tiny_files_need_few_descriptors(tmp_path, run_python):
    write_numbered(tmp_path, 3000, files=2000)
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        rows = hr.read_parquet(sys.argv[1])
        for shuffle in ("window", "blocks"):
            loader = hr.Loader(rows, batch_size=64, shuffle=shuffle, memory="32MiB", threads=2)
            print(sorted(row for batch in loader for row in batch["id"]) == list(range(3000)))
    """
    assert run_python(program, tmp_path).split() == ["True", "True"]


@pytest.mark.parametrize("mode", [{"shuffle": "window", "window_rows": 20}, {"shuffle": "blocks"}])
def test_ranks_read_little_more_than_their_share(rows, mode):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for loader in ranks(rows, 4, global_batch_size=64, lanes=8, epochs=1, **mode):
            steps(loader)
            assert loader.stats()["rows_read"] < 1.3 * len(rows) / 4


def test_amplified_reads_are_a_warning_that_names_lanes(rows):
    loader = hr.Loader(rows, global_batch_size=64, shuffle="window", lanes=1, rank=0, world_size=4)
    with pytest.warns(UserWarning, match="amplified: with lanes=1.* 4.0 times"):
        next(iter(loader))


def test_batches_of_unusually_long_rows_are_not_made_far_ahead(tmp_path):
    columns = {"text": ["a"] * 100_000 + ["b" * 50_000] * 400}
    rows = parquet_dataset(tmp_path, columns, row_group_size=400, use_dictionary=False)
    loader = hr.Loader(rows, batch_size=8, shuffle="none", memory="64MiB", threads=1)
    batches = iter(loader)
    while next(batches)["text"][0] == "a":
        pass
    time.sleep(0.2)
    # The stream holds the 20 MB of long rows once, and batches of them all would double that.
    assert loader.stats()["memory_bytes"] < 35e6
    assert sum(batch.rows for batch in batches) == 392
