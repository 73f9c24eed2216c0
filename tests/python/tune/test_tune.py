"""Searches in which every trial runs to its end: spaces, results, resources and what is shown."""

import collections
import contextlib
import enum
import fcntl
import os
import re
import struct
import sys
import termios
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

import faults
import headrace as hr
import recipes
import searches
from processes import wait_until
from searches import assert_exact, losses_of, report_x

pytestmark = pytest.mark.contract

UNIT = {"x": hr.uniform(0, 1)}


@pytest.mark.parametrize("sampler", ["random", "quasi-random"])
def test_a_seeded_search_gives_the_same_trials_at_any_concurrency(tables, sampler):
    def outcome(**options):
        result = searches.tune(tables, trials=4, sampler=sampler, cpus_per_worker=0.1, **options)
        return [(trial.config, trial.history) for trial in result.trials], result.best.index

    in_turn = outcome(seed=3, max_concurrent=1)
    assert outcome(seed=3, max_concurrent=4) == in_turn
    assert len({config["lr"] for config, _ in in_turn[0]}) == 4


def test_each_trial_of_two_workers_equals_a_plain_loop_despite_a_kill(tables, tmp_path):
    config = {"at": faults.Once(tmp_path / "fault", "update", 9, rank=1), "gamma": 0.9}
    result = searches.tune(tables, trials=3, config=config, workers=2)
    assert (tmp_path / "fault-1").exists()
    for trial in result.trials:
        assert_exact(trial, tables)
        assert trial.value is not None
        assert [report["world_size"] for report in trial.history] == [2, 2, 2]
    assert result.best is min(result.trials, key=lambda trial: losses_of(trial)[-1])


@pytest.mark.parametrize(
    ("workers", "fitting", "limit", "expected"), [(1, 3, None, 3), (2, 5, None, 2), (1, 4, 2, 2)]
)
@pytest.mark.local
def test_as_many_trials_run_at_once_as_fit_and_no_more(tmp_path, workers, fitting, limit, expected):
    def function(ctx):
        (tmp_path / f"{ctx.trial}-{os.getpid()}").touch()
        peak = 0
        while True:
            seen = [path.name.split("-") for path in tmp_path.iterdir()]
            peak = max(peak, len({trial for trial, pid in seen if faults.alive(int(pid))}))
            if len({trial for trial, _ in seen}) >= expected:
                return peak
            time.sleep(0.005)

    with pytest.raises(hr.ArgumentError, match="can never fit") as refusal:
        hr.tune(function, space={}, metric="loss", cpus_per_worker=1e6)
    cpus = float(re.search(r"the ([\d.]+) usable", str(refusal.value))[1])
    options = {"workers": workers, "cpus_per_worker": cpus / fitting, "max_concurrent": limit}
    result = hr.tune(function, space={}, trials=2 * expected, metric="loss", **options)
    assert max(trial.value for trial in result.trials) == expected


def test_domains_stand_anywhere_in_a_config_that_fills_in_the_rest():
    Range = collections.namedtuple("Range", "low high")
    space = {
        "optimizer": {"lr": hr.loguniform(0.01, 0.1)},
        "layers": [8, (hr.randint(3, 4), "relu")],
        "clip": Range(0, hr.randint(7, 8)),
        "head": hr.grid([None, {"width": hr.choice([5])}]),
    }
    config = {"optimizer": {"lr": 9, "momentum": 0.5}, "epochs": 2}
    result = hr.tune(lambda ctx: ctx.config, space=space, config=config, metric="loss")
    for trial, head in zip(result.trials, [None, {"width": 5}], strict=True):
        rate = trial.config["optimizer"]["lr"]
        assert 0.01 <= rate < 0.1
        drawn = {"optimizer": {"lr": rate, "momentum": 0.5}, "layers": [8, (3, "relu")]}
        assert trial.value == trial.config == {**drawn, "clip": (0, 7), "head": head, "epochs": 2}
    names = {"config/optimizer/lr", "config/layers/1/0", "config/clip/high", "config/head/1/width"}
    assert names < set(result.table.column_names)


def test_each_point_of_a_grid_is_tried_as_often():
    space = {"a": hr.grid(["x", "y"]), "b": hr.grid(range(2)), **UNIT}
    result = hr.tune(report_x, space=space, trials=5, metric="loss", mode="max")
    points = [(trial.config["a"], trial.config["b"]) for trial in result.trials]
    assert points == [("x", 0), ("x", 1), ("y", 0), ("y", 1)] * 2
    assert result.best.score == max(trial.config["x"] for trial in result.trials)


