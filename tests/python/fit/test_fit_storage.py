"""A run's folder: resuming, checkpoints, damage and the lock, on disk and on S3."""

import json
import os
import re
import shutil
import signal
import threading
from pathlib import Path

import pytest
import torch

import faults
import headrace as hr
import recipes
import s3_proxy
from faults import Once, Pace
from paths import FIXTURES, SUPPORT
from processes import run_on_small_disk, started, wait_until
from recipes import STEPS, assert_exact, loaders, train
from told import warnings_of

pytestmark = pytest.mark.contract

pytest_plugins = ["s3_fixtures"]

DRIVER = f"""
    sys.path.insert(0, {str(SUPPORT)!r})
    from pathlib import Path
    import faults, recipes

    def at(ctx, place):
        faults.Pace(Path(sys.argv[2] + "-hurry"))(ctx, place)
        if place == "committed" and ctx.rank == 0:
            print(ctx.steps)

    data = recipes.loaders(Path(sys.argv[1]))
    config = {{"at": at, "epochs": 30}}
    hr.fit(recipes.train, config=config, data=data, workers=2, storage=sys.argv[2])
"""


@pytest.fixture(params=["local", "s3"])
def storage(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("store").url + "/run"
    return tmp_path / "run"


def fit(tables, storage, epochs, **options):
    return hr.fit(
        train, config={"epochs": epochs}, data=loaders(tables), storage=storage, **options
    )


def journal(folder):
    files = sorted(folder.glob("journal/*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()[1:]]


def wait_for_step(driver, step):
    while int(driver.stdout.readline().removeprefix("[rank 0] ")) < step:
        pass


def test_a_finished_run_is_not_trained_again_but_goes_on_with_more_epochs(tables, storage):
    first = fit(tables, storage, 2, workers=2)
    again = fit(tables, storage, 2)
    assert (again.history, again.checkpoint) == (first.history, first.checkpoint)
    assert_exact(again, tables, epochs=2)
    longer = fit(tables, storage, 4, workers=3)
    assert_exact(longer, tables, epochs=4)
    assert [report["world_size"] for report in longer.history] == [2, 2, 3, 3]


def test_the_last_checkpoint_holds_the_last_weights_as_plain_tensors(tables):
    result = hr.fit(train, data=loaders(tables), workers=2)
    saved = torch.load(result.checkpoint / "state.pt", weights_only=True)
    assert saved.keys() == {"model", "optimizer", "scheduler"}
    torch.testing.assert_close({f"model.{k}": v for k, v in saved["model"].items()}, result.value)
    assert saved["scheduler"]["last_epoch"] == recipes.EPOCHS * STEPS


def test_the_last_and_the_best_are_kept_and_nan_never_wins(tmp_path):
    def function(ctx):
        state = {}
        ctx.attach(state=state)
        for epoch in ctx.epochs(7):
            state["epoch"] = epoch
            ctx.report(score=[1, 9, float("nan"), 8, 2, 3, float("inf")][epoch])

    def epoch_of(folder):
        return torch.load(folder / "state.pt")["state"]["epoch"]

    options = {"metric": "score", "mode": "max", "keep_last": 1, "keep_best": 2}
    for _ in range(2):
        result = hr.fit(function, storage=tmp_path, **options)
        assert sorted(map(epoch_of, tmp_path.glob("checkpoints/*"))) == [1, 3, 6]
        assert (epoch_of(result.best_checkpoint), epoch_of(result.checkpoint)) == (1, 6)
        assert str([report["score"] for report in result.history]) == "[1, 9, nan, 8, 2, 3, inf]"


def test_training_goes_on_while_a_checkpoint_is_written(tables, store, proxy):
    gate = threading.Event()

    def hold_back(request):
        if "state.pt" in request.path:
            gate.wait()

    proxy.fault = hold_back
    job = hr.start(train, config={"epochs": 2}, data=loaders(tables), storage=store.url)
    try:
        wait_until(lambda: job.status()["steps"] == 2 * STEPS)
    finally:
        gate.set()
    assert_exact(job.wait(), tables, epochs=2)


def test_a_run_without_reports_is_checkpointed_by_the_clock(tables, tmp_path):
    config = {"at": Pace(tmp_path / "never"), "epochs": 1}
    hr.fit(train, config=config, data=loaders(tables), storage=tmp_path, checkpoint_interval=0.01)
    steps = [entry["steps"] for entry in journal(tmp_path) if entry["event"] == "checkpoint"]
    assert set(steps) >= set(range(2, STEPS + 1))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["state.pt", "headrace-manifest.json"])
@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: os.truncate(path, 100)])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tables, tmp_path, name, damage):
    last = fit(tables, tmp_path, 2).checkpoint
    damage(last / name)
    with pytest.warns(UserWarning, match=f"{last}' is damaged"):
        result = fit(tables, tmp_path, 3, workers=2)
    assert_exact(result, tables)
    assert [report["world_size"] for report in result.history] == [1, 2, 2]
    # The weights beside a damaged manifest may be good.
    assert last.exists() == (name != "state.pt")


