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
    return {name: join_column([batch[name] for batch in batches]) for name in batches[0]}


def join_column(parts):
    if isinstance(parts[0], hr.Ragged):
        return [
            row if isinstance(row, list) else row.tolist()
            for part in parts
            for row in part.to_list()
        ]
    if isinstance(parts[0], list):
        return [cell for part in parts for cell in part]
    return np.concatenate(parts)


def by_id(dataset, batch_size=7, **options):
    """Each row of one pass, as a dict of plain values."""
    rows = {}
    with hr.Loader(dataset, batch_size=batch_size, **options) as loader:
        for batch in loader:
            columns = {
                name: values if isinstance(values, list) else values.tolist()
                for name, values in join([batch]).items()
            }
            for place, row in enumerate(batch.ids.tolist()):
                assert row not in rows
                rows[row] = {name: values[place] for name, values in columns.items()}
    return dict(sorted(rows.items()))


def rows_of(dataset, batch_size=7, **options):
    return list(by_id(dataset, batch_size, **options).values())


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
