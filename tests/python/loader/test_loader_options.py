"""The checks on a loader's arguments, and the ways to write a size."""

import os
import re

import numpy as np
import pytest

import headrace as hr
from passes import ids
from sample_files import parquet_dataset


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": None}, "either batch_size.*or global_batch_size"),
        ({"global_batch_size": 4}, "not both"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"batch_size": 2.5}, "batch_size must be a whole number"),
        ({"batch_size": True}, "batch_size must be a whole number"),
        ({"shuffle": "random"}, "unknown shuffle 'random'.*'global'"),
        ({"shuffle": "global", "lanes": 2}, "lanes needs"),
        ({"window_rows": 2}, "window_rows needs"),
        ({"rank": 2, "world_size": 2}, "rank 2 is outside"),
        ({"threads": 0}, "threads"),
        ({"prefetch": -1}, "prefetch"),
        ({"output": "jax"}, "output must be one of"),
        ({"output": "numpy", "device": "cpu"}, "need output='torch'"),
        ({"on_error": "ignore"}, "on_error must be one of"),
        ({"on_error": None}, "on_error must be one of 'raise', 'skip', not None"),
        ({"seed": 2**64}, f"seed must be from {-(2**63)} to {2**64 - 1}, not {2**64}"),
        ({"memory": 1.5}, "memory must be a whole number, not 1.5"),
        ({"scratch": 3}, "scratch must be a path, not 3"),
        ({"collate": "x"}, "collate must be a function"),
    ],
)
def test_a_wrong_option_is_named_at_once(table, options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.Loader(table, **{"batch_size": 4} | options)


def test_what_is_no_dataset_is_refused():
    with pytest.raises(hr.ArgumentError, match="takes a headrace Dataset.*list"):
        hr.Loader([1, 2, 3], batch_size=1)


@pytest.mark.parametrize("batch_size", [50, 5e1, np.int32(50)], ids=repr)
def test_a_whole_number_of_any_type_is_a_batch_size(table, batch_size):
    loader = hr.Loader(table, batch_size=batch_size)
    assert (loader.batch_size, len(loader), loader.dataset) == (50, 3, table)


@pytest.mark.parametrize("memory", [2048, "2048", "2KiB", " 2 kib ", "2K", "2.048kB"])
def test_sizes_are_read_in_their_usual_spellings(table, memory):
    with pytest.raises(hr.BudgetError, match="budget of 2KiB"):
        list(hr.Loader(table, batch_size=100, memory=memory))


@pytest.mark.parametrize("memory", ["", "GiB", "1,5GB", "-1GB", "50%", "2 gigs", "nan", "1e30"])
def test_what_is_no_size_is_refused(table, memory):
    with pytest.raises(hr.ArgumentError, match="not a size"):
        hr.Loader(table, batch_size=4, memory=memory)


def test_the_budget_that_an_error_advises_is_enough(tmp_path):
    dataset = parquet_dataset(tmp_path, {"a": np.arange(5000)})
    with pytest.raises(hr.BudgetError) as caught:
        list(hr.Loader(dataset, batch_size=1000, memory="1KiB"))
    advice = re.search("memory='(.+?)'", str(caught.value))[1]
    assert ids(hr.Loader(dataset, batch_size=1000, memory=advice)) == list(range(5000))


@pytest.mark.parametrize(
    ("error", "builtin"),
    [
        (hr.ArgumentError, ValueError),
        (hr.DataError, ValueError),
        (hr.CursorError, ValueError),
        (hr.IoError, OSError),
        (hr.NotFoundError, FileNotFoundError),
    ],
)
def test_errors_derive_from_our_base_and_from_pythons(error, builtin):
    assert {hr.Error, builtin} <= set(error.__mro__)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one CPU")
def test_threads_are_the_ranks_share_of_the_cpus(table, monkeypatch):
    def threads():
        loader = hr.Loader(table, batch_size=1)
        next(iter(loader))
        return loader.stats()["threads"]

    alone = threads()
    monkeypatch.setenv("SLURM_STEP_TASKS_PER_NODE", "2(x3),1")
    assert threads() == max(alone // 2, 1)
    for node, share in (("2", max(alone // 2, 1)), ("3", alone)):
        monkeypatch.setenv("SLURM_NODEID", node)
        assert threads() == share
    monkeypatch.delenv("SLURM_NODEID")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "1")
    assert threads() == alone
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)
