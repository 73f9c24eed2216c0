"""What people do only on GPUs. After a kill, each program has an undisturbed run's weights."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import headrace as hr
from faults import Once, die
from gpu_layouts import ONE_GPU, OVER_NCCL, PAIRS, REHEARSAL, fit, needs_a_gpu
from processes import wait_until

EPOCHS = 3
STEPS = 6


class Program:
    """Dropout and batch norm under bfloat16 autocast, with fused AdamW and clipping."""

    dtype = torch.bfloat16

    def __init__(self, device):
        self.device = device
        self.model = self.make_model().to(device)
        self.forward = self.model
        self.optimizer = self.make_optimizer()
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)

    def make_model(self):
        hidden = nn.Linear(32, 600), nn.BatchNorm1d(600), nn.ReLU(), nn.Dropout(0.2)
        return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(600, 600), nn.Linear(600, 1))

    def make_optimizer(self):
        return torch.optim.AdamW(self.model.parameters(), fused=True)


class Float16(Program):
    """The fused optimiser skips a step that overflows without asking the host."""

    dtype = torch.float16


class RateOnTheDevice(Program):
    def make_optimizer(self):
        rate = torch.tensor(1e-3, device=self.device)
        return torch.optim.AdamW(self.model.parameters(), rate, capturable=not REHEARSAL)


class StepCountsOnTheHost(Program):
    def make_optimizer(self):
        return torch.optim.Adam(self.model.parameters(), foreach=True)


class Recurrent(Program):
    """cuDNN keeps these weights in one block, and has a dropout state of its own."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(8, 64, num_layers=2, dropout=0.3, batch_first=True)

        def forward(self, x):
            return self.lstm(x)[0][:, -1, :1]

    dtype = None

    def make_model(self):
        return self.Model()


class ChannelsLast(Program):
    def make_model(self):
        layers = nn.Conv2d(4, 256, 3, padding=1), nn.BatchNorm2d(256), nn.Conv2d(256, 256, (2, 4))
        model = nn.Sequential(nn.Unflatten(2, (2, 4)), *layers, nn.Flatten(), nn.Linear(256, 1))
        return model.to(memory_format=torch.channels_last)


class Compiled(Program):
    mode = "default"

    def __init__(self, device):
        super().__init__(device)
        options = {"backend": "eager"} if REHEARSAL else {"mode": self.mode}
        self.forward = torch.compile(self.model, **options)


class CudaGraphs(Compiled):
    mode = "reduce-overhead"


def train(ctx):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    # Otherwise the compiler chooses among reductions by timing them, in each process anew.
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    it = ctx.config["program"](ctx.device)
    ctx.attach(model=it.model, optimizer=it.optimizer, scaler=it.scaler, scheduler=it.scheduler)
    for _ in ctx.epochs(EPOCHS):
        for batch in ctx.data["train"]:
            with torch.autocast(ctx.device.type, it.dtype, enabled=it.dtype is not None):
                loss = F.mse_loss(it.forward(batch["x"]).float(), batch["x"][:, 0, :1])
            ctx.config["at"](ctx, "forward")
            it.scaler.scale(loss).backward()
            ctx.log(loss=loss)
            ctx.sync_gradients()
            it.scaler.unscale_(it.optimizer)
            nn.utils.clip_grad_norm_(it.model.parameters(), 1.0)
            ctx.step()
            it.scheduler.step()
        ctx.report()
    return it.model.state_dict()


def data():
    values = np.random.default_rng(0).standard_normal((16 * STEPS, 4, 8), "float32")
    rows = hr.from_numpy(x=values)
    return {"train": hr.Loader(rows, global_batch_size=16, shuffle=True, output="torch")}


def undisturbed(program):
    return {"program": program, "at": lambda ctx, place: None}


