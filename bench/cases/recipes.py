"""Whole vision recipes, from JPEG files to normalised batches."""

from collections.abc import Sequence

from bench.case import AheadOfAll, Arguments, Case, Contestant, Speedup
from bench.cases.photos import photos_for, worker_counts
from bench.contestants import recipe_work as work
from bench.contestants.photo_work import BATCH_ROWS, SIZE
from bench.inputs import Inputs, Photos

_SECONDS, _QUICK_SECONDS = 2.5, 0.1

_DISTORTIONS = (
    "Each has a flip, SimCLR's colour jitter with hue, grey, a blur with a kernel of "
    f"{work.BLUR_KERNEL} and normalisation, and all come from one decode."
)
_NO_ANTIALIASING = "Albumentations resizes without antialiasing, which is less work."
_LINEAR_JITTER = (
    "DALI's jitter is one linear map of the colours, which is less work than a step for each "
    "factor."
)


def rand_augment(inputs: Inputs) -> Case:
    return _against_torchvision(
        inputs,
        "randaugment",
        photos_for(inputs),
        f"Each has a bicubic random resized crop to {SIZE}, a flip, RandAugment({work.OPERATIONS}, "
        f"{work.MAGNITUDE}), colour jitter without hue, normalisation and random erasing. "
        f"{_NO_ANTIALIASING} It has no RandAugment, and draws from its nearest step to each "
        f"operation. {_LINEAR_JITTER}",
        factor=3.5,
    )


def two_views(inputs: Inputs) -> Case:
    return _against_torchvision(
        inputs,
        "two-views",
        photos_for(inputs),
        f"A photo gives two random resized crops of {SIZE}. {_DISTORTIONS} {_NO_ANTIALIASING} "
        f"{_LINEAR_JITTER}",
        factor=5,
    )


def multi_crop(inputs: Inputs) -> Case:
    return _against_torchvision(
        inputs,
        "multi-crop",
        photos_for(inputs),
        f"A photo gives two random resized crops of {SIZE} and eight of 96, with DINO's areas. "
        f"{_DISTORTIONS} {_NO_ANTIALIASING} {_LINEAR_JITTER}",
        factor=6,
    )


def segmentation(inputs: Inputs) -> Case:
    return _against_torchvision(
        inputs,
        "segmentation",
        inputs.scenes(photos_for(inputs)),
        "Each has a palette PNG mask of its size, made from its shades. Both get one random "
        f"resized crop to {work.CROPS['segmentation'][0].size} and one flip; the image is "
        f"normalised, and the mask becomes int64. {_NO_ANTIALIASING} DALI cannot read a palette's "
        "indices, and gets the same masks as grey PNG files.",
        factor=2.5,
    )


def large_photos(inputs: Inputs) -> Case:
    photos = inputs.camera_sized(photos_for(inputs), 20 * BATCH_ROWS)
    given = _arguments(inputs, "plain", photos)
    draft = Contestant("Headrace, draft=True", "headrace_recipes.loader", {**given, "draft": True})
    full = Contestant("Headrace, full decode", "headrace_recipes.loader", given)
    # A batch takes seconds, so only the settings that trials found fastest are run.
    peers = _peers(given, ["pillow"], [inputs.cores])
    return _case(
        photos,
        f"Each has a random resized crop to {SIZE}, a flip and normalisation. Pillow and OpenCV "
        "draw the crop first, and decode at the smallest scale that leaves it no smaller than the "
        "output, as `draft=True` does. DALI has no reduced decode, and decodes the crop at full "
        f"scale. torchvision's own decoder has none either, so the DataLoader uses Pillow. "
        f"{_NO_ANTIALIASING}",
        [draft, full, *peers],
        [Speedup(draft, full, 1.5), AheadOfAll(draft, peers)],
    )


def _against_torchvision(
    inputs: Inputs, recipe: work.Recipe, photos: Photos, steps: str, factor: float
) -> Case:
    given = _arguments(inputs, recipe, photos)
    headrace = Contestant("Headrace", "headrace_recipes.loader", given)
    peers = _peers(given, ["tensor", "pillow"], worker_counts(inputs))
    targets = Speedup(headrace, peers[0], factor), AheadOfAll(headrace, peers)
    return _case(photos, steps, [headrace, *peers], targets)


def _case(
    photos: Photos,
    steps: str,
    contestants: Sequence[Contestant],
    targets: Sequence[Speedup | AheadOfAll],
) -> Case:
    return Case(
        work=f"{photos.describe()}, shuffled, as float32 batches of {BATCH_ROWS}. {steps} Epochs "
        "run together, nothing decoded is kept, and start-up is not timed.",
        unit="photos",
        rows_per_epoch=BATCH_ROWS,
        contestants=contestants,
        targets=targets,
    )


def _arguments(inputs: Inputs, recipe: work.Recipe, photos: Photos) -> Arguments:
    seconds = _QUICK_SECONDS if inputs.quick else _SECONDS
    return {"folder": str(photos.folder), "recipe": recipe, "seconds": seconds}


def _peers(given: Arguments, backends: list[str], counts: list[int]) -> list[Contestant]:
    """The DataLoader with torchvision comes first."""
    settings = [{"backend": backend, "workers": count} for backend in backends for count in counts]
    threads = [{"threads": count} for count in counts]
    workers = [
        {"workers": count, "threads": shared} for shared in (False, True) for count in counts
    ]
    return [
        Contestant("DataLoader, torchvision v2", "torch_recipes.data_loader", given, settings),
        Contestant("DALI on CPU", "dali_recipes.pipeline", given, threads, optional=True),
        Contestant(
            "Albumentations",
            "albumentations_recipes.pipeline",
            given,
            workers,
            optional=True,
        ),
    ]
