"""PyTorch drawing batches from a matrix that is already in memory."""

import numpy as np
import pyarrow.parquet
import torch

from bench.case import Measurement
from bench.contestants.arrow_matrix import stack_columns
from bench.contestants.table_work import BATCH_ROWS, COLUMNS, checked_rows, table_files
from bench.meters import timed


def index_select(folder: str, epochs: int, threads: int, reuse_output: bool) -> Measurement:
    torch.set_num_threads(threads)
    # NumPy asks for huge pages, which speed a gather up; PyTorch's allocator does not.
    parts = [stack_columns(pyarrow.parquet.read_table(path)) for path in table_files(folder)]
    matrix = torch.from_numpy(np.concatenate(parts))
    del parts
    order = torch.empty(len(matrix), dtype=torch.int32)
    output = torch.empty(BATCH_ROWS, len(COLUMNS))

    def epoch() -> int:
        rows = 0
        for ids in torch.randperm(len(matrix), out=order).split(BATCH_ROWS):
            out = output[: len(ids)] if reuse_output else None
            batch = torch.index_select(matrix, 0, ids, out=out)
            rows += checked_rows(batch[:, :-1], batch[:, -1])
        return rows

    epoch()
    return timed(epoch, epochs)
