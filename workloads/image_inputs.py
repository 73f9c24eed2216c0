"""Turns the flags of image_train.py into its training and validation batches."""

import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import headrace as hr
from workloads import files, photo_formats, photos
from workloads.foreign_batches import ForeignBatches, PhotoFiles, RepeatedBatch, TorchBatches
from workloads.photo_formats import TrainingSet, image_files
from workloads.program import Flags, InputError

Source = hr.Loader | ForeignBatches

_SYNTHETIC_CLASSES = 1000


@dataclass(frozen=True)
class Inputs:
    data: dict[str, Source]
    """Has "train", and "validation" if a model is trained."""
    classes: int
    """Zero if no model is trained."""
    dataset_rows: int | None = None
    kept_rows: int | None = None
    """The rows of the training data, and of the sample that is used. None if it is synthetic."""


def inputs_for(flags: Flags, scratch: Path) -> Inputs:
    wants_model = not (flags.skip_train_model or flags.skip_ray_trainer)
    if flags.use_synthetic_data:
        return _synthetic(flags, wants_model)
    if flags.mosaic_cache_limit_gb:
        os.environ["HEADRACE_CACHE_SIZE"] = str(math.ceil(flags.mosaic_cache_limit_gb * 1e9))
    whole = photo_formats.training_set(flags, scratch)
    kept = _kept_rows(flags, whole)
    classes = len(whole.classes) if wants_model else 0
    if flags.use_torch:
        found = _sample_of_files(image_files(whole.root, whole.classes), kept)
        data = {"train": _torch(flags, found * flags.repeat_ds, whole.classes, training=True)}
        if classes:
            found = image_files(flags.val_root, whole.classes) if flags.val_root else found
            data["validation"] = _torch(flags, found, whole.classes, training=False)
        return Inputs(data, classes, len(whole.rows), kept)
    subset = _sample(whole.rows, kept)
    if flags.cache_input_ds:
        subset = subset.decode_image("image").cache()
    data = {"train": _training_loader(flags, subset)}
    if classes:
        rows = whole.validation_rows(flags.val_root) if flags.val_root else subset
        rows = photos.for_validation(rows, flags.image_size)
        data["validation"] = _loader(flags, rows.cache() if flags.cache_output_ds else rows)
    return Inputs(data, classes, len(whole.rows), kept)


def batch_size(flags: Flags) -> int:
    """Rows per worker. A block is as many transformed images as fit the block size."""
    if flags.batch_size != -1:
        return int(flags.batch_size)
    row_bytes = 3 * flags.image_size**2 * 4
    return max(int(flags.target_max_block_size_mb * 2**20 // row_bytes), 1)


def _kept_rows(flags: Flags, whole: TrainingSet) -> int:
    """Says so if the target size leaves rows out, since that flag has a default."""
    wanted = min(len(whole.rows), flags.mosaic_epoch_size or len(whole.rows))
    kept = min(_target_rows(flags, whole), wanted)
    if kept < wanted:
        print(
            f"Using only {kept:,} of the {len(whole.rows):,} rows in {whole.root}, as "
            f"--target-worker-gb is {flags.target_worker_gb:g}. Give --target-worker-gb -1 to "
            "use them all.",
            file=sys.stderr,
        )
    return kept


def _target_rows(flags: Flags, whole: TrainingSet) -> int:
    """How many rows of the mean size fit the size that is asked for; at least one."""
    if flags.target_worker_gb == -1:
        return len(whole.rows)
    try:
        share = flags.target_worker_gb * flags.num_workers * 1e9 / max(whole.size_bytes(), 1)
    except (FileNotFoundError, NotADirectoryError) as error:
        problem = f"{whole.root} is no folder, so its size is unknown"
        raise InputError(f"{problem}; give --target-worker-gb -1") from error
    return max(int(min(share, 1) * len(whole.rows)), 1)


def _sample(rows: hr.Dataset, count: int) -> hr.Dataset:
    """So many rows, spread evenly. Which ones depends only on the two numbers of rows."""
    return rows.split([count, len(rows) - count])[0] if count < len(rows) else rows


def _sample_of_files(found: list[files.File], count: int) -> list[files.File]:
    places = _sample(hr.from_numpy({"place": np.arange(len(found))}), count)
    (batch,) = hr.Loader(places, batch_size=count, rank=0, world_size=1, epochs=1)
    return [found[place] for place in batch["place"]]


def _training_loader(flags: Flags, subset: hr.Dataset) -> hr.Loader:
    rows = photos.for_training(subset, flags.image_size)
    rows = rows.cache() if flags.cache_output_ds else rows
    if epoch_rows := flags.mosaic_epoch_size:
        rows = rows.repeat(math.ceil(epoch_rows / len(rows))).limit(epoch_rows)
    rows = rows.repeat(flags.repeat_ds)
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
