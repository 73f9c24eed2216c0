"""Ray Data on the photos. Its tasks are given paths, so no full-size picture is ever stored."""

import random
from typing import Any

import numpy as np
import torch
from torchvision.datasets import ImageFolder

from bench.case import Measurement
from bench.contestants.photo_work import BATCH_ROWS, SIZE, checked_rows
from bench.contestants.ray_instance import local_ray
from bench.contestants.torchvision_transform import DECODERS, TRANSFORM
from bench.meters import timed

_TASK_ROWS = 4 * BATCH_ROWS


def map_batches(folder: str, decoder: str) -> Measurement:
    items = [{"path": path, "label": label} for path, label in ImageFolder(folder).samples]
    with local_ray():
        import ray

        def epoch(rows: int) -> int:
            paths = ray.data.from_items(
                random.sample(items, rows), override_num_blocks=-(-rows // _TASK_ROWS)
            )
            photos = paths.map_batches(_load, batch_size=None, fn_args=[decoder])
            batches = photos.iter_batches(batch_size=BATCH_ROWS)
            return sum(checked_rows(batch["image"], batch["label"]) for batch in batches)

        epoch(min(len(items), _TASK_ROWS * int(ray.cluster_resources()["CPU"])))
        return timed(lambda: epoch(len(items)))


def _load(batch: dict[str, Any], decoder: str) -> dict[str, Any]:
    images = np.empty((len(batch["path"]), 3, SIZE, SIZE), np.float32)
    for slot, path in zip(torch.from_numpy(images), batch["path"], strict=True):
        slot.copy_(TRANSFORM(DECODERS[decoder](str(path))))
    return {"image": images, "label": batch["label"]}
