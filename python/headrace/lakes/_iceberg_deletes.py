"""Turns an Iceberg table's position deletes and deletion vectors into a bitmap for each file."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace.errors import DataError
from headrace.lakes import _log


def deleted_rows(io: Any, tasks: list[Any], title: str) -> dict[str, bytes]:
    """By the path of a data file. Each delete file is read once, however many files it is for."""
    delete_files = {}
    rows_by_target: dict[str, dict[str, int]] = collections.defaultdict(dict)
    for task in tasks:
        for file in task.delete_files:
            delete_files[file.file_path] = file
            rows_by_target[file.file_path][task.file.file_path] = task.file.record_count
    bitmaps: dict[str, bytes] = {}
    for path, file in delete_files.items():
        for target, positions in _positions(io, file, title):
            if (rows := rows_by_target[path].get(target)) is None:
                continue
            if len(positions) > 0 and not 0 <= positions.min() <= positions.max() < rows:
                raise DataError(
                    f"'{path}' deletes a row that '{target}' does not have; repair the table, or "
                    "read an earlier snapshot"
                )
            earlier = np.frombuffer(bitmaps.get(target, b""), np.uint8)
            deleted = np.zeros(rows, np.uint8)
            known = np.unpackbits(earlier, bitorder="little")[:rows]
            deleted[: len(known)] = known
            deleted[positions] = 1
            bitmaps[target] = _log.bitmap(deleted)
    return bitmaps


def _positions(io: Any, file: Any, title: str) -> Iterator[tuple[str, Any]]:
    """The path of each data file that `file` deletes from, with the numbers of those rows."""
    import pyarrow.parquet as pq
    from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
    from pyiceberg.table.puffin import PuffinFile

    if file.content.name != "POSITION_DELETES":
        raise equality_deletes_error(title)
    if file.file_format.name not in ("PARQUET", "PUFFIN"):
        raise other_format_error(file, title)
    with io.new_input(file.file_path).open() as stream:
        if file.file_format.name == "PUFFIN":
            for vector in deletion_vectors_from_puffin_file(PuffinFile(stream.read())):
                yield vector.referenced_data_file, vector.to_vector().to_numpy().astype(np.int64)
            return
        deletes = pq.ParquetFile(stream, read_dictionary=["file_path"]).read(["file_path", "pos"])
    grouped = deletes.unify_dictionaries().group_by("file_path").aggregate([("pos", "list")])
    for target, positions in zip(grouped["file_path"], grouped["pos_list"], strict=True):
        yield target.as_py(), positions.values.to_numpy()


def equality_deletes_error(title: str) -> DataError:
    return DataError(
        f"{title} has equality deletes, which Headrace cannot apply; compact the table first, as "
        "with Spark's rewrite_data_files, or read an earlier snapshot"
    )


def other_format_error(file: Any, title: str) -> DataError:
    return DataError(
        f"{title} has the {file.file_format.name} file '{file.file_path}'; rewrite it as Parquet"
    )
