"""Ray Data on JSON Lines and CSV files.

It takes the files in a random order, and workers permute the rows of each block. Ray's global
`random_shuffle` is far slower, and is left out.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from bench.case import Measurement
from bench.contestants.ray_instance import local_ray
from bench.contestants.table_work import table_files
from bench.contestants.text_work import BATCH_ROWS, CONTENT, batch_of, checked_rows, matrix_of
from bench.meters import timed


def from_files(folder: str, kind: str) -> Measurement:
    def permuted(table: pa.Table) -> Any:
        order = np.random.default_rng().permutation(len(table))
        if kind == "numbers":
            return {"x": matrix_of(table)[order], "label": table["label"].to_numpy()[order]}
        return table.select([CONTENT[kind], "label"]).take(order)

    def epoch(files: list[str]) -> int:
        import ray

        read = ray.data.read_csv if kind == "numbers" else ray.data.read_json
        blocks = read(files, shuffle="files", override_num_blocks=len(files)).map_batches(
            permuted, batch_size=None, batch_format="pyarrow", zero_copy_batch=True
        )
        if kind == "numbers":
            batches = blocks.iter_batches(batch_size=BATCH_ROWS)
            return sum(checked_rows(batch["x"], batch["label"], kind) for batch in batches)
        tables = blocks.iter_batches(batch_size=BATCH_ROWS, batch_format="pyarrow")
        return sum(checked_rows(*batch_of(table, kind), kind) for table in tables)

    with local_ray():
        epoch(table_files(folder)[:2])  # Starts the workers.
        return timed(lambda: epoch(table_files(folder)))
