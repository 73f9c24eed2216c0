"""Reads an Iceberg table's metadata and manifests with the `pyiceberg` package."""

import datetime
import os
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow.fs

from headrace import _arguments as arguments
from headrace import _values
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, DataError
from headrace.lakes import _iceberg_deletes as deletes
from headrace.lakes import _iceberg_metadata as metadata_files
from headrace.lakes import _log

_S3_KEYS = {
    "access_key": "s3.access-key-id",
    "secret_key": "s3.secret-access-key",
    "session_token": "s3.session-token",
    "anonymous": "s3.anonymous",
    "region": "s3.region",
    "endpoint": "s3.endpoint",
    "virtual_addressing": "s3.force-virtual-addressing",
}
_GCS_OPTIONS = {"gcs.oauth2.token": "token", "gcs.service.host": "endpoint"}


def read_iceberg(
    table: Any,
    *,
    snapshot: int | str | None = None,
    columns: Iterable[str] | None = None,
    filters: Sequence[Any] | None = None,
    nested: bool = False,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens the live rows of one snapshot of an Iceberg table. It needs the extra "iceberg".

    The dataset holds that snapshot's files, so later commits do not change it.

    Args:
        table: A table of `pyiceberg`, such as `catalog.load_table("shop.clicks")`; or the path of
            its folder or of one of its metadata.json files, local, s3:// or gs://.
        snapshot: A snapshot's id, or the name of a tag or branch. By default the current one.
        filters: As for `read_parquet`.
        nested: Likewise.
    """
    _log.require_package("pyiceberg", "iceberg")
    from pyiceberg.table import Table

    if not isinstance(snapshot, str | None):
        snapshot = arguments.whole("snapshot", snapshot)
    if not isinstance(table, Table):
        table = _load(_log.location_of(table), storage_options)
    elif storage_options is None:
        storage_options = _options_of(table)
    title = f"the Iceberg table '{table.location()}'"
    with _log.reading(title):
        log = _read_log(table, snapshot, title)
    return _log.open_log(log, columns, filters, nested, storage_options)


def _options_of(table: Any) -> StorageOptions:
    """How the table reaches its store. A key under "s3." beats one under "client."."""
    if table.location().startswith(("gs://", "gcs://")):
        return _log.renamed(table.io.properties, _GCS_OPTIONS)
    own = {theirs: ours for ours, theirs in _S3_KEYS.items()}
    shared = {theirs.replace("s3.", "client."): ours for theirs, ours in own.items()}
    return _log.renamed(table.io.properties, shared | own)


def _file_io(location: str, options: StorageOptions | None) -> Any:
    from pyiceberg.io.pyarrow import PyArrowFileIO

    if not location.startswith("gs://"):
        wanted = location.startswith("s3://") or options is not None
        settings = _log.storage_settings("s3://", options) if wanted else {}
        return PyArrowFileIO(_log.renamed(settings, _S3_KEYS))
    # pyiceberg's properties cannot ask for anonymous access.
    io = PyArrowFileIO({})
    system = _gcs_file_system(_log.storage_settings(location, options))
    io.fs_by_scheme = lambda *_: system
    return io


def _gcs_file_system(settings: dict[str, Any]) -> Any:
    if settings["service_account"]:
        raise ArgumentError(
            "read_iceberg cannot pass a service account on to pyarrow; name its key file by "
            "GOOGLE_APPLICATION_CREDENTIALS"
        )
    token = settings["session_token"] or None
    never = datetime.datetime.now() + datetime.timedelta(days=365)
    return pyarrow.fs.GcsFileSystem(
        anonymous=settings["anonymous"],
        access_token=token,
        credential_token_expiration=never if token else None,
        scheme="https" if settings["tls"] else "http",
        endpoint_override=settings["endpoint"].partition("://")[2] or None,
    )


def _load(location: str, options: StorageOptions | None) -> Any:
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.table import StaticTable

    # `StaticTable.from_metadata` would let the file's own properties choose a server and a class.
    io = _file_io(location, options)
    with _log.reading(f"the Iceberg table '{location}'"):
        if not metadata_files.is_metadata_file(location):
            location = metadata_files.current_metadata(io, location)
        metadata = metadata_files.read_metadata(io, location)
    return StaticTable(("static", location), metadata, location, io, NoopCatalog("static"))


def _read_log(table: Any, snapshot: int | str | None, title: str) -> _log.TableLog:
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    schema, tasks = _plan(table, snapshot, title)
    deleted = deletes.deleted_rows(table.io, tasks, title)
    specs = table.specs()
    known = [_identity_partitions(task.file, specs[task.file.spec_id]) for task in tasks]
    defaults = _initial_defaults(schema, title)
    ids = sorted(set(defaults).union(*known) & set(schema.field_ids))
    return {
        "title": title,
        "empty_file": _log.empty_file(schema_to_pyarrow(schema, include_field_ids=False)),
        "fields": _members(schema.as_struct(), _mapped_names(table.name_mapping() or [])),
        "columns": [
            {
                "name": schema.find_column_name(it),
                "files_first": not all(it in values for values in known),
            }
            for it in ids
        ],
        "files": [
            {
                "path": os.fsencode(_log.plain_location(task.file.file_path)),
                "values": [_constant(values.get(it, defaults.get(it))) for it in ids],
                "deleted": deleted.get(task.file.file_path, b""),
            }
            for task, values in zip(tasks, known, strict=True)
        ],
    }


def _plan(table: Any, snapshot: int | str | None, title: str) -> tuple[Any, list[Any]]:
    """The schema that the snapshot is read with, and a task for each of its data files."""
    refs = table.refs()
    number = refs[snapshot].snapshot_id if snapshot in refs else snapshot
    if number is not None and table.snapshot_by_id(number) is None:
        latest = [it.snapshot_id for it in table.snapshots()[-5:]]
        raise ArgumentError(
            f"{title} has no snapshot {snapshot!r}; its latest are {latest}, and its tags and "
            f"branches {sorted(refs)}"
        )
    scan = table.scan(snapshot_id=number)
    try:
        tasks = list(scan.plan_files())
    except ValueError as error:
        if "equality deletes" not in str(error):
            raise
        raise deletes.equality_deletes_error(title) from None
    for task in tasks:
        if task.file.file_format.name != "PARQUET":
            raise deletes.other_format_error(task.file, title)
    branch = snapshot in refs and refs[snapshot].snapshot_ref_type == "branch"
    return table.schema() if branch else scan.projection(), tasks


def _identity_partitions(file: Any, spec: Any) -> dict[int, Any]:
    """The values that all rows of a data file share, by field id."""
    return {
        field.source_id: file.partition[place]
        for place, field in enumerate(spec.fields)
        if str(field.transform) == "identity"
    }


def _initial_defaults(schema: Any, title: str) -> dict[int, Any]:
    """The values of columns in the files that were written before them, by field id."""
    fields = [schema.find_field(it) for it in schema.field_ids]
    defaults = {it.field_id: it.initial_default for it in fields if it.initial_default is not None}
    if inner := set(defaults) - {it.field_id for it in schema.fields if it.field_type.is_primitive}:
        raise DataError(
            f"{title} has a default for the nested field '{schema.find_column_name(min(inner))}', "
            "which Headrace cannot apply; write a copy of the table"
        )
    return defaults


def _constant(value: Any) -> _values.Value:
    return _values.constant("a partition", value.bytes if isinstance(value, uuid.UUID) else value)


def _mapped_names(mapping: Iterable[Any]) -> dict[int, list[str]]:
    """What files without field ids call each field."""
    names = {}
    for field in mapping:
        names[field.field_id] = list(field.names)
        names.update(_mapped_names(field.fields))
    return names


def _members(kind: Any, names: dict[int, list[str]]) -> list[_log.TableField]:
    from pyiceberg.types import ListType, MapType, StructType

    if isinstance(kind, ListType):
        return _members(kind.element_type, names)
    if isinstance(kind, MapType):
        return _members(kind.key_type, names) + _members(kind.value_type, names)
    return [
        {
            "name": field.name,
            "id": field.field_id,
            "stored_names": names.get(field.field_id, []),
            "members": _members(field.field_type, names),
        }
        for field in (kind.fields if isinstance(kind, StructType) else ())
    ]
