"""Several views of an image from one decode."""

import pickle

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from passes import read_all
from pictures import MEAN, STD, cells, copies, picture

NORMALIZE = image.Normalize(MEAN, STD)
RANDOM = [image.RandomResizedCrop(16), image.ColorJitter(0.4, 0.4), image.GaussianBlur(3)]


@pytest.fixture
def three(photos):
    small = [image.RandomResizedCrop(8), NORMALIZE]
    return photos.decode_image("image", views={"a": [*RANDOM, NORMALIZE], "b": RANDOM, "c": small})


def test_views_take_the_place_of_the_image(three):
    assert {name: str(field) for name, field in three.schema.items()} == {
        "a": "float32[3, 16, 16]",
        "b": "uint8[3, 16, 16]",
        "c": "float32[3, 8, 8]",
        "label": "int64",
    }


def test_each_view_equals_a_decode_of_its_own(photos):
    views = {
        "whole": [],
        "step": image.CenterCrop(20),
        "tuple": (image.Resize((9, 30)), image.RandomSolarize(99, 1), NORMALIZE),
        "compose": v2.Compose([v2.Resize(12), v2.ToDtype(torch.float16, scale=True)]),
    }
    actual = cells(photos.decode_image("image", views=views))
    for name, steps in views.items():
        np.testing.assert_equal(actual[name], cells(photos.decode_image("image", steps))["image"])


def test_a_random_view_is_the_same_with_and_without_others(photos, three):
    alone = read_all(photos.decode_image("image", views={"b": RANDOM}))["b"]
    np.testing.assert_array_equal(read_all(three)["b"], alone)


@pytest.mark.usefixtures("no_warning")
def test_views_with_the_same_steps_draw_independently():
    flip = image.RandomHorizontalFlip()
    dataset = copies(np.array([[[0, 1]]], "u1"), 2000)
    views = read_all(dataset.decode_image("image", flip, views={"a": flip, "b": flip, "c": []}))
    a, b, c = (views[name][:, 0, 0, 0] for name in "abc")
    np.testing.assert_allclose(np.bincount(a + 2 * b + 4 * c) / 2000, [1 / 8] * 8, atol=0.03)


def test_positional_steps_come_first_and_draw_once_for_all_views(photos):
    views = {"a": [], "b": image.RandomVerticalFlip(1)}
    actual = read_all(photos.decode_image("image", RANDOM[:2], views=views))
    np.testing.assert_array_equal(actual["a"][:, :, ::-1], actual["b"])


def test_a_conversion_among_the_positional_steps_holds_for_each_view():
    pixels = picture(8, 8)
    floats = v2.ToDtype(torch.float32, scale=True)
    views = {"a": floats, "b": v2.Normalize(MEAN, STD)}
    row = copies(pixels).decode_image("image", floats, views=views)[0]
    np.testing.assert_allclose(row["a"], pixels / 255, atol=1e-6)
    np.testing.assert_allclose(row["b"], views["b"](torch.tensor(pixels / 255)), atol=1e-5)


def test_selecting_or_casting_one_view_changes_no_other(three):
    expected = read_all(three)
    np.testing.assert_array_equal(read_all(three.select("c"))["c"], expected["c"])
    halved = expected | {"a": expected["a"].astype("f2")}
    np.testing.assert_equal(read_all(three.cast("a", "float16")), halved)


def test_views_survive_a_pickle(three):
    np.testing.assert_equal(read_all(pickle.loads(pickle.dumps(three))), read_all(three))


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("on_device", [False, True])
def test_the_layout_and_the_place_of_normalizing_change_no_value(three, channels_last, on_device):
    expected = read_all(three)
    options = {"channels_last": channels_last, "normalize_on_device": on_device}
    with hr.Loader(three, batch_size=17, output="torch", **options) as loader:
        (batch,) = loader
    for name in "abc":
        assert batch[name].is_contiguous(memory_format=torch.channels_last) == channels_last
        np.testing.assert_array_equal(batch[name], expected[name], strict=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": {}}, "views must be a dict"),
        ({"views": [RANDOM, RANDOM]}, "views must be a dict"),
        ({"views": {0: RANDOM}}, "each key of views"),
        ({"views": {"label": RANDOM}}, "'label'"),
        ({"views": {"a": RANDOM}, "masks": "other"}, "views"),
        ({"views": {"a": RANDOM}, "paired": "other"}, "views"),
    ],
)
def test_wrong_views_are_refused(options, message):
    pixels = np.zeros((1, 3, 4, 4), "u1")
    dataset = hr.from_numpy({"image": pixels, "other": pixels, "label": np.zeros(1)})
    with pytest.raises(hr.ArgumentError, match=message):
        dataset.decode_image("image", **options)
