"""Grey and 16-bit pixels through the steps."""

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from pictures import cells, difference, encoded, ours, picture, table_of, theirs

GRAY = picture(33, 47)[:1]
DEEP = GRAY.astype("u2") * 256 + picture(33, 47, seed=1)[:1]


def fixed_steps(white):
    """Steps whose draws decide nothing, for pixels whose largest value is `white`."""
    return [
        v2.Resize((20, 60)),
        v2.Resize(20, "nearest"),
        v2.CenterCrop((20, 50)),
        v2.RandomCrop((35, 49), 1, padding_mode="edge"),
        v2.RandomResizedCrop(16, (1, 1), (4, 4)),
        v2.RandomHorizontalFlip(1),
        v2.RandomVerticalFlip(1),
        v2.Pad(2, white * 0.2),
        v2.ColorJitter(brightness=(1.4, 1.4)),
        v2.ColorJitter(contrast=(0.6, 0.6)),
        v2.ColorJitter(saturation=0.5, hue=0.2),
        v2.RandomGrayscale(1),
        v2.GaussianBlur(5, 1.2),
        v2.RandomSolarize(white * 0.5, 1),
        v2.RandomRotation((17, 17), "bilinear", fill=white * 0.2),
        v2.RandomAffine((17, 17), shear=(5, 5), interpolation="bilinear"),
        v2.ScaleJitter((30, 30), (0.9, 0.9)),
        v2.RandomShortestSize(25),
    ]


NAMES = [type(step).__name__ for step in fixed_steps(1)]


@pytest.mark.parametrize("step", fixed_steps(255), ids=NAMES)
def test_grey_pixels_are_within_one_level_of_torchvisions(step):
    (actual,) = cells(table_of(image=[encoded(GRAY[0])]).decode_image("image", step, mode="gray"))[
        "image"
    ]
    assert difference(actual, theirs(GRAY, step)[0]).max() <= 1


@pytest.mark.parametrize(
    ("step", "in_floats"), list(zip(fixed_steps(65535), fixed_steps(1), strict=True)), ids=NAMES
)
def test_16_bit_pixels_keep_their_precision(step, in_floats):
    dataset = table_of(image=[encoded(DEEP[0])]).decode_image("image", step, mode="gray16")
    expected = theirs(DEEP / 65535, in_floats)[0] * 65535
    assert difference(dataset[0]["image"], expected.round().astype("u2")).max() <= 2


@pytest.mark.parametrize(
    "step",
    [
        image.RandAugment(1),
        image.TrivialAugmentWide(interpolation="bilinear"),
        image.RandomChoice([image.RandomErasing(1), image.RandomApply([image.GaussianBlur(3)])]),
    ],
    ids=lambda step: type(step).__name__,
)
def test_random_steps_do_to_each_depth_what_they_do_to_grey_in_three_channels(step):
    expected = ours(GRAY.repeat(3, axis=0), step, rows=100)[:, :1]
    assert difference(ours(GRAY, step, rows=100), expected).max() <= 2
    deep = ours(GRAY.astype("u2") * 257, step, rows=100)
    assert deep.dtype == np.uint16
    assert np.abs(deep / 257 - expected).mean(axis=(1, 2, 3)).max() <= 2


def test_auto_augment_takes_each_depth():
    step = image.AutoAugment()
    deep = ours(GRAY.astype("u2") * 257, step, rows=100)
    assert np.median(np.abs(deep / 257 - ours(GRAY, step, rows=100)).mean(axis=(1, 2, 3))) <= 1


def test_without_a_mode_files_give_rgb_and_arrays_stay_as_they_are():
    assert table_of(image=[encoded(GRAY[0])]).decode_image("image")[0]["image"].shape == (3, 33, 47)
    for pixels in (GRAY, DEEP):
        np.testing.assert_array_equal(ours(pixels)[0], pixels, strict=True)


def test_a_mode_converts_arrays_too():
    colour = picture(9, 9)
    assert difference(ours(colour, mode="gray"), theirs(colour, v2.Grayscale())).max() <= 1
    np.testing.assert_array_equal(ours(GRAY, mode="rgb")[0], GRAY.repeat(3, axis=0))


@pytest.mark.parametrize(("pixels", "mode"), [(GRAY, "gray"), (DEEP, "gray16")], ids=["8", "16"])
def test_grey_images_may_differ_in_size_and_be_decoded_again(pixels, mode):
    dataset = table_of(image=[encoded(pixels[0]), encoded(pixels[0, :9])])
    decoded = dataset.decode_image("image", mode=mode).cache()
    actual = cells(decoded.decode_image("image", image.RandomVerticalFlip(1)))["image"]
    np.testing.assert_equal(actual, [pixels[:, ::-1], pixels[:, 8::-1]])
    assert actual[0].dtype == pixels.dtype


def test_16_bit_pixels_become_floats_by_their_own_range():
    actual = ours(DEEP, image.Normalize(0.5, 0.25))[0]
    np.testing.assert_allclose(actual, (DEEP / 65535 - 0.5) / 0.25, atol=1e-5)
    for scale in (False, True):
        step = v2.ToDtype(torch.float32, scale)
        np.testing.assert_allclose(ours(DEEP, step), theirs(DEEP, step), rtol=1e-6)


def test_16_bit_pixels_are_normalized_alike_for_a_device():
    dataset = hr.from_numpy({"image": DEEP[None]}).decode_image("image", image.Normalize(0.5, 0.25))
    actual = cells(dataset, output="torch", normalize_on_device=True)["image"][0]
    np.testing.assert_array_equal(actual, dataset[0]["image"])


def test_torchvisions_grayscale_is_taken_where_the_mode_has_done_its_work():
    colour = picture(9, 9)
    np.testing.assert_equal(ours(colour, v2.Grayscale(), mode="gray"), ours(colour, mode="gray"))


@pytest.mark.parametrize(
    ("steps", "mode", "message"),
    [
        ([], "L", "mode must be one of 'rgb', 'gray', 'gray16'"),
        (image.Normalize((0, 0, 0), (1, 2, 3)), "gray", "channel"),
        (v2.RGB(), "gray", 'mode="rgb"'),
        (v2.ToDtype(torch.uint8, scale=True), "gray16", "uint16 pixels into uint8"),
    ],
)
def test_what_does_not_fit_the_mode_is_refused(steps, mode, message):
    with pytest.raises(hr.ArgumentError, match=message):
        table_of(image=[encoded(GRAY[0])]).decode_image("image", steps, mode=mode)


@pytest.mark.filterwarnings("ignore:The transform `ToTensor..` is deprecated")
def test_to_tensor_is_refused_for_16_bits_which_torchvision_does_not_scale():
    with pytest.raises(hr.ArgumentError, match="scale=True"):
        ours(DEEP, v2.ToTensor())
