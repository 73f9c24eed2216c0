"""Which requests reading sends: how many, how many at once, and for which bytes."""

import io
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import read_all
from s3_fixtures import Store
from s3_proxy import SLOW_DOWN

pytest_plugins = ["s3_fixtures"]

LARGE_ROWS = 1_000_000


def parquet(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()


def with_repeats(requests):
    """The most that so many requests become, when the late ones are sent again."""
    return 1.05 * requests + 8


def fetched_bytes(proxy):
    return sum(len(request.sent) for request in proxy.requests)


@pytest.fixture(scope="module")
def large(minio_files):
    """One row group of four 8 MB columns: its address, its columns and its footer."""
    random = np.random.default_rng(0)
    columns = {name: random.integers(0, 2**62, LARGE_ROWS) for name in "abcd"}
    content = parquet(columns, row_group_size=LARGE_ROWS, use_dictionary=False)
    store = Store(minio_files)
    store.put("table", content)
    return store.url, columns, pq.read_metadata(io.BytesIO(content))


@pytest.fixture(scope="module")
def crowd(minio_files, tmp_path_factory):
    """More images than one page of a listing holds; each file's content is its number."""
    folder = tmp_path_factory.mktemp("crowd")
    for number in range(1010):
        (folder / f"{number:04}.jpg").write_text(str(number))
    return Store(minio_files).upload(folder)


@pytest.fixture(scope="module")
def tiny_files(minio_files):
    store = Store(minio_files)
    for number in range(130):
        store.put(f"{number:03}", parquet({f"c{i}": [number] * 10 for i in range(21)}))
    return store.url


def test_a_long_listing_is_paged_and_goes_on_after_a_fault(proxy, crowd):
    attempts = itertools.count()
    proxy.fault = lambda request: (
        SLOW_DOWN if "continuation-token" in request.query and next(attempts) < 2 else None
    )
    assert len(hr.read_images(crowd)) == 1010
    assert proxy.faults == 2
    assert len(proxy.requests) < 12


def test_images_take_one_request_each_and_many_at_once(proxy, crowd):
    dataset = hr.read_images(crowd)
    proxy.forget()
    proxy.delay_seconds = 0.2
    first = next(iter(hr.Loader(dataset, batch_size=100, epochs=1)))
    assert [int(bytes(cell)) for cell in first["image"]] == list(range(100))
    assert {request.method for request in proxy.requests} == {"GET"}
    paths = [request.path for request in proxy.requests]
    assert len(paths) <= with_repeats(len(set(paths)))
    assert proxy.max_in_flight > 16


def test_folder_markers_are_not_files_or_classes(proxy, store):
    for name in ("ant/1.jpg", "bee/deep/2.jpg"):
        store.put(f"photos/{name}", b"x")
    store.mark_folder("photos/ant/empty.jpg")
    store.put("photos/bee_$folder$", b"")
    dataset = hr.read_images(f"{store.url}/photos")
    assert (len(dataset), dataset.classes) == (2, ["ant", "bee"])


def test_tiny_files_take_a_request_for_the_footer_and_one_for_the_rows(proxy, tiny_files, shuffle):
    proxy.delay_seconds = 0.1
    dataset = hr.read_parquet(f"{tiny_files}/0[01]?")
    assert len(proxy.requests) < 20 + 12
    assert proxy.max_in_flight > 4
    proxy.forget()
    batch = next(iter(hr.Loader(dataset, batch_size=200, shuffle=shuffle, epochs=1)))
    assert sorted(batch["c20"]) == sorted(list(range(20)) * 10)
    # A file may be read again, by another lane, but never in parts.
    assert len({(request.path, request.headers["range"]) for request in proxy.requests}) == 20
    assert proxy.max_in_flight > 4


def test_a_long_list_of_files_takes_no_request_for_each_size(proxy, tiny_files):
    assert len(hr.read_parquet([f"{tiny_files}/{number:03}" for number in range(130)])) == 1300
    assert not [request for request in proxy.requests if request.method == "HEAD"]


def test_only_projected_columns_are_fetched(proxy, large):
    url, columns, footer = large
    dataset = hr.read_parquet(url).select(["b", "d"])
    proxy.forget()
    proxy.delay_seconds = 0.3
    rows = read_all(dataset, batch_size=100_000, shuffle="global")
    np.testing.assert_array_equal(np.sort(rows["d"]), np.sort(columns["d"]))
    for unwanted in (footer.row_group(0).column(0), footer.row_group(0).column(2)):
        start = unwanted.data_page_offset
        end = start + unwanted.total_compressed_size
        assert all(one.sent.stop <= start or one.sent.start >= end for one in proxy.requests)
    assert max(len(request.sent) for request in proxy.requests) <= 4 * 2**20
    assert proxy.max_in_flight >= 6


@pytest.mark.parametrize("rank", [0, 2])
def test_a_rank_fetches_little_beyond_its_lane(proxy, large, rank):
    url, columns, _ = large
    dataset = hr.read_parquet(url)
    proxy.forget()
    options = {"shuffle": "window", "lanes": 4, "window_rows": 10_000}
    with hr.Loader(dataset, batch_size=10_000, rank=rank, world_size=4, **options) as loader:
        for batch in loader:
            np.testing.assert_array_equal(batch["c"], columns["c"][batch.ids])
    last_byte = max(request.sent.stop for request in proxy.requests if request.sent.stop < 8e6)
    assert last_byte < 2e6 * (rank + 1) + 1e6
