"""The programs under workloads/, run as a user runs them."""

import collections
import gzip
import itertools
import json
import math
import os
import runpy
import site
import statistics
import struct
import subprocess
import sys
import venv

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from paths import ROOT

pytest_plugins = ["s3_fixtures"]

WORKLOADS = ROOT / "workloads"
capacity_walk = runpy.run_path(WORKLOADS / "capacity_walk.py")


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Runs a smoke test as a program, from another folder, and gives its JSON."""
    monkeypatch.setenv("TEST_OUTPUT_JSON", str(tmp_path / "result.json"))

    def run(name, *flags):
        command = [sys.executable, WORKLOADS / f"{name}_train.py", "--smoke-test", *map(str, flags)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "result.json").read_text())

    return run


@pytest.fixture
def call(tmp_path, monkeypatch):
    """The same within this process, which saves loading PyTorch each time."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, *flags):
        output = tmp_path / "result.json"
        given = ["--smoke-test", "--output", output, *flags]
        monkeypatch.setattr(sys, "argv", [name, *map(str, given)])
        runpy.run_path(str(WORKLOADS / f"{name}_train.py"), run_name="__main__")
        return json.loads(output.read_text())

    return run


def rows_of(result):
    return [epoch["rows"] for epoch in result["epochs"]]


def test_the_tabular_model_learns_from_all_files_but_the_first(launch):
    result = launch("tabular", "--num-features", 7)
    assert result["success"] is True
    assert rows_of(result) == [45_000, 45_000]
    assert result["model_parameters"] == (7 + 1) * 50 + 3 * (50 + 1) * 50 + 50 + 1
    first, last = result["epochs"]
    assert last["train_loss"] < first["train_loss"]
    assert min(last["train_accuracy"], last["test_accuracy"]) > 0.85
    assert 0 < last["test_loss"] < 0.4
    assert 0 < last["wait_seconds"] + last["train_seconds"] <= last["seconds"] * 1.01
    assert last["seconds"] < result["time"]


def test_a_table_is_generated_on_s3_and_shuffled_globally_but_never_overwritten(call, store):
    flags = "--data-root", store.url, "--generate", "--num-rows", 4001, "--num-windows", 1
    assert rows_of(call("tabular", *flags)) == [3000, 3000]
    with pytest.raises(SystemExit, match="needs an empty folder"):
        call("tabular", *flags)


def test_a_table_without_a_label_is_a_failure_in_the_result(call, table_folder, tmp_path):
    with pytest.raises(SystemExit, match="part-0.parquet needs a column 'label'"):
        call("tabular", "--data-root", table_folder)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["success"] is False
    assert "label" in result["error"]


def test_image_throughput_leaves_out_the_first_epoch(launch, tmp_path):
    result = launch("image", "--num-photos", 70, "--num-epochs", 3, "--storage", "run")
    assert rows_of(result) == [70, 70, 70]
    rates = [70 / epoch["seconds"] for epoch in result["epochs"]]
    assert result["throughput"] == pytest.approx((rates[1] + rates[2]) / 2)
    assert result["accuracy"] == result["epochs"][-1]["accuracy"]
    assert result["accuracy"] * 70 == pytest.approx(round(result["accuracy"] * 70))
    assert list(tmp_path.glob("run/checkpoints/*/state.pt"))


@pytest.mark.filterwarnings("ignore:.*freezes")
@pytest.mark.parametrize(
    ("flags", "rows", "steps", "trains"),
    [
        ("--repeat-ds 3 --cache-input-ds --split-input --prefetch-batches 1", 51, 7, True),
        ("--repeat-ds 2 --cache-output-ds --local-shuffle-buffer-size 4", 34, 5, True),
        ("--use-torch --preserve-order", 17, 3, True),
        ("--use-synthetic-data --synthetic-steps 5", 40, 5, True),
        ("--skip-train-model --batch-size -1 --target-max-block-size-mb 0.1", 17, 5, False),
    ],
)
def test_every_way_of_loading_images_gives_whole_epochs(
    call, photo_folder, flags, rows, steps, trains
):
    result = call("image", "--data-root", photo_folder, "--batch-size", 4, *flags.split())
    assert rows_of(result) == [rows, rows]
    assert [epoch["step"] for epoch in result["epochs"]] == [steps, 2 * steps]
    assert (result["accuracy"] is not None) == trains
    assert result["failures"] == 0


@pytest.mark.parametrize("loader", [[], ["--use-torch"]], ids=["headrace", "torch"])
def test_a_target_size_keeps_its_share_of_the_files_on_s3_and_says_so(
    call, store, photo_folder, loader, capsys
):
    total_bytes = sum(path.stat().st_size for path in photo_folder.glob("*/*"))
    gigabytes = total_bytes * 9.5 / 17 / 2 / 1e9
    flags = "--data-root", store.upload(photo_folder), "--target-worker-gb", gigabytes
    result = call("image", *flags, *loader)
    assert rows_of(result) == [9, 9]
    assert (result["kept_rows"], result["dataset_rows"]) == (9, 17)
    said = capsys.readouterr().err
    assert "Using only 9 of the 17 rows" in said
    assert "--target-worker-gb -1" in said


