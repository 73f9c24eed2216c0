"""NVIDIA DALI on the photos, with its CPU operators. Like Headrace, it decodes only the crop."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from bench import peers
from bench.case import Measurement
from bench.contestants.photo_stream import steady_state
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, SCALE, SIZE, STD


def pipeline(folder: str, epochs: int, threads: int) -> Measurement:
    peers.activate("dali")
    from nvidia.dali import Pipeline, fn, types

    graph = Pipeline(batch_size=BATCH_ROWS, num_threads=threads, device_id=None, seed=0)
    with graph:
        files, labels = fn.readers.file(file_root=folder, shuffle_after_epoch=True)
        crops = fn.decoders.image_random_crop(
            files, device="cpu", random_area=SCALE, random_aspect_ratio=RATIO
        )
        images = fn.crop_mirror_normalize(
            fn.resize(crops, size=(SIZE, SIZE), antialias=True),
            mirror=fn.random.coin_flip(),
            mean=[255 * x for x in MEAN],
            std=[255 * x for x in STD],
            dtype=types.FLOAT,
            output_layout="CHW",
        )
        graph.set_outputs(images, labels)
    graph.build()

    def batches() -> Iterator[tuple[npt.NDArray[np.float32], npt.NDArray[np.int32]]]:
        """Views of DALI's own buffers: its PyTorch iterator would copy them."""
        while True:
            pixels, classes = graph.run()
            yield np.asarray(pixels.as_tensor()), np.asarray(classes.as_tensor())

    return steady_state(batches(), epochs * len(list(Path(folder).glob("*/*"))), threads)
