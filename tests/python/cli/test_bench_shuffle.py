"""`headrace bench shuffle`, checked with pyarrow and against the statistics' definitions."""

import csv
import json
import os
import signal
import statistics
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from command_line import (
    assert_fails,
    contents,
    flags,
    generate,
    headrace,
    row_group_sizes,
    table_file,
)
from paths import PROGRAM

pytest_plugins = ["s3_fixtures"]

ROW_BYTES = 21 * 8
KINDS = ("trial", "epoch", "consumer")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("TEST_OUTPUT_JSON", "result.json")


def attempt(*switches, **values):
    return headrace("bench", "shuffle", *switches, *flags(**values))


def bench(*switches, **values):
    """Runs one trial of two epochs on a small table, unless told otherwise."""
    size = {} if "--use-old-data" in switches else {"num_rows": 4000}
    result = attempt("--smoke-test", *switches, **size | values)
    assert (result.returncode, result.stderr) == (0, "")
    assert outcome()["success"] is True
    return result.stdout


def outcome():
    return json.loads(Path("result.json").read_text())


def stats(kind, folder="shuffle-stats"):
    with Path(folder, f"{kind}_stats.csv").open(newline="") as file:
        rows = list(csv.DictReader(file, strict=True))
    texts = ("run", "data_dir")
    return [{k: float(v) if v and k not in texts else v for k, v in row.items()} for row in rows]


def column(rows, name):
    return [row[name] for row in rows]


def spread(row, name):
    return [row[f"{name}_seconds_{figure}"] for figure in ("mean", "sd", "min", "max")]


def test_the_smoke_test_needs_no_flags_and_leaves_no_data():
    assert attempt("--smoke-test").returncode == 0
    assert (outcome()["success"], outcome()["num_rows"]) == (True, 200_000)
    assert [len(stats(kind)) for kind in KINDS] == [1, 2, 8]
    assert os.listdir("tmp") == []


def test_statistics_follow_their_definitions():
    printed = bench(num_rows=6000, num_trainers=3, num_epochs=4, num_trials=2, batch_size=50)
    trials, epochs, consumers = map(stats, KINDS)
    assert column(trials, "rows") == [24_000] * 2
    assert column(epochs, "rows") == [6000] * 8
    assert [(row["trial"], row["epoch"], row["trainer"], row["rows"]) for row in consumers] == [
        (trial, epoch, rank, 2000) for trial in range(2) for epoch in range(4) for rank in range(3)
    ]
    for row in trials + epochs + consumers:
        assert row["rows_per_second"] == pytest.approx(row["rows"] / row["seconds"])
        assert row["batches_per_second"] == pytest.approx(row["rows"] / 50 / row["seconds"])
        assert 0 < row["time_to_consume_seconds_max"] <= row["seconds"]
    for row in trials + epochs:
        assert row["batches_per_second_per_trainer"] == pytest.approx(row["batches_per_second"] / 3)
        assert 0 < row["store_memory_bytes_mean"] <= row["store_memory_bytes_peak"] <= 2 << 30
        for stage in ("read", "map", "reduce", "consume", "time_to_consume"):
            mean, deviation, minimum, maximum = spread(row, stage)
            assert 0 <= minimum <= mean <= maximum
            assert deviation <= maximum - minimum
    for trial, own in zip(trials, (epochs[:4], epochs[4:]), strict=True):
        times = column(own, "seconds")
        assert trial["seconds"] == pytest.approx(sum(times))
        expected = [statistics.mean(times), statistics.pstdev(times), min(times), max(times)]
        assert spread(trial, "epoch") == pytest.approx(expected, abs=1e-8)
        assert trial["map_seconds_mean"] == pytest.approx(
            statistics.mean(column(own, "map_seconds_mean"))
        )
    for name in ("seconds", "rows_per_second", "batches_per_second_per_trainer"):
        values = column(trials, name)
        assert outcome()[f"{name}_mean"] == pytest.approx(statistics.mean(values))
        assert outcome()[f"{name}_sd"] == pytest.approx(statistics.pstdev(values), rel=1e-3)
    (line,) = (line.split() for line in printed.splitlines() if line.startswith("  rows/s"))
    assert line[1:] == [f"{outcome()[f'rows_per_second_{end}']:.0f}" for end in ("mean", "sd")]


