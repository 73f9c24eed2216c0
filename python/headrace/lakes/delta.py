"""Reads a Delta table's log with the `deltalake` package."""

import datetime
import json
import os
import pathlib
import re
import urllib.parse
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from headrace import _arguments as arguments
from headrace import _values
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, DataError, NotFoundError
from headrace.lakes import _log, _private_deltalake

_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}

_S3_KEYS = {
    "access_key": "aws_access_key_id",
    "secret_key": "aws_secret_access_key",
    "session_token": "aws_session_token",
    "anonymous": "aws_skip_signature",
    "region": "aws_region",
    "endpoint": "aws_endpoint_url",
    "virtual_addressing": "aws_virtual_hosted_style_request",
}
_GCS_KEYS = {
    "service_account": "google_service_account_key",
    "anonymous": "google_skip_signature",
    "endpoint": "google_base_url",
}


def read_delta(
    table: Any,
    *,
    version: int | datetime.datetime | None = None,
    columns: Iterable[str] | None = None,
    filters: Sequence[Any] | None = None,
    nested: bool = False,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens the live rows of one version of a Delta table. It needs the extra "delta".

    The dataset holds that version's files, so later commits do not change it.

    Args:
        table: Its folder, local, s3:// or gs://, or a `deltalake.DeltaTable`.
        version: A number, or a time for the version that was current then. By default the latest,
            or the one that the `DeltaTable` has loaded.
        filters: As for `read_parquet`.
        nested: Likewise.
    """
    _log.require_package("deltalake", "delta")
    import deltalake

    if not isinstance(version, datetime.datetime | None):
        version = arguments.whole("version", version, minimum=0)
    loaded = isinstance(table, deltalake.DeltaTable)
    location = _log.location_of(_from_uri(table.table_uri) if loaded else _from_file_uri(table))
    if loaded and storage_options is None:
        storage_options = _options_of(table)
    title = f"the Delta table '{location}'"
    with _log.reading(title):
        if not loaded or version is not None:
            table = _load(location, version, storage_options)
        log = _read_log(table, location, f"version {table.version()} of {title}")
    return _log.open_log(log, columns, filters, nested, storage_options)


def _from_uri(uri: str) -> str:
    return _log.plain_location(urllib.parse.unquote(uri, errors="surrogateescape"))


def _from_file_uri(table: Any) -> Any:
    return _from_uri(table) if isinstance(table, str) and table.startswith("file:") else table


def _options_of(table: Any) -> StorageOptions:
    """Those of the table's storage options that say how to reach its files."""
    given = _private_deltalake.storage_options_of(table)
    if table.table_uri.startswith("gs://"):
        return _gcs_options_of(given)
    known = {key.removeprefix("aws_") for key in _S3_KEYS.values()} | {"endpoint", "token"}
    return {key: value for key, value in given.items() if key.lower().removeprefix("aws_") in known}


def _gcs_options_of(given: dict[str, str]) -> StorageOptions:
    named = {key.lower().removeprefix("google_"): value for key, value in given.items()}
    accounts = ["service_account", "service_account_key", "service_account_path"]
    known = {"base_url": "endpoint", "skip_signature": "anonymous"}
    return _log.renamed(named, known | dict.fromkeys(accounts, "service_account"))


def _load(
    location: str, version: int | datetime.datetime | None, options: StorageOptions | None
) -> Any:
    import deltalake

    uri, given = location, None
    if location.startswith(("s3://", "gs://")):
        on_s3 = location.startswith("s3://")
        settings = _log.storage_settings(location, options)
        if not on_s3 and settings["session_token"]:
            raise ArgumentError(
                "the package deltalake takes no access token for gs://; give 'service_account' in "
                "storage_options, or set GOOGLE_APPLICATION_CREDENTIALS"
            )
        given = _log.renamed(settings, _S3_KEYS if on_s3 else _GCS_KEYS)
        given["allow_http"] = str(settings["endpoint"].startswith("http://")).lower()
        given["allow_invalid_certificates"] = str(not settings["verify_tls"]).lower()
    else:
        uri = pathlib.Path(location).as_uri()
    try:
        table = deltalake.DeltaTable(uri, storage_options=given)
    except deltalake.exceptions.TableNotFoundError:
        raise NotFoundError(
            f"'{location}' is no Delta table: it has no commit in _delta_log. Give the table's top "
            "folder, or use read_parquet for plain files"
        ) from None
    if isinstance(version, int) and version > table.version():
        raise ArgumentError(
            f"the Delta table '{location}' has no version {version}; its latest is "
            f"{table.version()}"
        )
    if version is not None:
        table.load_as_version(version)
    if isinstance(version, datetime.datetime) and table.version() == 0:
        _require_made_by(table, location, version)
    return table


def _require_made_by(table: Any, location: str, time: datetime.datetime) -> None:
    """For a time before the first commit, the package loads that commit."""
    made_ms = table.metadata().created_time or 0
    if made_ms > 1000 * time.replace(tzinfo=time.tzinfo or datetime.timezone.utc).timestamp():
        raise ArgumentError(f"the Delta table '{location}' did not exist yet at {time}")


def _read_log(table: Any, location: str, title: str) -> _log.TableLog:
    features = set(table.protocol().reader_features or ())
    if unknown := features - _READER_FEATURES:
        raise DataError(
            f"{title} needs the reader features {sorted(unknown)}, which Headrace lacks; write a "
            "copy without them"
        )
    metadata = table.metadata()
    mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
    deleted = _deleted_rows(table) if "deletionVectors" in features else {}
    files = _live_files(table, location, metadata.partition_columns)
    for file in files:
        file["deleted"] = deleted.pop(file["path"], b"")
    if deleted:
        raise DataError(
            f"{title} has a deletion vector for '{os.fsdecode(min(deleted))}', which matches none "
            "of its files; rewrite the table, as with REORG TABLE ... APPLY (PURGE)"
        )
    return {
        "title": title,
        "empty_file": _log.empty_file(pa.schema(table.schema().to_arrow())),
        "fields": _members(json.loads(table.schema().to_json()), mapping),
        "columns": [{"name": name, "files_first": False} for name in metadata.partition_columns],
        "files": files,
    }


def _live_files(table: Any, location: str, keys: list[str]) -> list[_log.LoggedFile]:
    added = pa.table(table.get_add_actions())
    paths = added["path"].to_pylist()
    partitions = added["partition"].to_pylist() if keys and paths else [{}] * len(paths)
    return [
        {
            "path": _file_path(location, path),
            "values": [_values.constant(f"the partition '{key}'", values[key]) for key in keys],
            "deleted": b"",
        }
        for path, values in zip(paths, partitions, strict=True)
    ]


def _file_path(location: str, uri: str) -> bytes:
    """The log names a file by a URI, which is absolute in a shallow clone."""
    absolute = re.match(r"(\w+:)?/", uri)
    return os.fsencode(_from_uri(uri) if absolute else f"{location}/{_from_uri(uri)}")


def _deleted_rows(table: Any) -> dict[bytes, bytes]:
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            deleted[os.fsencode(_from_uri(uri))] = _log.bitmap(
                ~kept.values.to_numpy(zero_copy_only=False)
            )
    return deleted


def _members(kind: Any, mapping: str) -> list[_log.TableField]:
    """`kind` is a type in the schema's JSON, and `mapping` the table's mode of column mapping."""
    if isinstance(kind, str):
        return []
    if kind["type"] != "struct":
        parts = [kind[part] for part in ("elementType", "keyType", "valueType") if part in kind]
        return [member for part in parts for member in _members(part, mapping)]
    return [
        {
            "name": field["name"],
            "id": field["metadata"]["delta.columnMapping.id"] if mapping == "id" else None,
            "stored_names": [
                field["name"]
                if mapping == "none"
                else field["metadata"]["delta.columnMapping.physicalName"]
            ],
            "members": _members(field["type"], mapping),
        }
        for field in kind["fields"]
    ]
