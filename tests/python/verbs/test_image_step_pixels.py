"""The pixels that each step gives for fixed parameters, against torchvision v2."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from pictures import MEAN, STD, difference, ours, picture, theirs

PIXELS = picture(45, 67)


def compared(name, *arguments, pixels=PIXELS, **keywords):
    """The difference in grey levels between our step of that name and torchvision's."""
    actual = ours(pixels, getattr(image, name)(*arguments, **keywords))
    return difference(actual, theirs(pixels, getattr(v2, name)(*arguments, **keywords)))


def test_a_vertical_flip_is_exact():
    assert compared("RandomVerticalFlip", p=1).max() == 0


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [3, (2, 5), (1, 0, 7, 4), (-3, 2, 4, -5)], ids=str)
def test_padding_is_exact(padding, mode):
    assert compared("Pad", padding, padding_mode=mode).max() == 0


@pytest.mark.parametrize("fill", [200, (1, 2, 3)], ids=str)
def test_padding_has_its_fill(fill):
    assert compared("Pad", 2, fill).max() == 0


@pytest.mark.parametrize(
    ("change", "amounts"),
    [
        ("brightness", (0, 0.37, 1.6)),
        ("contrast", (0, 0.37, 1.6)),
        ("saturation", (0, 0.37, 1.6)),
        ("hue", (-0.5, -0.13, 0.02, 0.4)),
    ],
)
def test_each_change_of_color_jitter_is_within_one_level(change, amounts):
    noise = np.random.default_rng(0).integers(0, 256, PIXELS.shape, dtype="u1")
    for amount in amounts:
        for pixels in (PIXELS, noise):
            assert compared("ColorJitter", **{change: (amount, amount)}, pixels=pixels).max() <= 1


def test_grey_is_within_one_level():
    assert compared("RandomGrayscale", p=1).max() <= 1


@pytest.mark.parametrize(
    ("kernel_size", "sigma"), [(1, 1), (3, 0.1), (5, 0.8), ((3, 9), 2), (23, 1.3), (23, 9)], ids=str
)
def test_a_blur_is_within_one_level(kernel_size, sigma):
    assert compared("GaussianBlur", kernel_size, sigma).max() <= 1


@pytest.mark.parametrize("threshold", [0, 100.5, 128, 255])
def test_solarizing_is_exact(threshold):
    assert compared("RandomSolarize", threshold, p=1).max() == 0


WARPS = [
    ("RandomRotation", {"degrees": (17, 17)}),
    ("RandomRotation", {"degrees": (-130, -130), "fill": (9, 99, 199)}),
    ("RandomRotation", {"degrees": (33, 33), "expand": True, "fill": 77}),
    ("RandomRotation", {"degrees": (90, 90), "expand": True}),
    ("RandomRotation", {"degrees": (180, 180)}),
    ("RandomRotation", {"degrees": (21, 21), "center": (10, 30)}),
    ("RandomRotation", {"degrees": (21, 21), "center": (10, 30), "expand": True}),
    ("RandomAffine", {"degrees": (17, 17)}),
    ("RandomAffine", {"degrees": 0, "scale": (0.73, 0.73), "fill": 255}),
    ("RandomAffine", {"degrees": 0, "shear": (13, 13)}),
    ("RandomAffine", {"degrees": (-40, -40), "scale": (1.3, 1.3), "shear": (7, 7, -11, -11)}),
    ("RandomAffine", {"degrees": (25, 25), "center": (3, 40), "fill": (9, 99, 199)}),
]


@pytest.mark.parametrize(("name", "arguments"), WARPS, ids=str)
def test_a_nearest_warp_differs_only_in_the_few_pixels_that_are_ties(name, arguments):
    assert compared(name, **arguments).any(axis=1).mean() <= 0.002


@pytest.mark.parametrize(("name", "arguments"), WARPS, ids=str)
def test_a_bilinear_warp_is_within_one_level(name, arguments):
    assert compared(name, **arguments, interpolation="bilinear").max() <= 1


@pytest.mark.parametrize(("name", "arguments"), [WARPS[i] for i in (0, 1, 5, 8, 10, 11)], ids=str)
def test_a_bicubic_warp_is_within_one_level_of_pillows(name, arguments):
    actual = ours(PIXELS, getattr(image, name)(**arguments, interpolation="bicubic"))[0]
    warp = getattr(v2, name)(**arguments, interpolation="bicubic")
    expected = v2.functional.pil_to_tensor(warp(Image.fromarray(PIXELS.transpose(1, 2, 0))))
    assert difference(actual, expected).max() <= 1


def test_a_translation_moves_by_whole_pixels():
    rows, columns = np.indices((21, 31), dtype="u1")
    pixels = np.stack([rows, columns, rows + 1])
    for moved in ours(pixels, image.RandomAffine(0, translate=(0.3, 0.3), fill=7), rows=8):
        shift = [15 - int(moved[1, 10, 15]), 10 - int(moved[0, 10, 15])]
        expected = v2.functional.affine(torch.from_numpy(pixels), 0, shift, 1, [0, 0], fill=7)
        np.testing.assert_array_equal(moved, expected)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "nearest-exact"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ScaleJitter", {"target_size": (40, 90), "scale_range": (0.7, 0.7)}),
        ("ScaleJitter", {"target_size": (200, 50), "scale_range": (1.37, 1.37)}),
        ("RandomShortestSize", {"min_size": 31}),
        ("RandomShortestSize", {"min_size": [60], "max_size": 80}),
    ],
    ids=str,
)
def test_a_random_scale_has_torchvisions_size_and_pixels(name, arguments, mode):
    assert compared(name, **arguments, interpolation=mode).max() <= (mode == "bilinear")


