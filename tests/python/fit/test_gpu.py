"""Batches that are copied ahead, and training on GPUs.

Without a GPU, the `meta` device stands in for the batches, and the tests of training are skipped.
"""

import contextlib
import os
import statistics
import threading
import traceback
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn

import headrace as hr
import recipes
from faults import Once, freeze, raise_error, together
from gpu_layouts import (
    DEVICE,
    GPUS,
    ONE_GPU,
    OVER_NCCL,
    PAIRS,
    REHEARSAL,
    TWO_GPUS,
    end_rehearsal,
    fit,
    needs_a_gpu,
    needs_a_gpu_or_rehearsal,
)
from headrace.train._torch.digests import Digests, plain_digest
from processes import wait_until
from recipes import assert_exact, loaders


def on_device(recipe):
    class OnDevice(recipe):
        def make_model(self):
            return super().make_model().to(DEVICE)

    return OnDevice


def fit_recipe(tables, options, recipe=recipes.Plain, **config):
    config = {"recipe": on_device(recipe), **config}
    return fit(recipes.train, config=config, data=loaders(tables), **options)


def random_rows(steps):
    rows = hr.from_numpy(x=np.random.default_rng(0).standard_normal((8 * steps, 4), "float32"))
    return {"train": hr.Loader(rows, global_batch_size=8, output="torch")}


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_a_gpu)])
def test_copying_ahead_changes_neither_the_batches_nor_the_cursor(table, shuffle, device):
    options = {"batch_size": 9, "shuffle": shuffle}
    plain, moved = hr.Loader(table, **options), hr.Loader(table, device=device, **options)
    next(iter(moved))
    for _ in range(2):
        for expected, batch in zip(plain, moved, strict=True):
            assert (batch.ids.tolist(), batch["name"]) == (expected.ids.tolist(), expected["name"])
            assert (batch["half"].device.type, len(batch["half"])) == (device, expected.rows)
            assert device == "meta" or batch["half"].tolist() == expected["half"].tolist()
            assert moved.state_dict() == plain.state_dict()


def test_the_next_batch_is_copied_before_it_is_asked_for(table, monkeypatch):
    copies = []
    to = torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *a, **k: copies.append(x) or to(x, *a, **k))
    batches = iter(hr.Loader(table.select("id"), batch_size=2, device="meta"))
    next(batches)
    wait_until(lambda: len(copies) == 2)
    next(batches)
    wait_until(lambda: len(copies) == 3)
    assert [copy.tolist() for copy in copies] == [[0, 1], [2, 3], [4, 5]]


@needs_a_gpu
def test_the_kernel_gives_the_digests_that_plain_operations_do():
    random = np.random.default_rng(0)
    data = torch.from_numpy(random.integers(0, 256, 2**26, np.uint8)).cuda()
    edges = [0, 0, 1, 7, 8, 9, 2047, 2048, 2**16 - 1, 2**16, 2**16 + 1, 2**25 + 3, 0]
    sizes = [*edges, *random.integers(0, 2**18, 100).tolist(), *[0] * 300, 5]
    pieces = [data[start : start + size] for start in (0, 3, 4) for size in sizes]
    expected = [plain_digest(it.cpu()).item() % 2**64 for it in pieces]
    assert Digests(pieces).read() == expected
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        assert Digests([it.clone() for it in pieces]).read() == expected
    with ThreadPoolExecutor(1) as new_thread:
        assert new_thread.submit(lambda: Digests(pieces).read()).result() == expected


@needs_a_gpu
def test_a_digest_covers_a_tensor_of_over_four_gibibytes():
    if torch.cuda.mem_get_info()[0] < 2**33:
        pytest.skip("the GPU is too small")
    data = torch.ones(2**32 + 13, dtype=torch.uint8, device="cuda")
    before = Digests([data]).read()
    data[-1] = 2
    assert before != Digests([data]).read() == [plain_digest(data).item() % 2**64]


