"""A worker holds one copy of the attached state, and copies only what has changed."""

import builtins
import json
import random
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
from faults import Once
from paths import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore:.*(config|is not attached)")

BLOCK = 9 * 2**20  # The C library returns the memory of so many floats as soon as they are freed.
BLOCKS = 3


def rows(count=12):
    x = np.linspace(-1, 1, 2 * count, dtype="float32").reshape(count, 2)
    return hr.Loader(hr.from_numpy({"x": x}), global_batch_size=4, output="torch")


def memory(name):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(name)).split()[1])


def by_epochs(ctx, step):
    for _ in ctx.epochs(2):
        for batch in ctx.data["train"]:
            step(batch)
        ctx.report()


def by_steps(ctx, step):
    for batch in ctx.batches("train", steps=6):
        step(batch)
        if ctx.steps % 3 == 0:
            ctx.report()


def by_passes(ctx, step):
    while ctx.steps < 6:
        for batch in ctx.data["train"]:
            step(batch)
        ctx.report()


def by_phases(ctx, step):
    for _ in range(3):
        for _ in ctx.epochs(9):
            for batch in ctx.data["train"]:
                step(batch)
            ctx.report()
            break


def train_large(ctx):
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    large = nn.ParameterList([torch.zeros(BLOCK) for _ in range(BLOCKS)]).requires_grad_(False)
    if not hasattr(builtins, "memory_before"):
        builtins.memory_before = memory("VmRSS") - (
            4 * BLOCK * BLOCKS if ctx._native.resumed else 0
        )
    ctx.attach(model=model, optimizer=optimizer, large=large)

    def step(batch):
        model(batch["x"]).mean().backward()
        ctx.config["at"](ctx, "backward")
        ctx.sync_gradients()
        optimizer.step()
        for number, block in enumerate(large):
            block.add_(number + 1)
        ctx.commit()

    ctx.config["loop"](ctx, step)
    copies = (memory("VmHWM") - builtins.memory_before) / (4 * BLOCK * BLOCKS)
    return ctx.gather((copies, [it.item() for block in large for it in block.aminmax()]))


@pytest.mark.parametrize(
    ("loop", "count"),
    [(by_epochs, 12), (by_epochs, 9), (by_steps, 12), (by_passes, 12), (by_phases, 8)],
)
def test_a_worker_holds_one_copy_through_checkpoints_and_a_kill(tmp_path, loop, count):
    config = {"loop": loop, "at": Once(tmp_path / "once", "backward", 4)}
    options = {"workers": 2, "storage": tmp_path / "run", "keep_last": 9}
    result = hr.fit(train_large, config=config, data=rows(count), **options)
    assert result.status["failures"] == 1
    for copies, extremes in result.value:
        assert 0.9 < copies < 1.3
        assert extremes == [6, 6, 12, 12, 18, 18]
    stored = set()
    for folder in tmp_path.glob("run/checkpoints/*"):
        steps = json.loads((folder / "headrace-manifest.json").read_text())["content"]["state"]
        state = torch.load(folder / "state.pt", mmap=True)
        assert [it.item() for it in state["large"]["2"].aminmax()] == [3 * steps["steps"]] * 2
        stored.add(steps["steps"])
    assert 6 in stored


class Adapted(nn.Module):
    """A frozen base, an adapter that is trained, and a momentum encoder."""

    def __init__(self, width):
        super().__init__()
        self.base = nn.Linear(2, width).requires_grad_(False)
        self.unused = nn.Linear(2, 2)
        self.adapter = nn.Linear(width, 1)
        self.momentum = nn.Linear(width, 1).requires_grad_(False)


def train_adapter(ctx):
    if "seed" in ctx.config:
        torch.manual_seed(ctx.config["seed"] + ctx.rank)
    model = Adapted(ctx.config.get("width", 4))
    if "seed" not in ctx.config:
        nn.init.constant_(model.base.bias, np.random.rand() + random.random())
        torch.manual_seed(0)
    if "base" in ctx.config:
        nn.init.constant_(model.base.weight, ctx.config["base"])
        nn.init.zeros_(model.base.bias)
        for parameter in model.unused.parameters():
            nn.init.ones_(parameter)
    optimizer = torch.optim.Adam(model.parameters())
    ctx.attach(model=model, optimizer=optimizer)
    for _ in ctx.epochs(ctx.config["epochs"]):
        for batch in ctx.data["train"]:
            ctx.config.get("at", lambda *_: None)(ctx, "forward")
            model.adapter(model.base(batch["x"])).square().mean().backward()
            ctx.step()
            model.momentum.weight.data.lerp_(model.adapter.weight.data, 0.5)
        ctx.report()
    return ctx.gather(model.state_dict())


