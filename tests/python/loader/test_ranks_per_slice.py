"""`ranks_per_slice`: consecutive ranks get what one rank of a smaller world would."""

import contextlib
import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from headrace import image
from mixes import numbers
from numbered_rows import state_after, write_numbered
from passes import ids, ranks, steps
from processes import free_port, started, unnamed_files
from told import warnings_of

pytestmark = pytest.mark.filterwarnings("ignore:reads are amplified")

ROWS = 1000
ORDER = {"shuffle": True, "seed": 3, "global_batch_size": 37}  # The last step has one row.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    write_numbered(folder, ROWS, files=3, row_group_size=90)
    return folder


@pytest.fixture
def rows(folder):
    return hr.read_parquet(folder)


def contents(batch):
    columns = {name: np.asarray(values).tolist() for name, values in batch.items()}
    return columns, batch.ids.tolist(), batch.step, batch.global_rows, batch.added_rows


def assert_as_a_smaller_world(dataset, strategy=None, view=contents, **options):
    """Compares two epochs of six ranks in pairs with those of three ranks."""

    def two_epochs(loader):
        with loader:
            batches = [view(batch) for _ in range(2) for batch in loader]
            assert strategy in (None, loader.stats()["strategy"])
            return batches, len(loader), loader.batch_size, loader.state_dict()

    expected = [two_epochs(loader) for loader in ranks(dataset, 3, **options)]
    for rank, loader in enumerate(ranks(dataset, 6, ranks_per_slice=2, **options)):
        assert (loader.rank, loader.world_size, loader.ranks_per_slice) == (rank, 6, 2)
        assert two_epochs(loader) == expected[rank // 2]


def test_batch_size_counts_the_rows_of_a_slice():
    loaders = ranks(numbers(9), 8, batch_size=2, ranks_per_slice=4)
    assert {(it.batch_size, it.global_batch_size, len(it)) for it in loaders} == {(2, 4, 3)}
    first, second = [[0, 1], [4, 5], [8]], [[2, 3], [6, 7], []]
    assert [steps(loader) for loader in loaders] == [first] * 4 + [second] * 4


@pytest.mark.parametrize(
    ("strategy", "changes"),
    [
        ("row store", {}),
        ("row store", {"uneven": "pad"}),
        ("row store", {"drop_last": True}),
        ("stream", {"shuffle": "none"}),
        ("stream", {"shuffle": "blocks", "lanes": 3}),
        ("stream", {"shuffle": "window", "window_rows": 20}),
        ("scatter", {"buckets": 7}),
        ("scatter", {"buckets": 7, "global_batch_size": 2}),
        ("scatter", {"buckets": 7, "global_batch_size": [(0, 7), (100, 64), (1500, 31)]}),
    ],
    ids=str,
)
def test_a_table_is_cut_as_in_a_smaller_world(rows, strategy, changes):
    assert_as_a_smaller_world(rows, strategy, **ORDER | changes)


def test_one_slice_of_a_shuffle_on_disk_is_the_whole_step(rows):
    for loader in ranks(rows, 2, ranks_per_slice=2, buckets=7, **ORDER):
        assert steps(loader) == steps(hr.Loader(rows, **ORDER))


def test_the_ranks_of_a_slice_get_the_same_augmentations(photos):
    crops = photos.decode_image("image", image.RandomResizedCrop(8), image.RandomHorizontalFlip())
    assert_as_a_smaller_world(crops, "direct", batch_size=2, shuffle=True)


@pytest.mark.parametrize("changes", [{}, {"buckets": 3}, {"shuffle": "window"}], ids=str)
def test_a_mix_is_cut_as_in_a_smaller_world(rows, changes):
    mixed = hr.mix({"all": rows, "few": rows.limit(70)}, weights={"all": 3, "few": 1}, rows=700)
    assert_as_a_smaller_world(mixed, **ORDER | changes)


def test_length_groups_are_cut_as_in_a_smaller_world():
    texts = hr.from_arrow(pa.table({"text": ["x" * (row * 7 % 31) for row in range(200)]}))
    assert_as_a_smaller_world(texts, group_by_length="text", **ORDER)


class Draws:
    def __len__(self):
        return 13

    def __getitem__(self, index):
        return index, random.random()


def test_the_ranks_of_a_slice_get_the_same_samples_of_a_torch_dataset():
    def view(batch):
        return [column.tolist() for column in batch]

    samples = hr.from_torch(Draws(), processes=0)
    assert_as_a_smaller_world(samples, view=view, batch_size=2, shuffle=True)


@pytest.mark.parametrize(("before", "after"), [(1, 4), (4, 1), (2, 8)])
def test_a_cursor_loads_under_another_value(rows, before, after):
    state = state_after(rows, 5, rank=3, world_size=8, ranks_per_slice=before, **ORDER)
    assert state == state_after(rows, 5, **ORDER)
    loader = hr.Loader(rows, rank=5, world_size=8, ranks_per_slice=after, **ORDER)
    loader.load_state_dict(state)
    plain = hr.Loader(rows, rank=5 // after, world_size=8 // after, **ORDER)
    assert steps(loader) == steps(plain)[5:]


def test_a_loader_of_a_single_process_can_be_pickled_for_a_world_that_it_divides(monkeypatch):
    loader = hr.Loader(numbers(8), batch_size=2, ranks_per_slice=4)
    with pytest.raises(hr.ArgumentError, match="ranks_per_slice=4 .* world size of 1"):
        steps(loader)
    copy = pickle.loads(pickle.dumps(loader))
    monkeypatch.setenv("RANK", "5")
    monkeypatch.setenv("WORLD_SIZE", "6")
    with pytest.raises(hr.ArgumentError, match="ranks_per_slice=4 .* world size of 6"):
        steps(copy)
    monkeypatch.setenv("WORLD_SIZE", "8")
    assert steps(loader) == steps(copy) == [[2, 3], [6, 7]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranks_per_slice": 0}, "ranks_per_slice must be at least 1"),
        ({"ranks_per_slice": 1.5}, "ranks_per_slice must be a whole number"),
        ({"ranks_per_slice": 4, "rank": 0, "world_size": 6}, "does not divide the world size of 6"),
    ],
)
def test_a_wrong_value_is_named(options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.Loader(numbers(8), batch_size=2, **options)


def test_it_cannot_be_set():
    with pytest.raises(AttributeError):
        hr.Loader(numbers(8), batch_size=2).ranks_per_slice = 2


def test_a_world_size_of_one_still_asks_for_all_rows():
    assert ids(hr.Loader(numbers(5), batch_size=2, world_size=1, ranks_per_slice=4)) == [*range(5)]


def test_every_rank_of_a_slice_counts_among_those_that_share_the_host(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")

    def threads(**options):
        with hr.Loader(numbers(8), batch_size=2, rank=0, **options) as loader:
            next(iter(loader))
            return loader.stats()["threads"]

    assert threads(world_size=2, ranks_per_slice=2) == max(threads(world_size=1) // 2, 1)


def test_lanes_need_only_suit_the_slices(rows):
    def told(lanes):
        options = {"rank": 0, "world_size": 8, "ranks_per_slice": 2, "lanes": lanes}
        with hr.Loader(rows, batch_size=8, **options) as loader:
            return "".join(warnings_of(next, iter(loader))[1])

    assert told(4) == ""
    assert "4 slices together read the data 2.0 times" in told(2)


def test_ranks_share_one_scatter_which_outlives_the_first_of_each_slice(folder, rows, tmp_path):
    program = """
        loader = hr.Loader(hr.read_parquet(sys.argv[1]), shuffle=True, seed=3, global_batch_size=37,
                           buckets=8, epochs=1, prefetch=1, scratch=sys.argv[2],
                           rank=int(sys.argv[3]), world_size=4, ranks_per_slice=2)
        first = next(batches := iter(loader))
        print(loader.stats()["rows_read"], flush=True)
        input()
        print(*(row for batch in (first, *batches) for row in batch["id"]))
    """
    with contextlib.ExitStack() as stack:
        running = [stack.enter_context(started(program, folder, tmp_path, it)) for it in range(4)]
        assert sorted(int(it.stdout.readline()) for it in running) == [0, 0, 0, ROWS]
        assert len(set().union(*(unnamed_files(tmp_path, it.pid) for it in running))) == 1
        for rank, process in enumerate(running):
            given = [int(row) for row in process.communicate("\n", timeout=60)[0].split()]
            assert given == ids(hr.Loader(rows, rank=rank // 2, world_size=2, **ORDER))


def test_under_torchrun_each_pair_of_ranks_gets_one_slice(folder, rows, tmp_path, monkeypatch):
    (tmp_path / "rank.py").write_text("""if True:
        import json, pathlib, sys
        import headrace as hr

        loader = hr.Loader(hr.read_parquet(sys.argv[1]), batch_size=19, shuffle=True, buckets=5,
                           ranks_per_slice=2)
        epochs = [[batch["id"].tolist() for batch in loader] for _ in range(2)]
        pathlib.Path(sys.argv[2], f"{loader.rank} of {loader.world_size}").write_text(
            json.dumps(epochs))
    """)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={free_port()}"]
    command += [tmp_path / "rank.py", folder, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr
    for rank in range(4):
        plain = hr.Loader(rows, batch_size=19, shuffle=True, rank=rank // 2, world_size=2)
        assert json.loads((tmp_path / f"{rank} of 4").read_text()) == [steps(plain), steps(plain)]
