"""A second run notices changes to the user's modules and to the files that `make` reads."""

import importlib
import json
import os
import sys
import uuid
from pathlib import Path

import pytest
import torch

import headrace as hr
from faults import hang
from predictions import doubling, numbers, parts_of, state_of


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def new_rows(make, out, data=None, workers=0):
    return hr.predict(make, numbers(2) if data is None else data, out, workers=workers).new_rows


def assert_refused(message, make, out, **options):
    before = state_of(out)
    with pytest.raises(hr.ArgumentError, match=f"another version of {message}.*Nothing in it"):
        new_rows(make, out, **options)
    assert state_of(out) == before


def with_threshold(_ctx):
    model = torch.nn.Linear(1, 1)
    threshold = json.loads(Path(os.getenv("SETTINGS", "settings.json")).read_text())
    return lambda batch: model(batch["x"][:, None].float())[:, 0] > threshold


@pytest.mark.parametrize("finished", [True, False])
def test_a_file_that_make_reads_beside_the_weights_counts_by_its_contents(out, finished):
    for expected in (2, 0):
        Path("settings.json").write_text("1")
        assert new_rows(with_threshold, out) == expected
    if not finished:
        parts_of(out)[0].unlink()
    Path("settings.json").write_text("2")
    assert_refused("the file '.*/settings.json'", with_threshold, out)


@pytest.mark.parametrize("other", ["a/2.json", "b/1.json"])
def test_a_file_may_move_but_another_may_not_take_its_place(out, monkeypatch, other):
    for name, expected in (("a/1.json", 2), (other, 0)):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("1")
        monkeypatch.setenv("SETTINGS", name)
        assert new_rows(with_threshold, out) == expected
    Path(other).write_text("2")
    assert_refused(f"the file '.*/{other}' .then '.*/a/1.json'", with_threshold, out)


def test_one_of_many_files_counts_too(out):
    def make(ctx):
        assert all(path.read_text() for path in Path().glob("*.txt"))
        return doubling(ctx)

    for index in range(50):
        Path(f"{index}.txt").write_text("old")
    assert [new_rows(make, out) for _ in range(2)] == [2, 0]
    Path("7.txt").write_text("new")
    assert_refused(r"the file '.*/\*.txt'", make, out)


@pytest.fixture
def helper(tmp_path, monkeypatch):
    """The file of a module of the user's."""
    path = tmp_path / "own_helper.py"
    path.write_text("def clean(x): return x * 2")
    monkeypatch.syspath_prepend(tmp_path)
    yield path
    sys.modules.pop("own_helper", None)


def test_a_module_of_the_user_counts_whichever_process_has_imported_it(out, helper):
    def make(_ctx):
        module = importlib.import_module("own_helper")
        return lambda batch: module.clean(batch["x"])

    assert [new_rows(make, out, workers=workers) for workers in (1, 0)] == [2, 0]
    helper.write_text("def clean(x): return x * 30")
    assert_refused("the module 'own_helper'", make, out, workers=1)


def test_a_module_that_a_map_uses_counts_for_a_copy_too(out, helper):
    module = importlib.import_module("own_helper")
    data = numbers(2).map(lambda row: {"x": module.clean(row["x"])}, processes=0)
    assert [data.write_parquet(out).new_rows for _ in range(2)] == [2, 0]
    helper.write_text("def clean(x): return x * 30")
    with pytest.raises(hr.ArgumentError, match="another version of the module 'own_helper'"):
        data.write_parquet(out)


SCRATCH = [".cache/a.json", ".env", "cache/a", "a_cache.db", "a.lock", "a.log", "site-packages/a"]


def test_caches_locks_logs_and_the_state_of_the_system_do_not_count(out):
    def make(ctx):
        for name in [*SCRATCH, "/proc/self/stat", "starts.txt"]:
            Path(name).read_text()
        Path("starts.txt").write_text(uuid.uuid4().hex)
        if not Path("built.json").exists():
            Path("staged").write_text(Path("source.json").read_text() + uuid.uuid4().hex)
            Path("staged").rename("built.json")
        Path("built.json").read_text()
        return doubling(ctx)

    Path("source.json").write_text("1")
    for expected, on_a_new_node in ((2, True), (0, False), (0, True)):
        for path in map(Path, [*SCRATCH, "starts.txt"]):
            path.parent.mkdir(exist_ok=True)
            path.write_text(uuid.uuid4().hex)
        if on_a_new_node:
            Path("built.json").unlink(missing_ok=True)
        assert new_rows(make, out) == expected


def test_workers_that_read_different_settings_are_refused(out):
    def make(ctx):
        Path(f"{ctx.rank}.json").read_text()
        return lambda _batch: hang()

    for rank in range(2):
        Path(f"{rank}.json").write_text(str(rank))
    with pytest.raises(hr.ArgumentError, match="a worker has found another version of the file"):
        new_rows(make, out, workers=2)
