"""Turns the flags of image_train.py into its training and validation batches."""

import bisect
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import headrace as hr
from workloads import files, photos
from workloads.foreign_batches import ForeignBatches, PhotoFiles, RepeatedBatch, TorchBatches
from workloads.program import Flags

Source = hr.Loader | ForeignBatches

_SYNTHETIC_CLASSES = 1000
_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".pgm", ".tiff", ".tif")


@dataclass(frozen=True)
class Inputs:
    data: dict[str, Source]
    """Has "train", and "validation" if a model is trained."""
    classes: int
    """Zero if no model is trained."""


def inputs_for(flags: Flags, scratch: Path) -> Inputs:
    wants_model = not (flags.skip_train_model or flags.skip_ray_trainer)
    if flags.use_synthetic_data:
        return _synthetic(flags, wants_model)
    root = photos.root(flags, scratch)
    folder = hr.read_images(root)
    subset = folder.limit(_target_rows(flags, root, folder))
    classes = len(folder.classes) if wants_model else 0
    if flags.use_torch:
        found = _image_files(root, folder.classes)[: len(subset)]
        data = {"train": _torch(flags, found * flags.repeat_ds, folder.classes, training=True)}
        if classes:
            found = _image_files(flags.val_root, folder.classes) if flags.val_root else found
            data["validation"] = _torch(flags, found, folder.classes, training=False)
        return Inputs(data, classes)
    if flags.cache_input_ds:
        subset = subset.decode_image("image").cache()
    data = {"train": _training_loader(flags, subset)}
    if classes:
        rows = photos.for_validation(photos.validation_files(flags, subset), flags.image_size)
        data["validation"] = _loader(flags, rows.cache() if flags.cache_output_ds else rows)
    return Inputs(data, classes)


def batch_size(flags: Flags) -> int:
    """Rows per worker. A block is as many transformed images as fit the block size."""
    if flags.batch_size != -1:
        return int(flags.batch_size)
    row_bytes = 3 * flags.image_size**2 * 4
    return max(int(flags.target_max_block_size_mb * 2**20 // row_bytes), 1)


def _image_files(root: str, classes: list[str]) -> list[files.File]:
    """The files of `read_images`, class by class."""
    found = [file for file in files.under(root) if file.name.lower().endswith(_ENDINGS)]
    if not classes:
        return found
    labels = {f"{name}/": label for label, name in enumerate(classes)}
    keyed = [(labels.get("".join(file.name.partition("/")[:2])), file) for file in found]
    return [file for _, file in sorted(pair for pair in keyed if pair[0] is not None)]


def _target_rows(flags: Flags, root: str, folder: hr.Dataset) -> int:
    """How many of the first files fit the size that is asked for; at least one."""
    if flags.target_worker_gb == -1:
        return len(folder)
    sizes = itertools.accumulate(file.size_bytes for file in _image_files(root, folder.classes))
    return max(bisect.bisect(list(sizes), flags.target_worker_gb * flags.num_workers * 1e9), 1)


def _training_loader(flags: Flags, subset: hr.Dataset) -> hr.Loader:
    rows = photos.for_training(subset, flags.image_size)
    rows = (rows.cache() if flags.cache_output_ds else rows).repeat(flags.repeat_ds)
    if window_rows := flags.local_shuffle_buffer_size:
        order = {"shuffle": "window", "lanes": flags.num_workers, "window_rows": window_rows}
    elif flags.split_input:
        order = {"shuffle": "blocks", "lanes": flags.num_workers}
    else:
        order = {"shuffle": "global"}
    return _loader(flags, rows, **order)


def _loader(flags: Flags, rows: hr.Dataset, **order: Any) -> hr.Loader:
    return hr.Loader(
        rows,
        batch_size=batch_size(flags),
        output="torch",
        prefetch=flags.prefetch_batches,
        epochs=flags.num_epochs,
        **order,
    )


def _torch(flags: Flags, found: list[files.File], classes: list[str], training: bool) -> Source:
    return TorchBatches(
        PhotoFiles(found, classes, flags.image_size, training),
        global_batch_size=batch_size(flags) * flags.num_workers,
        shuffle=training,
        processes=flags.torch_num_workers,
        prefetch=flags.prefetch_batches,
        pin_memory=flags.use_gpu,
    )


def _synthetic(flags: Flags, wants_model: bool) -> Inputs:
    def repeated(steps: int) -> Source:
        size = flags.image_size
        return RepeatedBatch(batch_size(flags), size, _SYNTHETIC_CLASSES, steps, flags.use_gpu)

    data = {"train": repeated(flags.synthetic_steps), "validation": repeated(1)}
    return Inputs(data, _SYNTHETIC_CLASSES if wants_model else 0)
