"""Functions that do not attach are restarted from their own checkpoints."""

import os
import tempfile

import pytest
import torch
from torch.nn.parallel import DistributedDataParallel

import faults
import headrace as hr
import recipes
from faults import Once, Pace
from processes import wait_until
from recipes import STEPS, in_one_process, loaders

pytestmark = pytest.mark.contract

pytest_plugins = ["s3_fixtures"]


def train(ctx):
    it = recipes.Plain()
    first = 0
    if ctx.checkpoint:
        saved = torch.load(ctx.checkpoint / "all.pt")
        first = saved["epoch"] + 1
        for name, part in it.state.items():
            part.load_state_dict(saved[name])
    ddp = DistributedDataParallel(it.model)

    def save(epoch):
        with tempfile.TemporaryDirectory() as folder:
            state = {name: part.state_dict() for name, part in it.state.items()}
            torch.save({**state, "epoch": epoch}, f"{folder}/all.pt")
            ctx.report(checkpoint=folder if ctx.rank == 0 else None, pid=os.getpid(), at=epoch)

    count, style = ctx.config.get("epochs", 3), ctx.config.get("style")
    for epoch in range(first, count) if style == "own loop" else ctx.epochs(count):
        for batch in ctx.data["train"]:
            ctx.config["at"](ctx, "forward")
            ctx.config["at"](ctx, f"step {epoch * STEPS + batch.step}")
            errors = (ddp(batch["x"]).squeeze(1) - batch["y"]).square()
            it.model.zero_grad()
            (errors.sum() * ctx.world_size / batch.global_rows).backward()
            it.update()
            it.after_step()
            if style == "each step":
                save(epoch)
        if style != "each step":
            save(epoch)
    return it.weights()


def assert_exact(result, tables, epochs=3):
    expected = in_one_process(recipes.Plain, tables, epochs)[0]
    torch.testing.assert_close(result.value, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("style", ["epochs", "own loop", "each step"])
@pytest.mark.parametrize("step", [2, STEPS, STEPS + 3])
def test_a_restart_goes_on_with_the_checkpoints_cursor(tables, tmp_path, style, step):
    config = {"at": Once(tmp_path / "fault", f"step {step}", 0, rank=1), "style": style}
    result = hr.fit(train, config=config, data=loaders(tables), workers=2)
    assert_exact(result, tables)
    reports = STEPS if style == "each step" else 1
    assert [report["at"] for report in result.history] == sorted([0, 1, 2] * reports)
    assert result.status["failures"] == 1


def test_it_resumes_from_s3_on_more_workers(tables, store):
    options = {"data": loaders(tables), "storage": store.url}
    config = {"at": lambda ctx, place: None}
    first = hr.fit(train, config={**config, "epochs": 1}, workers=2, **options)
    result = hr.fit(train, config=config, workers=3, **options)
    assert_exact(result, tables)
    assert result.history[0] == first.history[0]


def test_a_resize_waits_for_a_checkpoint_and_is_no_failure(tables, tmp_path):
    config = {"at": Pace(tmp_path / "hurry"), "epochs": 20}
    job = hr.start(train, config=config, data=loaders(tables), workers=(1, 3), capacity=2)
    for capacity in (2, 3, 1):
        job.set_capacity(capacity)
        wait_until(lambda: job.status()["world_size"] == capacity)  # noqa: B023
    (tmp_path / "hurry").touch()
    result = job.wait()
    assert_exact(result, tables, epochs=20)
    assert (len(result.history), result.status["failures"]) == (20, 0)


def test_the_first_exception_is_the_cause_and_not_its_echo_on_other_ranks(tables, tmp_path):
    config = {"at": Once(tmp_path / "fault", "step 2", 0, rank=1, action=faults.raise_error)}
    with pytest.raises(hr.TrainingError, match="rank 1 of 2 raised(?s:.*)ValueError: an accident"):
        hr.fit(train, config=config, data=loaders(tables), workers=2, max_failures=0)


def test_the_ranks_folders_are_merged():
    def function(ctx):
        with tempfile.TemporaryDirectory() as folder:
            os.mkdir(f"{folder}/shards")
            for name in ("common", f"shards/{ctx.rank}"):
                with open(f"{folder}/{name}", "w") as file:
                    file.write(f"from {ctx.rank}")
            ctx.report(checkpoint=folder)

    folder = hr.fit(function, workers=2).checkpoint
    texts = [(folder / name).read_text() for name in ("common", "shards/0", "shards/1")]
    assert texts == ["from 0", "from 0", "from 1"]