@pytest.mark.filterwarnings("error:::headrace", "error:.*attach")
def test_the_image_result_has_each_workers_share_and_loader_and_the_validation_counts(
    call, photo_folder, capsys
):
    result = call("image", "--data-root", photo_folder, "--batch-size", 4)
    assert (result["kept_rows"], result["dataset_rows"]) == (17, 17)
    assert "Using only" not in capsys.readouterr().err
    for epoch in result["epochs"]:
        # Two full steps, and a last one in which one worker has no row.
        assert [worker["rank"] for worker in epoch["workers"]] == [0, 1]
        assert sorted(worker["rows"] for worker in epoch["workers"]) == [8, 9]
        for worker in epoch["workers"]:
            busy = worker["wait_seconds"] + worker["train_seconds"]
            assert 0 < busy <= (worker["end"] - worker["start"]) * 1.01
        assert epoch["validation_rows"] == 17
        assert epoch["accuracy"] == epoch["validation_correct"] / 17
    for name in ("train", "validation"):
        assert sum(loaders[name]["rows"] for loaders in result["loader_stats"]) == 2 * 17
        assert {loaders[name]["strategy"] for loaders in result["loader_stats"]} == {"direct"}


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("place", ["--skip-train-model --num-workers 1", "--skip-ray-trainer"])
def test_the_dataloader_gets_as_many_processes_as_our_loader_gets_threads(
    call, photo_folder, place
):
    def stats(*flags):
        result = call("image", "--data-root", photo_folder, *place.split(), *flags)
        return result["loader_stats"][0]["train"]

    assert stats("--use-torch")["num_workers"] == stats()["threads"]
    assert stats("--use-torch", "--torch-num-workers", 0)["num_workers"] == 0


def test_photos_are_generated_from_an_environment_that_inherits_the_package(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    inherited = site.getsitepackages()[0]
    (packages / "inherit.pth").write_text(f"import site; site.addsitedir({inherited!r})\n")
    flags = "--smoke-test --skip-ray-trainer --num-photos 10 --output result.json"
    command = [tmp_path / "venv/bin/python", WORKLOADS / "image_train.py", *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert rows_of(json.loads((tmp_path / "result.json").read_text())) == [10, 10]


def write_photos(folder, pictures, labels=None):
    """As Parquet, encoded, with the sizes that raw pixels would have beside them."""
    rows = []
    for path in pictures:
        with Image.open(path) as picture:
            row = {"image": path.read_bytes(), "height": picture.height, "width": picture.width}
        rows.append(row)
    table = pa.Table.from_pylist(rows)
    folder.mkdir()
    pq.write_table(
        table.append_column("label", [labels]) if labels else table, folder / "0.parquet"
    )
    return folder


def test_a_sample_of_parquet_has_every_class_and_validation_takes_its_labels(call, tmp_path):
    pictures = {"blue": tmp_path / "blue.png", "red": tmp_path / "red.png"}
    for colour, path in pictures.items():
        Image.new("RGB", (12, 10), colour).save(path)
    labels = 64 * ["blue"] + 64 * ["red"]
    train = write_photos(tmp_path / "train", map(pictures.get, labels), labels)
    reds = write_photos(tmp_path / "reds", 3 * [pictures["red"]], 3 * ["red"])
    gigabytes = (train / "0.parquet").stat().st_size * 32.5 / 128 / 2 / 1e9
    result = call(
        "image",
        *("--file-type", "parquet", "--data-root", train, "--val-root", reds),
        *("--target-worker-gb", gigabytes, "--image-size", 16, "--num-epochs", 20),
    )
    assert rows_of(result) == 20 * [32]
    assert result["accuracy"] == 1


@pytest.mark.filterwarnings("ignore:.*freezes")
@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("--file-type parquet --split-input --repeat-ds 2", 80),
        ("--file-type parquet --parquet-layout raw --cache-input-ds", 40),
        ("--file-type parquet --parquet-layout struct --local-shuffle-buffer-size 4", 40),
        ("--use-mosaic --mosaic-epoch-size 15 --repeat-ds 2 --cache-input-ds", 30),
        ("--use-mosaic --mosaic-epoch-size 50 --cache-output-ds", 50),
    ],
)
def test_each_format_is_generated_and_gives_whole_epochs(call, flags, rows):
    result = call("image", "--skip-ray-trainer", "--num-photos", 40, *flags.split())
    assert rows_of(result) == [rows, rows]


