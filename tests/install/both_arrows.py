"""Uses Headrace's Arrow and pyarrow's in one process: both_arrows.py FLAG S3_FOLDER MODULE...

The modules are imported first, in that order, and with that flag of `dlopen`.
"""

import importlib
import os
import sys

_, flag, address, *modules = sys.argv
sys.setdlopenflags(os.RTLD_NOW | getattr(os, flag))
for name in modules:
    importlib.import_module(name)

import pyarrow as pa  # noqa: E402
import pyarrow.fs  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402
import pytest  # noqa: E402

import headrace as hr  # noqa: E402


def ids_of(dataset):
    loader = hr.Loader(dataset.select(["id"]), batch_size=64, shuffle=True, output="numpy")
    return sorted(int(it) for batch in loader for it in batch["id"])


# Each has its own AWS SDK, which takes the keys from the environment.
their_s3 = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
for _ in range(2):
    table = pq.read_table(address.removeprefix("s3://"), filesystem=their_s3)
    assert ids_of(hr.read_parquet(address)) == table["id"].to_pylist() == list(range(1000))

# Memory of pyarrow's allocator crosses through the C interface, and is released by pyarrow.
allocated = pa.total_allocated_bytes()
copied = hr.from_arrow(pa.table({"id": range(1000), "name": table["name"].to_pylist()}))
assert copied[7] == {"id": 7, "name": "row 7"}
assert pa.total_allocated_bytes() <= allocated

for codec in ("brotli", "lz4"):
    pq.write_table(table, "table.parquet", compression=codec, use_dictionary=False)
    assert ids_of(hr.read_parquet("table.parquet")) == list(range(1000))
with pa.ipc.new_file(
    "table.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
) as writer:
    writer.write(table)
assert hr.read_arrow("table.arrow")[999] == {"id": 999, "name": "row 999"}

# Each catches the exception that its own Parquet library throws.
with open("broken.parquet", "wb") as file:
    file.write(b"PAR1" + bytes(20) + (20).to_bytes(4, "little") + b"PAR1")
for read, expected in ((hr.read_parquet, hr.DataError), (pq.read_metadata, OSError)):
    with pytest.raises(expected, match="thrift"):
        read("broken.parquet")
