"""Turns a dataset into plain Python values, to compare with another reader's."""

import numpy as np

import headrace as hr


def plain(value):
    if isinstance(value, hr.Ragged):
        value = value.to_list()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, list) else value


def cells(dataset, **options):
    """Each column as a list with an entry for each row."""
    columns = {name: [] for name in dataset.schema}
    with hr.Loader(dataset, batch_size=64, **options) as loader:
        for batch in loader:
            for name, column in batch.items():
                columns[name] += plain(column)
    return columns


def types(dataset):
    return {name: str(field) for name, field in dataset.schema.items()}


def columns_of(rows):
    rows = list(rows)
    return {name: [plain(row[name]) for row in rows] for name in rows[0]}


def pixels(picture):
    """A Pillow image as the loader gives it."""
    return np.asarray(picture.convert("RGB")).transpose(2, 0, 1).tolist()
