"""Writes Delta and Iceberg tables, and the row-level deletes that their packages cannot write."""

import json
import struct
import uuid
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record
from pyroaring import BitMap

from passes import rows_of


def sorted_rows(rows):
    return sorted(rows, key=lambda row: row["id"])


def ids_in(dataset, **options):
    return sorted(row["id"] for row in rows_of(dataset.select("id"), 64, **options))


def deletion_vector(rows):
    """Both formats frame a portable 64-bit Roaring bitmap in this way."""
    body = struct.pack("<iqi", 1681511377, 1, 0) + BitMap(rows).serialize()
    return struct.pack(">i", len(body)) + body + struct.pack(">I", zlib.crc32(body))


def delta_actions(folder, kind):
    commits = sorted((folder / "_delta_log").glob("*.json"))
    actions = [json.loads(line) for path in commits for line in path.read_text().splitlines()]
    return [action[kind] for action in actions if kind in action]


def commit_to_delta(folder, *actions):
    version = len(list((folder / "_delta_log").glob("*.json")))
    lines = "".join(json.dumps(action) + "\n" for action in actions)
    (folder / "_delta_log" / f"{version:020}.json").write_text(lines)


def delete_from_delta_file(folder, added, rows):
    vector = deletion_vector(rows)
    path = folder / f"deletion_vector_{uuid.uuid4()}.bin"
    path.write_bytes(b"\1" + vector)
    descriptor = {
        "storageType": "p",
        "pathOrInlineDv": path.as_uri(),
        "offset": 1,
        "sizeInBytes": len(vector) - 8,
        "cardinality": len(rows),
    }
    removed = {"path": added["path"], "deletionTimestamp": 1, "dataChange": True}
    commit_to_delta(folder, {"remove": removed}, {"add": {**added, "deletionVector": descriptor}})


def iceberg_catalog(folder, **properties):
    properties = {"warehouse": f"file://{folder}", **properties}
    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", **properties)
    catalog.create_namespace("db")
    return catalog


def folder_of(table):
    return Path(table.location().removeprefix("file://"))


def position_deletes(table, rows_by_file):
    path = folder_of(table) / "data" / f"{uuid.uuid4()}-deletes.parquet"
    pairs = [{"file_path": file, "pos": it} for file, rows in rows_by_file.items() for it in rows]
    pq.write_table(pa.Table.from_pylist(pairs), path, row_group_size=3)
    return path


def puffin_deletes(table, rows_by_file):
    content, blobs = b"PFA1", []
    for file, rows in rows_by_file.items():
        vector = deletion_vector(rows)
        blobs.append(
            {
                "type": "deletion-vector-v1",
                "fields": [],
                "snapshot-id": -1,
                "sequence-number": -1,
                "offset": len(content),
                "length": len(vector),
                "properties": {"referenced-data-file": file},
            }
        )
        content += vector
    footer = json.dumps({"blobs": blobs}).encode()
    path = folder_of(table) / "data" / f"{uuid.uuid4()}.puffin"
    path.write_bytes(content + b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1")
    return path


class DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES


def commit_iceberg_deletes(table, path, content="POSITION_DELETES"):
    parent, sequence = table.current_snapshot(), table.metadata.next_sequence_number()
    number = table.metadata.new_snapshot_id()
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent[content],
        file_path=str(path),
        file_format=manifest.FileFormat[path.suffix[1:].upper()],
        partition=Record(),
        record_count=1,
        file_size_in_bytes=path.stat().st_size,
    )
    output = table.io.new_output(f"{table.location()}/metadata/{number}-m0.avro")
    with DeleteManifestWriter(table.spec(), table.schema(), output, number, "null") as deletes:
        added = manifest.ManifestEntryStatus.ADDED
        deletes.add(
            manifest.ManifestEntry.from_args(status=added, snapshot_id=number, data_file=file)
        )
    output = table.io.new_output(f"{table.location()}/metadata/snap-{number}.avro")
    with manifest.write_manifest_list(
        2, output, number, parent.snapshot_id, sequence, "null"
    ) as it:
        it.add_manifests([deletes.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        manifest_list=output.location,
        summary=Summary(Operation.DELETE),
        schema_id=table.schema().schema_id,
    )
    main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=number)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))
    table.refresh()