@pytest.mark.parametrize(
    ("before", "value"), [([], 0), ([], (1, 2, 3)), ([image.Normalize(MEAN, STD)], (0, 0.123, -9))]
)
def test_erasing_writes_its_value_into_one_rectangle(before, value):
    pixels = PIXELS.clip(4, None)
    plain = ours(pixels, before)[0]
    step = image.RandomErasing(1, (0.2, 0.2), (0.5, 0.5), value)
    erased = ours(pixels, before, step)[0]
    top, left = np.argwhere((erased != plain).any(axis=0))[0]
    drawn = v2.RandomErasing(1, (0.2, 0.2), (0.5, 0.5), value).make_params([torch.tensor(plain)])
    expected = v2.functional.erase(torch.tensor(plain), **drawn | {"i": top, "j": left})
    np.testing.assert_array_equal(erased, expected)


def test_random_apply_runs_all_of_its_steps_in_order_or_none():
    def steps(module):
        return [module.Pad((3, 0, 0, 1), 9), module.RandomVerticalFlip(1)]

    for p in (0, 1):
        actual = ours(PIXELS, image.RandomApply(steps(image), p))
        np.testing.assert_array_equal(actual, theirs(PIXELS, v2.RandomApply(steps(v2), p)))


@pytest.mark.parametrize("chosen", range(4))
def test_a_choice_is_a_step_a_list_or_a_compose(chosen):
    both = [v2.RandomSolarize(9, p=1), v2.Pad(2)]
    choices = [image.RandomVerticalFlip(1), [image.RandomSolarize(9, 1), v2.Pad(2)]]
    step = image.RandomChoice([*choices, v2.Compose(both[::-1]), []], p=np.eye(4)[chosen])
    expected = [v2.RandomVerticalFlip(1), v2.Compose(both), v2.Compose(both[::-1]), v2.Identity()]
    np.testing.assert_array_equal(ours(PIXELS, step), theirs(PIXELS, expected[chosen]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: image.RandomVerticalFlip(-1), "RandomVerticalFlip"),
        (lambda: image.Pad((1, 2, 3)), "padding takes 1 or 2 or 4"),
        (lambda: image.Pad(1, fill=300), "fill"),
        (lambda: image.Pad(1, fill={"masks": 1}), "'image', 'mask', 'others', not 'masks'"),
        (lambda: image.Pad(1, fill={"mask": 0.5}), "fill of masks must be a whole number"),
        (lambda: image.ColorJitter(-0.1), "brightness"),
        (lambda: image.ColorJitter(hue=0.6), "hue"),
        (lambda: image.RandomGrayscale(2), "RandomGrayscale"),
        (lambda: image.GaussianBlur(4), "kernel_size"),
        (lambda: image.GaussianBlur(3, 0), "sigma"),
        (lambda: image.RandomSolarize(float("nan")), "threshold"),
        (lambda: image.RandomRotation(-5), "degrees"),
        (lambda: image.RandomRotation(5, "nearest-exact"), "interpolation must be one of"),
        (lambda: image.RandomAffine(0, translate=(2, 0)), "translate"),
        (lambda: image.RandomAffine(0, scale=(0, 1)), "scale"),
        (lambda: image.RandAugment(magnitude=31), "magnitude"),
        (lambda: image.TrivialAugmentWide(0), "num_magnitude_bins"),
        (lambda: image.AutoAugment("mnist"), "policy must be one of"),
        (lambda: image.RandomErasing(value="noise"), "'random'"),
        (lambda: image.RandomErasing(scale=(0.5, 2)), "scale"),
        (lambda: image.ScaleJitter((8, 8), (2, 1)), "scale_range"),
        (lambda: image.RandomShortestSize([]), "min_size"),
        (lambda: image.RandomApply([image.Pad(1)], 2), "RandomApply"),
        (lambda: image.RandomApply([image.Normalize(0, 1)]), "put it after the RandomApply"),
        (lambda: image.RandomChoice([]), "RandomChoice"),
        (lambda: image.RandomChoice([[], []], p=[1]), "p takes 2"),
        (lambda: image.RandomChoice([[], []], p=[0, 0]), "RandomChoice"),
        (lambda: [image.Normalize(MEAN, STD), image.ColorJitter(0.1)], "Normalize"),
        (lambda: [image.Normalize(MEAN, STD), image.RandomErasing(), image.Resize(9)], "Eras"),
    ],
)
def test_a_wrong_step_is_named_before_any_image_is_read(make, message):
    dataset = hr.from_numpy({"image": PIXELS[None].copy()})
    with pytest.raises(hr.ArgumentError, match=message):
        dataset.decode_image("image", make())