@pytest.mark.parametrize("concurrent", [1, 2, 3])
def test_trainers_share_one_scatter_of_at_most_the_concurrent_epochs(concurrent):
    bench(
        num_rows=60_000,
        num_files=2,
        num_row_groups_per_file=3,
        num_trainers=3,
        num_reducers=20,
        num_epochs=6,
        max_concurrent_epochs=concurrent,
        utilization_sample_period=0.001,
    )
    assert column(stats("epoch"), "map_tasks") == [2 * 3] * 6
    assert column(stats("epoch"), "reduce_tasks") == [20 * 3] * 6
    assert 1 <= outcome()["scratch_bytes_peak"] / (60_000 * ROW_BYTES) < concurrent + 0.9


def test_more_trainers_and_reducers_than_rows_still_deliver_every_row():
    bench(num_rows=3, num_files=1, num_row_groups_per_file=1, num_trainers=5, num_reducers=9)
    assert column(stats("consumer"), "rows") == [1, 1, 1, 0, 0] * 2


def test_the_sample_period_decides_the_number_of_samples():
    bench(utilization_sample_period=1000)
    bench(utilization_sample_period=0.0001, num_rows=40_000)
    rare, frequent = column(stats("trial"), "samples")
    assert rare == 2 < frequent


def test_three_trials_are_the_default():
    assert attempt(num_rows=100, num_epochs=1).returncode == 0
    assert column(stats("trial"), "trial") == [0, 1, 2]


def test_a_timeout_runs_trials_until_it_has_passed_and_at_least_one():
    bench(trials_timeout=1e-9)
    assert outcome()["num_trials"] == 1
    bench("--overwrite-stats", trials_timeout=1, num_rows=100, num_epochs=1)
    times = column(stats("trial"), "seconds")
    assert len(times) == outcome()["num_trials"] > 1
    assert sum(times[:-1]) < 1


def test_data_flags_give_the_table_that_generate_gives():
    shape = {"num_files": 2, "num_row_groups_per_file": 7, "max_row_group_skew": 0.5, "seed": 3}
    bench(data_dir="data", num_rows="2e3", **shape)
    assert contents(Path("data")) == contents(generate("table", Path("t"), num_rows=2000, **shape))
    assert len(row_group_sizes(table_file(Path("data"), 1))) == 7
    assert shape.items() <= stats("trial")[0].items()


def test_old_data_is_read_as_it_is():
    data = generate("table", Path("data [1]"), num_rows=1200, num_files=12, seed=5)
    (data / "notes.txt").write_text("mine")
    before = contents(data)
    bench("--use-old-data", data_dir=data)
    assert (outcome()["num_rows"], stats("trial")[0]["num_files"]) == (1200, "")
    assert_fails(attempt("--use-old-data", data_dir=data, num_rows=5), 1, "1200 rows, not 5")
    assert contents(data) == before


def test_clearing_removes_only_generated_files():
    data = generate("table", Path("data"), num_rows=100, num_files=3)
    pq.write_table(pa.table({"mine": [1]}), table_file(data, 7))
    assert "Removed 3 generated files" in bench("--clear-old-data", data_dir=data, num_files=1)
    assert set(contents(data)) == {table_file(data, index).name for index in (0, 7)}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [([0, 1, 1, 3], "not each key"), ([0, 0, 3, 3], "not each key"), ([0.0, 1.0], "int64 column")],
)
def test_wrong_keys_are_a_failure(keys, cause):
    pq.write_table(pa.table({"key": keys}), table_file(Path(), 0))
    result = attempt("--use-old-data", data_dir=".")
    assert (result.returncode, outcome()["success"]) == (1, False)
    assert cause in outcome()["error"]
    assert cause in result.stderr


def test_the_table_can_be_on_s3(store):
    bench(data_dir=store.url, num_files=3)
    bench("--use-old-data", data_dir=store.url)
    assert outcome()["num_rows"] == 4000
    bench("--clear-old-data", data_dir=store.url, num_files=2)
    assert len(store.files.get_file_info(pyarrow.fs.FileSelector(store.prefix))) == 2


@pytest.mark.parametrize(
    ("switch", "kinds"),
    [
        ("--no-stats", []),
        ("--no-epoch-stats", ["consumer", "trial"]),
        ("--no-consumer-stats", ["epoch", "trial"]),
    ],
)
def test_statistics_files_can_be_left_out(switch, kinds):
    bench(switch, stats_dir="a/b")
    assert sorted(contents(Path("a/b"))) == [f"{kind}_stats.csv" for kind in kinds]


