"""`shuffle="none"` with `lanes`: its order, and the reading that it saves."""

import numpy as np
import pytest

import headrace as hr
from numbered_rows import checked_steps, state_after, write_numbered
from passes import joint_steps, ranks, steps
from told import warnings_of

pytestmark = pytest.mark.filterwarnings("ignore:reads are amplified")

ROWS = 1003
BATCH = 44


def defined_steps(lanes):
    """Position p is item p // lanes of lane p % lanes, and a step's rows are grouped by lane."""
    parts = np.array_split(np.arange(ROWS), lanes)
    positions = (range(first, min(first + BATCH, ROWS)) for first in range(0, ROWS, BATCH))
    return [
        [parts[p % lanes][p // lanes] for p in sorted(step, key=lambda p: p % lanes)]
        for step in positions
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("rows"), ROWS, files=3, row_group_size=70)


@pytest.fixture(params=["direct", "row store", "stream"])
def rows(request, files):
    ids = np.arange(ROWS)
    direct = hr.from_numpy({"id": ids, "x": ids[:, None] + 1})
    dataset = {"direct": direct, "row store": files.cache(), "stream": files}[request.param]
    with hr.Loader(dataset, batch_size=1, lanes=2) as loader:
        next(iter(loader))
        assert loader.stats()["strategy"] == request.param
    return dataset


@pytest.mark.parametrize("lanes", [2, 7, BATCH, 60, ROWS + 5])
def test_every_epoch_takes_the_lanes_in_turn_whatever_the_seed(rows, lanes):
    loader = hr.Loader(rows, global_batch_size=BATCH, shuffle="none", lanes=lanes, seed=lanes)
    for _ in range(2):
        assert checked_steps(loader) == defined_steps(lanes)


@pytest.mark.parametrize("options", [{}, {"lanes": 1}], ids=str)
def test_one_lane_is_the_default_and_gives_file_order(rows, options):
    loaders = ranks(rows, 4, global_batch_size=BATCH, shuffle="none", **options)
    assert [row for step in joint_steps(loaders) for row in step] == list(range(ROWS))


@pytest.mark.parametrize("world_size", [2, 3, 8])
@pytest.mark.parametrize("lanes", [4, 7])
def test_steps_hold_the_same_rows_at_every_world_size(rows, lanes, world_size):
    loaders = ranks(rows, world_size, global_batch_size=BATCH, lanes=lanes)
    assert joint_steps(loaders) == defined_steps(lanes)


def test_drop_last_leaves_out_the_end_of_each_lane(rows):
    loader = hr.Loader(rows, batch_size=BATCH, lanes=7, drop_last=True)
    assert checked_steps(loader) == defined_steps(7)[:-1]


@pytest.mark.parametrize(("world_size", "done"), [(1, 1), (3, 9), (7, 22)])
def test_a_cursor_resumes_at_any_world_size(rows, world_size, done):
    options = {"global_batch_size": BATCH, "lanes": 7}
    state = state_after(rows, done, **options)
    loaders = ranks(rows, world_size, **options)
    for loader in loaders:
        loader.load_state_dict(state)
    assert joint_steps(loaders) == defined_steps(7)[done:]
    assert joint_steps(loaders) == defined_steps(7)


@pytest.mark.parametrize(("saved", "given"), [(None, 4), (4, 2)])
def test_a_cursor_of_other_lanes_is_refused(files, saved, given):
    state = state_after(files, 1, batch_size=BATCH, lanes=saved)
    with pytest.raises(hr.CursorError, match="saved with lanes="):
        hr.Loader(files, batch_size=BATCH, lanes=given).load_state_dict(state)


def test_each_of_eight_ranks_reads_an_eighth(files):
    for loader in ranks(files, 8, batch_size=8, lanes=8, epochs=1):
        assert warnings_of(steps, loader)[1] == []
        assert loader.stats()["rows_read"] == pytest.approx(ROWS / 8, rel=0.05)


def test_file_order_is_no_warning_but_advice_where_it_wastes_much(tmp_path, files):
    """Unless a rank waits, only rows of over 64 MiB in all are worth the advice."""
    large = write_numbered(tmp_path, 4_500_000, width=1, use_dictionary=False, compression="none")

    def told(dataset, world_size, **options):
        with hr.Loader(dataset, batch_size=8, rank=0, world_size=world_size, **options) as loader:
            warnings = "".join(warnings_of(next, iter(loader))[1])
            return warnings, "pass lanes=8 so that a rank reads only" in loader.stats()["advice"]

    assert told(files, 8)[0] == told(large, 3)[0] == ""
    assert told(large, 8) == ("", True)
    assert told(large, 1) == told(large, 8, lanes=1) == told(large, 8, lanes=8) == ("", False)
    assert "amplified: with lanes=2" in told(files, 8, lanes=2)[0]
