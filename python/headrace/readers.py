"""Opens files as datasets.

A path is local, "s3://bucket/key", "gs://bucket/key", "hf://datasets/owner/name/file" or a URL. A
store is reached as its usual environment variables say, or as `storage_options` does, with the keys
of fsspec, pyarrow or Polars; see docs/stores.md.
"""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from headrace import _arguments as arguments
from headrace import _native, _storage, _values
from headrace._arguments import Path
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.torch_dataset import join_datasets

__all__ = [
    "concat",
    "read_files",
    "read_idx",
    "read_images",
    "read_mds",
    "read_parquet",
    "read_webdataset",
]


def read_parquet(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    filters: Sequence[Any] | None = None,
    union_by_name: bool = False,
    partition_types: Mapping[str, Any] | None = None,
    nested: bool = False,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens Parquet files: a file, a folder, a glob, or a list of those.

    Files may have any ending, and are read in sorted order. Within folders, names that start with
    "." or "_" are passed over, and folders named "key=value" give columns. Every footer is checked
    now; `columns` limits the check.

    Args:
        filters: As pyarrow's: `[("year", ">=", 2024), ("country", "in", ["DE", "FR"])]` keeps the
            rows that pass both, and a list of such lists those that pass any.
        union_by_name: Takes the columns of all files, with nulls where a file lacks one.
        partition_types: The types of "key=value" folders, such as `{"zip": "string"}`.
        nested: Gives each struct or list as one column of plain dicts and lists, as `read_json`
            does. By default a struct gives a column for each field, and numbers come as arrays.
    """
    options = _options(
        storage_options,
        columns=_columns(columns),
        filters=_values.filters(filters),
        union_by_name=bool(union_by_name),
        partition_types=arguments.type_names("partition_types", partition_types),
        nested=bool(nested),
    )
    return _read("ReadParquet", paths=_paths(paths), options=options)


def read_mds(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    validate_hash: str | bool | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens Mosaic's MDS: a folder with an index.json, or a glob or list of such folders.

    Args:
        validate_hash: The hash in the index, such as "sha1", that each shard must match before it
            is used. True takes the quickest that a shard has.
    """
    name = "any" if validate_hash is True else validate_hash or None
    if name is not None:
        name = arguments.text("validate_hash", name)
    options = _options(storage_options, columns=_columns(columns), validate_hash=name)
    return _read("ReadMds", paths=_paths(paths), options=options)


def read_webdataset(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens tar shards: files, folders, globs or brace patterns such as "train-{000..146}.tar".

    The columns are "__key__" and the members' endings, such as "jpg" and "cls". In `columns`,
    "jpg;png" takes whichever of the two a sample has.
    """
    options = _options(storage_options, columns=_columns(columns))
    return _read("ReadWebDataset", paths=_paths(paths), options=options)


def read_files(
    paths: Path | Iterable[Path], *, storage_options: StorageOptions | None = None
) -> Dataset:
    """Opens a file, a folder, a glob or a list of those, as columns "path" and "bytes".

    Each file is a row. A list keeps its order, and the files of a folder or a glob are sorted.
    """
    return _read("ReadFiles", paths=_ordered_paths(paths), options=_options(storage_options))


def read_images(
    root: Path | Iterable[Path],
    *,
    paths: bool = False,
    classes: Iterable[str] | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens class folders of images, as columns "image" (the file's bytes) and "label" (int64).

    Labels and order are those of torchvision's `ImageFolder`. `classes` names the folders to read,
    by label; pass `train.classes` for a validation set. A flat folder, a glob or a list has no
    "label", and a list keeps its order. With `paths=True` there is also the column "path".
    """
    names = [] if classes is None else arguments.names("classes", classes)
    if classes is not None and not names:
        raise ArgumentError("classes is empty")
    encoded = [os.fsencode(name) for name in names]
    options = _options(storage_options, classes=encoded, paths=bool(paths))
    if not _is_single(root):
        return _read("ReadImages", list=_ordered_paths(root), options=options)
    return _read("ReadImages", root=arguments.path("root", root), options=options)


def read_idx(
    images: Path, labels: Path | None = None, *, storage_options: StorageOptions | None = None
) -> Dataset:
    """Opens IDX files such as MNIST's, plain or gzip, as columns "image" and "label" (int64)."""
    label_path = None if labels is None else arguments.path("labels", labels)
    options = _options(storage_options, labels=label_path)
    return _read("ReadIdx", images=arguments.path("images", images), options=options)


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Joins datasets of any readers, one after another. Ids run on from one to the next.

    They must have the same columns, in any order. Types are widened as between Parquet files, so
    int32 and int64 become int64.
    """
    if isinstance(datasets, Dataset) or not isinstance(datasets, Iterable):
        raise ArgumentError("concat takes a list of datasets: concat([a, b])")
    return join_datasets("concat", list(datasets), _native.concat)


def _read(reader: str, /, **given: Any) -> Dataset:
    """Calls the native struct of that name, whose members are the arguments."""
    return Dataset(_native.read(reader, given))


def _options(storage_options: StorageOptions | None, **others: Any) -> dict[str, Any]:
    return {"storage": _storage.flatten_options(storage_options), **others}


def _is_single(paths: Any) -> bool:
    return isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)


def _paths(paths: Any) -> list[bytes]:
    return [arguments.path("paths", path) for path in ([paths] if _is_single(paths) else paths)]


def _ordered_paths(paths: Any) -> list[bytes]:
    """A set's order differs from process to process, and all ranks need the same one."""
    unordered = isinstance(paths, Set) and not isinstance(paths, type({}.keys()))
    return sorted(_paths(paths)) if unordered else _paths(paths)


def _columns(columns: Iterable[str] | None) -> list[str] | None:
    return None if columns is None else arguments.names("columns", columns)