@pytest.mark.filterwarnings("ignore:the checkpoint")
@pytest.mark.parametrize("name", ["state.pt", "headrace-manifest.json"])
def test_a_run_with_no_whole_checkpoint_is_refused_and_left_alone(tables, tmp_path, name):
    last = fit(tables, tmp_path, 1).checkpoint
    flip_a_byte(last / name)
    with pytest.raises(hr.Error, match="to start afresh"):
        fit(tables, tmp_path, 2)
    assert (last / "state.pt").exists()


def count_epochs(ctx):
    state = {"epochs": 0}
    ctx.attach(state=state)
    for _ in ctx.epochs(int(os.environ["EPOCHS"])):
        state["epochs"] += 1
        ctx.report(count=state["epochs"])


@pytest.mark.local
@pytest.mark.parametrize("killed", [False, True])
def test_only_files_that_a_manifest_or_the_journal_accounts_for_are_removed(
    tmp_path, monkeypatch, killed
):
    monkeypatch.setenv("EPOCHS", "2")
    hr.fit(count_epochs, storage=tmp_path)
    if killed:
        (path,) = tmp_path.glob("journal/*")
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    first, last = sorted(tmp_path.glob("checkpoints/*"))
    interrupted = first.with_name("000001-00000007")
    interrupted.mkdir()
    shutil.copy(last / "state.pt", interrupted)
    (last / "headrace-manifest.json").unlink()
    own = [tmp_path / "checkpoints" / "mine.txt", first / "model.onnx"]
    for path in own:
        path.write_text("the user's own")
    monkeypatch.setenv("EPOCHS", "5")
    result, told = warnings_of(hr.fit, count_epochs, storage=tmp_path)
    assert f"{last}' is damaged and is passed over: its file 'headrace-manifest.json'" in told[0]
    assert [report["count"] for report in result.history] == [1, 2, 3, 4, 5]
    assert warnings_of(hr.fit, count_epochs, storage=tmp_path)[1] == []
    assert all(path.exists() for path in [*own, last / "state.pt"])
    assert interrupted.exists() != killed
    assert not (first / "state.pt").exists()


@pytest.mark.local
@pytest.mark.parametrize("lost", ["**/*.json", "**/*.json*"])
def test_a_run_that_has_lost_all_manifests_is_refused_and_left_alone(tmp_path, lost):
    shutil.copytree(FIXTURES / "run_v1" / "run", tmp_path, dirs_exist_ok=True)
    for path in list(tmp_path.glob(lost)):
        path.unlink()
    with pytest.raises(hr.DataError, match="manifest.json' is missing.*resume=False"):
        hr.fit(count_epochs, storage=tmp_path)
    assert len(list(tmp_path.glob("checkpoints/*/state.pt"))) == 2


