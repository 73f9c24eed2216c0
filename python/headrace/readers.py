"""Opens files as datasets.

A path is local or "s3://bucket/key". S3 is reached as the AWS environment variables say, or as
`storage_options` does, with the keys of s3fs, pyarrow or Polars; docs/s3.md lists them.
"""

import os
from collections.abc import Iterable

from headrace import _arguments as arguments
from headrace import _native, _s3
from headrace._arguments import Path
from headrace._s3 import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError


def read_parquet(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens Parquet files: a file, a folder, a glob, or a list of those.

    Files may have any ending, and are read in sorted order. Within folders, names that start with
    "." or "_" are passed over. Every footer is checked now; `columns` limits the check.
    """
    single = isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
    listed = [paths] if single else list(paths)  # type: ignore[arg-type]
    return Dataset(
        _native.read_parquet(
            [arguments.path("paths", path) for path in listed],
            None if columns is None else arguments.names("columns", columns),
            _s3.settings(storage_options),
        )
    )


def read_images(
    root: Path,
    *,
    classes: Iterable[str] | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens class folders of images, as columns "image" (the file's bytes) and "label" (int64).

    Labels and order are those of torchvision's `ImageFolder`. `classes` names the folders to read,
    by label; pass `train.classes` for a validation set. A folder of images with no class folders
    has no "label".
    """
    names = [] if classes is None else arguments.names("classes", classes)
    if classes is not None and not names:
        raise ArgumentError("classes is empty")
    encoded = [os.fsencode(name) for name in names]
    storage = _s3.settings(storage_options)
    return Dataset(_native.read_images(arguments.path("root", root), encoded, storage))


def read_idx(
    images: Path, labels: Path | None = None, *, storage_options: StorageOptions | None = None
) -> Dataset:
    """Opens IDX files such as MNIST's, plain or gzip, as columns "image" and "label" (int64)."""
    label_path = None if labels is None else arguments.path("labels", labels)
    storage = _s3.settings(storage_options)
    return Dataset(_native.read_idx(arguments.path("images", images), label_path, storage))
