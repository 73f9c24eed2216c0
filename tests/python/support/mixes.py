"""Small sources for mixes, and ways to compare what loaders give of them."""

import itertools

import numpy as np

import headrace as hr


def numbers(rows, first=0):
    return hr.from_numpy(x=np.arange(first, first + rows))


def rows_in(batch):
    """Each row's source and id."""
    return list(zip(batch.sources.tolist(), batch.ids.tolist(), strict=True))


def endless(loader):
    return (batch for _ in itertools.count() for batch in loader)


def take(loader, steps):
    """The rows of so many steps, across epochs."""
    return [row for batch in itertools.islice(endless(loader), steps) for row in rows_in(batch)]


def assert_whole_passes(rows, sizes):
    """Each source's ids must come in passes that hold every row once."""
    for name, size in sizes.items():
        own = [row for source, row in rows if source == name]
        for first in range(0, len(own), size):
            one_pass = own[first : first + size]
            assert len(set(one_pass)) == len(one_pass)
            assert set(one_pass) <= set(range(size))
