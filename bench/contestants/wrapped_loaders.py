"""Loaders of the datasets in `wrapped_work`. Each imports only its own library."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader

from bench.case import Measurement
from bench.contestants.ray_instance import local_ray
from bench.contestants.wrapped_work import (
    DATASETS,
    TO_TENSOR,
    batch_rows,
    fashion_arrays,
    warm_then_timed,
)


def headrace(folder: str, kind: str, epochs: int) -> Measurement:
    import headrace as hr

    torch.set_num_threads(1)
    with hr.Loader(DATASETS[kind](folder), batch_size=batch_rows(kind), shuffle=True) as loader:
        return warm_then_timed(lambda: loader, (0, 1), epochs)


def data_loader(folder: str, kind: str, epochs: int, workers: int, prefetch: int) -> Measurement:
    loader = _data_loader(DATASETS[kind](folder), kind, workers, prefetch)
    return warm_then_timed(lambda: loader, (0, 1), epochs)


def hugging_face(folder: str, kind: str, epochs: int, workers: int, prefetch: int) -> Measurement:
    """It has the same rows in a table of its own, and does the same to each."""
    import datasets

    cells, labels, convert = _as_table(folder, kind)
    table = datasets.Dataset.from_dict({"image": cells, "label": labels})
    table.set_transform(lambda rows: {**rows, "image": list(map(convert, rows["image"]))})
    loader = _data_loader(table, kind, workers, prefetch)
    return warm_then_timed(lambda: loader, ("image", "label"), epochs)


def ray_data(folder: str, kind: str, epochs: int, task_batches: int) -> Measurement:
    """Its tasks index the dataset. `ray.data.from_torch` would read it in one task, in order."""
    dataset, rows = DATASETS[kind](folder), batch_rows(kind)
    with local_ray():
        import ray

        shared = ray.put(dataset)

        def load(indices: dict[str, Any]) -> dict[str, Any]:
            samples = map(ray.get(shared).__getitem__, indices["data"].tolist())
            images, labels = torch.utils.data.default_collate(list(samples))
            return {"image": images.numpy(), "label": labels.numpy()}

        def batches() -> Any:
            order = np.array(random.sample(range(len(dataset)), len(dataset)))
            tasks = np.array_split(order, -(-len(order) // (task_batches * rows)))
            loaded = ray.data.from_numpy(tasks).map_batches(load, batch_size=None)
            return loaded.iter_batches(batch_size=rows)

        return warm_then_timed(batches, ("image", "label"), epochs)


def _data_loader(dataset: Any, kind: str, workers: int, prefetch: int) -> Any:
    torch.set_num_threads(1)
    return DataLoader(
        dataset,
        batch_rows(kind),
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        prefetch_factor=prefetch if workers else None,
    )


def _as_table(folder: str, kind: str) -> tuple[list[Any], Any, Callable[[Any], Any]]:
    """Returns each row's image as a table holds it, the labels, and what makes a sample's image."""
    if kind == "photos":
        photos = DATASETS[kind](folder)
        paths = [path for path, _ in photos.samples]
        return paths, photos.targets, lambda path: photos.transform(photos.loader(path))
    images, labels = fashion_arrays(folder)

    def convert(pixels: bytes) -> Any:
        array = np.frombuffer(bytearray(pixels), np.uint8).reshape(images.shape[1:])
        return TO_TENSOR(Image.fromarray(array)) if kind == "pillow" else array

    return [image.tobytes() for image in images], labels, convert