@pytest.mark.parametrize("options", [ONE_GPU, *PAIRS])
def test_training_on_gpus_recovers_exactly(tables, tmp_path, options):
    result = fit_recipe(tables, options, at=Once(tmp_path / "fault", "reduce", 9))
    assert result.status["failures"] == 1
    assert_exact(result, tables)


@pytest.mark.parametrize("options", [OVER_NCCL])
@pytest.mark.parametrize("action", [freeze, raise_error])
def test_a_peer_that_stops_but_keeps_its_connections_is_survived(tables, tmp_path, options, action):
    fault = Once(tmp_path / "fault", "forward", 9, rank=1, action=action)
    result = fit_recipe(tables, {**options, "heartbeat_timeout": 8}, recipes.Wide, at=fault)
    assert result.status["failures"] == 1
    assert_exact(result, tables, recipes.Wide)


@pytest.mark.parametrize("options", [ONE_GPU, *PAIRS])
def test_a_sticky_cuda_error_replaces_the_process(tables, tmp_path, options):
    def trip_an_assert_on_the_device(ctx):
        (tmp_path / "broken").write_text(str(os.getpid()))
        if REHEARSAL:
            raise torch.AcceleratorError("CUDA error: device-side assert triggered")
        torch.zeros(1, device=ctx.device)[torch.tensor([5], device=ctx.device)].item()

    def note_who_finishes(_ctx, place):
        if place == "return":
            (tmp_path / f"finished-{os.getpid()}").touch()

    fault = Once(tmp_path / "fault", "forward", 9, action=trip_an_assert_on_the_device)
    result = fit_recipe(tables, options, at=together(fault, note_who_finishes))
    finishers = [path.name.removeprefix("finished-") for path in tmp_path.glob("finished-*")]
    assert len(finishers) == options["workers"]
    assert (tmp_path / "broken").read_text() not in finishers
    assert result.status["failures"] == 1
    assert_exact(result, tables)


@pytest.mark.parametrize("options", [ONE_GPU])
def test_a_returned_state_dict_arrives_on_the_cpu(options):
    def train(ctx):
        torch.manual_seed(0)
        model = nn.Linear(4, 2).to(ctx.device)
        return model.weight.device.type, model.state_dict(), model

    used, state, model = fit(train, **options).value
    torch.manual_seed(0)
    expected = nn.Linear(4, 2).state_dict()
    assert used == DEVICE
    torch.testing.assert_close([state, model.state_dict()], [expected] * 2, rtol=0, atol=0)


@pytest.mark.parametrize("options", PAIRS)
def test_gathered_tensors_arrive_on_the_receivers_device(options):
    def train(ctx):
        own = {"there": torch.full((3,), ctx.rank, device=ctx.device), "here": torch.ones(1)}
        seen = [
            (part["there"].tolist(), part["there"].device == ctx.device, part["here"].is_cpu)
            for part in ctx.gather(own)
        ]
        return ctx.gather(seen)

    expected = [([0, 0, 0], True, True), ([1, 1, 1], True, True)]
    assert fit(train, **options).value == [expected, expected]


