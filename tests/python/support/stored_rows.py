"""Reads back what a test has put in a store."""

import pyarrow as pa

import headrace as hr
from passes import read_all


def ids_in(paths, **options):
    """The column "id" of Parquet files."""
    dataset = hr.read_parquet(paths, storage_options=options)
    return read_all(dataset, batch_size=50_000, epochs=1)["id"].tolist()


def bytes_of(dataset, **options):
    """The column "bytes", after one pass."""
    return [bytes(cell) for cell in read_all(dataset, epochs=1, **options)["bytes"]]


def files_in(paths, **options):
    return bytes_of(hr.read_files(paths, storage_options=options))


def named_files(names, root=None, **options):
    """A table of `names`, with each file in the column "bytes"."""
    table = hr.from_arrow(pa.table({"name": names}))
    return table.load_files("name", root=root, into="bytes", storage_options=options)
