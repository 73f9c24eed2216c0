"""What must hold for every layout of MDS and WebDataset, in every order, locally and on S3."""

import pickle
from itertools import pairwise

import numpy as np
import pytest

import headrace as hr
from passes import ranks
from shard_files import write_mds, write_tar, write_webdataset

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:reads are amplified")

SHARDS = [range(*ends) for ends in pairwise([0, 9, 10, 25])]
ROWS = SHARDS[-1].stop
LAYOUTS = ["large rows", "small rows", "compressed"]
CASES = [("mds", layout) for layout in LAYOUTS]
CASES += [("webdataset", layout) for layout in [*LAYOUTS, "members apart"]]


def content(row, layout):
    return np.random.default_rng(row).bytes(row + (0 if layout == "small rows" else 5000))


def write_shard(folder, rows, kind, layout):
    samples = [{"cls": row, "bin": content(row, layout)} for row in rows]
    name = f"{rows.start:02}"
    packed = layout == "compressed"
    if kind == "mds":
        columns = {"cls": "int", "bin": "bytes"}
        write_mds(folder / name, columns, samples, compression="zstd" if packed else None)
    elif layout == "members apart":
        members = [(f"{row}.cls", b"%d" % row) for row in rows]
        members += [(f"{row}.bin", content(row, layout)) for row in rows]
        write_tar(folder / f"{name}.tar", members)
    else:
        samples = [{"__key__": str(sample["cls"]), **sample} for sample in samples]
        write_webdataset(folder / f"{name}.tar", samples, compress=packed)


class Shards:
    def __init__(self, folder, kind, layout):
        self.folder, self.kind, self.layout = folder, kind, layout
        self.url = None
        for rows in SHARDS:
            write_shard(folder, rows, kind, layout)

    def open(self, place):
        return hr.read_mds(f"{place}/*") if self.kind == "mds" else hr.read_webdataset(place)

    def checked_steps(self, loaders):
        """The ids of each step over all ranks, whose rows must be those that were written."""
        steps = []
        for batches in zip(*loaders, strict=True):
            rows = [row for batch in batches for row in batch.ids.tolist()]
            assert [label for batch in batches for label in batch["cls"]] == rows
            contents = [cell for batch in batches for cell in batch["bin"]]
            assert contents == [content(row, self.layout) for row in rows]
            steps.append(rows)
        return steps


@pytest.fixture(scope="module", params=CASES, ids=", ".join)
def shards(request, tmp_path_factory):
    return Shards(tmp_path_factory.mktemp("shards"), *request.param)


@pytest.fixture
def url(shards, store):
    shards.url = shards.url or store.upload(shards.folder)
    return shards.url


@pytest.fixture(params=["local", "s3"])
def dataset(request, shards):
    return shards.open(
        shards.folder if request.param == "local" else request.getfixturevalue("url")
    )


@pytest.fixture
def order(shuffle):
    windows = {"lanes": 2, "window_rows": 4} if shuffle == "window" else {}
    return {"global_batch_size": 6, "shuffle": shuffle, "seed": 3, **windows}


def test_more_ranks_than_shards_get_each_row_once_in_the_steps_of_one_rank(shards, dataset, order):
    alone, four = (
        ranks(shards.open(shards.folder), 1, **order),
        ranks(dataset, 4, epochs=2, **order),
    )
    for _ in range(2):
        steps = shards.checked_steps(four)
        assert sorted(row for step in steps for row in step) == list(range(ROWS))
        assert steps == shards.checked_steps(alone)


def test_a_pickled_dataset_resumes_a_local_cursor_at_another_world_size(shards, dataset, order):
    before = ranks(shards.open(shards.folder), 2, **order)
    passes = [iter(loader) for loader in before]
    for batches in passes * 2:
        next(batches)
    after = ranks(pickle.loads(pickle.dumps(dataset)), 3, epochs=1, **order)
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    rest = shards.checked_steps(after)
    assert len(rest) == 3
    assert rest == shards.checked_steps(passes)


def test_the_cache_changes_no_step(shards, dataset, order):
    expected = shards.checked_steps(ranks(shards.open(shards.folder), 1, **order))
    assert shards.checked_steps(ranks(dataset.cache(), 2, epochs=1, **order)) == expected


def test_a_shuffle_on_disk_changes_no_step(shards, dataset, tmp_path):
    order = {"global_batch_size": 6, "shuffle": "global"}
    expected = shards.checked_steps(ranks(shards.open(shards.folder), 1, **order))
    on_disk = ranks(dataset, 2, buckets=3, scratch=tmp_path, epochs=1, **order)
    assert shards.checked_steps(on_disk) == expected


def test_cached_rows_are_not_fetched_again(shards, url, proxy):
    cached = shards.open(url).cache()
    first = shards.checked_steps([hr.Loader(cached, batch_size=10)])
    proxy.forget()
    assert shards.checked_steps([hr.Loader(cached, batch_size=10)]) == first
    assert proxy.requests == []


def test_remote_tar_files_are_indexed_once(tmp_path, store, proxy):
    store.put("a.tar", write_tar(tmp_path / "a.tar", [("a.cls", b"1")]).read_bytes())
    hr.read_webdataset(store.url)
    assert any(request.is_read for request in proxy.requests)
    proxy.forget()
    assert len(hr.read_webdataset(store.url)) == 1
    assert not any(request.is_read for request in proxy.requests)