def test_a_restart_leaves_the_stored_run_and_is_the_one_that_resumes(tables, storage):
    first = fit(tables, storage, 1, resume=False)
    assert first.storage == storage
    second = fit(tables, storage, 1, resume=False, workers=2)
    assert str(second.storage) == f"{storage}/restarts/000001"
    assert [report["world_size"] for report in second.history] == [2]
    assert fit(tables, storage, 1).history == second.history
    if isinstance(storage, Path):
        assert (first.checkpoint / "state.pt").exists()
        assert [entry["event"] for entry in journal(storage)].count("start") == 1


FULL_DISK = """
    import os, threading, time
    from pathlib import Path

    disk = Path(sys.argv[1])

    def fill():
        with open(disk / "filler", "wb", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(4096))
            except OSError:
                pass

    def train(ctx):
        state = {"epochs": 0}
        ctx.attach(state=state)
        for epoch in ctx.epochs(int(os.environ["EPOCHS"])):
            if epoch == int(os.environ["FULL_AT"]):
                time.sleep(0.2)
                fill()
                if os.environ["FREED"]:
                    threading.Timer(1.2, (disk / "filler").unlink).start()
            state["epochs"] += 1
            ctx.report(count=state["epochs"])

    def run(epochs, full_at, freed, **options):
        os.environ.update(EPOCHS=str(epochs), FULL_AT=str(full_at), FREED=freed)
        result = hr.fit(train, storage=disk / "run", **options)
        print([report["count"] for report in result.history], result.status["failures"])

    sys.stderr = open(os.devnull, "w")
    run(4, 1, "yes")
    try:
        run(7, 5, "", storage_options={"retry_timeout": 0.2})
    except hr.TrainingError as error:
        print(str(error).splitlines()[-1])
    (disk / "filler").unlink()
    run(7, -1, "")
    print(len((disk / "run" / "metrics.jsonl").read_text().splitlines()))
"""


@pytest.mark.local
def test_a_full_disk_is_waited_for_and_one_that_stays_full_leaves_a_run_that_resumes(tmp_path):
    brief, lasting, resumed, lines = run_on_small_disk(tmp_path / "disk", "size=1m", FULL_DISK)
    assert brief == "[1, 2, 3, 4] 0"
    assert re.search(r"disk/run/.*No space left.*Gave up after 0.2 s.*retry_timeout", lasting)
    assert (resumed, lines) == ("[1, 2, 3, 4, 5, 6, 7] 0", "7")


def test_resuming_with_other_data_or_another_model_names_the_cause(tables, tmp_path):
    fit(tables, tmp_path, 1)
    with pytest.raises(hr.TrainingError, match="loader 'train'.*seed=0"):
        hr.fit(train, data=loaders(tables, seed=5), storage=tmp_path)
    with pytest.raises(hr.TrainingError, match="'model' does not fit the run's state"):
        hr.fit(train, config={"recipe": recipes.Wide}, data=loaders(tables), storage=tmp_path)
    assert_exact(fit(tables, tmp_path, 3), tables)


@pytest.mark.local
def test_storage_that_cannot_be_written_fails_with_its_path(tables, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(hr.IoError, match="file/run"):
        fit(tables, tmp_path / "file" / "run", 1)
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "checkpoints").touch()
    with pytest.raises(hr.Error, match="run/checkpoints"):
        fit(tables, tmp_path / "run", 1)


@pytest.mark.local
def test_a_second_driver_is_refused_and_a_killed_one_leaves_a_run_that_resumes(tables, storage):
    with started(DRIVER, tables, storage) as driver:
        wait_for_step(driver, 3 * STEPS + 2)
        with pytest.raises(hr.StateError, match="in use by another driver"):
            fit(tables, storage, 30)
        family = [(worker.pid, worker.ppid()) for worker in faults.workers_of(driver.pid)]
    assert len(family) == 2
    wait_until(lambda: not any(faults.alive(pid) for pair in family for pid in pair))
    result = fit(tables, storage, 30, workers=3)
    assert_exact(result, tables, epochs=30)
    assert [report["world_size"] for report in result.history][:2] == [2, 2]