def test_mds_on_s3_is_sampled_by_size_and_cached_within_the_limit(
    call, store, photo_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "1GiB")
    folder = tmp_path / "mds"
    folder.mkdir()
    samples = [(path.read_bytes(), path.parent.name) for path in photo_folder.glob("*/*")]
    runpy.run_path(WORKLOADS / "mds_writer.py")["write"](folder, [samples[:9], samples[9:]])
    gigabytes = sum(path.stat().st_size for path in folder.glob("*.mds")) * 9.5 / 17 / 1e9
    flags = "--use-mosaic", "--skip-ray-trainer", "--data-root", store.upload(folder)
    assert rows_of(call("image", *flags, "--target-worker-gb", gigabytes)) == [9, 9]
    with pytest.warns(Warning, match="cache"):
        call("image", *flags, "--cache-input-ds", "--mosaic-cache-limit-gb", 1e-5)


def test_parquet_needs_images_but_no_labels(call, photo_folder, table_folder, tmp_path):
    unlabelled = write_photos(tmp_path / "unlabelled", photo_folder.glob("ant/*"))
    flags = "--file-type", "parquet", "--skip-ray-trainer", "--data-root"
    assert rows_of(call("image", *flags, unlabelled)) == [6, 6]
    with pytest.raises(SystemExit, match="needs a column 'image'"):
        call("image", *flags, table_folder)


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("flags", ["", "--skip-ray-trainer", "--skip-ray-trainer --use-torch"])
def test_images_without_labels_are_only_consumed(call, photo_folder, flags):
    result = call("image", "--data-root", photo_folder / "ant", *flags.split())
    assert rows_of(result) == [6, 6]
    assert result["accuracy"] is None
    assert result["throughput"] > 0


def test_elastic_training_follows_the_walk_and_each_fall_kills(launch, store):
    result = launch("elastic", "--num-photos", 64, "--interval", 1.5, "--storage", store.url)
    assert [event["capacity"] for event in result["events"]] == [2, 1, 2]
    assert [event["killed_rank"] is not None for event in result["events"]] == [False, True, False]
    assert result["failures"] == 1
    assert [it["world_size"] for it in result["recoveries"] if not it["planned"]] == [1]
    assert all(0 < it["seconds"] < result["e2e_time"] for it in result["recoveries"])
    assert result["capacity_seconds"].keys() == {"1", "2"}
    assert 6 <= sum(result["capacity_seconds"].values()) < result["e2e_time"]
    rows = result["train/rows_processed-total"]
    assert rows == 64 * result["train/step-count"] > 0
    assert result["e2e_throughput"] == pytest.approx(rows / result["e2e_time"])
    parts = ("train/step", "train/batch_wait", "checkpoint/pause", "validation/pass")
    assert all(result[f"{part}-avg"] > 0 for part in parts)


@pytest.mark.filterwarnings("ignore:.*(killed|signal)")
def test_elastic_figures_count_each_committed_step_once_across_a_kill(call, photo_folder):
    result = call(
        "elastic",
        *("--data-root", photo_folder, "--limit-training-rows", 13, "--global-batch-size", 4),
        *("--num-epochs", 100, "--interval", 0.25, "--duration", 0.75),
        *("--validate-every-n-steps", 50, "--checkpoint-every-n-steps", 90),
    )
    assert result["failures"] == 1
    assert result["train/rows_processed-total"] == 100 * 13
    assert result["train/step-count"] == 100 * 4
    assert result["validation/pass-count"] == 7


def test_a_fixed_run_has_no_events_and_a_resumed_one_counts_only_its_own_rows(
    call, photo_folder, tmp_path
):
    flags = "--data-root", photo_folder, "--num-workers", 1, "--skip-train-step"
    for epochs, rows in ((2, 34), (3, 17)):
        result = call("elastic", *flags, "--storage", tmp_path / "run", "--num-epochs", epochs)
        assert result["train/rows_processed-total"] == rows
        assert (result["events"], result["recoveries"], result["accuracy"]) == ([], [], None)
        assert list(result["capacity_seconds"]) == ["1"]
        assert result["checkpoint/pause-count"] == rows // 17


def test_trials_do_the_training_runs_work_and_are_judged_by_their_waves(launch):
    workers = 2
    share = min(2, len(os.sched_getaffinity(0))) / workers
    result = launch(
        "tune_vs",
        *("--num-rows", 650, "--num-runs", 2, "--num-trials", 3, "--max-ratio", 100),
        *("--num-workers", workers, "--cpus-per-worker", share),
    )
    assert result["success"] is True
    assert result["trial_steps"] == 3 * [result["train_steps"]] == 3 * [2 * math.ceil(650 / 64)]
    for name in ("train", "tune"):
        times = result[f"{name}_times"]
        assert len(times) == 2
        assert result[f"{name}_mean"] == pytest.approx(statistics.mean(times))
        assert result[f"{name}_sd"] == pytest.approx(abs(times[0] - times[1]) / 2)
    assert result["waves"] == math.ceil(3 / result["trials_at_once"])
    assert result["ratio"] == pytest.approx(result["tune_mean"] / result["train_mean"])
    assert result["ratio_per_wave"] == pytest.approx(result["ratio"] / result["waves"])
    assert 1e-4 <= result["best_lr"] <= 1e-1
    assert max(result["best_loss"], result["train_loss"]) < math.log(10)


