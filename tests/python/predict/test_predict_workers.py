"""Each row is written once, whatever happens to the workers or to their driver."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from faults import alive, die, first_time, freeze, hang, raise_error
from predictions import (
    Recorder,
    assert_doubled,
    doubling,
    in_tasks_of,
    numbers,
    parts_of,
    read_by_all,
    state_of,
)
from processes import started, wait_until


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        (die, {}, "was killed (SIGKILL)"),
        (raise_error, {}, "raised an exception: ValueError: an accident"),
        (freeze, {"heartbeat_timeout": 3}, "was silent for 3 s"),
    ],
    ids=["killed", "raising", "frozen"],
)
def test_a_lost_worker_costs_its_own_task_while_the_other_goes_on(
    tmp_path, out, capsys, fault, options, cause
):
    recorder = Recorder(tmp_path)

    def fail_while_the_other_is_in_its_task():
        wait_until(lambda: recorder.reached(25))
        fault()

    def go_on_once_the_other_is_replaced():
        wait_until(lambda: len(recorder.starts()) == 3)

    recorder.once = {10: fail_while_the_other_is_in_its_task, 25: go_on_once_the_other_is_replaced}
    result = hr.predict(recorder.make, numbers(), out, batch_size=5, workers=2, **options)
    assert_doubled(out)
    assert recorder.repeated() == list(range(15))
    assert recorder.worker_of(39) == recorder.worker_of(20)
    assert (result.failures, len(recorder.starts())) == (1, 3)
    assert f"in the task of rows 0 to 19, {cause}" in capsys.readouterr().err
    assert not any(map(alive, recorder.starts()))


def test_the_others_finish_all_other_tasks_while_one_worker_is_stuck(tmp_path, out):
    def die_at_the_end():
        wait_until(lambda: len(parts_of(out)) == 9)
        die()

    recorder = Recorder(tmp_path, {0: die_at_the_end})
    assert hr.predict(recorder.make, numbers(), out, workers=2).failures == 1
    assert recorder.repeated() == list(range(20))
    assert_doubled(out)


def test_a_worker_that_is_still_loading_at_the_end_is_not_waited_for(out):
    def make(ctx):
        return hang() if ctx.rank == 1 else doubling(ctx)

    assert hr.predict(make, numbers(), out, workers=2).failures == 0
    assert_doubled(out)


def test_a_worker_that_hangs_is_replaced_but_a_slow_task_is_not(tmp_path, out, capsys):
    slow = {row: lambda: time.sleep(0.15) for row in range(20, 40)}
    recorder = Recorder(tmp_path, {0: hang, **slow})
    result = hr.predict(recorder.make, numbers(), out, batch_size=1, workers=2, progress_timeout=2)
    assert (result.failures, recorder.repeated()) == (1, [0])
    assert "made no progress for 2 s" in capsys.readouterr().err
    assert_doubled(out)


def test_a_worker_that_dies_within_its_file_leaves_no_trace(tmp_path, out):
    rows = 2**20 + 2**19
    data = in_tasks_of(rows, tmp_path / "x.parquet")

    def make(_ctx):
        def function(batch):
            if batch.ids[0] >= 2**20 and first_time(tmp_path / "died"):
                assert [it.suffix for it in out.iterdir() if it.is_file()] == [".part"]
                die()
            return {"y": batch["x"] * 2}

        return function

    hr.predict(make, data, out, batch_size=2**18, max_failures=1)
    assert sorted(os.listdir(out)) == ["_SUCCESS", *(it.name for it in parts_of(out))]
    assert np.array_equal(pq.read_table(parts_of(out)[0])["id"], np.arange(rows))


def test_too_many_failures_end_it_and_a_run_with_more_workers_goes_on(tmp_path, out):
    recorder = Recorder(tmp_path, {50: die, 110: die})
    with pytest.raises(hr.TrainingError, match="failure 2 is more than max_failures=1.*100 to 119"):
        hr.predict(recorder.make, numbers(), out, max_failures=1)
    before = state_of(out)
    assert set(before) == set(parts_of(out))
    assert hr.predict(recorder.make, numbers(), out, workers=3).new_rows == 100
    assert before.items() < state_of(out).items()
    assert recorder.repeated() == [*range(40, 60), *range(100, 120)]
    assert_doubled(out)


def test_an_exception_that_repeats_ends_it_with_its_traceback(out):
    def make(_ctx):
        return lambda batch: {"y": [1 // (i - 77) for i in batch.ids.tolist()]}

    with pytest.raises(hr.TrainingError, match=r"rows 60 to 79, raised[\s\S]*1 // \(i") as failure:
        hr.predict(make, numbers(), out, workers=2, max_failures=100)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    assert not (out / "_SUCCESS").exists()


def test_a_model_that_cannot_be_loaded_ends_it(out):
    with pytest.raises(hr.TrainingError, match="no-such-model") as failure:
        hr.predict(lambda _ctx: torch.load("no-such-model"), numbers(), out, workers=2)
    assert isinstance(failure.value.__cause__, FileNotFoundError)


def test_a_wrong_row_count_ends_it_without_another_try(tmp_path, out):
    def make(_ctx):
        assert first_time(tmp_path / "made")
        return lambda batch: batch["x"][1:]

    with pytest.raises(hr.TrainingError, match="has 19 values") as failure:
        hr.predict(make, numbers(), out)
    assert isinstance(failure.value.__cause__, hr.DataError)


def test_types_that_clash_between_two_workers_first_tasks_end_it(tmp_path, out):
    def make(ctx):
        def function(batch):
            (tmp_path / f"began-{ctx.rank}").touch()
            wait_until((tmp_path / f"began-{1 - ctx.rank}").exists)
            return ["text"] * batch.rows if batch.ids[0] == 0 else batch.ids

        return function

    with pytest.raises((hr.DataError, hr.TrainingError), match="in some rows, and .* in others"):
        hr.predict(make, numbers(), out, workers=2)
    assert not (out / "_SUCCESS").exists()


DRIVER = """
    sys.path.insert(0, sys.argv[2])
    from pathlib import Path
    from faults import hang
    from predictions import Recorder, numbers
    recorder = Recorder(Path(sys.argv[1]), {50: hang, 150: hang})
    hr.predict(recorder.make, numbers(), Path(sys.argv[1], "out"), workers=2)
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_after_the_driver_is_ended_the_same_call_goes_on_with_fewer_workers(tmp_path, out, number):
    recorder = Recorder(tmp_path, {50: hang, 150: hang})
    with started(DRIVER, tmp_path, Path(__file__).parents[1] / "support") as driver:
        wait_until(lambda: recorder.reached(150) and recorder.reached(50), seconds=90)
        driver.send_signal(number)
        assert driver.wait() == -number
        assert number == signal.SIGKILL or "120 of 200 rows are kept" in driver.stderr.read()
    wait_until(lambda: not any(map(alive, recorder.starts())))
    assert hr.predict(recorder.make, numbers(), out, workers=1).new_rows == 80
    assert recorder.repeated() == [*range(40, 60), *range(140, 160)]
    assert set(out.iterdir()) == {*parts_of(out), out / "_SUCCESS"}
    assert_doubled(out)


