"""Measures what Headrace adds to a step: on one worker beside a plain loop, and with all-reduces
beside DDP."""

import statistics
import sys
from pathlib import Path

import torch

import headrace as hr
from gpu_check.outcome import Outcome, Record
from gpu_check.parts import models, pytorch_steps
from gpu_check.parts.models import Sizes


def _reduce_even_alone() -> None:
    """DDP fills its buckets and calls NCCL on a single GPU too, which Headrace would skip."""
    from headrace.train._torch import all_reduce, attachment

    vars(attachment)["all_reducer_for"] = all_reduce._ProcessGroupAllReducer


def _train(ctx: hr.Context) -> list[float]:
    sizes: Sizes = ctx.config["sizes"]
    if ctx.config["peer"] == "DDP" and ctx.world_size == 1:
        _reduce_even_alone()
    work = models.MODELS[ctx.config["model"]](sizes, ctx.device)
    ctx.attach(model=work.model, optimizer=work.optimizer)
    rounds = [sizes.of_first_round(), *[sizes] * sizes.rounds]
    return models.resident_rounds(ctx, work, rounds)


def _fit(model: str, peer: str, sizes: Sizes, on_gpus: bool) -> list[float]:
    rounds: list[float] = hr.fit(
        _train,
        config={"model": model, "peer": peer, "sizes": sizes},
        data={"ticks": models.ticks(sizes)},
        workers=sizes.workers if peer == "DDP" else 1,
        use_gpu=on_gpus,
        max_failures=0,
    ).value
    return rounds


def main(record: Record, work: Path) -> None:
    gpus = torch.cuda.device_count()
    sizes = models.sizes_for(gpus)
    for model, peers in pytorch_steps.step_seconds(sizes, gpus > 0, work).items():
        for peer, rounds in peers.items():
            first, *later = _fit(model, peer, models.sizes_of(model, sizes), gpus > 0)
            ours, theirs = statistics.median(later), statistics.median(rounds)
            beside = f"DDP on {sizes.workers} worker(s)" if peer == "DDP" else "a plain loop"
            detail = f"{1e3 * ours:.2f} ms against {1e3 * theirs:.2f} ms ({ours / theirs - 1:+.1%})"
            detail += f"; {1e3 * first:.2f} ms in the first steps"
            figures = {"headrace_seconds": ours, "first_seconds": first, "peer_seconds": theirs}
            record.add(Outcome(f"{model} beside {beside}", "measured", detail, figures))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))
