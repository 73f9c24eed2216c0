"""The distribution of each step's draws, against torchvision v2, and what they depend on."""

import math
import random

import numpy as np
import pytest
from torchvision.transforms import v2

from headrace import image
from pictures import MEAN, STD, cells, copies, ours, picture, theirs

PHOTO = picture(12, 16)
COLOURS = np.array([[[90, 140]], [[60, 100]], [[40, 130]]], "u1")
BRIGHT = np.array([[[250, 20, 200]], [[200, 60, 30]], [[140, 10, 240]]], "u1")
DOT = np.pad(np.full((1, 1, 1), 255, "u1"), ((0, 0), (3, 3), (3, 3)))
RAMPS = (np.indices((17, 25)) * 10).astype("u1")[[0, 1, 0]]
WHITE = np.full((1, 18, 26), 255, "u1")


def values(pixels):
    return pixels.ravel()


def size(pixels):
    return pixels.shape[1:]


def look(pixels):
    """A few numbers that most operations change."""
    steps = np.abs(np.diff(pixels.astype(int)))
    return pixels.mean(), pixels.std(), steps.mean(), (pixels == 0).mean(), *pixels[0, 3, 3::9]


def warp(pixels):
    """Where the centre came from, and the matrix around it, from the places that RAMPS hold."""
    at = pixels[:2].astype(int)
    return *at[:, 8, 12], *(at[:, 8, 15] - at[:, 8, 9]), *(at[:, 11, 12] - at[:, 5, 12])


def rectangle(pixels):
    rows, columns = np.nonzero(pixels[0] == 0)
    if not rows.size:
        return -1, -1, 0, 0, 0
    height, width = np.ptp(rows) + 1, np.ptp(columns) + 1
    return rows.min(), columns.min(), height, width, height / width


def affine(module, translate=(0.1, 0.2), scale=(0.8, 1.3), shear=(-20, 5, 0, 15)):
    return module.RandomAffine((-5, 10), translate, scale, shear, "bilinear")


def pads(module):
    return [module.Pad((1, 0)), module.Pad((0, 1)), module.Pad(2)]


# Each case has pixels, a statistic, a step of either library, and a slightly wrong step.
CASES = {
    "RandomVerticalFlip": (
        PHOTO,
        look,
        lambda it: it.RandomVerticalFlip(0.3),
        image.RandomVerticalFlip(0.45),
    ),
    "brightness": (COLOURS, values, lambda it: it.ColorJitter(0.4), image.ColorJitter(0.55)),
    "contrast": (COLOURS, values, lambda it: it.ColorJitter(0, 1.5), image.ColorJitter(0, 1)),
    "saturation": (
        COLOURS,
        values,
        lambda it: it.ColorJitter(saturation=(0.2, 1.5)),
        image.ColorJitter(saturation=(0.45, 1.5)),
    ),
    "hue": (COLOURS, values, lambda it: it.ColorJitter(hue=0.1), image.ColorJitter(hue=0.14)),
    "the order of ColorJitter": (
        BRIGHT,
        values,
        lambda it: it.ColorJitter((1.8, 1.8), (0.5, 0.5), (1.9, 1.9), (0.2, 0.2)),
        [
            image.ColorJitter((1.8, 1.8)),
            image.ColorJitter(0, (0.5, 0.5), (1.9, 1.9), (0.2, 0.2)),
        ],
    ),
    "RandomGrayscale": (
        COLOURS,
        values,
        lambda it: it.RandomGrayscale(),
        image.RandomGrayscale(0.25),
    ),
    "GaussianBlur": (DOT, values, lambda it: it.GaussianBlur(5), image.GaussianBlur(5, (0.4, 2))),
    "RandomSolarize": (
        COLOURS,
        values,
        lambda it: it.RandomSolarize(80),
        image.RandomSolarize(80, 0.35),
    ),
    "RandomRotation": (
        RAMPS,
        warp,
        lambda it: it.RandomRotation((-20, 50), "bilinear"),
        image.RandomRotation((-20, 35), "bilinear"),
    ),
    "the translation of RandomAffine": (RAMPS, warp, affine, affine(image, translate=(0.2, 0.1))),
    "the scale of RandomAffine": (RAMPS, warp, affine, affine(image, scale=(0.9, 1.3))),
    "the shear of RandomAffine": (RAMPS, warp, affine, affine(image, shear=(-20, 5))),
    "RandAugment": (PHOTO, look, lambda it: it.RandAugment(), image.RandAugment(3)),
    "TrivialAugmentWide": (PHOTO, look, lambda it: it.TrivialAugmentWide(), image.RandAugment(1)),
    "AutoAugment": (PHOTO, look, lambda it: it.AutoAugment(), image.AutoAugment("cifar10")),
    "RandomErasing": (
        WHITE,
        rectangle,
        lambda it: it.RandomErasing(0.9),
        image.RandomErasing(0.9, ratio=(0.6, 3.3)),
    ),
    "RandomErasing that seldom fits": (
        WHITE,
        rectangle,
        lambda it: it.RandomErasing(1, (0.6, 1), (0.6, 3)),
        image.RandomErasing(1, (0.5, 1), (0.6, 3)),
    ),
    "RandomApply": (
        COLOURS,
        size,
        lambda it: it.RandomApply([it.Pad(1), it.RandomApply([it.Pad(1)])], 0.7),
        image.RandomApply([image.Pad(2)], 0.7),
    ),
    "RandomChoice": (
        COLOURS,
        size,
        lambda it: it.RandomChoice(pads(it)),
        image.RandomChoice(pads(image), [2, 1, 1]),
    ),
    "RandomChoice with weights": (
        COLOURS,
        size,
        lambda it: it.RandomChoice(pads(it), [1, 5, 2]),
        image.RandomChoice(pads(image), [2, 5, 1]),
    ),
    "ScaleJitter": (
        PHOTO,
        size,
        lambda it: it.ScaleJitter((20, 30)),
        image.ScaleJitter((30, 20)),
    ),
    "RandomShortestSize": (
        PHOTO,
        size,
        lambda it: it.RandomShortestSize([5, 9, 9, 9, 20], 22),
        image.RandomShortestSize([5, 9, 20], 22),
    ),
}