def test_a_small_machine_shrinks_the_workers_and_a_slow_search_fails_with_its_figures(tmp_path):
    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    flags = "--smoke-test --num-rows 64 --num-workers 3 --max-ratio 0.001 --output result.json"
    command = [*one_cpu, sys.executable, WORKLOADS / "tune_vs_train.py", *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "0.333 CPUs instead of 2" in done.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["success"] is False
    assert "over 0.001" in result["error"]
    assert (result["trials_at_once"], result["waves"]) == (1, 2)


def test_tuning_reads_gzip_files_on_s3_and_never_resumes_a_timed_run(call, store, tmp_path):
    flags = "--data-root", store.url, "--storage", tmp_path / "runs", "--max-ratio", 100
    for split in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, 70, 28, 28) + bytes(70 * 28 * 28)
        store.put(f"{split}-images-idx3-ubyte.gz", gzip.compress(images))
        with pytest.raises(SystemExit, match=f"neither {split}-labels-idx1-ubyte nor"):
            call("tune_vs", *flags)
        store.put(f"{split}-labels-idx1-ubyte", struct.pack(">2I", 0x801, 70) + bytes(70))
    result = call("tune_vs", *flags, "--num-workers", 1, "--num-runs", 2)
    assert result["trial_steps"] == [4, 4]
    warm_up_and_timed = 1 + 2
    for kind in ("train", "tune"):
        assert len(list(tmp_path.glob(f"runs/{kind}-*"))) == warm_up_and_timed


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("tabular", "--num-windows 0", "must be a whole number from 1 up, not 0"),
        ("tabular", "--num-rows 3", "at least --num-files"),
        ("image", "--batch-size -2", "from 1 up, or -1"),
        ("image", "--target-worker-gb nan", "must be above 0, or -1"),
        ("image", "--cache-input-ds --cache-output-ds", "not allowed with"),
        ("image", "--use-torch --cache-input-ds", "--cache-input-ds does not go with"),
        ("image", "--file-type parquet --use-torch", "PyTorch has no reader"),
        ("image", "--use-mosaic --file-type parquet", "--use-mosaic reads MDS"),
        ("image", "--mosaic-epoch-size 5", "need --use-mosaic"),
        ("image", "--num-classes 5", "is for Parquet and MDS"),
        ("elastic", "--num-workers 2 --max-workers 4", "--num-workers excludes"),
        ("elastic", "--levels 2,1", "must rise"),
        ("elastic", "--levels 1,2 --min-workers 3", "must be at least 3"),
        ("elastic", "--interval 0", "must be above 0"),
        ("tune_vs", "--num-trials 0", "from 1 up"),
        ("tune_vs", "--cpus-per-worker 0", "must be above 0"),
    ],
)
def test_bad_flags_are_refused(call, capsys, name, flags, message):
    with pytest.raises(SystemExit) as refusal:
        call(name, *flags.split())
    assert refusal.value.code == 2
    assert message in capsys.readouterr().err


def test_the_walk_moves_with_the_stated_probabilities():
    events = capacity_walk["walk"]([4, 8, 16, 32], interval=1, duration=200_000, seed=777777)
    moves = collections.defaultdict(collections.Counter)
    for before, after in itertools.pairwise(events[:-1]):
        moves[before.capacity][after.capacity] += 1
    expected = {
        4: {4: 0.5, 8: 0.5},
        8: {4: 0.25, 8: 0.25, 16: 0.5},
        16: {8: 0.25, 16: 0.25, 32: 0.5},
        32: {16: 0.2, 32: 0.8},
    }
    for level, counts in moves.items():
        shares = {to: count / counts.total() for to, count in counts.items()}
        assert shares == pytest.approx(expected[level], abs=0.015)
    assert moves.keys() == expected.keys()


def test_the_walk_is_seeded_starts_at_the_bottom_and_ends_at_the_top():
    walks = [capacity_walk["walk"]([4, 8, 16, 32], 300, 3600, seed) for seed in (1, 1, 2)]
    assert walks[0] == walks[1] != walks[2]
    for events in walks:
        assert [event.seconds for event in events] == list(range(0, 3601, 300))
        assert (events[0].capacity, events[-1].capacity) == (4, 32)
        assert sum(capacity_walk["seconds_at"](events).values()) == 3600
