"""The models that every contestant predicts with, and the checks of the folders that they write."""

import functools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import nn

from bench.case import Measurement
from bench.contestants.arrow_matrix import stack_columns
from bench.contestants.photo_work import MEAN, SIZE, STD
from bench.contestants.table_work import FEATURES, table_files
from bench.meters import timed

KEY = "key"
RESIZE = 256
TABLE_BATCH_ROWS = 8192
"""The model's activations for so many rows stay in a CPU's cache."""

_CHECKED_ROWS = 8


@functools.cache
def table_model() -> nn.Module:
    torch.manual_seed(0)
    layers = nn.Linear(len(FEATURES), 32), nn.ReLU(inplace=True), nn.Linear(32, 1), nn.Flatten(0)
    return nn.Sequential(*layers).eval().requires_grad_(False)


@functools.cache
def photo_model() -> nn.Module:
    torch.manual_seed(0)
    layers: list[nn.Module] = [nn.Conv2d(3, 16, 8, stride=8), nn.ReLU(inplace=True)]
    for channels in (16, 32):
        layers += [nn.Conv2d(channels, 2 * channels, 3, stride=2), nn.ReLU(inplace=True)]
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers).eval().requires_grad_(False)


def photo_results(embeddings: torch.Tensor) -> dict[str, Any]:
    return {"class": embeddings.argmax(1).numpy(), "embedding": embeddings.numpy()}


@functools.cache
def photo_transform() -> Callable[[torch.Tensor], torch.Tensor]:
    """torchvision is fastest on uint8 tensors, and on planes after the resize."""
    from torchvision.transforms import v2

    steps = [
        v2.Resize(RESIZE, antialias=True),
        v2.CenterCrop(SIZE),
        torch.Tensor.contiguous,
        v2.ToDtype(torch.float32),
        v2.Normalize([255 * x for x in MEAN], [255 * x for x in STD], inplace=True),
    ]
    transform: Callable[[torch.Tensor], torch.Tensor] = v2.Compose(steps)
    return transform


def photo_files(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*/*")))


def measured(
    predict: Callable[[str, bool], object], check: Callable[[pa.Table], None]
) -> Measurement:
    """`predict` takes the folder to write, and whether to take only a few rows, as a warm-up."""
    on_disk = Path(os.environ["HEADRACE_CACHE_DIR"]).parent
    with tempfile.TemporaryDirectory(dir=on_disk) as scratch:
        predict(f"{scratch}/warm-up", True)
        seconds = timed(lambda: bool(predict(f"{scratch}/results", False))).seconds
        results = pq.read_table(f"{scratch}/results")
    check(results)
    return Measurement(len(results), seconds)


def check_scores(folder: str, results: pa.Table) -> None:
    first = next(pq.ParquetFile(table_files(folder)[0]).iter_batches(_CHECKED_ROWS))
    expected = table_model()(torch.from_numpy(stack_columns(pa.table(first), FEATURES)))
    scores = _first_rows(results, KEY)["score"]
    np.testing.assert_allclose(scores.to_numpy(), expected.numpy(), rtol=1e-3)


def check_embeddings(folder: str, results: pa.Table) -> None:
    from bench.contestants.torchvision_transform import DECODERS

    photos = map(DECODERS["torchvision"], photo_files(folder)[:_CHECKED_ROWS])
    expected = photo_model()(torch.stack(list(map(photo_transform(), photos))))
    embeddings = _first_rows(results, "id")["embedding"].to_pylist()
    np.testing.assert_allclose(embeddings, expected.numpy(), atol=2e-3)


def _first_rows(results: pa.Table, key: str) -> pa.Table:
    """Fails unless each key from 0 on is there once."""
    keys = results[key].to_numpy()
    order = np.argsort(keys, kind="stable")
    assert np.array_equal(keys[order], np.arange(len(keys)))
    return results.take(order[:_CHECKED_ROWS])