OUR_ROWS, THEIR_ROWS = 1500, 700

# Kolmogorov and Smirnov's bound, which two samples of one distribution pass once in 1,000 times.
BOUND = math.sqrt(math.log(2 / 0.001) / 2 * (1 / OUR_ROWS + 1 / THEIR_ROWS))


def distance(first, second):
    """The largest gap between two samples' distribution functions, in any of their columns."""

    def gap(a, b):
        points = np.r_[a, b]
        shares = [np.searchsorted(np.sort(it), points, "right") / len(it) for it in (a, b)]
        return np.abs(shares[0] - shares[1]).max()

    return max(map(gap, np.transpose(first), np.transpose(second)))


@pytest.mark.parametrize("name", CASES)
def test_a_step_draws_as_torchvisions_does_and_a_slightly_wrong_one_does_not(name):
    pixels, statistic, make, wrong = CASES[name]
    expected = [statistic(it) for it in theirs(pixels, make(v2), THEIR_ROWS)]
    right, other = (
        distance([statistic(it) for it in ours(pixels, step, rows=OUR_ROWS)], expected)
        for step in (make(image), wrong)
    )
    assert right < BOUND < other


def test_erasing_with_noise_draws_a_standard_normal_for_each_value():
    step = image.RandomErasing(1, (0.3, 0.3), (1, 1), "random")
    erased = ours(np.full((3, 20, 20), 255, "u1"), image.Normalize(0, 0.01), step, rows=5)
    noise = erased[erased < 50]
    normal = [random.Random(i).gauss(0, 1) for i in range(THEIR_ROWS)]
    assert noise.size == 5 * 3 * 11 * 11
    assert len(np.unique(noise)) > noise.size / 2
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.1
    assert distance(noise[:, None], np.c_[normal]) < BOUND


def test_equal_steps_in_one_list_draw_independently():
    maybe = image.RandomApply([image.Pad((1, 0, 0, 0))])
    widths = [it.shape[2] - 2 for it in ours(COLOURS, maybe, maybe, maybe, rows=2000)]
    np.testing.assert_allclose(np.bincount(widths) / 2000, np.array([1, 3, 3, 1]) / 8, atol=0.04)


EVERY_STEP = [
    image.ScaleJitter((40, 40), (0.8, 1.5)),
    image.RandomShortestSize([20, 30]),
    image.RandomChoice([image.RandomRotation(30), image.RandomAffine(9, (0.1, 0.1)), image.Pad(2)]),
    image.RandomResizedCrop(16),
    image.RandomVerticalFlip(),
    image.RandomApply([image.ColorJitter(0.4, 0.4, 0.4, 0.1), image.GaussianBlur(3)], 0.8),
    image.RandomGrayscale(),
    image.RandomSolarize(128),
    image.RandAugment(),
    image.TrivialAugmentWide(),
    image.AutoAugment(),
    image.Normalize(MEAN, STD),
    image.RandomErasing(value="random"),
]


def test_draws_depend_on_the_seed_and_not_on_threads_or_the_batch_size():
    dataset = copies(picture(30, 40), 40).decode_image("image", EVERY_STEP)
    first = cells(dataset, batch_size=40, threads=1)["image"]
    np.testing.assert_array_equal(cells(dataset, batch_size=3, threads=4)["image"], first)
    np.testing.assert_array_equal(dataset[17]["image"], first[17])
    other = cells(dataset, seed=1)["image"]
    assert not any(map(np.array_equal, first, other))
