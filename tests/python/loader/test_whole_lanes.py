"""A stream whose lanes' readers would take much memory loads each lane whole, to the same steps."""

import pytest

import headrace as hr
from numbered_rows import (
    advised_memory,
    assert_steps_as_in_memory,
    checked_steps,
    state_after,
    write_numbered,
)

pytestmark = pytest.mark.filterwarnings("ignore:streaming .* will be slow")

ROWS = 5003
ORDER = {"shuffle": "window", "lanes": 120, "window_rows": 5, "global_batch_size": 360, "seed": 2}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Lanes cross row groups and files, and are several times as long as a usual segment."""
    pages = {"row_group_size": 700, "data_page_size": 256, "write_batch_size": 16}
    return write_numbered(tmp_path_factory.mktemp("rows"), ROWS, width=2500, files=2, **pages)


def rows_read_by_the_first_batch(rows, **options):
    with hr.Loader(rows, epochs=1, prefetch=0, threads=2, **ORDER, **options) as loader:
        next(iter(loader))
        return loader.stats()["rows_read"]


def test_lanes_are_loaded_whole_only_if_memory_has_room_for_them(rows):
    assert rows_read_by_the_first_batch(rows) == ROWS
    assert rows_read_by_the_first_batch(rows, memory=advised_memory(rows, **ORDER)) < ROWS


@pytest.mark.parametrize("threads", [1, 3])
def test_whole_lanes_give_the_steps_of_a_row_store(rows, threads):
    assert_steps_as_in_memory(rows, "stream", ORDER, threads=threads)


def test_a_tight_budget_and_kept_rows_give_the_same_steps(rows):
    found = []
    for memory, kept in ((None, False), (advised_memory(rows, **ORDER), False), (None, True)):
        with hr.Loader(rows, epochs=1, memory=memory, **ORDER) as loader:
            if kept:
                loader._loader.keep_rows()  # As a search does for its trials.
            found.append(checked_steps(loader))
            assert loader.stats()["strategy"] == ("row store" if kept else "stream")
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize(("rank", "world_size", "done"), [(0, 1, 9), (0, 2, 0), (1, 2, 5)])
def test_ranks_start_or_resume_in_whole_lanes(rows, rank, world_size, done):
    place = {"rank": rank, "world_size": world_size}
    assert rows_read_by_the_first_batch(rows, **place) >= ROWS // world_size - ORDER["lanes"]
    state = state_after(rows, done, **ORDER)
    assert_steps_as_in_memory(rows, "stream", ORDER | place, state=state)