def test_statistics_are_appended_overwritten_or_kept_apart():
    bench(batch_size=1)
    bench(batch_size=2)
    assert column(stats("trial"), "batch_size") == [1, 2]
    assert len(set(column(stats("epoch"), "run"))) == 2
    bench("--overwrite-stats", batch_size=3, num_trials=2)
    bench("--unique-stats")
    bench("--unique-stats")
    assert [set(column(stats(kind), "batch_size")) for kind in KINDS] == [{3}] * 3
    assert len(stats("trial")) == 2
    assert len(os.listdir("shuffle-stats")) == 9


def test_a_file_with_other_columns_is_not_appended_to():
    Path("epoch_stats.csv").write_text("a,b\n")
    assert_fails(attempt(stats_dir="."), 1, "--overwrite-stats")
    assert Path("epoch_stats.csv").read_text() == "a,b\n"


@pytest.mark.parametrize(
    ("name", "cell"), [('a,"b"\nc', 'a,"b"\nc'), ("=1+1", "'=1+1"), ("@a", "'@a"), ("-a", "'-a")]
)
def test_a_folders_name_stays_text(name, cell):
    bench(data_dir=name)
    assert {row["data_dir"] for kind in KINDS for row in stats(kind)} == {cell}


def test_the_output_flag_counts_for_more_than_the_variable():
    assert attempt("--smoke-test", num_rows=100, output="mine.json").returncode == 0
    assert json.loads(Path("mine.json").read_text())["success"] is True
    assert not Path("result.json").exists()
    assert_fails(attempt(output="missing/mine.json"), 1, "missing/mine.json")


def test_memory_is_shared_among_the_trainers():
    bench(num_rows=300_000, memory="48MiB", num_trainers=2, utilization_sample_period=0.001)
    assert outcome()["store_memory_bytes_peak"] <= 48 << 20
    result = attempt(num_rows=4000, memory="1MiB", num_trainers=4)
    assert (result.returncode, outcome()["success"]) == (1, False)
    assert "256KiB is too small" in result.stderr
    assert "--memory" in result.stderr


def test_scratch_goes_to_the_given_folder_and_is_left_empty():
    bench(scratch="fast")
    assert os.listdir("fast") == []
    result = attempt(num_rows=100, scratch="result.json/below")
    assert result.returncode == 1
    assert "result.json/below" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--clear-old-data --use-old-data", "exclude each other"),
        ("--num-trials 2 --trials-timeout 5", "exclude each other"),
        ("--use-old-data", "--data-dir"),
        ("--use-old-data --data-dir missing", "leave out --use-old-data"),
        ("--num-rows 10", "10 rows cannot fill"),
        ("--num-reducers 0", "--num-reducers must be at least 1"),
        ("--num-trainers 0", "--num-trainers must be at least 1"),
        ("--num-trainers 1e6", "--num-trainers must be at most 1024"),
        ("--num-epochs 0", "--num-epochs must be at least 1"),
        ("--max-concurrent-epochs 0", "--max-concurrent-epochs must be at least 1"),
        ("--batch-size 0", "--batch-size must be at least 1"),
        ("--num-trials 0", "--num-trials must be at least 1"),
        ("--trials-timeout nan", "--trials-timeout must be above 0"),
        ("--utilization-sample-period 0", "--utilization-sample-period must be above 0"),
        ("--memory plenty", "--memory"),
        ("--stats-dir ftp://stats", "--stats-dir must be a local folder"),
    ],
)
def test_wrong_flags_fail_with_one_line_and_a_result(arguments, cause):
    assert_fails(attempt(*arguments.split()), 1, cause)
    assert outcome()["success"] is False
    assert cause in outcome()["error"]
    assert os.listdir("tmp") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_promptly_and_leaves_nothing_behind(number):
    # A test run in the background would pass on that it ignores SIGINT.
    command = ["env", "--default-signal=INT", PROGRAM, "bench", "shuffle"]
    command += flags(num_rows=40_000, num_epochs=100_000)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert any(line.startswith(b"Shuffling") for line in process.stdout)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            assert outcome()["success"] is False
            process.send_signal(number)
            assert process.wait(5) == -number
        finally:
            process.kill()
    assert outcome()["error"] == "interrupted"
    assert os.listdir("tmp") == os.listdir(os.environ["HEADRACE_CACHE_DIR"]) == []
