"""NVIDIA DALI on whole recipes, with its CPU operators.

DALI rewrites each `if` on a random value into a choice for each row. With one view, it decodes
only the crop.
"""

from typing import Any

import numpy as np

from bench import peers
from bench.case import Measurement
from bench.contestants import recipe_work as work
from bench.contestants.photo_work import BATCH_ROWS, MEAN, RATIO, STD

peers.activate("dali")

from nvidia.dali import fn, math, pipeline_def, types  # noqa: E402
from nvidia.dali.auto_aug.rand_augment import rand_augment  # noqa: E402

_MEAN, _STD = [255 * x for x in MEAN], [255 * x for x in STD]
_AS_STORED = {"device": "cpu", "adjust_orientation": False}


def pipeline(folder: str, recipe: work.Recipe, seconds: float, threads: int) -> Measurement:
    return work.sustained(batches(folder, recipe, threads), recipe, seconds)


def batches(folder: str, recipe: work.Recipe, threads: int) -> work.Batches:
    """Views of DALI's own buffers: its PyTorch iterator would copy them."""
    define = pipeline_def(
        _scenes if recipe == "segmentation" else _photos, enable_conditionals=True
    )
    graph = define(folder, recipe, batch_size=BATCH_ROWS, num_threads=threads, device_id=None)
    graph.build()
    while True:
        yield [np.asarray(output.as_tensor()) for output in graph.run()]


def _photos(folder: str, recipe: work.Recipe) -> tuple[Any, ...]:
    files, labels = fn.readers.file(file_root=folder, shuffle_after_epoch=True)
    crops = work.CROPS[recipe]
    if len(crops) > 1:
        whole = fn.decoders.image(files, **_AS_STORED)
        views = [_distorted_view(whole, crop) for crop in crops]
    else:
        size, scale = crops[0]
        part = fn.decoders.image_random_crop(
            files, random_area=scale, random_aspect_ratio=RATIO, **_AS_STORED
        )
        if recipe == "randaugment":
            resized = fn.resize(part, size=(size, size), interp_type=types.INTERP_CUBIC)
            views = [_augmented(resized, size)]
        else:
            views = [fn.resize(part, size=(size, size))]
    return *(_normalized(view, fn.random.coin_flip()) for view in views), labels


def _scenes(folder: str, recipe: work.Recipe) -> tuple[Any, Any]:
    """Both readers shuffle alike. DALI would give a palette's colours, so its masks are grey."""
    ((size, scale),) = work.CROPS[recipe]
    images, _ = fn.readers.file(files=work.scene_files(folder, "images"), shuffle_after_epoch=True)
    masks, _ = fn.readers.file(
        files=work.scene_files(folder, "grey-masks"), shuffle_after_epoch=True
    )
    anchor, shape = fn.random_crop_generator(
        fn.peek_image_shape(images, adjust_orientation=False),
        random_area=scale,
        random_aspect_ratio=RATIO,
    )
    window = {"axes": (0, 1), "normalized_anchor": False, "normalized_shape": False}
    image = fn.decoders.image_slice(images, anchor, shape, **window, **_AS_STORED)
    mask = fn.decoders.image_slice(
        masks, anchor, shape, output_type=types.GRAY, **window, **_AS_STORED
    )
    mirror = fn.random.coin_flip()
    mask = fn.resize(mask, size=(size, size), interp_type=types.INTERP_NN, antialias=False)
    mask = fn.cast(fn.squeeze(fn.flip(mask, horizontal=mirror), axes=2), dtype=types.INT64)
    return _normalized(fn.resize(image, size=(size, size)), mirror), mask


def _augmented(image: Any, size: int) -> Any:
    image = rand_augment(
        image,
        work.OPERATIONS,
        work.MAGNITUDE,
        shape=(size, size),
        fill_value=0,
        interp_type=types.INTERP_NN,
    )
    image = _jittered(image, work.JITTER)
    if fn.random.coin_flip(probability=work.ERASING_P):
        area = fn.random.uniform(range=(0.02, 0.33))
        ratio = math.exp(fn.random.uniform(range=np.log([0.3, 3.3]).tolist()))
        shape = math.min(math.sqrt(fn.stack(area * ratio, area / ratio)), 1.0)
        anchor = (1 - shape) * fn.random.uniform(range=(0, 1), shape=2)
        # The mean becomes zero, and erasing bytes is cheaper than erasing floats.
        image = fn.erase(image, anchor=anchor, shape=shape, normalized=True, fill_value=_MEAN)
    return image


def _distorted_view(whole: Any, crop: work.Crop) -> Any:
    image = fn.random_resized_crop(
        whole, size=(crop.size, crop.size), random_area=crop.scale, random_aspect_ratio=RATIO
    )
    if fn.random.coin_flip(probability=work.VIEW_JITTER_P):
        degrees = 360 * work.VIEW_HUE
        image = _jittered(image, work.VIEW_JITTER, fn.random.uniform(range=(-degrees, degrees)))
    if fn.random.coin_flip(probability=work.GREY_P):
        image = fn.saturation(image, saturation=0)
    if fn.random.coin_flip(probability=work.BLUR_P):
        sigma = fn.random.uniform(range=work.BLUR_SIGMA)
        image = fn.gaussian_blur(image, window_size=work.BLUR_KERNEL, sigma=sigma)
    return image


def _jittered(image: Any, strength: float, hue: Any = 0.0) -> Any:
    factors = {
        name: fn.random.uniform(range=(1 - strength, 1 + strength))
        for name in ("brightness", "contrast", "saturation")
    }
    return fn.color_twist(image, hue=hue, **factors)


def _normalized(image: Any, mirror: Any) -> Any:
    return fn.crop_mirror_normalize(
        image, mirror=mirror, mean=_MEAN, std=_STD, dtype=types.FLOAT, output_layout="CHW"
    )
