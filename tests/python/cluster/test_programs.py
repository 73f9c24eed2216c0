"""The five workloads, given the cluster by their flags."""

import csv
import json
import runpy
import subprocess
import sys

import pytest

from paths import PROGRAM, ROOT

WORKLOADS = ROOT / "workloads"


@pytest.fixture
def call(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, *flags):
        given = ["--smoke-test", "--output", tmp_path / "result", "--address", cluster.address]
        monkeypatch.setattr(sys, "argv", [name, *map(str, [*given, *flags])])
        runpy.run_path(str(WORKLOADS / f"{name}_train.py"), run_name="__main__")
        return json.loads((tmp_path / "result").read_text())

    return run


def test_the_shuffle_is_spread_over_the_nodes(s3, tmp_path):
    flags = ["--cluster", "--num-trainers=3", "--num-rows=40001", "--num-trials=2"]
    command = [PROGRAM, "bench", "shuffle", "--smoke-test", f"--data-dir=s3://{s3.bucket}/clicks"]
    subprocess.run([*command, *flags, "--output=result"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "result").read_text())["success"] is True
    with (tmp_path / "shuffle-stats" / "consumer_stats.csv").open() as file:
        consumers = [int(row["rows"]) for row in csv.DictReader(file)]
    assert (len(consumers), sum(consumers)) == (2 * 2 * 3, 2 * 2 * 40_001)
    with (tmp_path / "shuffle-stats" / "trial_stats.csv").open() as file:
        for trial in csv.DictReader(file):
            assert min(int(trial[name]) for name in ("map_tasks", "reduce_tasks", "samples")) > 0


def test_the_tabular_model_learns(call):
    result = call("tabular", "--num-epochs", 1)
    assert result["epochs"][0]["rows"] == 45_000
    assert result["epochs"][0]["test_accuracy"] > 0.8


@pytest.mark.usefixtures("isolated")
def test_a_work_folder_that_the_nodes_do_not_share_is_refused(call, cluster):
    with pytest.raises(SystemExit, match="not exist on one of the nodes. Put the data on S3"):
        call("tabular", "--work-dir", cluster.unshared)


def test_images_are_consumed(call):
    result = call("image", "--skip-train-model", "--num-epochs", 1)
    assert result["epochs"][0]["rows"] == 200


def test_a_search_fills_the_nodes(call):
    result = call("tune_vs", "--num-rows=600", "--num-trials=4", "--max-ratio=1000")
    assert (result["cpus_per_worker"], result["trials_at_once"], result["waves"]) == (2, 3, 2)
    assert result["trial_steps"] == [result["train_steps"]] * 4


def test_every_fall_of_capacity_is_outlived(call):
    result = call("elastic", "--skip-train-step", "--interval=0.75", "--duration=2.25")
    kills = sum(event["killed_rank"] is not None for event in result["events"])
    assert result["failures"] == kills > 0
    assert result["train/rows_processed-total"] > 0