def test_any_object_is_an_option_and_the_table_names_it():
    norm = enum.Enum("Norm", "batch layer").layer
    options = [torch.nn.ReLU, np.tanh, torch.float16, norm, Path("a/b"), np.int8(3), [1, 2]]
    labels = ["ReLU", "tanh", "torch.float16", "Norm.layer", "a/b", "3", "[1, 2]"]
    result = hr.tune(lambda ctx: repr(ctx.config["x"]), space={"x": hr.grid(options)}, metric="m")
    assert [trial.value for trial in result.trials] == [*map(repr, options)]
    assert result.table["config/x"].to_pylist() == labels


def test_failed_and_diverged_trials_neither_end_the_search_nor_win(capsys):
    def function(ctx):
        ctx.report(loss=5 if ctx.config["end"] == "well" else 0)
        if ctx.config["end"] == "raise":
            raise ValueError("an accident")
        if ctx.config["end"] == "die":
            faults.die()
        if isinstance(ctx.config["end"], float):
            ctx.report(loss=ctx.config["end"])

    space = {"end": hr.grid(["raise", "die", float("nan"), -float("inf"), "well"])}
    result = hr.tune(function, space=space, metric="loss", max_failures=0)
    assert [trial.state for trial in result.trials] == ["failed"] * 2 + ["finished"] * 3
    assert [trial.score for trial in result.trials[2:]] == [None, None, 5]
    assert result.best.index == 4
    assert "ValueError: an accident" in result.trials[0].error
    assert re.search(r"trial 0 \(end=raise\) failed: .*an accident", capsys.readouterr().err)


def test_a_search_without_a_score_says_what_was_reported_instead():
    result = hr.tune(report_x, space=UNIT, trials=1, metric="los")
    with pytest.raises(hr.TrainingError, match="finite 'los'; the trials reported loss"):
        _ = result.best


def test_the_tables_have_a_row_for_each_trial_and_each_report():
    def function(ctx):
        ctx.report(loss=9.0, state="warm")
        ctx.report(loss=ctx.config["x"] / 2)

    result = hr.tune(function, space={"x": hr.grid([1, 3])}, metric="loss")
    assert result.table.drop_columns("seconds").to_pydict() == {
        "trial": [0, 1],
        "state": ["finished"] * 2,
        "error": [None] * 2,
        "config/x": [1, 3],
        "loss": [0.5, 1.5],
        "metrics/state": ["warm"] * 2,
    }
    assert result.table["error"].type == pa.string()
    assert result.reports.to_pydict() == {
        "trial": [0, 0, 1, 1],
        "report": [0, 1, 0, 1],
        "loss": [9, 0.5, 9, 1.5],
        "state": ["warm", None] * 2,
    }


@pytest.mark.local
def test_all_trials_together_read_the_rows_once(tables, shuffle):
    def function(ctx):
        for _ in ctx.epochs(2):
            ids = [int(i) for batch in ctx.data["train"] for i in batch.ids]
        return ids, ctx.data["train"].stats()["rows_read"]

    data = recipes.loaders(tables, shuffle=shuffle)
    result = hr.tune(function, space={}, trials=3, data=data, metric="loss")
    assert sum(trial.value[1] for trial in result.trials) == recipes.TRAIN_ROWS
    passes = [[int(i) for batch in data["train"] for i in batch.ids] for _ in range(2)]
    assert [trial.value[0] for trial in result.trials] == [passes[1]] * 3


@contextlib.contextmanager
def terminal(columns):
    """Makes a pseudo-terminal the error output, and gives the bytes that it has got so far."""
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    received = bytearray()

    def read():
        with open(master, "rb", buffering=0) as source, contextlib.suppress(OSError):
            while piece := source.read(4096):
                received.extend(piece)

    reader = threading.Thread(target=read)
    reader.start()
    with open(slave, "w", encoding="utf-8") as stream, contextlib.redirect_stderr(stream):
        yield received
    reader.join()


def screen_after(text):
    lines = []
    for line in text.split("\r\n")[:-1]:
        if erased := re.match(r"\x1b\[(\d+)F\x1b\[J", line):
            assert int(erased[1]) <= len(lines)
            del lines[-int(erased[1]) :]
        lines.append(line[erased.end() if erased else 0 :].removeprefix("\r\x1b[K"))
    return lines