def rows_after_a_draw(_config):
    torch.randperm(10)
    return rows()


def fit_adapter(storage, workers=1, save_frozen=False, **config):
    options = {"storage": storage, "workers": workers, "save_frozen": save_frozen}
    return hr.fit(train_adapter, config=config, data=rows_after_a_draw, **options)


def stored_keys(result):
    return set(torch.load(result.checkpoint / "state.pt")["model"])


def test_unchanged_tensors_are_copied_only_once():
    def count_copies(ctx):
        from headrace.train._torch import state_buffers

        sizes, plain = [], state_buffers._read
        state_buffers._read = lambda *given: sizes.append(given[2].size) or plain(*given)
        train_adapter(ctx)
        return sizes

    sizes = hr.fit(count_copies, config={"epochs": 3, "width": 100}, data=rows()).value
    assert sizes.count(4 * 2 * 100) == 1
    assert sizes.count(4 * 100) >= 3 * 4


@pytest.mark.contract
def test_a_run_without_frozen_parameters_recovers_and_resumes_exactly(tmp_path):
    whole = fit_adapter(tmp_path / "whole", 2, save_frozen=True, seed=3, epochs=3)
    kill = Once(tmp_path / "once", "forward", 4)
    first = fit_adapter(tmp_path / "run", 2, seed=3, epochs=2, at=kill)
    assert first.status["failures"] == 1
    assert stored_keys(first) == {"adapter.weight", "adapter.bias", "momentum.weight"}
    second = fit_adapter(tmp_path / "run", 2, seed=3, epochs=3, at=kill)
    torch.testing.assert_close(second.value, whole.value, rtol=0, atol=0)
    assert stored_keys(second) == stored_keys(first)


def test_frozen_parameters_that_were_drawn_without_a_seed_are_drawn_again(tmp_path):
    first = fit_adapter(tmp_path, epochs=1)
    second = fit_adapter(tmp_path, 2, save_frozen=True, epochs=2)
    for state in second.value:
        assert all(torch.equal(state[k], first.value[0][k]) for k in ("base.weight", "base.bias"))
    assert stored_keys(second) == set(first.value[0])
    assert stored_keys(fit_adapter(tmp_path, seed=9, epochs=3)) == set(first.value[0])


def test_other_frozen_parameters_are_refused_and_nothing_is_lost(tmp_path):
    fit_adapter(tmp_path, seed=0, base=1.0, epochs=1)
    with pytest.raises(hr.TrainingError, match="leaves out 'model.base.weight'"):
        fit_adapter(tmp_path, seed=0, base=2.0, epochs=2)
    assert [it["step"] for it in fit_adapter(tmp_path, seed=0, base=1.0, epochs=2).history] == [
        3,
        6,
    ]


def test_a_run_folder_of_format_1_without_frozen_parameters_resumes(tmp_path):
    """It holds `fit_adapter(folder, seed=0, base=0.5, epochs=1)`."""
    shutil.copytree(FIXTURES / "run_without_frozen_v1", tmp_path, dirs_exist_ok=True)
    (stored,) = (torch.load(path)["model"] for path in tmp_path.glob("checkpoints/*/state.pt"))
    (state,) = fit_adapter(tmp_path, seed=0, base=0.5, epochs=1).value
    torch.testing.assert_close({key: state[key] for key in stored}, dict(stored), rtol=0, atol=0)
    assert "base.weight" not in stored


def odd_tensors():
    flat = torch.arange(70_000.0)
    return {
        "views": [flat[3:], flat.view(700, 100).t()],
        "empty": torch.zeros(0, 3),
        "flags": torch.tensor([True, False]),
        "small": torch.tensor(1.5, dtype=torch.bfloat16),
        "new dtype": torch.ones(3, dtype=torch.uint16),
        "sparse": torch.eye(3).to_sparse(),
        "array": np.arange(3),
    }


