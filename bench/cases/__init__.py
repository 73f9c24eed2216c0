"""The cases by name. To add one, write a function from Inputs to a Case, and list it here."""

from collections.abc import Callable

from bench.case import Case
from bench.cases import (
    cluster,
    elastic,
    gpt2,
    open_images,
    photo_formats,
    photos,
    s3,
    small_batches,
    table,
    tabular_train,
    torch_dataset,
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
    "photos": photos.training_transform,
    "photos-cached": photos.cached,
    "photo-formats": photo_formats.against_folders_and_peers,
    "torch-dataset": torch_dataset.photos,
    "torch-dataset-pillow": torch_dataset.pillow,
    "torch-dataset-hdf5": torch_dataset.hdf5,
    "torch-dataset-tensors": torch_dataset.tensors,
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
