"""Generates a Parquet table whose label a model can learn from its features."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workloads import files

_ROW_GROUP_ROWS = 100_000
_NOISE = 0.25


def write(folder: str, rows: int, file_count: int, features: int) -> None:
    """The features are standard normal, and the label is the sign of a noisy mix of them."""
    random = np.random.default_rng(0)
    weights = random.standard_normal(features, dtype=np.float32)
    weights /= np.linalg.norm(weights)
    schema = pa.schema(
        [*((f"feature_{i}", pa.float32()) for i in range(features)), ("label", pa.int8())]
    )
    for part in range(file_count):
        file_rows = rows // file_count + (part < rows % file_count)
        with (
            files.create(f"{folder.rstrip('/')}/part-{part:05}.parquet") as stream,
            pq.ParquetWriter(stream, schema, use_dictionary=False) as writer,
        ):
            for done in range(0, file_rows, _ROW_GROUP_ROWS):
                count = min(_ROW_GROUP_ROWS, file_rows - done)
                columns = random.standard_normal((features, count), dtype=np.float32)
                label = weights @ columns + _NOISE * random.standard_normal(count) > 0
                writer.write_table(pa.table([*columns, label.astype(np.int8)], schema=schema))
