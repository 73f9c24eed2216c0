"""Albumentations and OpenCV on whole recipes, in the workers of a DataLoader or on threads."""

import functools
import math
import os
from typing import Any

import numpy as np
from PIL import Image

from bench import peers
from bench.case import Measurement
from bench.contestants import recipe_work as work
from bench.contestants.photo_work import MEAN, RATIO, SIZE, STD
from bench.contestants.torch_rows import in_workers, on_threads

# Without this, importing Albumentations asks a server for its newest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
peers.activate("albumentations")

import albumentations as A  # noqa: E402
import cv2  # noqa: E402

_AS_STORED_RGB = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
# The flags named IMREAD_REDUCED_COLOR also ask for BGR. These hold only the scale.
_REDUCED = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


def pipeline(
    folder: str, recipe: work.Recipe, seconds: float, workers: int, threads: bool
) -> Measurement:
    return work.sustained(batches(folder, recipe, workers, threads), recipe, seconds, workers)


def batches(folder: str, recipe: work.Recipe, workers: int, threads: bool) -> work.Batches:
    cv2.setNumThreads(0)
    steps = [_steps(recipe, crop) for crop in work.CROPS[recipe]]
    if recipe == "segmentation":
        load = functools.partial(_load_scene, A.Compose(steps[0], seed=0))
    elif recipe == "plain":
        crop, *rest = steps[0]
        load = functools.partial(_load_reduced, crop, A.Compose(rest, seed=0))
    else:
        views = [A.Compose(view, seed=seed) for seed, view in enumerate(steps)]
        load = functools.partial(_load_views, views)
    return (on_threads if threads else in_workers)(folder, recipe, load, workers)


def _steps(recipe: work.Recipe, crop: work.Crop) -> list[Any]:
    mode = cv2.INTER_CUBIC if recipe == "randaugment" else cv2.INTER_LINEAR
    normalize = A.Normalize(MEAN, STD)
    match recipe:
        case "randaugment":
            rest = [
                _rand_augment(),
                A.ColorJitter(work.JITTER, work.JITTER, work.JITTER, hue=0, p=1),
                normalize,
                A.Erasing(p=work.ERASING_P),
            ]
        case "two-views" | "multi-crop":
            rest = [
                A.ColorJitter(*3 * [work.VIEW_JITTER], work.VIEW_HUE, p=work.VIEW_JITTER_P),
                A.ToGray(p=work.GREY_P),
                A.GaussianBlur(2 * (work.BLUR_KERNEL,), work.BLUR_SIGMA, p=work.BLUR_P),
                normalize,
            ]
        case _:
            rest = [normalize]
    resize = A.RandomResizedCrop((crop.size, crop.size), crop.scale, RATIO, mode)
    return [resize, A.HorizontalFlip(), *rest, A.ToTensorV2()]


def _rand_augment() -> Any:
    """Albumentations has no RandAugment. These are its nearest steps to torchvision's fourteen."""
    strength = work.MAGNITUDE / 30
    shear, shift = math.degrees(math.atan(0.3 * strength)), 150 / 331 * strength
    factor = 0.9 * strength
    warp = functools.partial(A.Affine, interpolation=cv2.INTER_NEAREST, p=1)
    colour = functools.partial(A.ColorJitter, brightness=0, contrast=0, saturation=0, hue=0, p=1)
    operations = [
        A.NoOp(p=1),
        warp(shear={"x": (-shear, shear), "y": (0, 0)}),
        warp(shear={"x": (0, 0), "y": (-shear, shear)}),
        warp(translate_percent={"x": (-shift, shift), "y": (0, 0)}),
        warp(translate_percent={"x": (0, 0), "y": (-shift, shift)}),
        warp(rotate=(-30 * strength, 30 * strength)),
        colour(brightness=factor),
        colour(contrast=factor),
        colour(saturation=factor),
        A.Sharpen(alpha=(0, factor), lightness=(1, 1), p=1),
        A.Posterize(8 - round(4 * strength), p=1),
        A.Solarize(2 * (1 - strength,), p=1),
        A.AutoContrast(p=1),
        A.Equalize(p=1),
    ]
    return A.SomeOf(operations, work.OPERATIONS, replace=True)


def _load_views(views: list[Any], path: str, label: int) -> list[Any]:
    pixels = cv2.imread(path, _AS_STORED_RGB)
    return [*(view(image=pixels)["image"] for view in views), label]


def _load_scene(steps: Any, path: str, mask_path: str) -> list[Any]:
    """Pillow reads the mask, as OpenCV would give a palette's colours in place of the classes."""
    row = steps(image=cv2.imread(path, _AS_STORED_RGB), mask=np.asarray(Image.open(mask_path)))
    return [row["image"], row["mask"]]


def _load_reduced(crop: Any, rest: Any, path: str, label: int) -> list[Any]:
    """Draws the crop from the header, and then decodes at the smallest scale that suffices."""
    with Image.open(path) as header:
        drawn = crop.get_params_dependent_on_data({"shape": (header.height, header.width)}, {})
    left, top, right, bottom = drawn["crop_coords"]
    by = work.reduction(right - left, bottom - top)
    pixels = cv2.imread(path, _AS_STORED_RGB | _REDUCED[by])
    part = pixels[top // by : bottom // by, left // by : right // by]
    return [rest(image=cv2.resize(part, (SIZE, SIZE)))["image"], label]
