"""Hands what a table's log says to the native reader, whose `TableLog` has these members."""

import contextlib
import importlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _native, _storage, _values, readers
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, DataError, Error, IoError, NotFoundError


class TableField(TypedDict):
    name: str
    id: int | None
    stored_names: list[str]
    members: "list[TableField]"


class LoggedColumn(TypedDict):
    name: str
    files_first: bool


class LoggedFile(TypedDict):
    path: bytes
    values: list[_values.Value]
    deleted: bytes


class TableLog(TypedDict):
    title: str
    empty_file: bytes
    fields: list[TableField]
    columns: list[LoggedColumn]
    files: list[LoggedFile]


def open_log(
    log: TableLog,
    columns: Iterable[str] | None,
    filters: Sequence[Any] | None,
    nested: bool,
    storage_options: StorageOptions | None,
) -> Dataset:
    options = readers._options(
        storage_options,
        columns=readers._columns(columns),
        filters=_values.filters(filters),
        nested=bool(nested),
    )
    return readers._read("ReadLakeTable", log=log, options=options)


def require_package(package: str, extra: str) -> None:
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise ImportError(
            f"read_{extra} needs the package {package}: pip install 'headrace[{extra}]'",
            name=package,
        ) from error


@contextlib.contextmanager
def reading(title: str) -> Iterator[None]:
    """Turns the errors of a table's package into ours. It raises many kinds for a damaged log."""
    try:
        yield
    except (Error, MemoryError, Warning):
        raise
    except Exception as error:
        kind: type[Error] = IoError if isinstance(error, OSError) else DataError
        kind = NotFoundError if isinstance(error, FileNotFoundError) else kind
        raise kind(f"cannot read {title}: {error}") from error


def location_of(table: Any) -> str:
    """An absolute local path, or an address that starts with "s3://" or "gs://"."""
    location = plain_location(os.fsdecode(arguments.path("table", table)))
    if location.startswith(("s3://", "gs://")):
        if "@" in location.split("/")[2]:
            raise ArgumentError("give the keys in storage_options, and not in the table's address")
        return location.rstrip("/")
    if scheme := re.match(r"(\w+):/", location):
        raise ArgumentError(
            f"cannot read a table at '{scheme[0]}'; give a local path, or a string such as "
            "'s3://bucket/key' or 'gs://bucket/key'"
        )
    location = os.path.expanduser(location)
    if not os.path.exists(location):
        raise NotFoundError(f"'{location}' does not exist")
    return os.path.realpath(location)


def plain_location(location: str) -> str:
    """Removes Hadoop's spellings, such as "file:/data" and "s3a://bucket"."""
    location = re.sub(r"^file:(//(localhost)?)?(?=/)", "", location)
    return re.sub(r"^s3[an]://", "s3://", re.sub(r"^gcs://", "gs://", location))


def storage_settings(location: str, options: StorageOptions | None) -> dict[str, Any]:
    """The members of the native `StorageOptions`, from `options` and the environment."""
    settings: dict[str, Any] = _native.storage_settings(location, _storage.flatten_options(options))
    if settings["endpoint"] and not settings["region"]:
        settings["region"] = "us-east-1"  # Otherwise a package would ask AWS for the region.
    return settings


def renamed(settings: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, str]:
    """Those of `settings` that are set and in `names`, as texts under their other names."""
    return {
        new: "true" if settings[old] is True else str(settings[old])
        for old, new in names.items()
        if settings.get(old)
    }


def empty_file(schema: pa.Schema) -> bytes:
    import pyarrow.parquet as pq

    sink = io.BytesIO()
    pq.ParquetWriter(sink, schema, store_schema=False).close()
    return sink.getvalue()


def bitmap(deleted: Any) -> bytes:
    """Packs an array with a bool for each row."""
    return np.packbits(deleted, bitorder="little").tobytes().rstrip(b"\0")
