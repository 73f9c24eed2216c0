"""Where time went, and what to change: in `stats()`, and at the end of a run."""

import contextlib
import json
import os
import pty
import re
import subprocess
import time

import numpy as np
import pytest
import torch

import headrace as hr
import recipes
from headrace import image
from processes import python_command

pytest_plugins = ["s3_fixtures"]


def starve(loader):
    """Its statistics, after a loop that does nothing but wait for it."""
    while loader.stats()["wait_seconds"] < max(0.3, 3 * loader.stats()["startup_seconds"]):
        for _ in loader:
            pass
    return loader.stats()


def test_a_slow_trainer_gets_its_time_and_no_advice(table):
    loader = hr.Loader(table, batch_size=10)
    began = time.perf_counter()
    for _ in loader:
        time.sleep(0.02)
    seconds, stats = time.perf_counter() - began, loader.stats()
    assert len(loader) * 0.02 <= stats["time"]["trainer"] <= seconds - stats["time"]["wait"]
    assert stats["time"]["wait"] == stats["wait_seconds"]
    assert stats["advice"] == ""
    assert f"worked {stats['time']['trainer']:.2f} s" in stats["summary"]


def test_the_last_batch_counts_for_the_trainer_but_no_time_between_passes(table):
    loader = hr.Loader(table, batch_size=len(table))
    within = 0
    for _ in range(3):
        began = time.perf_counter()
        for _ in loader:
            time.sleep(0.02)
        within += time.perf_counter() - began
        time.sleep(0.05)
    assert 3 * 0.02 <= loader.stats()["time"]["trainer"] <= within


def test_a_run_counts_its_loops_time_once_and_forgives_a_short_wait_for_one_loader(photos):
    def train(ctx):
        began = time.perf_counter()
        for _ in zip(ctx.data["a"], ctx.data["b"], strict=True):
            time.sleep(0.1)
        while ctx.data["a"].stats()["advice"] == "":
            list(ctx.data["a"])
        time.sleep(10 * sum(ctx.data[name].stats()["wait_seconds"] for name in "ab"))
        return time.perf_counter() - began

    crops = photos.decode_image("image", image.RandomResizedCrop(256))
    result = hr.fit(train, data={name: hr.Loader(crops, batch_size=2) for name in "ab"})
    seconds = result.status["time"]
    assert seconds["trainer"] + seconds["wait"] == pytest.approx(result.value, abs=0.5)
    assert result.status["advice"] == ""


def test_decoding_asks_for_a_cache_until_there_is_one(photos):
    crop = image.RandomResizedCrop(256)
    stats = starve(hr.Loader(photos.decode_image("image", crop), batch_size=4))
    assert stats["time"]["decode"] > stats["time"]["read"] > stats["time"]["shuffle"] == 0
    assert "decode_image(column).cache()" in stats["advice"]
    assert stats["advice"] in stats["summary"]
    cached = photos.decode_image("image").cache().decode_image("image", crop)
    assert "make the output smaller" in starve(hr.Loader(cached, batch_size=4))["advice"]


def test_slow_storage_counts_as_reading_and_asks_for_a_cache(s3_photos, proxy):
    loader = hr.Loader(hr.read_images(s3_photos), batch_size=4, shuffle=True)
    proxy.delay_seconds = 0.05
    stats = starve(loader)
    assert stats["time"]["shuffle"] < stats["gather_seconds"] / 2, "waiting is no shuffling"
    assert "fetching remote files takes the most time: add cache()" in stats["advice"]


@pytest.mark.parametrize("option", ["prefetch", "threads"])
def test_a_setting_that_holds_the_loader_back_comes_first(photos, option):
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("one thread is all there can be")
    given = {"prefetch": {"prefetch": 0}, "threads": {"threads": 1}}[option]
    loader = hr.Loader(photos.decode_image("image"), batch_size=4, **given)
    assert f"raise {option}=" in starve(loader)["advice"]


@pytest.mark.parametrize(
    ("lanes", "advice"), [(None, "pass lanes=4 so that"), (4, "raise prefetch=")]
)
def test_ranks_that_each_read_all_rows_are_told_of_lanes(table, lanes, advice):
    loader = hr.Loader(table, batch_size=8, lanes=lanes, rank=1, world_size=4, prefetch=0)
    assert advice in starve(loader)["advice"]


class SlowToStart:
    """A mapped function that another process takes a second to unpickle."""

    def __call__(self, row):
        return row

    def __reduce__(self):
        return eval, (
            f"__import__('time').sleep(__import__('os').getpid() != {os.getpid()}) or dict",
        )


def test_the_start_of_a_maps_processes_is_not_blamed_on_the_map():
    rows = hr.from_numpy({"x": np.arange(2)}).map(SlowToStart(), processes=1)
    loader = hr.Loader(rows, batch_size=2)
    list(loader)
    stats = loader.stats()
    assert stats["wait_seconds"] == stats["startup_seconds"] > 0.9
    assert re.fullmatch(r"the loader took \S+ s to start; .* little wait", stats["advice"])


def test_slow_steps_each_get_a_rate_also_with_a_loader_of_the_users_own(tmp_path):
    def train(ctx):
        model = torch.nn.Linear(1, 1)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        while ctx.steps < 3:
            time.sleep(0.7)
            model(torch.ones(7, 1)).mean().backward()
            ctx.step(rows=7)

    hr.fit(train, storage=tmp_path, workers=0)
    events = map(json.loads, (tmp_path / "journal" / "000000.jsonl").read_text().splitlines())
    rated = [it for it in events if "rows_per_second" in it]
    assert [it["rows"] for it in rated] == sorted({it["rows"] for it in rated})
    assert min(it["rows_per_second"] for it in rated) > 0
    assert rated[-1]["rows"] >= 14


def test_a_run_ends_by_saying_where_its_time_went(tables, monkeypatch, capsys):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    rows = hr.from_numpy({"x": np.arange(100)})
    rows = rows.map(lambda row: time.sleep(0.01) or row, processes=1)

    def train(ctx):
        for _ in ctx.data["slow"]:
            pass

    result = hr.fit(train, data={"slow": hr.Loader(rows, batch_size=10)})
    assert result.status["time"]["wait"] > 0.5
    assert result.status["advice"].startswith("with loader 'slow', data is the bottleneck")
    assert "raise map's processes= (or from_torch's)" in result.status["advice"]
    *_, ending, times, advice = capsys.readouterr().err.splitlines()
    assert ending.startswith("headrace: finished at step ")
    assert f"waited {result.status['time']['wait']:.2f} s" in times
    assert advice == f"headrace: {result.status['advice']}"

    hr.tune(recipes.train, space={}, data=recipes.loaders(tables), metric="loss")
    assert "over all trials, the trainer worked" in capsys.readouterr().err


def test_a_terminal_gets_a_bar_that_makes_way_for_output(monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    monkeypatch.setenv("TERM", "xterm")
    program = """
        import time
        def train(ctx):
            for epoch in ctx.epochs(4):
                time.sleep(0.6)
                print("epoch", epoch)
        hr.fit(train)
    """
    ours, theirs = pty.openpty()
    process = subprocess.Popen(python_command(program), stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(65536):
            shown += piece
    assert process.wait() == 0
    assert re.search(rb"running: \[#{12} {4}\] 75%, step 0 on 1 worker", shown)
    assert re.search(rb"\r\x1b\[K[^\r]*epoch 3\r\n", shown)
