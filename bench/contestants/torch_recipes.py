"""PyTorch's DataLoader with torchvision v2 on whole recipes, on tensors or on Pillow's images."""

import functools
from typing import Any, Literal

import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from bench.case import Measurement
from bench.contestants import torchvision_recipes
from bench.contestants.photo_work import MEAN, STD
from bench.contestants.recipe_work import Batches, Recipe, reduction, sustained
from bench.contestants.torch_rows import Load, in_workers
from bench.contestants.torchvision_transform import DECODERS

Backend = Literal["tensor", "pillow"]

# This divides by 255 too, which saves a pass.
_NORMALIZE = v2.Normalize([255 * x for x in MEAN], [255 * x for x in STD], inplace=True)


def data_loader(
    folder: str, recipe: Recipe, seconds: float, backend: Backend, workers: int
) -> Measurement:
    return sustained(batches(folder, recipe, backend, workers), recipe, seconds, workers)


def batches(folder: str, recipe: Recipe, backend: Backend, workers: int) -> Batches:
    decode = DECODERS["torchvision"] if backend == "tensor" else _decode_with_pillow
    steps = torchvision_recipes.views(recipe, [_normalized])
    load: Load
    if recipe == "segmentation":
        *geometry, _ = steps[0]
        load = functools.partial(_load_scene, decode, v2.Compose(geometry))
    elif recipe == "plain" and backend == "pillow":
        crop, *rest = steps[0]
        load = functools.partial(_load_draft, crop, v2.Compose(rest))
    else:
        # The crop is fastest on the decoder's interleaved pixels, and later steps on planes.
        planes = [torch.Tensor.contiguous] if backend == "tensor" else []
        views = [v2.Compose([crop, *planes, *rest]) for crop, *rest in steps]
        load = functools.partial(_load_views, decode, views)
    return in_workers(folder, recipe, load, workers)


def _decode_with_pillow(path: str) -> Image.Image:
    return _rgb(Image.open(path))


def _rgb(picture: Image.Image) -> Image.Image:
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _tensor(pixels: Any) -> Any:
    return v2.functional.pil_to_tensor(pixels) if isinstance(pixels, Image.Image) else pixels


def _normalized(pixels: Any) -> Any:
    return _NORMALIZE(_tensor(pixels).contiguous().float())


def _load_views(decode: Any, views: list[Any], path: str, label: int) -> list[Any]:
    pixels = decode(path)
    return [*(view(pixels) for view in views), label]


def _load_scene(decode: Any, geometry: Any, path: str, mask_path: str) -> list[Any]:
    """Pillow resizes a palette image with nearest sampling, as torchvision does a `Mask`."""
    pixels, mask = decode(path), Image.open(mask_path)
    pixels, mask = geometry(pixels, tv_tensors.Mask(mask) if torch.is_tensor(pixels) else mask)
    return [_normalized(pixels), _tensor(mask).as_subclass(torch.Tensor)[0]]


def _load_draft(crop: Any, rest: Any, path: str, label: int) -> list[Any]:
    """Draws the crop from the header, and then decodes at the smallest scale that suffices."""
    with Image.open(path) as picture:
        drawn = crop.make_params([picture])
        top, left, height, width = (drawn[name] for name in ("top", "left", "height", "width"))
        by = reduction(width, height)
        picture.draft("RGB", (picture.width // by, picture.height // by))
        box = left / by, top / by, (left + width) / by, (top + height) / by
        return [rest(_rgb(picture).resize(crop.size, Image.Resampling.BILINEAR, box)), label]
