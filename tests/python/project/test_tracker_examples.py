"""In the examples for MLflow and Weights & Biases, a recovery and a resume continue one run."""

import json
import struct
import subprocess
import sys

import pytest

import headrace as hr
from paths import ROOT

# The first call loses a worker in its second epoch and fails for good in its fourth. The second
# call resumes it, and the third starts afresh.
PROGRAM = """
from bench.network import keep_to_loopback
keep_to_loopback()

import contextlib, sys
from pathlib import Path
sys.path += ["examples", "tests/python/support"]
import faults, trackers
import headrace as hr

name, folder = sys.argv[1], Path(sys.argv[2])

def with_faults(ctx):
    report = ctx.report

    def report_or_fail():
        if ctx.epoch == 1 and faults.first_time(folder / "killed"):
            faults.die()
        if ctx.epoch == 3:
            raise hr.DataError("the end of the first call")
        report()

    ctx.report = report_or_fail
    trackers.train(ctx)

with contextlib.suppress(hr.TrainingError):
    trackers.fit_with(name, folder, with_faults)
status = hr.load(folder / "headrace").status
assert (status["state"], status["failures"]) == ("failed", 1), status
print(trackers.fit_with(name, folder).run_id)
print(trackers.fit_with(name, folder, resume=False).run_id)
"""


def run_example(name, folder, monkeypatch):
    """Returns the id of the resumed run, and that of the fresh one."""
    for variable in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(variable, str(folder / "home"))
    command = [sys.executable, "-c", PROGRAM, name, folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    resumed, fresh = done.stdout.split()
    assert resumed != fresh
    return resumed, fresh


def losses_of(folder):
    """Those of the first run in the folder, which the journal has by step."""
    lines = (folder / "headrace" / "metrics.jsonl").read_text().splitlines()
    losses = {report["step"]: report["loss"] for report in map(json.loads, lines)}
    assert list(losses) == [10, 20, 30, 40, 50, 60]
    return losses


def test_mlflow_has_one_run_through_a_recovery_and_a_resume(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow = pytest.importorskip("mlflow")
    resumed, fresh = run_example("mlflow", tmp_path, monkeypatch)
    client = mlflow.MlflowClient((tmp_path / "mlruns").as_uri())
    runs = client.search_runs(["0"], order_by=["start_time"])
    assert [run.data.tags["headrace_id"] for run in runs] == [resumed, fresh]
    assert [run.info.status for run in runs] == ["FINISHED"] * 2
    logged = client.get_metric_history(runs[0].info.run_id, "loss")
    assert {it.step: it.value for it in sorted(logged, key=lambda it: it.timestamp)} == losses_of(
        tmp_path
    )


def records_in(path):
    """Reads W&B's log, which has LevelDB's blocks of 32 KiB after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending += content[at + 7 : at + 7 + length]
        at += 7 + length
        if -at % 32768 < 7:
            at += -at % 32768
        if kind in (1, 4):  # A whole record, or its last piece.
            yield Record.FromString(pending)
            pending = b""


def test_weights_and_biases_has_one_run_through_a_recovery_and_a_resume(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    pytest.importorskip("wandb")
    resumed, fresh = run_example("wandb", tmp_path, monkeypatch)
    # Offline, each call leaves a log, and `wandb sync` sends it to the run that it names.
    logs = [list(records_in(it)) for it in sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))]
    losses = {resumed: {}, fresh: {}}
    for log in logs:
        [run_id] = {record.run.run_id for record in log if record.HasField("run")}
        for record in filter(lambda it: it.HasField("history"), log):
            row = {it.key or it.nested_key[0]: it.value_json for it in record.history.item}
            losses[run_id][int(row["step"])] = float(row["loss"])
    assert len(logs) == 3
    assert losses[resumed] == losses_of(tmp_path)
    assert [*losses[fresh].values()] == [
        it["loss"] for it in hr.load(tmp_path / "headrace").history
    ]
