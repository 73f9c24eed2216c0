"""Turns a loader's passes into values that tests can compare."""

import numpy as np

import headrace as hr


def steps(loader):
    """The ids of each batch of one pass."""
    return [batch.ids.tolist() for batch in loader]


def ids(loader):
    return [row for step in steps(loader) for row in step]


def join(batches):
    """Each column of `batches` as one array or list."""
    batches = list(batches)
    return {
        name: [cell for batch in batches for cell in batch[name]]
        if isinstance(first, list)
        else np.concatenate([batch[name] for batch in batches])
        for name, first in batches[0].items()
    }


def read_all(dataset, batch_size=64, **options):
    with hr.Loader(dataset, batch_size=batch_size, **options) as loader:
        return join(loader)


def ranks(dataset, world_size, **options):
    return [
        hr.Loader(dataset, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


def joint_steps(loaders):
    """The ids of each step of one pass, over all ranks."""
    slices = zip(*map(steps, loaders), strict=True)
    return [[row for part in step for row in part] for step in slices]
