"""Trains GPT-2 from scratch on a weighted mix of JSON Lines and token files."""

import dataclasses
import functools
import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from transformers import GPT2Config, GPT2LMHeadModel

sys.path.append(str(Path(__file__).resolve().parents[1]))

import headrace as hr
from workloads import language_inputs, program
from workloads.program import Figures, Flags, positive, whole
from workloads.stopwatch import Stopwatch

MODELS = {
    "tiny": {"n_layer": 2, "n_head": 2, "n_embd": 32},
    "gpt2": {"n_layer": 12, "n_head": 12, "n_embd": 768},
    "gpt2-medium": {"n_layer": 24, "n_head": 16, "n_embd": 1024},
    "gpt2-large": {"n_layer": 36, "n_head": 20, "n_embd": 1280},
    "gpt2-xl": {"n_layer": 48, "n_head": 25, "n_embd": 1600},
}
IGNORED = -100
EPOCH_STEPS = 1000
"""The sources run on across the mix's epochs, so an epoch only has to hold whole steps."""
SMOKE_TEST = {
    "model": "tiny",
    "tokenizer": "bytes",
    "num_documents": 400,
    "sequence_length": 64,
    "global_batch_size": 16,
    "accumulation": 2,
    "num_steps": 40,
    "warmup_steps": 4,
    "learning_rate": 1e-2,
    "checkpoint_every_n_steps": 10,
}


def parse_flags() -> Flags:
    parser = program.new_parser(__doc__)
    language_inputs.add_flags(parser)
    add = parser.add_argument
    add("--model", choices=list(MODELS), default="gpt2", help="the size")
    add("--num-workers", type=whole(1), default=2, help="training processes")
    add("--min-workers", type=whole(1), help="so many go on while others are replaced; else all")
    add("--shard", action="store_true", help="the model and the optimiser, with FSDP2")
    add("--shard-size", type=whole(1), help="workers in one replica; else all")
    add("--shard-copies", type=int, choices=[0, 1], default=1, help="in a neighbour's memory")
    add("--num-steps", type=whole(1), default=1000, help="of the optimiser")
    add("--global-batch-size", type=whole(1), default=32, help="rows in a step, on all workers")
    add("--accumulation", type=whole(1), default=8, help="batches in a step")
    add("--learning-rate", type=positive(), default=6e-4, help="the highest")
    add("--warmup-steps", type=whole(1), default=100, help="until the rate is at its highest")
    add(
        "--precision",
        choices=["float32", "bfloat16", "float64"],
        default="float32",
        help="of the model",
    )
    add("--checkpoint-every-n-steps", type=whole(1), default=100, help="each with a report")
    add("--seed", type=whole(0), default=0, help="of the weights and the order")
    flags = program.parse(parser, SMOKE_TEST)
    flags.min_workers = flags.min_workers or flags.num_workers
    if flags.min_workers > flags.num_workers:
        parser.error("--min-workers must be at most --num-workers")
    if flags.global_batch_size % flags.accumulation:
        parser.error("--global-batch-size must be a multiple of --accumulation")
    if not flags.shard and (flags.shard_size or flags.shard_copies == 0):
        parser.error("--shard-size and --shard-copies need --shard")
    if flags.num_workers % (flags.shard_size or 1):
        parser.error("--num-workers must be a multiple of --shard-size")
    return flags


def new_model(flags: Flags, vocabulary: int) -> nn.Module:
    """It has no dropout, whose draws would depend on the number of workers."""
    torch.manual_seed(flags.seed)
    config = GPT2Config(
        vocab_size=vocabulary,
        n_positions=flags.sequence_length,
        bos_token_id=None,
        eos_token_id=None,
        **dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], 0.0),
        **MODELS[flags.model],
    )
    model: nn.Module = GPT2LMHeadModel(config)
    # Transformers keeps documents apart where the positions restart, but only without its cache.
    config.use_cache = False
    return model.double() if flags.precision == "float64" else model


def place(model: nn.Module, ctx: hr.Context) -> None:
    """Sharding moves one block at a time, so the device never holds the whole model."""
    if not ctx.config.shard:
        model.to(ctx.device)
        return
    for block in model.get_submodule("transformer.h").children():
        fully_shard(block, mesh=ctx.mesh)
    fully_shard(model, mesh=ctx.mesh)


