"""The batches that every contestant makes of JSON Lines and CSV files."""

from typing import Any

import numpy as np
import pyarrow as pa

FEATURES = [f"x{index}" for index in range(20)]
BATCH_ROWS = 4096
CONTENT = {"documents": "text", "chats": "messages", "numbers": "x"}
"""The column that each kind of file gives beside "label"."""


def matrix_of(table: pa.Table) -> Any:
    matrix = np.empty((len(FEATURES), len(table)), np.float32)
    for row, name in zip(matrix, FEATURES, strict=True):
        row[:] = table[name].to_numpy()
    return np.ascontiguousarray(matrix.T)


def batch_of(table: pa.Table, kind: str) -> tuple[Any, Any]:
    """The content and the labels of some rows."""
    if kind == "numbers":
        content = matrix_of(table)
    elif kind == "documents":
        content = table["text"].to_numpy()  # It makes Python's strings quicker than `to_pylist`.
    else:
        content = table["messages"].to_pylist()
    return content, table["label"].to_numpy()


def checked_rows(content: Any, labels: Any, kind: str) -> int:
    rows = len(labels)
    assert 0 < rows <= BATCH_ROWS, rows
    assert len(content) == rows
    if kind == "numbers":
        assert content.shape == (rows, len(FEATURES)), content.shape
        assert str(content.dtype).endswith("float32"), content.dtype
    else:
        assert isinstance(content[0] if kind == "documents" else content[0][0]["content"], str)
    return rows