@pytest.mark.local
def test_a_terminal_shows_one_live_table_below_the_output(tmp_path, monkeypatch):
    def function(ctx):
        ctx.report(loss=2 - ctx.trial)
        while not (tmp_path / "seen").exists():
            time.sleep(0.01)
        print("a line", file=sys.stderr)

    def watch():
        wait_until(lambda: re.search(rb"0 +running +2 ", bytes(received)))
        (tmp_path / "seen").touch()

    monkeypatch.delenv("HEADRACE_PROGRESS")
    monkeypatch.setenv("TERM", "xterm")
    space = {"a\x1b[2J": hr.grid(["b\n\x07", "é" * 50]), "far" * 7: hr.grid([1])}
    with terminal(columns=70) as received:
        threading.Thread(target=watch).start()
        hr.tune(function, space=space, metric="loss", max_concurrent=1)
    *output, head, first, second, summary = screen = screen_after(received.decode())
    assert output == [f"[trial {trial}, rank 0] a line" for trial in range(2)]
    assert head.split()[:4] == ["trial", "state", "loss", "seconds"]
    assert first.split()[:3] + second.split()[:3] == ["1", "finished", "1", "0", "finished", "2"]
    assert re.fullmatch(
        r"2 trials in \d+ s, 2 finished; the best is 1, by its last report", summary
    )
    assert all(line.isprintable() and len(line) < 70 for line in screen)


def test_a_log_gets_a_line_for_each_trial_and_the_table_once(capsys, monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    hr.tune(report_x, space={"x": hr.grid([0.5]), "\x1b": hr.grid(["\r"])}, metric="loss")
    line, head, row, summary = lines = capsys.readouterr().err.split("\n")[:-1]
    assert re.fullmatch(r"headrace: trial 0 \(.*x=0.5\) finished: loss 0.5", line)
    assert (head.split()[0], row.split()[1], summary[:10]) == ("trial", "finished", "1 trial in")
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": None}, "needs the name of a reported metric"),
        ({"trials": None}, "how many trials"),
        ({"trials": 0}, "trials must be at least 1"),
        ({"trials": 1.5}, "trials must be"),
        ({"max_concurrent": 0}, "max_concurrent must be at least 1"),
        ({"workers": 2, "cpus_per_worker": 1e6}, "can never fit"),
        ({"capacity": 1}, "takes no capacity"),
        ({"num_samples": 1}, "no option 'num_samples'"),
        ({"space": [1]}, "space must be a dict"),
        ({"space": {"a/b": UNIT["x"], "a": {"b": UNIT["x"]}}}, "names 'a/b' twice"),
        ({"space": dict.fromkeys("abc", hr.grid(range(101)))}, "use choice"),
        ({"sampler": "tpe"}, "quasi-random"),
        ({"sampler": object()}, "an Optuna sampler"),
        ({"scheduler": "hyperband"}, "asha"),
        ({"scheduler": hr.ASHA}, r"such as hr.ASHA\(\)"),
        ({"scheduler": hr.PBT(vary=["y"])}, "vary names 'y'"),
    ],
)
@pytest.mark.local
def test_bad_arguments_are_refused_before_anything_starts(tmp_path, options, message):
    options = {"space": UNIT, "trials": 1, "metric": "loss", **options}
    with pytest.raises(hr.ArgumentError, match=message):
        hr.tune(report_x, storage=tmp_path / "search", **options)
    assert not (tmp_path / "search").exists()


def test_a_config_that_cannot_be_sent_is_an_error_and_no_interrupt(capsys):
    with pytest.raises(hr.ArgumentError, match="config cannot be sent"):
        hr.tune(report_x, space={"x": hr.grid([threading.Lock()])}, metric="loss")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("domain", "arguments"),
    [
        (hr.uniform, (1, 0)),
        (hr.loguniform, (0, 1)),
        (hr.randint, (0, 1.5)),
        (hr.choice, ("abc",)),
        (hr.grid, ({1, 2},)),
        (hr.grid, ([],)),
    ],
)
@pytest.mark.local
def test_a_domain_without_values_in_an_order_is_refused(domain, arguments):
    with pytest.raises(hr.ArgumentError):
        domain(*arguments)
