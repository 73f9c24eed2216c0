"""`decode_image` and its six transforms, against Pillow and torchvision."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms
from torchvision.datasets import ImageFolder

import headrace as hr
from headrace import image
from passes import read_all
from sample_files import parquet_dataset, photo, write_idx

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def ours(folder, *steps):
    return read_all(hr.read_images(folder).decode_image("image", *steps))["image"]


def theirs(folder, *steps):
    pipeline = transforms.Compose([*steps, transforms.PILToTensor()])
    return [picture.numpy() for picture, _ in ImageFolder(folder, pipeline)]


def differences(first, second):
    assert [picture.shape for picture in first] == [picture.shape for picture in second]
    return [np.abs(a.astype(float) - b) for a, b in zip(first, second, strict=True)]


def copies(folder, pixels, count):
    return hr.read_idx(write_idx(folder / "copies", np.stack([pixels] * count).astype("u1")))


def test_decoding_alone_gives_pillows_pixels(photo_folder):
    assert max(d.max() for d in differences(ours(photo_folder), theirs(photo_folder))) <= 1


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("L", {"format": "JPEG"}),
        ("CMYK", {"format": "JPEG"}),
        ("RGB", {"format": "JPEG", "progressive": True, "subsampling": "4:2:2"}),
        *((mode, {"format": "PNG"}) for mode in ("1", "L", "LA", "P", "RGBA")),
        ("RGBA", {"format": "WEBP", "lossless": True}),
    ],
    ids=str,
)
def test_the_format_is_chosen_by_content_and_every_mode_becomes_rgb(tmp_path, mode, options):
    (tmp_path / "class").mkdir()
    photo(33, 47).convert(mode).save(tmp_path / "class" / "misnamed.jpg", **options)
    assert differences(ours(tmp_path), theirs(tmp_path))[0].max() <= 1


def test_a_binary_column_of_parquet_is_decoded_too(tmp_path):
    file = io.BytesIO()
    photo(9, 11).save(file, "PNG")
    dataset = parquet_dataset(tmp_path, {"png": [file.getvalue()]}).decode_image("png")
    np.testing.assert_array_equal(read_all(dataset)["png"][0].transpose(1, 2, 0), photo(9, 11))


def test_the_validation_transform_is_within_one_grey_level_of_torchvisions(tmp_path):
    (tmp_path / "class").mkdir()
    for i, size in enumerate([(375, 500), (500, 333), (120, 161), (1100, 1501), (256, 256)]):
        photo(*size, seed=i).save(tmp_path / "class" / f"{i}.jpg", quality=90)
    actual = ours(tmp_path, image.Resize(256), image.CenterCrop(224), image.Normalize(MEAN, STD))
    steps = [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
    pipeline = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
    expected = [picture.numpy() for picture, _ in ImageFolder(tmp_path, pipeline)]
    assert (actual.dtype, actual.shape) == (np.float32, (5, 3, 224, 224))
    for difference in differences(actual, expected):
        assert (difference * np.reshape(STD, (3, 1, 1)) * 255).mean() < 1


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "nearest-exact"])
@pytest.mark.parametrize(
    "arguments", [{"size": 41}, {"size": (200, 23)}, {"size": 60, "max_size": 75}], ids=str
)
def test_resize_is_within_one_grey_level_of_torchvisions(photo_folder, arguments, mode):
    arguments = arguments | {"interpolation": transforms.InterpolationMode(mode)}
    actual = ours(photo_folder, image.Resize(**arguments))
    expected = theirs(photo_folder, transforms.Resize(**arguments))
    assert max(d.mean() for d in differences(actual, expected)) < 1


@pytest.mark.parametrize("size", [1, 32, (33, 64), (101, 130), 201])
def test_center_crop_cuts_and_pads_as_torchvisions_does(photo_folder, size):
    actual = ours(photo_folder, image.CenterCrop(size))
    expected = theirs(photo_folder, transforms.CenterCrop(size))
    assert max(d.max() for d in differences(actual, expected)) <= 1


@pytest.mark.parametrize(
    "arguments",
    [
        {"size": 3},
        {"size": (4, 5), "padding": 1, "fill": 200},
        {"size": 5, "padding": (2, 1), "padding_mode": "edge"},
        {"size": 5, "padding": (1, 2, 0, 1), "padding_mode": "reflect"},
        {"size": 5, "padding": 2, "padding_mode": "symmetric"},
        {"size": 6, "pad_if_needed": True},
    ],
    ids=str,
)
def test_random_crop_draws_the_crops_that_torchvisions_does(tmp_path, arguments):
    pixels = np.arange(1, 21, dtype="u1").reshape(4, 5)
    dataset = copies(tmp_path, pixels, 400).decode_image("image", image.RandomCrop(**arguments))
    torch.manual_seed(0)
    crop = transforms.RandomCrop(**arguments)
    expected = {crop(Image.fromarray(pixels)).tobytes() for _ in range(400)}
    assert {picture.tobytes() for picture in read_all(dataset)["image"]} == expected


@pytest.mark.parametrize(
    ("scale", "ratio"), [((0.08, 1), (3 / 4, 4 / 3)), ((0.5, 0.6), (0.5, 3)), ((1, 1), (4, 5))]
)
def test_random_resized_crop_draws_boxes_as_torchvisions_does(tmp_path, scale, ratio):
    # Each pixel holds its own place, and enlarging keeps those of a box's corners.
    rows, columns = np.indices((24, 32))
    dataset = copies(tmp_path, np.stack([rows, columns, rows]), 3000)
    step = image.RandomResizedCrop(32, scale, ratio, interpolation="nearest-exact")
    places = read_all(dataset.decode_image("image", step))["image"][:, :2].astype(int)
    actual = np.c_[places[:, :, 0, 0], places[:, :, -1, -1] - places[:, :, 0, 0] + 1]
    torch.manual_seed(0)
    draw = transforms.RandomResizedCrop.get_params
    expected = np.array([draw(torch.empty(3, 24, 32), scale, ratio) for _ in range(1000)])
    np.testing.assert_allclose(actual.mean(axis=0), expected.mean(axis=0), atol=0.7)
    np.testing.assert_allclose(actual.std(axis=0), expected.std(axis=0), atol=0.7)


def test_a_crop_of_an_encoded_image_equals_that_of_the_decoded_one(photos):
    steps = (image.RandomResizedCrop(64), image.RandomHorizontalFlip())
    direct = read_all(photos.decode_image("image", *steps))["image"]
    staged = read_all(photos.decode_image("image").decode_image("image", *steps))["image"]
    assert max(d.mean() for d in differences(direct, staged)) < 1


@pytest.mark.parametrize("p", [0, 0.25, 1])
def test_a_share_p_of_images_is_mirrored(tmp_path, p):
    dataset = copies(tmp_path, np.array([[1, 2, 3]]), 2000)
    pictures = read_all(dataset.decode_image("image", image.RandomHorizontalFlip(p)))["image"]
    rows = pictures[:, 0, 0].tolist()
    assert rows.count([3, 2, 1]) + rows.count([1, 2, 3]) == 2000
    assert rows.count([3, 2, 1]) / 2000 == pytest.approx(p, abs=0.04 if 0 < p < 1 else 0)


def test_normalize_equals_to_tensor_then_normalize(photo_folder):
    pixels = torch.from_numpy(ours(photo_folder, image.CenterCrop(80)))
    actual = ours(photo_folder, image.CenterCrop(80), image.Normalize(MEAN, STD))
    np.testing.assert_allclose(actual, transforms.Normalize(MEAN, STD)(pixels / 255), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: image.Resize(0), "Resize"),
        (lambda: image.Resize((1, 2, 3)), "size takes 1 or 2"),
        (lambda: image.Resize(8, "lanczos"), "interpolation must be one of"),
        (lambda: image.RandomCrop(8, padding_mode="wrap"), "padding_mode"),
        (lambda: image.RandomResizedCrop(8, scale=(0.9, 0.1)), "scale"),
        (lambda: image.RandomHorizontalFlip(2), "RandomHorizontalFlip"),
        (lambda: image.Normalize(0, 0), "std"),
        (lambda: transforms.FiveCrop(8), "FiveCrop: it has no native twin"),
    ],
)
def test_a_wrong_transform_is_named_before_any_image_is_read(photos, make, message):
    with pytest.raises(hr.ArgumentError, match=message):
        photos.decode_image("image", make())


def test_a_column_that_holds_no_images_is_named(photos):
    with pytest.raises(hr.ArgumentError, match="'label' is int64"):
        photos.decode_image("label")