def test_a_checkpoint_is_a_valid_archive_with_any_kind_of_tensor(tmp_path):
    def keep_tensors(ctx):
        state = {} if ctx._native.resumed else odd_tensors()
        ctx.attach(state=state)
        for _ in ctx.epochs(1):
            ctx.report()
        torch.testing.assert_close(state, odd_tensors())

    path = hr.fit(keep_tensors, storage=tmp_path).checkpoint / "state.pt"
    assert zipfile.ZipFile(path).testzip() is None
    hr.fit(keep_tensors, storage=tmp_path, workers=2, max_failures=0)
    stored = torch.load(path, mmap=True, weights_only=False)["state"]
    torch.testing.assert_close(stored, odd_tensors())


class Adopting(nn.Linear):
    def _load_from_state_dict(self, state, prefix, *_):
        self.weight.data = state[prefix + "weight"]


def test_a_module_that_keeps_the_loaded_tensor_cannot_change_the_snapshot(tmp_path):
    def train(ctx):
        torch.manual_seed(0)
        model = Adopting(2, 1, bias=False)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        ctx.attach(model=model, optimizer=optimizer)
        for batch in ctx.data["train"]:
            model(batch["x"]).mean().backward()
            ctx.sync_gradients()
            optimizer.step()
            ctx.config["at"](ctx, "update")
            ctx.commit()
        return model.weight.detach()

    fault = Once(tmp_path / "once", "update", 0, action=lambda _: 1 / 0)
    calm, failed = (hr.fit(train, config={"at": at}, data=rows()) for at in (slice, fault))
    assert failed.status["failures"] == 1
    assert torch.equal(failed.value, calm.value)


def test_a_hook_that_edits_the_loaded_state_cannot_change_the_snapshot():
    def halve(_module, state, *_):
        state["weight"].data.mul_(0.5)

    def train(ctx):
        model = nn.Linear(2, 1, bias=False)
        nn.init.ones_(model.weight)
        model.register_load_state_dict_pre_hook(halve)
        ctx.attach(model=model)
        nn.init.ones_(model.weight)
        ctx.report()

    stored = torch.load(hr.fit(train).checkpoint / "state.pt")
    assert stored["model"]["weight"].tolist() == [[1, 1]]


def test_a_sparse_buffer_and_a_shared_moment_survive_attach():
    def train(ctx):
        model = nn.Linear(2, 1)
        model.register_buffer("adjacency", torch.eye(2).to_sparse())
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        count = torch.zeros(())
        for parameter in model.parameters():
            optimizer.state[parameter]["count"] = count
        ctx.attach(model=model, optimizer=optimizer)
        return [it["count"] is count for it in optimizer.state.values()]

    assert hr.fit(train, workers=2).value == [True, True]


def test_an_empty_list_that_is_added_on_the_way_back_is_undone(tmp_path):
    def train(ctx):
        history = []
        ctx.attach(history=history)
        for _ in ctx.epochs(2):
            history.append([])
            for _ in ctx.data["train"]:
                ctx.config["at"](ctx, "forward")
                ctx.step()
                history[-1].append(ctx.steps)
        return history

    config = {"at": Once(tmp_path / "once", "forward", 4)}
    assert hr.fit(train, config=config, data=rows(), workers=2).value == [[1, 2, 3], [4, 5, 6]]


def test_a_large_buffer_reaches_all_ranks_in_pieces():
    def train(ctx):
        model = nn.Linear(2, 1)
        model.register_buffer("bank", torch.zeros(2**10, 5000).t())
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        for _ in ctx.data["train"]:
            model.bank += torch.arange(5000)[:, None] * (ctx.rank + 1)
            ctx.step()
        return ctx.gather(model.bank[:, ::500].clone())

    # The last step has no rows for rank 1.
    for bank in hr.fit(train, data=rows(9), workers=2).value:
        assert torch.equal(bank, torch.arange(5000.0)[:, None].expand(-1, 3) * 3)
