"""What a GPU needs of a run, shown with stand-ins on the CPU."""

import builtins
import os
import threading
import weakref
from concurrent.futures import Future

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn

import headrace as hr
from faults import Once, first_time
from headrace.train._torch.digests import device_digests
from pretended_device import Waits, pretend

pytestmark = pytest.mark.filterwarnings("ignore:.*(config|is not attached)")


def fit(function, rows=64, **options):
    x = np.random.default_rng(0).standard_normal((rows, 2), "float32")
    data = hr.Loader(hr.from_numpy({"x": x}), global_batch_size=8, output="torch")
    return hr.fit(function, data=data, **{"workers": 2, "backend": "gloo", **options})


def layers():
    """They fill several buckets."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 600), nn.BatchNorm1d(600), nn.Linear(600, 600))


def train_with_scaler(ctx):
    if ctx.config["device"]:
        pretend()
    model, scaler = layers(), torch.amp.GradScaler("cpu")
    model.register_buffer("mask", torch.ones(70_000))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    ctx.attach(model=model, optimizer=optimizer, scaler=scaler)
    counts, totals = [], []
    with Waits() as waits:
        for batch in ctx.batches("train", steps=32):
            loss = model(batch["x"]).square().mean()
            totals.append(ctx.sum((batch["x"] > 0).any(1)).sum())
            scaler.scale(loss).backward()
            ctx.log(loss=loss, rows=torch.tensor(batch.rows))
            if ctx.batch_step % 2:
                ctx.step()
                counts.append(waits.count)
    ctx.report()
    return ctx.gather(np.diff(counts)), torch.stack(totals), model.state_dict()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_step_waits_for_the_device_at_most_twice_and_gives_what_the_cpu_does(workers):
    host, device = (
        fit(train_with_scaler, config={"device": it}, workers=workers) for it in (False, True)
    )
    # One wait is the scaler's own, and the other is for the all-reduces. The first steps, and a few
    # later ones, check or copy the state.
    for counts in device.value[0]:
        assert np.median(counts) == workers
    torch.testing.assert_close(device.value[1:], host.value[1:], rtol=0, atol=0)
    assert device.metrics == pytest.approx(host.metrics, rel=1e-12)


def test_ranks_may_sum_unlike_values():
    def add(ctx):
        pretend()
        return ctx.sum(torch.ones(2) if ctx.rank == 0 else 5), ctx.sum(torch.ones(ctx.rank + 1))

    assert [it.tolist() for it in fit(add).value] == [[6, 6], [2, 2]]


def test_a_sum_counts_booleans_and_warns_of_lists():
    with pytest.warns(UserWarning, match="joins the ranks' items"):
        counts, _ = fit(lambda ctx: (ctx.sum(np.array([True, False])), ctx.sum([1]))).value
    assert counts.tolist() == [2, 0]


def test_a_snapshot_after_an_aborted_sum_is_not_used(tmp_path):
    def train(ctx):
        state = {"total": torch.zeros(())}
        ctx.attach(state=state)
        for _ in ctx.data["train"]:
            if ctx.steps == 3 and first_time(tmp_path / "failed"):
                raise ValueError("an accident")
            ctx.step()
            state["total"] += 1
            if ctx.steps == 3 and first_time(tmp_path / "aborted"):
                state["total"] += 1000
                ctx._sums.succeeded = Future()
                ctx._sums.succeeded.set_result(False)
        return state["total"].item()

    assert fit(train, workers=1).value == 8


EDITS = {
    "signs": lambda values: values.neg_(),
    "one sign": lambda values: values[-1:].neg_(),
    "two signs": lambda values: values[1:4:2].neg_(),
    "order": lambda values: values.copy_(values.roll(8)),
    "two places": lambda values: values[:9:8].copy_(values[:9:8].flip(0)),
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("size", [11, 16, 2**20, 2**20 + 3])
def test_a_digest_on_a_device_follows_signs_and_order(dtype, size):
    torch.manual_seed(size)
    before, after = torch.randn(5), torch.zeros(0)
    values = torch.randn(size + 1, dtype=dtype)[1:]
    digests = device_digests([before, values, after])
    assert device_digests([values.clone()]) == digests[1]
    for edit in EDITS.values():
        edited = device_digests([before, edit(values.clone()), after])
        assert (edited != digests).tolist() == [False, True, False]


@pytest.mark.parametrize("device", [False, True])
def test_gradients_that_are_edited_after_their_all_reduce_has_begun_count(device):
    def train(ctx):
        if device:
            pretend()
        model = layers()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        for batch in ctx.batches("train", steps=3):
            model(batch["x"]).square().mean().backward()
            own = model[2].weight.grad.data
            if ctx.steps == 2:
                own.copy_(own.flip(0).neg())
            expected = ctx.sum(own) / 2
            ctx.sync_gradients()
            torch.testing.assert_close(model[2].weight.grad, expected)
            ctx.commit()
        return ctx.steps

    assert fit(train, max_failures=0).value == 3


def note_collectives():
    order, plain = [], dist.all_reduce

    def noted(tensor, group=None, **options):
        order.append(tensor.numel() if group else "layer")
        return plain(tensor, group=group, **options)

    dist.all_reduce = noted
    return order


@pytest.mark.parametrize("trouble", ["nan", "no weight", "unused layer"])
def test_all_ranks_issue_their_collectives_in_one_order(trouble):
    def train(ctx):
        order, model = note_collectives(), layers()
        optimizer = torch.optim.SGD(model.parameters(), lr=0)
        ctx.attach(model=model, optimizer=optimizer, scaler=(scaler := torch.amp.GradScaler("cpu")))
        for batch in ctx.data["train"]:
            troubled = {trouble} if (ctx.rank, ctx.steps) == (1, 3) else set()
            ctx.weigh(0 if "no weight" in troubled else 1)
            hidden = model[0](batch["x"])
            hidden.register_hook(lambda _: dist.all_reduce(torch.ones(1)))
            loss = (hidden if "unused layer" in troubled else model[2](hidden)).mean()
            scaler.scale(loss * (np.nan if "nan" in troubled else 1)).backward()
            ctx.step()
        return ctx.gather(order)

    first, second = fit(train).value
    assert first == second
    assert first.count("layer") == 8


def test_a_sum_keeps_its_place_among_the_buckets():
    def train(ctx):
        pretend()
        order, model = note_collectives(), layers()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        totals = []
        for batch in ctx.batches("train", steps=4):
            if (ctx.rank, ctx.steps) != (1, 3):
                model(batch["x"]).mean().backward()
            if ctx.steps >= 2:
                totals.append(ctx.sum(torch.ones(())).item())
            ctx.step()
        return totals, ctx.gather(order)

    totals, (first, second) = fit(train).value
    assert totals == [2, 2]
    assert first == second
    assert first.count(1) == 1


def test_buckets_follow_the_backward_pass_and_start_within_it():
    def train(ctx):
        order = note_collectives()
        # The layer that is declared first runs last.
        model = nn.Sequential(nn.Linear(600, 600, bias=False), nn.Linear(2, 600, bias=False))
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        for batch in ctx.batches("train", steps=2):
            order.clear()
            hidden = model[1](batch["x"])
            hidden.register_hook(lambda _: order.append("first layer"))
            model[0](hidden).mean().backward()
            ctx.step()
        return order

    assert fit(train).value == [600 * 600, "first layer", 2 * 600]


@pytest.mark.parametrize("workers", [1, 2, (1, 2)])
def test_a_process_that_has_lost_its_device_is_replaced_and_its_state_kept(tmp_path, workers):
    def lose_device(_ctx):
        builtins.device_lost = True

    def use_device():
        if hasattr(builtins, "device_lost"):
            error = torch.AcceleratorError("CUDA error: an illegal memory access was encountered")
            raise RuntimeError("a library's own error") from error

    def train(ctx):
        use_device()
        torch.manual_seed(0)
        model = nn.Linear(2, 1).double()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.1))
        began_at = ctx.steps
        for _ in ctx.epochs(2):
            for batch in ctx.data["train"]:
                ctx.config["at"](ctx, "forward")
                use_device()
                model(batch["x"].double()).square().mean().backward()
                ctx.step()
        return began_at, model.weight.detach()

    fault = Once(tmp_path / "once", "forward", 11, action=lose_device)
    calm, failed = (fit(train, config={"at": at}, workers=workers) for at in (slice, fault))
    assert failed.status["failures"] == 1
    # The peer may not have finished the step before.
    assert failed.value[0] >= (8 if workers == 1 else 10)
    torch.testing.assert_close(failed.value[1], calm.value[1], rtol=0, atol=1e-12)


def test_the_old_model_is_freed_while_the_old_groups_are_stuck(tmp_path):
    def train(ctx):
        alive = [it() is not None for it in getattr(builtins, "old_tensors", ())]
        for group in (dist.group.WORLD, dist.new_group()):
            weakref.finalize(group, threading.Event().wait, 60).atexit = False
        del group
        model = layers()
        optimizer = torch.optim.Adam(model.parameters())
        ctx.attach(model=model, optimizer=optimizer)
        for batch in ctx.batches("train", steps=4):
            if (ctx.rank, ctx.steps) == (1, 2) and first_time(tmp_path / "once"):
                os._exit(1)
            model(batch["x"]).mean().backward()
            ctx.step()
            weight = model[2].weight
            tensors = weight, optimizer.state[weight]["exp_avg"], model[1].running_mean
            builtins.old_tensors = [weakref.ref(it.untyped_storage()) for it in tensors]
        return alive

    assert fit(train).value == [False] * 3


def sharded_optimizer(model):
    from torch.distributed.optim import ZeroRedundancyOptimizer

    return {"optimizer": ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam)}


def optimizer_of_flat_shards(model):
    from torch.distributed.fsdp import FullyShardedDataParallel

    wrapped = FullyShardedDataParallel(model, device_id=torch.device("cpu"))
    return {"optimizer": torch.optim.Adam(wrapped.parameters())}


@pytest.mark.parametrize("shard", [sharded_optimizer, optimizer_of_flat_shards])
def test_shards_that_are_no_dtensors_are_refused(shard):
    with pytest.raises(hr.TrainingError, match="is sharded.*report.checkpoint=folder"):
        hr.fit(lambda ctx: ctx.attach(**shard(nn.Linear(2, 2))))


def test_a_rank_that_skips_a_step_is_an_error_and_no_hang():
    def train(ctx):
        pretend()
        model = layers()
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0))
        for batch in ctx.data["train"]:
            model(batch["x"]).mean().backward()
            ctx.report() if (ctx.rank, ctx.steps) == (1, 2) else ctx.step()

    with pytest.raises(hr.TrainingError, match="rank 0 is in step, but rank 1 is in report"):
        fit(train)


def test_the_fork_server_starts_again_without_a_module_that_has_started_cuda(run_python, tmp_path):
    (tmp_path / "timm.py").write_text(
        "import os\n"
        "from headrace.train import _preloading\n"
        "_preloading._has_started_cuda = lambda: True\n"
        "open(os.path.join(os.path.dirname(__file__), f'{os.getpid()}.pid'), 'w').close()\n"
    )
    program = """
        sys.path.insert(0, sys.argv[1])
        import timm
        print(hr.fit(lambda ctx: "timm" in sys.modules).value)
    """
    assert run_python(program, tmp_path) == "False"
    assert len(list(tmp_path.glob("*.pid"))) == 2
