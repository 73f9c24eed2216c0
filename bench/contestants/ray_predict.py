"""Ray Data's `map_batches` and `write_parquet` on the table and on the photos.

As tasks, the reading, the model and the writing are fused, and each of Ray's workers keeps its
model. As actors, which Ray's guide to inference uses, the model's processes start within the time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from bench.case import Measurement
from bench.contestants import predict_work as work
from bench.contestants.arrow_matrix import stack_columns
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.contestants.ray_instance import local_ray
from bench.contestants.table_work import FEATURES, table_files

_TASKS_PER_WORKER = 4
_WRITING = {"use_dictionary": False}
"""Dictionaries only cost time for keys and scores."""


def table(folder: str, workers: int, actors: bool, older_reader: bool = True) -> Measurement:
    def predict(output: str, few: bool) -> None:
        import ray

        ray.data.DataContext.get_current().use_datasource_v2 = not older_reader
        files = table_files(folder)[: workers if few else None]
        rows = ray.data.read_parquet(
            files,
            columns=[work.KEY, *FEATURES],
            file_extensions=None,
            override_num_blocks=len(files),
        )
        _mapped(rows, _score, workers if actors else 0, "pyarrow").write_parquet(output, **_WRITING)

    with local_ray():
        return work.measured(predict, partial(work.check_scores, folder))


def photos(folder: str, workers: int, actors: bool, decoder: str = "torchvision") -> Measurement:
    """The tasks are given paths, so no picture is ever stored."""

    def predict(output: str, few: bool) -> None:
        import ray

        files = work.photo_files(folder)[: 8 * BATCH_ROWS * workers if few else None]
        paths = pa.table({"id": range(len(files)), "path": files})
        block_rows = -(-len(files) // (_TASKS_PER_WORKER * workers))
        blocks = [paths.slice(first, block_rows) for first in range(0, len(files), block_rows)]
        embed = partial(_embed, decoder)
        _mapped(ray.data.from_arrow(blocks), embed, workers if actors else 0).write_parquet(
            output, **_WRITING
        )

    with local_ray():
        return work.measured(predict, partial(work.check_embeddings, folder))


def _mapped(rows: Any, function: Callable[[Any], Any], actors: int, form: str = "numpy") -> Any:
    """The function gets whole blocks, and cuts them into batches at less cost than Ray does."""
    import ray

    class Actor:
        def __call__(self, block: Any) -> Any:
            return function(block)

    options = {"batch_size": None, "batch_format": form, "zero_copy_batch": True}
    if not actors:
        return rows.map_batches(lambda block: function(block), **options)  # noqa: PLW0108
    # Actors that reserved CPUs would leave none for the tasks that read and write.
    pool = ray.data.ActorPoolStrategy(size=actors)
    return rows.map_batches(Actor, compute=pool, num_cpus=0, **options)


def _score(block: pa.Table) -> pa.Table:
    torch.set_num_threads(1)
    features = torch.from_numpy(stack_columns(block, FEATURES))
    scores = torch.cat(list(map(work.table_model(), features.split(work.TABLE_BATCH_ROWS))))
    return pa.table({work.KEY: block[work.KEY], "score": scores.numpy()})


def _embed(decoder: str, block: dict[str, Any]) -> dict[str, Any]:
    from bench.contestants.torchvision_transform import DECODERS

    torch.set_num_threads(1)
    images = torch.empty(BATCH_ROWS, 3, SIZE, SIZE)
    embeddings = []
    for paths in np.split(block["path"], range(BATCH_ROWS, len(block["path"]), BATCH_ROWS)):
        for slot, path in zip(images, paths, strict=False):
            slot.copy_(work.photo_transform()(DECODERS[decoder](str(path))))
        embeddings.append(work.photo_model()(images[: len(paths)]))
    return {"id": block["id"], **work.photo_results(torch.cat(embeddings))}
