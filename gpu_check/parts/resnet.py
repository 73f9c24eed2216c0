"""Measures how long ResNet-50 waits for data.

A GPU works while the host fetches a batch, so the host's own waits say little. The wait is instead
the share of a step that goes away when its batch is already on the device.
"""

import statistics
import sys
from pathlib import Path

import torch

import headrace as hr
from gpu_check.outcome import Outcome, Record, Status
from gpu_check.parts import models
from gpu_check.parts.models import Sizes
from gpu_check.photos import training_crops

_WAIT_TARGET = 0.02


def _train(ctx: hr.Context) -> tuple[list[float], list[float]]:
    """Rounds on photos and on a resident batch take turns, so a drift falls on both alike."""
    sizes: Sizes = ctx.config["sizes"]
    work = models.resnet(sizes, ctx.device)
    ctx.attach(model=work.model, optimizer=work.optimizer)
    models.resident_rounds(ctx, work, [sizes.of_first_round()])
    fed, resident = [], []
    for _ in range(sizes.rounds):
        resident += models.resident_rounds(ctx, work, [sizes])
        photos = ctx.batches("photos", ctx.steps + sizes.round_steps)
        fed += models.headrace_rounds(ctx, work, photos, [sizes])
    return fed, resident


def _fit(sizes: Sizes, on_gpus: bool, work: Path) -> tuple[list[float], list[float]]:
    rows = sizes.workers * sizes.batch_rows * sizes.all_steps
    crops = training_crops(work, sizes.side, rows).rename({"image": "x"})
    photos = hr.Loader(
        crops, batch_size=sizes.batch_rows, shuffle=True, output="torch", channels_last=True
    )
    data = {"photos": photos, "ticks": models.ticks(sizes)}
    config = {"sizes": sizes}
    result = hr.fit(
        _train, config=config, data=data, workers=sizes.workers, use_gpu=on_gpus, max_failures=0
    )
    fed, resident = result.value
    return fed, resident


def wait_outcome(fed: float, resident: float, images: int, on_gpus: bool) -> Outcome:
    """Takes the seconds of a step of so many images. Noise can make the share negative."""
    share = 1 - resident / fed
    status: Status = "passed" if share < _WAIT_TARGET else "missed"
    detail = (
        f"{share:.1%} (target on a GPU: under {_WAIT_TARGET:.0%}); a step takes {1e3 * fed:.1f} ms "
        f"on photos, which is {images / fed:,.0f} images/s, and {1e3 * resident:.1f} ms without"
    )
    figures = {"wait_share": share, "step_seconds": fed, "images_per_second": images / fed}
    return Outcome("wait for data", status if on_gpus else "measured", detail, figures)


def main(record: Record, work: Path) -> None:
    gpus = torch.cuda.device_count()
    sizes = models.sizes_for(gpus)
    fed, resident = map(statistics.median, _fit(sizes, gpus > 0, work))
    record.add(wait_outcome(fed, resident, sizes.workers * sizes.batch_rows, gpus > 0))


if __name__ == "__main__":
    main(Record(Path(sys.argv[1])), Path(sys.argv[2]))