@pytest.mark.parametrize("options", PAIRS)
def test_a_model_that_fills_over_half_the_gpu_survives_a_regroup(tmp_path, options):
    allowed_bytes = 2**24 if REHEARSAL else 2**30
    kill = Once(tmp_path / "fault", "forward", 4, rank=1)

    def train(ctx):
        with (tmp_path / "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        if not REHEARSAL:
            total_bytes = torch.cuda.get_device_properties(ctx.device).total_memory
            torch.cuda.set_per_process_memory_fraction(allowed_bytes / total_bytes, ctx.device)
        model = nn.Linear(4, 1).to(ctx.device)
        # Weights without gradients make 60% of the allowance all that training needs.
        blocks = [torch.ones(allowed_bytes // 80, device=ctx.device) for _ in range(12)]
        model.bulk = nn.ParameterList(nn.Parameter(it, requires_grad=False) for it in blocks)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        for batch in ctx.data["train"]:
            kill(ctx, "forward")
            model(batch["x"]).mean().backward()
            ctx.step()
        return ctx.gather(os.getpid())

    result = fit(train, data=random_rows(8), **options)
    calls = (tmp_path / "calls").read_text().split()
    assert sorted(calls.count(str(pid)) for pid in result.value) == [1, 2]
    assert (result.status["failures"], result.status["steps"]) == (1, 8)


@pytest.mark.parametrize("options", [TWO_GPUS])
def test_a_worker_opens_no_context_on_another_gpu(options):
    def train(ctx):
        model = nn.Linear(4, 1).to(ctx.device)
        ctx.attach(model=model, optimizer=torch.optim.Adam(model.parameters()))
        for batch in ctx.data["train"]:
            model(batch["x"]).mean().backward()
            ctx.step()
        ctx.gather(model.weight)
        ctx.report(total=ctx.sum(model.bias.detach().sum()))
        gpus = range(torch.cuda.device_count())
        opened = [gpu for gpu in gpus if torch._C._cuda_hasPrimaryContext(gpu)]
        return ctx.gather((ctx.device.index, opened))

    seen = fit(train, data=random_rows(4), **options).value
    end_rehearsal()
    assert sorted(seen) == [(0, [0]), (1, [1])]


@pytest.mark.parametrize("options", PAIRS)
def test_a_nan_on_one_rank_does_not_deadlock_sync_batch_norm(options):
    def train(ctx):
        # SyncBatchNorm refuses the CPU, where a hook makes its collective in the backward pass.
        norm = nn.BatchNorm1d(600) if REHEARSAL else nn.SyncBatchNorm(600)
        if REHEARSAL:
            norm.register_full_backward_hook(lambda *_: dist.all_reduce(torch.ones(1)))
        model = nn.Sequential(nn.Linear(4, 600), norm, nn.Linear(600, 600), nn.Linear(600, 600))
        model.to(ctx.device)
        scaler = torch.amp.GradScaler(DEVICE, init_scale=64)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        ctx.attach(model=model, optimizer=optimizer, scaler=scaler)
        for batch in ctx.data["train"]:
            overflow = float("nan") if (ctx.rank, ctx.steps) == (1, 3) else 1.0
            scaler.scale(model(batch["x"]).square().mean() * overflow).backward()
            ctx.step()
        return ctx.gather((scaler.get_scale(), [it.detach().cpu() for it in model.parameters()]))

    first, second = fit(train, data=random_rows(25), max_failures=0, **options).value
    assert first[0] == second[0] == 32
    torch.testing.assert_close(first[1], second[1], rtol=0, atol=0, equal_nan=False)


@pytest.mark.parametrize("options", PAIRS)
def test_gradients_whose_signs_are_flipped_after_the_backward_pass_count(tables, options):
    class Flipping(recipes.Wide):
        def backward(self, loss):
            (-loss).backward()
            for parameter in self.model.parameters():
                parameter.grad.data.neg_()

    assert_exact(fit_recipe(tables, options, Flipping), tables, recipes.Wide)


@contextlib.contextmanager
def waits_for_the_device():
    """A list that grows with each wait of this thread, or of autograd's, which Python did not
    start. PyTorch's debug mode misses the waits for an event and for the whole device."""
    waits = []
    trainer = threading.current_thread()

    def note(what, *_):
        thread = threading.current_thread()
        ours = thread is trainer or isinstance(thread, threading._DummyThread)
        if ours and "synchroniz" in str(what):
            stack = [f"{it.name}:{it.lineno}" for it in traceback.extract_stack()]
            waits.append(" ".join(stack[-10:-2]))

    def noting(owner):
        plain = owner.synchronize
        return mock.patch.object(
            owner, "synchronize", lambda *a, **k: note("synchronize") or plain(*a, **k)
        )

    with warnings.catch_warnings(), noting(torch.cuda), noting(torch.cuda.Event):
        warnings.simplefilter("always")
        warnings.showwarning = note
        set_mode = (lambda _: None) if REHEARSAL else torch.cuda.set_sync_debug_mode
        set_mode("warn")
        try:
            yield waits
        finally:
            set_mode("default")


@pytest.mark.parametrize("options", [ONE_GPU, OVER_NCCL])
def test_a_step_waits_for_the_device_at_most_twice(options):
    def train(ctx):
        model = nn.Sequential(nn.Linear(4, 600), nn.Linear(600, 600), nn.Linear(600, 600))
        model.to(ctx.device)
        scaler = torch.amp.GradScaler(DEVICE)
        ctx.attach(model=model, optimizer=torch.optim.AdamW(model.parameters()), scaler=scaler)
        totals = []
        with waits_for_the_device() as waits:
            for batch in ctx.data["train"]:
                loss = model(batch["x"]).square().mean()
                scaler.scale(loss).backward()
                ctx.log(loss=loss)
                ctx.sum(loss.detach())
                ctx.step()
                totals.append(len(waits))
            before = len(waits)
            torch.ones(1, device=ctx.device).item()
            control = len(waits) - before
        return ctx.gather((np.diff(totals).tolist(), control, Counter(waits)))

    seen = fit(train, data=random_rows(60), **options).value
    end_rehearsal()
    for waits_by_step, control, places in seen:
        assert control == 1, "the count misses a plain .item()"
        # Steps wait more often if they renew the full snapshot or inspect the function's variables,
        # as most of the first ones do.
        assert statistics.median(waits_by_step[20:]) <= 2, f"{waits_by_step} at {places}"


@pytest.mark.parametrize("save_frozen", [True, False])
@pytest.mark.parametrize("options", [ONE_GPU])
def test_a_checkpoint_resumes_exactly(tables, tmp_path, options, save_frozen):
    class MostlyFrozen(recipes.Wide):
        def make_model(self):
            model = super().make_model()
            model[2:5].requires_grad_(False)
            return model

    options = {**options, "storage": tmp_path / "run", "save_frozen": save_frozen}
    first = fit_recipe(tables, options, MostlyFrozen, epochs=1)
    state = first.checkpoint / "state.pt"
    frozen_bytes = 2 * 400 * 400 * 8
    assert (state.stat().st_size > frozen_bytes) == save_frozen
    trained = torch.load(state, map_location="cpu")["model"]["0.weight"]
    torch.testing.assert_close(trained, first.value["model.0.weight"], rtol=0, atol=0)

    def refuse_a_new_start(ctx, place):
        assert place != "forward" or ctx.steps >= recipes.STEPS

    with pytest.warns(match="epochs"):
        resumed = fit_recipe(tables, options, MostlyFrozen, at=refuse_a_new_start)
    assert_exact(resumed, tables, MostlyFrozen)


@needs_a_gpu_or_rehearsal
def test_trials_share_a_gpu(tmp_path):
    trials = max(4, GPUS + 1)

    def train(ctx):
        value = torch.full((1,), ctx.config["x"], device=ctx.device)
        (tmp_path / f"running-{ctx.trial}").touch()
        wait_until(lambda: len(list(tmp_path.glob("running-*"))) == trials)
        ctx.report(score=value.item(), device=ctx.device.type)
        return value

    result = hr.tune(
        train,
        space={"x": hr.grid(list(range(trials)))},
        metric="score",
        use_gpu=not REHEARSAL,
        gpus_per_worker=0.25,
        cpus_per_worker=0.25,
        max_failures=0,
    )
    assert [trial.error for trial in result.trials] == [None] * trials
    for trial in result.trials:
        assert trial.metrics["device"] == DEVICE
        torch.testing.assert_close(trial.value, torch.tensor([trial.config["x"]]))


@needs_a_gpu
def test_more_workers_than_gpus_are_refused():
    with pytest.raises(hr.ArgumentError, match="need a GPU each"):
        fit(lambda ctx: None, workers=GPUS + 1, use_gpu=True)
