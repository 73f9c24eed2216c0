"""The recipes as torchvision's transforms, which both Headrace and the DataLoader take."""

from collections.abc import Sequence
from typing import Any

from torchvision.transforms import InterpolationMode, v2

from bench.contestants import recipe_work as work
from bench.contestants.photo_work import RATIO


def views(recipe: work.Recipe, normalize: Sequence[Any]) -> list[list[Any]]:
    """The steps of each view, which begin with its crop. `normalize` makes uint8 into float32."""
    mode = InterpolationMode.BICUBIC if recipe == "randaugment" else InterpolationMode.BILINEAR
    match recipe:
        case "randaugment":
            rest = [
                v2.RandAugment(work.OPERATIONS, work.MAGNITUDE),
                v2.ColorJitter(work.JITTER, work.JITTER, work.JITTER),
                *normalize,
                v2.RandomErasing(work.ERASING_P, inplace=True),
            ]
        case "two-views" | "multi-crop":
            jitter = v2.ColorJitter(*3 * [work.VIEW_JITTER], work.VIEW_HUE)
            rest = [
                v2.RandomApply([jitter], work.VIEW_JITTER_P),
                v2.RandomGrayscale(work.GREY_P),
                v2.RandomApply([v2.GaussianBlur(work.BLUR_KERNEL, work.BLUR_SIGMA)], work.BLUR_P),
                *normalize,
            ]
        case _:
            rest = [*normalize]
    return [
        [v2.RandomResizedCrop(size, scale, RATIO, mode), v2.RandomHorizontalFlip(), *rest]
        for size, scale in work.CROPS[recipe]
    ]
