"""Code that people write around a sharded model gives what it gives around a plain one."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard

import headrace as hr
import sharded_runs
from faults import Once
from sharded_runs import Plan, assert_close, build, loaders, loss_of
from told import warnings_of


def loss_on(model, batch):
    return loss_of(model, batch["ids"], batch["targets"], Plan())


def whole(tensor):
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def clips_before_the_step(ctx, model, batch):
    loss_on(model, batch).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    ctx.step()


def adds_a_penalty_under_accumulation(ctx, model, batch):
    penalty = sum(whole(it.square().sum()) for it in model.blocks.parameters())
    (loss_on(model, batch) + 0.01 * penalty).backward()
    if ctx.batch_step % 3 == 0:
        ctx.step()


def sets_the_gradients(ctx, model, _batch):
    for weight in model.parameters():
        weight.grad = weight.detach() / 2
    ctx.step()


def syncs_twice(ctx, model, batch):
    loss_on(model, batch).backward()
    ctx.sync_gradients()
    loss_on(model, batch).mul(2).backward()
    ctx.step()


def has_gradients_of_zero(ctx, model, batch):
    for _ in range(2):
        counts = batch["ids"][:, 0] > 9
        (model(batch["ids"]).square().mean((1, 2)) * counts).mean().backward()
    if ctx.batch_step % 2 == 0:
        ctx.step()


def run(body, plan, **options):
    def train(ctx):
        model = build()
        sharded_runs.shard(model, ctx, plan)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.05))
        for batch in ctx.data["train"]:
            body(ctx, model, batch)
        return model.state_dict(), ctx.rows

    result, told = warnings_of(hr.fit, train, data=loaders(), **options)
    assert (told, result.value[1]) == ([], sharded_runs.ROWS)
    return result.value[0]


PLAIN = Plan(fsdp_from=9)
TENSOR_PARALLEL = Plan(fsdp=False), {"workers": 4, "ranks_per_slice": 2}


@pytest.mark.parametrize(
    ("body", "plan", "options"),
    [
        (clips_before_the_step, Plan(), {"workers": 3}),
        (adds_a_penalty_under_accumulation, Plan(), {"workers": 3}),
        (sets_the_gradients, Plan(), {"workers": 2}),
        (sets_the_gradients, *TENSOR_PARALLEL),
        (syncs_twice, Plan(), {"workers": 3}),
        (syncs_twice, *TENSOR_PARALLEL),
        (has_gradients_of_zero, *TENSOR_PARALLEL),
        (has_gradients_of_zero, PLAIN, {"workers": 3}),
    ],
)
def test_the_weights_are_those_of_a_plain_model_on_one_worker(body, plan, options):
    assert_close(run(body, plan, **options), run(body, PLAIN))


def test_clipping_before_a_step_that_accumulates_is_warned_of():
    def train(ctx):
        model = fully_shard(build(), mesh=ctx.mesh)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.05))
        for batch in ctx.data["train"]:
            loss_on(model, batch).backward()
            if ctx.batch_step % 2 == 1 or ctx.batch_step == sharded_runs.STEPS - 1:
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
                ctx.step()

    _, told = warnings_of(hr.fit, train, data=loaders(), workers=2)
    assert ["clips sharded gradients" in it for it in told] == [True]


def test_a_compiled_model_follows_its_worker_to_another_rank(tmp_path):
    def train(ctx):
        model = build()
        sharded_runs.shard(model, ctx, ctx.config["plan"])
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.05))
        forward = model
        if ctx.world_size > 1:
            forward = torch.compile(model, backend="aot_eager", fullgraph=True)
        for batch in ctx.batches("train", steps=4):
            ctx.config["at"](ctx, "forward")
            loss_on(forward, batch).backward()
            ctx.step()
        return model.state_dict()

    config = sharded_runs.config_of(Plan(fsdp=False), Once(tmp_path / "fault", "forward", 2))
    options = {"workers": 2, "ranks_per_slice": 2, "shard_copies": 0}
    result, _ = warnings_of(hr.fit, train, config=config, data=loaders(), **options)
    plain = hr.fit(train, config=sharded_runs.config_of(PLAIN), data=loaders())
    assert_close(result.value, plain.value)


def test_a_sum_with_the_mean_loss_of_an_empty_batch_is_warned_of():
    def train(ctx):
        model = fully_shard(build(), mesh=ctx.mesh)
        ctx.attach(model=model)
        with torch.no_grad():
            ctx.sum(sum(loss_on(model, it).item() * len(it.ids) for it in ctx.data["test"]))

    _, told = warnings_of(hr.fit, train, data=loaders(), workers=2)
    assert ["reduction='sum'" in it for it in told] == [True]


@pytest.mark.parametrize("seeds_by_rank", [False, True])
def test_shards_that_are_drawn_from_one_seed_are_warned_of(seeds_by_rank):
    def train(ctx):
        model = fully_shard(nn.Linear(4, 4, device="meta"), mesh=ctx.mesh).to_empty(device="cpu")
        torch.manual_seed(ctx.rank * seeds_by_rank)
        model.reset_parameters()
        ctx.attach(model=model)

    _, told = warnings_of(hr.fit, train, workers=2)
    assert ["different shards of 'weight'" in it for it in told] == [True] * (not seeds_by_rank)


def test_a_model_from_the_meta_device_need_only_be_filled_once(tmp_path):
    fault = Once(tmp_path / "fault", "forward", 2)

    def train(ctx):
        with torch.device("meta"):
            model = nn.Linear(2, 2)
            model.register_buffer("table", torch.empty(4), persistent=False)
        fully_shard(model, mesh=ctx.mesh).to_empty(device="cpu")
        model.table.fill_(7 if ctx.steps == 0 else -1)
        ctx.attach(model=model)
        for _ in ctx.batches("train", steps=4):
            fault(ctx, "forward")
            ctx.step()
        return ctx.gather(model.table.tolist())

    result = hr.fit(train, data=loaders(), workers=2)
    assert (result.value, result.status["failures"]) == ([[7] * 4] * 2, 1)


def test_an_optimizer_from_before_the_sharding_is_refused():
    def train(ctx):
        model = nn.Linear(2, 2)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        ctx.attach(model=fully_shard(model, mesh=ctx.mesh), optimizer=optimizer)

    with pytest.raises(hr.TrainingError, match="Make the optimiser after fully_shard"):
        hr.fit(train)


def test_shards_are_returned_whole_without_attach():
    def train(ctx):
        return fully_shard(build(), mesh=ctx.mesh).state_dict()

    assert_close(hr.fit(train, workers=2).value, build().state_dict())


def test_a_transformers_model_survives_a_kill_and_an_empty_slice(tmp_path):
    transformers = pytest.importorskip("transformers")
    settings = transformers.LlamaConfig(
        vocab_size=13,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,
    )
    fault = Once(tmp_path / "fault", "forward", 3, rank=1)

    def train(ctx):
        torch.manual_seed(0)
        model = transformers.LlamaForCausalLM(settings).double()
        if ctx.config["shards"]:
            for part in (*model.model.layers, model):
                fully_shard(part, mesh=ctx.mesh)
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), lr=0.05))
        for batch in ctx.data["train"]:
            fault(ctx, "forward")
            logits = model(input_ids=batch["ids"]).logits
            F.cross_entropy(logits.flatten(0, 1), batch["targets"].flatten()).backward()
            ctx.step()
        return model.state_dict()

    sharded = hr.fit(train, config={"shards": True}, data=loaders(), workers=2)
    plain = hr.fit(train, config={"shards": False}, data=loaders())
    assert sharded.status["failures"] == 1
    # Llama's norms compute in float32.
    torch.testing.assert_close(sharded.value, plain.value, rtol=0, atol=1e-6)