@pytest.mark.usefixtures("no_warning")
@pytest.mark.parametrize("options", [ONE_GPU, OVER_NCCL])
@pytest.mark.parametrize(
    "program",
    [
        *(Program, Float16, RateOnTheDevice, StepCountsOnTheHost),
        *(Recurrent, ChannelsLast, Compiled, CudaGraphs),
    ],
)
def test_a_kill_changes_no_bit(tmp_path, program, options):
    def die_after_a_checkpoint(_ctx):
        wait_until(lambda: any(tmp_path.glob("run/checkpoints/*/headrace-manifest.json")))
        die()

    last = options["workers"] - 1
    kill = Once(tmp_path / "fault", "forward", STEPS + 3, last, die_after_a_checkpoint)
    calm = fit(train, config=undisturbed(program), data=data(), max_failures=0, **options)
    config = {"program": program, "at": kill}
    killed = fit(train, config=config, data=data(), storage=tmp_path / "run", **options)
    assert killed.status["failures"] == 1
    torch.testing.assert_close(killed.value, calm.value, rtol=0, atol=0)
    assert [it["loss"] for it in killed.history] == [it["loss"] for it in calm.history]


@pytest.mark.parametrize("options", PAIRS)
def test_a_run_goes_on_without_a_worker_that_is_lost(tmp_path, options):
    kill = Once(tmp_path / "fault", "forward", STEPS + 3)
    config = {"program": Program, "at": kill}
    result = fit(train, config=config, data=data(), **options | {"workers": (1, 2)})
    assert (result.status["failures"], result.status["rows"]) == (1, EPOCHS * STEPS * 16)


@needs_a_gpu
@pytest.mark.parametrize("use_gpu", [True, False])
def test_a_run_moves_between_the_cpu_and_a_gpu(tmp_path, use_gpu):
    def count(ctx):
        model = nn.Linear(8, 1).to(ctx.device)
        optimizer = torch.optim.Adam(model.parameters())
        ctx.attach(model=model, optimizer=optimizer)
        start = ctx.steps
        for batch in ctx.batches("train", ctx.config["steps"]):
            model(batch["x"]).mean().backward()
            ctx.step()
        ctx.report()
        return start, optimizer.state[model.weight]["step"].item()

    options = {"data": data(), "storage": tmp_path, "max_failures": 0}
    hr.fit(count, config={"steps": 3}, use_gpu=use_gpu, **options)
    with pytest.warns(match="steps"):
        moved = hr.fit(count, config={"steps": 8}, use_gpu=not use_gpu, **options)
    assert moved.value == (3, 8)


@needs_a_gpu
def test_a_run_in_the_calling_process_equals_one_in_a_worker():
    options = {"config": undisturbed(Program), "use_gpu": True}
    here = hr.fit(train, data=data(), workers=0, **options).value
    there = hr.fit(train, data=data(), workers=1, **options).value
    torch.testing.assert_close(here, there, rtol=0, atol=0, check_device=False)


@needs_a_gpu
def test_check_finds_a_sound_program_exact():
    outcome = hr.check(train, config=undisturbed(Program), data=data(), use_gpu=True)
    assert outcome.exact, str(outcome)


@needs_a_gpu
def test_a_worker_that_runs_out_of_memory_says_so():
    def allocate(ctx):
        torch.empty(2**42, dtype=torch.uint8, device=ctx.device)

    with pytest.raises(hr.Error, match="CUDA out of memory"):
        hr.fit(allocate, use_gpu=True, max_failures=0)


@needs_a_gpu
def test_a_script_may_use_the_gpu_before_it_maps_and_fits(tmp_path):
    program = """
        import numpy as np, torch, headrace as hr

        scale = torch.full((1,), 3.0, device="cuda")

        def train(ctx):
            return sum((batch["x"] * scale).sum() for batch in ctx.data["train"])

        rows = hr.from_numpy(x=np.arange(100.0)).map(lambda row: {"x": 2 * row["x"]})
        here = sum(it["x"].sum() for it in hr.Loader(rows, batch_size=8, device="cuda"))
        data = {"train": hr.Loader(rows, batch_size=8, output="torch")}
        print(here.item(), hr.fit(train, data=data, use_gpu=True, max_failures=0).value.item())
    """
    (script := tmp_path / "script.py").write_text(textwrap.dedent(program))
    output = subprocess.check_output([sys.executable, script], text=True, timeout=100)
    assert output.split() == ["9900.0", "29700.0"]
