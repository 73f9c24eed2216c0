"""RandAugment, TrivialAugmentWide and AutoAugment, against all that torchvision's can give."""

import itertools

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

from headrace import image
from pictures import ours, picture

# The range is narrowed, so that stretching the contrast has an effect.
PIXELS = (picture(17, 23) * 0.8 + 20).astype("u1")


def variants(step, name, bins, level):
    """Each way in which torchvision runs an operation at one level, and its probability."""
    magnitudes, signed = step._AUGMENTATION_SPACE[name]
    magnitudes = magnitudes(bins, *PIXELS.shape[1:])
    magnitude = 0.0 if magnitudes is None else float(magnitudes[level])
    if name.startswith("Translate"):
        # The middle of linspace(0, 32, 31) is 16 on some CPUs, and on others is cut off to 15.
        magnitude += 1e-5
    elif name == "Solarize":
        # A threshold that is 51 by the definition, and in v1, comes out as 51.000005 in v2.
        magnitude -= 1e-7
    signs = (1, -1) if signed else (1,)
    return [([(name, sign * magnitude)], 1 / len(signs)) for sign in signs]


def one_of(choices):
    choices = list(choices)
    return [(operations, p / len(choices)) for choice in choices for operations, p in choice]


def in_turn(choices):
    return [
        ([it for operations, _ in path for it in operations], np.prod([p for _, p in path]))
        for path in itertools.product(*choices)
    ]


def possibilities(step):
    """Every list of operations that `step` can draw, and its probability."""
    names = step._AUGMENTATION_SPACE
    if isinstance(step, v2.RandAugment):
        one = one_of(variants(step, it, step.num_magnitude_bins, step.magnitude) for it in names)
        return in_turn([one] * step.num_ops)
    if isinstance(step, v2.TrivialAugmentWide):
        bins = step.num_magnitude_bins
        return one_of(variants(step, it, bins, level) for it in names for level in range(bins))

    def maybe(name, chance, level):
        return [([], 1 - chance), *((it, p * chance) for it, p in variants(step, name, 10, level))]

    return one_of(in_turn(maybe(*it) for it in pair) for pair in step._policies)


def outputs(step):
    """The distinct pictures that `step` can give, as rows, and the probability of each."""
    chances = {}
    for operations, p in possibilities(step):
        pixels = torch.from_numpy(PIXELS)
        for name, magnitude in operations:
            pixels = step._apply_image_or_video_transform(
                pixels, name, magnitude, step.interpolation, step._fill
            )
        if p > 0:
            key = pixels.numpy().tobytes()
            chances[key] = chances.get(key, 0) + p
    return np.array([np.frombuffer(it, "u1") for it in chances], float), np.array(
        [*chances.values()]
    )


# Nearest sampling has ties at 30 degrees and at some of AutoAugment's shears, which rounding errors
# decide. Those cases are bilinear here.
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandAugment", {"num_ops": 1}),
        ("RandAugment", {"num_ops": 1, "magnitude": 29, "fill": (9, 99, 199)}),
        ("RandAugment", {"num_ops": 1, "magnitude": 4, "num_magnitude_bins": 10}),
        ("RandAugment", {"num_ops": 1, "interpolation": "bilinear"}),
        ("RandAugment", {"num_ops": 1, "interpolation": "bilinear", "fill": 128, "magnitude": 30}),
        ("RandAugment", {}),
        ("TrivialAugmentWide", {}),
        ("TrivialAugmentWide", {"num_magnitude_bins": 5, "interpolation": "bilinear", "fill": 99}),
        *(
            ("AutoAugment", {"policy": it, "interpolation": "bilinear"})
            for it in v2.AutoAugmentPolicy
        ),
    ],
    ids=str,
)
def test_a_policy_gives_torchvisions_pictures_as_often_as_torchvision_does(name, arguments):
    possible, chances = outputs(getattr(v2, name)(**arguments))
    rows = 3000
    drawn = ours(PIXELS, getattr(image, name)(**arguments), rows=rows)
    counts = {}
    for pixels in drawn:
        counts[pixels.tobytes()] = counts.get(pixels.tobytes(), 0) + 1
    actual = np.array([np.frombuffer(it, "u1") for it in counts], float)
    nearest = ((possible**2).sum(axis=1) - 2 * actual @ possible.T).argmin(axis=1)
    errors = np.abs(actual - possible[nearest])
    if name == "TrivialAugmentWide" or arguments.get("num_ops") == 1:
        assert errors.max() <= 1
    else:
        # A second operation, such as equalizing, can widen the first one's error of one level.
        assert errors.mean(axis=1).max() <= 0.5

    # Pearson's statistic stays within four standard deviations of its mean.
    found = np.bincount(nearest, list(counts.values()), len(possible))
    freedom = len(possible) - 1
    pearson = ((found - rows * chances) ** 2 / (rows * chances)).sum()
    assert pearson < freedom + 4 * np.sqrt(2 * freedom)


def test_no_operations_leave_the_image_as_it_is():
    np.testing.assert_array_equal(ours(PIXELS, image.RandAugment(0))[0], PIXELS)