def new_optimizer(model: nn.Module, flags: Flags) -> torch.optim.Optimizer:
    groups = [
        {"params": [it for it in model.parameters() if it.ndim > 1], "weight_decay": 0.1},
        {"params": [it for it in model.parameters() if it.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=flags.learning_rate, betas=(0.9, 0.95))


def rate_factor(step: int, flags: Flags) -> float:
    """A linear warm-up, times a cosine that falls to a tenth."""
    cosine = (1 + math.cos(math.pi * step / flags.num_steps)) / 2
    return float(min((step + 1) / flags.warmup_steps, 1) * (0.1 + 0.9 * cosine))


def token_loss(model: nn.Module, batch: hr.Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean loss of the tokens that follow another of their document, and their number."""
    ids = batch["input_ids"]
    # A mix of nothing but cut token files has no packs, and so lacks the other two columns.
    segments = batch.get("segment_ids", torch.ones_like(ids))
    logits = model(input_ids=ids, position_ids=batch.get("position_ids")).logits
    counted = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
    targets = F.pad(ids[:, 1:].where(counted, IGNORED), (0, 1), value=IGNORED)
    total = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="sum")
    tokens = counted.sum()
    return total / tokens.clamp(min=1), tokens


def train(ctx: hr.Context, vocabulary: int, launch: float) -> tuple[dict[str, Any], Figures]:
    """Returns the weights, which reach the driver whole and on the CPU, and the figures."""
    flags = ctx.config
    model = new_model(flags, vocabulary)
    place(model, ctx)
    optimizer = new_optimizer(model, flags)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(step, flags))
    stopwatch = Stopwatch(ctx, launch)
    ctx.attach(model=model, optimizer=optimizer, scheduler=scheduler, stopwatch=stopwatch)
    for batch in stopwatch.watch(ctx.batches("train", steps=flags.num_steps), ctx.data["train"]):
        with torch.autocast(ctx.device.type, torch.bfloat16, flags.precision == "bfloat16"):
            loss, tokens = token_loss(model, batch)
        ctx.weigh(tokens)
        loss.backward()
        ctx.log(loss=loss)
        if (ctx.batch_step + 1) % flags.accumulation == 0:
            ctx.sync_gradients()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            scheduler.step()
            ctx.commit()
            if ctx.steps % flags.checkpoint_every_n_steps == 0 or ctx.steps == flags.num_steps:
                ctx.report()
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return model.state_dict(), {**stopwatch.end_lap(), "model_parameters": parameters}


def loader(flags: Flags, sources: dict[str, hr.Dataset]) -> hr.Loader:
    return hr.Loader(
        hr.mix(sources, flags.weights, rows=EPOCH_STEPS * flags.global_batch_size),
        global_batch_size=flags.global_batch_size // flags.accumulation,
        shuffle=True,
        seed=flags.seed,
        output="torch",
    )


def show(report: dict[str, Any]) -> None:
    print(f"step {report['step']}: loss {report['loss']:.3f}")


def work(flags: Flags, scratch: Path) -> Figures:
    start = time.time()
    tokenizer = language_inputs.load_tokenizer(flags.tokenizer)
    sources = language_inputs.sources(flags, tokenizer, scratch)
    launch = time.time()
    result = hr.fit(
        functools.partial(train, vocabulary=len(tokenizer), launch=launch),
        config=flags,
        data={"train": loader(flags, sources)},
        workers=(flags.min_workers, flags.num_workers),
        shard_size=flags.shard_size,
        shard_copies=flags.shard_copies,
        use_gpu=flags.use_gpu,
        storage=flags.storage,
        cluster=flags.address,
        on_report=show,
    )
    _, lap = result.value
    return {
        "prepare_time": launch - start,
        "time": time.time() - launch,
        **lap,
        "token_throughput": lap["throughput"] and lap["throughput"] * flags.sequence_length,
        "failures": result.status["failures"],
        "sources": {
            name: it.packing and dataclasses.asdict(it.packing) for name, it in sources.items()
        },
        "reports": result.history,
    }


if __name__ == "__main__":
    program.run(work, parse_flags())