def test_weights_and_draws_do_not_depend_on_the_workers(tmp_path):
    def make(_ctx):
        model = torch.nn.Linear(1, 1)
        return lambda batch: model(batch["x"][:, None].float())[:, 0] + torch.rand(batch.rows)

    for workers in (0, 3):
        hr.predict(make, numbers(), tmp_path / str(workers), workers=workers)
    assert read_by_all(tmp_path / "0") == read_by_all(tmp_path / "3")


def test_workers_whose_models_differ_are_refused(tmp_path, out):
    def make(ctx):
        model = torch.nn.Linear(1, 1)
        torch.nn.init.constant_(model.weight, ctx.rank)
        return lambda batch: hang() or model(batch["x"])

    with pytest.raises(hr.ArgumentError, match="two workers have made models with different"):
        hr.predict(make, numbers(), out, workers=2)


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_each_worker_reads_only_its_share(tmp_path, out):
    rows = 4_000_000
    table = pa.table({"x": np.arange(rows)})
    pq.write_table(table, tmp_path / "x.parquet", 20_000, compression="none", use_dictionary=False)

    def make(ctx):
        before = bytes_read()

        def function(batch):
            (tmp_path / f"began-{ctx.rank}").touch()
            wait_until((tmp_path / f"began-{1 - ctx.rank}").exists)
            return {"rank": [ctx.rank] * batch.rows, "read": [bytes_read() - before] * batch.rows}

        return function

    hr.predict(make, hr.read_parquet(tmp_path / "x.parquet"), out, batch_size=20_000, workers=2)
    shares = pq.read_table(out).group_by("rank").aggregate([("id", "count"), ("read", "max")])
    assert len(shares) == 2
    for share in shares.to_pylist():
        assert 8 * share["id_count"] <= share["read_max"] < 1.05 * 8 * share["id_count"] + 2**20


def test_workers_take_mapped_and_wrapped_datasets_and_their_output_is_shown(out, capsys):
    samples = torch.utils.data.TensorDataset(torch.arange(200))
    data = hr.from_torch(samples).map(lambda sample: {"x": sample[0] * 3})
    hr.predict(lambda ctx: print("loading") or doubling(ctx), data, out)
    assert_doubled(out)
    assert capsys.readouterr().out == "[worker 0] loading\n"


def test_two_workers_share_a_single_block_and_a_lost_one_costs_a_tenth(tmp_path, out):
    pq.write_table(pa.table({"x": np.arange(1000) * 3}), tmp_path / "x.parquet")
    recorder = Recorder(tmp_path, {0: lambda: wait_until(lambda: recorder.reached(550)), 550: die})
    hr.predict(recorder.make, hr.read_parquet(tmp_path / "x.parquet"), out, workers=2)
    assert recorder.worker_of(0) != recorder.worker_of(100)
    assert recorder.repeated() == list(range(500, 600))
    assert_doubled(out, 1000)


def test_the_last_progress_line_is_printed_once(tmp_path, out, capfd, monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    # Work shows its progress only after two seconds.
    hr.predict(Recorder(tmp_path, {0: lambda: time.sleep(2.1)}).make, numbers(1), out, workers=0)
    assert capfd.readouterr().err.count("100% of 1 rows") == 1
