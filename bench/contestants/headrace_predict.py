"""`hr.predict` on the table and on the photos."""

from collections.abc import Callable
from functools import partial
from typing import Any

import headrace as hr
from bench.case import Measurement
from bench.contestants import predict_work as work
from bench.contestants.photo_work import BATCH_ROWS, MEAN, SIZE, STD
from bench.contestants.table_work import FEATURES
from headrace import image

_WARM_UP_ROWS = 100


def table(folder: str, workers: int) -> Measurement:
    def predict(output: str, few: bool) -> object:
        rows = hr.read_parquet(folder).stack("x", FEATURES, dtype="float32").select([work.KEY, "x"])
        rows = rows.limit(_WARM_UP_ROWS) if few else rows
        return hr.predict(_scorer, rows, output, batch_size=work.TABLE_BATCH_ROWS, workers=workers)

    return work.measured(predict, partial(work.check_scores, folder))


def photos(folder: str, workers: int) -> Measurement:
    def predict(output: str, few: bool) -> object:
        steps = image.Resize(work.RESIZE), image.CenterCrop(SIZE), image.Normalize(MEAN, STD)
        crops = hr.read_images(folder).decode_image("image", *steps)
        crops = crops.limit(_WARM_UP_ROWS) if few else crops
        return hr.predict(_embedder, crops, output, batch_size=BATCH_ROWS, workers=workers)

    return work.measured(predict, partial(work.check_embeddings, folder))


def _scorer(_ctx: hr.PredictContext) -> Callable[[hr.Batch], Any]:
    model = work.table_model()
    return lambda batch: {work.KEY: batch[work.KEY], "score": model(batch["x"])}


def _embedder(_ctx: hr.PredictContext) -> Callable[[hr.Batch], Any]:
    model = work.photo_model()
    return lambda batch: work.photo_results(model(batch["image"]))