@pytest.mark.local
def test_a_driver_on_another_host_is_refused_by_the_lease(tables, store, tmp_path, monkeypatch):
    with started(DRIVER, tables, store.url) as driver:
        wait_for_step(driver, 1)
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        with pytest.raises(hr.StateError, match="in use by another driver"):
            fit(tables, store.url, 30)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, -2), (signal.SIGTERM, 143)])
@pytest.mark.local
def test_a_signal_checkpoints_the_last_step_and_stops(tables, tmp_path, number, status):
    with started(DRIVER, tables, tmp_path / "run") as driver:
        wait_for_step(driver, STEPS + 2)
        # A scheduler signals every process of the job.
        for worker in faults.workers_of(driver.pid):
            worker.send_signal(number)
        driver.send_signal(number)
        last = [f"[rank 0] {STEPS + 2}", *driver.stdout.read().splitlines()][-1]
        assert driver.wait() == status
    *_, saved, end = journal(tmp_path / "run")
    assert (saved["event"], end["state"]) == ("checkpoint", "stopped")
    assert f"[rank 0] {saved['steps']}" == last
    assert_exact(fit(tables, tmp_path / "run", 30), tables, epochs=30)


def test_a_stop_does_not_wait_for_ever_for_a_worker_that_hangs(tables, tmp_path):
    config = {"at": Once(tmp_path / "fault", "forward", 3, rank=0, action=faults.hang)}
    options = {"config": config, "data": loaders(tables), "storage": tmp_path / "run"}
    job = hr.start(train, workers=2, grace_period=0.5, **options)
    with pytest.raises(TimeoutError):
        job.wait(timeout=0)
    wait_until(lambda: job.status()["steps"] == 3)
    job.stop()
    result = job.wait()
    assert (result.value, result.status["state"]) == (None, "stopped")
    assert torch.load(result.checkpoint / "state.pt")["scheduler"]["last_epoch"] == 3


def test_a_run_folder_of_format_1_resumes(tmp_path):
    shutil.copytree(FIXTURES / "run_v1", tmp_path, dirs_exist_ok=True)
    result = fit(tmp_path, tmp_path / "run", 3)
    assert_exact(result, tmp_path)
    assert [report["world_size"] for report in result.history] == [2, 1, 1]
    assert [
        entry["steps"] for entry in journal(tmp_path / "run") if entry["event"] == "resume"
    ] == [10]


@pytest.mark.parametrize("pattern", ["journal/*", "checkpoints/*/*.json"])
@pytest.mark.local
def test_a_run_of_a_later_format_is_refused(tables, tmp_path, pattern):
    fit(tables, tmp_path, 1)
    (path,) = tmp_path.glob(pattern)
    path.write_text(path.read_text().replace('"version":1', '"version":2', 1))
    path.write_text(path.read_text().replace('"version": 1', '"version": 3', 1))
    with pytest.raises(hr.StateError, match="later Headrace"):
        fit(tables, tmp_path, 2)


def test_a_second_stop_does_not_wait_for_storage_that_stalls(tables, tmp_path, store, proxy):
    config = {"at": Pace(tmp_path / "never"), "epochs": 100}
    job = hr.start(train, config=config, data=loaders(tables), storage=store.url)
    wait_until(lambda: job.status()["steps"] > 0)
    proxy.fault = lambda request: s3_proxy.SLOW_DOWN
    job.stop()
    with pytest.warns(UserWarning, match="before its last .* steps could be saved"):  # noqa: PT031
        job.stop()
        with pytest.raises(hr.TrainingError, match="before its storage had taken the last writes"):
            job.wait()
