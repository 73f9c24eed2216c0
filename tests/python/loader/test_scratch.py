"""When a global shuffle writes to the scratch disk, who shares that, and when it is freed."""

import contextlib

import pytest

import headrace as hr
from numbered_rows import write_numbered
from passes import ids
from processes import run_on_small_disk, started, unnamed_files, wait_until

ROWS = 4000
OPTIONS = {"shuffle": True, "global_batch_size": 100, "buckets": 8, "prefetch": 1}

RANK = """
    rows = hr.read_parquet(sys.argv[1]).stack("x", ["next"] * 127)
    loader = hr.Loader(rows, shuffle=True, global_batch_size=100, buckets=8,
                       epochs=1, prefetch=1, scratch=sys.argv[2], world_size=3,
                       rank=int(sys.argv[3]))
    first = next(batches := iter(loader))
    print(loader.stats()["rows_read"], flush=True)
    input()
    print(*(row for batch in (first, *batches) for row in batch["id"]))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """4 MB of rows."""
    folder = tmp_path_factory.mktemp("rows")
    write_numbered(folder, ROWS, files=4)
    return folder


@pytest.fixture
def rows(folder):
    return hr.read_parquet(folder).stack("x", ["next"] * 127)


@pytest.mark.parametrize("ahead", [0, 1, 3])
def test_the_scatter_runs_as_far_ahead_as_it_may_and_no_further(rows, tmp_path, ahead):
    with hr.Loader(rows, **OPTIONS, epochs_ahead=ahead, scratch=tmp_path) as loader:
        for epoch in range(3):
            next(batches := iter(loader))
            minimum = (ahead + 1) * ROWS * 1024
            wait_until(lambda minimum=minimum: loader.stats()["scratch_bytes"] >= minimum)
            wait_until(lambda n=(epoch + ahead + 1) * ROWS: loader.stats()["rows_read"] >= n)
            for _ in range(30):
                next(batches)
            assert loader.stats()["rows_read"] == (epoch + ahead + 1) * ROWS
            assert loader.stats()["scratch_bytes"] < 1.2 * minimum
            assert len(unnamed_files(tmp_path)) == ahead + 1
            list(batches)


def test_nothing_is_scattered_past_the_last_epoch(rows):
    with hr.Loader(rows, **OPTIONS, epochs_ahead=3, epochs=2) as loader:
        assert len(ids(loader) + ids(loader)) == 2 * ROWS
    assert loader.stats()["rows_read"] == 2 * ROWS


def test_a_peek_costs_no_second_scatter(rows):
    loader = hr.Loader(rows, **OPTIONS, epochs=1)
    first = next(iter(loader))
    assert ids(loader)[:100] == first.ids.tolist()
    assert loader.stats()["rows_read"] == ROWS


def test_scratch_has_no_name_and_is_freed_by_close(rows, tmp_path):
    with hr.Loader(rows, **OPTIONS, scratch=tmp_path) as loader:
        next(iter(loader))
        assert unnamed_files(tmp_path)
        assert not list(tmp_path.iterdir())
    assert not unnamed_files(tmp_path)
    assert loader.stats()["scratch_bytes"] == 0


def test_ranks_share_one_scatter_which_outlives_its_maker(folder, rows, tmp_path):
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(started(RANK, folder, tmp_path, rank)) for rank in range(3)]
        counts = [int(rank.stdout.readline()) for rank in ranks]
        assert sorted(counts) == [0, 0, ROWS]
        assert len(set().union(*(unnamed_files(tmp_path, rank.pid) for rank in ranks))) == 1
        ranks[counts.index(ROWS)].kill()
        for rank in (rank for rank in range(3) if counts[rank] == 0):
            plain = hr.Loader(rows, shuffle=True, global_batch_size=100, rank=rank, world_size=3)
            assert list(map(int, ranks[rank].communicate("\n")[0].split())) == ids(plain)


def test_loaders_with_other_seeds_or_columns_share_no_scatter(rows):
    plans = [(rows, 0), (rows, 1), (rows.select(["id"]), 0)]
    loaders = [hr.Loader(plan, **OPTIONS, seed=seed, epochs=1) for plan, seed in plans]
    for loader in loaders:
        batch = next(iter(loader))
        assert batch["id"].tolist() == batch.ids.tolist()
        assert loader.stats()["rows_read"] == ROWS


def test_kill_9_gives_all_scratch_back(folder, tmp_path):
    program = """
        disk, data = sys.argv[1:]
        used = lambda: os.statvfs(disk).f_blocks - os.statvfs(disk).f_bfree
        warnings.simplefilter("ignore", DeprecationWarning)
        if (child := os.fork()) == 0:
            loader = hr.Loader(hr.read_parquet(data), batch_size=9, shuffle=True, buckets=4,
                               scratch=disk)
            next(iter(loader))
            print(used() > 0, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        os.waitpid(child, 0)
        print(used(), os.listdir(disk))
    """
    assert run_on_small_disk(tmp_path / "disk", "size=20m", program, folder) == ["True", "0 []"]


ATTEMPTS = """
    rows = hr.read_parquet(sys.argv[2]).stack("x", ["next"] * 127)
    for change in eval(sys.argv[3]):
        options = {"shuffle": True, "buckets": 4, "scratch": sys.argv[1], **change}
        with hr.Loader(rows, batch_size=100, **options) as loader:
            try:
                print(sum(batch.rows for _ in range(3) for batch in loader))
            except hr.Error as error:
                print(loader.stats()["rows_read"], error)
"""


def test_too_little_scratch_fails_before_reading_and_its_remedies_work(folder, tmp_path):
    changes = [{}, {"scratch": str(tmp_path)}, {"shuffle": "window", "buckets": None}]
    error, *counts = run_on_small_disk(tmp_path / "disk", "size=2m", ATTEMPTS, folder, changes)
    assert error.startswith("0 ")
    assert all(part in error for part in (str(tmp_path / "disk"), "scratch=", "shuffle='window'"))
    assert counts == [str(3 * ROWS)] * 2


def test_room_for_one_epoch_is_enough_unless_more_are_asked_for(folder, tmp_path):
    changes = [{"epochs_ahead": 1}, {"epochs_ahead": 0}, {}]
    error, *counts = run_on_small_disk(tmp_path / "disk", "size=6m", ATTEMPTS, folder, changes)
    assert error.startswith("0 ")
    assert "lower epochs_ahead" in error
    assert counts == [str(3 * ROWS)] * 2


def test_a_scratch_folder_that_cannot_be_made_is_named(rows, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(hr.IoError, match="file/scratch.*scratch="):
        next(iter(hr.Loader(rows, **OPTIONS, scratch=tmp_path / "file" / "scratch")))
