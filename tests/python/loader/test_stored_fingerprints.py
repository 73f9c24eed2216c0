"""A cursor holds its data's fingerprint and the default window, so neither may ever change.

The shards are written byte by byte, so that they depend on no library's version.
"""

import json
import struct
import tarfile
from itertools import accumulate

import pytest

import headrace as hr
from passes import steps
from paths import FIXTURES
from shard_files import write_tar

FIXTURE = FIXTURES / "shard_cursors_v1.json"
COUNTS = [9, 1, 13]


def mds_shard(path, count, row_bytes):
    samples = [struct.pack("<I", row_bytes) + bytes(row_bytes)] * count
    offsets = accumulate(map(len, samples), initial=4 * (count + 2))
    path.write_bytes(struct.pack(f"<{count + 2}I", count, *offsets) + b"".join(samples))
    return {
        "format": "mds",
        "samples": count,
        "column_names": ["bin"],
        "column_encodings": ["bytes"],
        "column_sizes": [None],
        "raw_data": {"basename": path.name, "bytes": path.stat().st_size},
    }


def mds(folder, row_bytes):
    shards = [mds_shard(folder / f"{i}.mds", count, row_bytes) for i, count in enumerate(COUNTS)]
    (folder / "index.json").write_text(json.dumps({"version": 2, "shards": shards}))
    return hr.read_mds(folder)


def webdataset(folder, row_bytes):
    for i, count in enumerate(COUNTS):
        members = [(f"{i}-{row}.bin", bytes(row_bytes)) for row in range(count)]
        write_tar(folder / f"{i}.tar", members, format=tarfile.USTAR_FORMAT)
    return hr.read_webdataset(folder)


def window_loader(dataset):
    return hr.Loader(dataset, global_batch_size=5, shuffle="window", seed=7)


# Each pair of sizes lies on both sides of a step in the default window.
@pytest.mark.parametrize(
    ("write", "row_bytes"), [(mds, 8182), (mds, 8183), (webdataset, 8192), (webdataset, 8193)]
)
def test_a_version_1_cursor_has_the_same_fingerprint_window_and_steps(tmp_path, write, row_bytes):
    saved = json.loads(FIXTURE.read_text())[f"{write.__name__} {row_bytes}"]
    loader = window_loader(write(tmp_path, row_bytes))
    assert loader.state_dict() == saved["cursor"]
    assert steps(loader) == saved["steps"]
