"""The cases by name. To add one, write a function from Inputs to a Case, and list it here."""

from collections.abc import Callable

from bench.case import Case
from bench.cases import (
    cluster,
    elastic,
    gpt2,
    map_processes,
    open_images,
    photo_formats,
    photos,
    s3,
    small_batches,
    table,
    tabular_train,
    text,
    train,
    tune,
)
from bench.inputs import Inputs

CASES: dict[str, Callable[[Inputs], Case]] = {
    "table-first-epoch": table.first_epoch,
    "table-window": table.window,
    "table-out-of-core": table.out_of_core,
    "table-later-epochs": table.later_epochs,
    "ranks-memory": table.ranks_memory,
    "small-batches": small_batches.against_data_loader,
    "json-lines": text.json_lines,
    "json-nested": text.nested_json,
    "csv": text.csv,
    "text-open-again": text.open_again,
    "map-processes": map_processes.against_data_loader,
    "photos": photos.training_transform,
    "photos-cached": photos.cached,
    "photo-formats": photo_formats.against_folders_and_peers,
    "open-images": open_images.against_find,
    "s3-images": s3.images,
    "s3-thumbnails": s3.thumbnails,
    "train-start": train.start,
    "train-steps": train.steps,
    "train-recovery": train.recovery,
    "gpt2-step": gpt2.step,
    "gpt2-checkpoint": gpt2.checkpoint,
    "gpt2-recovery": gpt2.recovery,
    "tabular-train": tabular_train.against_ray,
    "elastic": elastic.walk,
    "tune-empty": tune.empty,
    "tune-vs-train": tune.against_training,
    "tune-memory": tune.memory,
    "cluster-shuffle": cluster.shuffle,
    "cluster-recovery": cluster.recovery,
    "coordinator": cluster.coordinator,
}
