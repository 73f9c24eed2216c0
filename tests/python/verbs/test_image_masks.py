"""Masks and paired images, which follow the geometry of an image."""

import io
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from pictures import MEAN, STD, cells, difference, encoded, picture, table_of
from sample_files import parquet_dataset

PIXELS = picture(31, 43)
MASK = np.random.default_rng(0).integers(1, 21, (31, 43), dtype="u1")
SIZES = [(31, 43), (50, 28), (36, 36), (24, 61)]


def places(height, width):
    """A mask in which each pixel has a number of its own, and an image that holds those too."""
    mask = np.arange(1, height * width + 1, dtype="u2").reshape(height, width)
    return np.stack([mask // 256, mask % 256, mask * 0]).astype("u1"), mask


def numbers(pixels):
    return pixels[0].astype(int) * 256 + pixels[1]


@pytest.fixture
def scenes(tmp_path):
    pairs = [places(*size) for size in SIZES * 6]
    files = {name: [encoded(it[i]) for it in pairs] for i, name in enumerate(["image", "mask"])}
    return parquet_dataset(tmp_path, files | {"twin": files["image"]})


def one(*steps, mask=MASK):
    dataset = hr.from_numpy({"image": PIXELS[None].copy(), "mask": mask[None].copy()})
    return dataset.decode_image("image", *steps, masks="mask")[0]


@pytest.mark.parametrize(
    "step",
    [
        v2.Resize((20, 70), "nearest"),
        v2.Resize(17, "nearest-exact"),
        v2.CenterCrop((20, 50)),
        v2.RandomHorizontalFlip(1),
        v2.RandomVerticalFlip(1),
        v2.Pad((1, 2, 3, -4), 7),
        v2.Pad(3, padding_mode="reflect"),
        v2.Pad(2, {tv_tensors.Image: (1, 2, 3), tv_tensors.Mask: 255}),
        v2.Pad(2, {tv_tensors.Image: 9, "others": 4}),
        v2.Pad(2, {tv_tensors.Mask: 9, "others": 4}),
        v2.Pad(2, {tv_tensors.Image: 9}),
        v2.RandomCrop((35, 47), 2, fill={tv_tensors.Mask: 255, "others": 0}),
        v2.RandomRotation((17, 17), expand=True, fill={tv_tensors.Mask: 255, "others": 0}),
        v2.RandomAffine((17, 17), scale=(0.8, 0.8), interpolation="bilinear", fill=30),
        v2.ColorJitter((0.5, 0.5)),
        v2.GaussianBlur(3, 1),
        v2.RandomSolarize(5, 1),
        v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64}, scale=True),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_mask_becomes_what_torchvision_makes_of_it(step):
    pixels, mask = step(tv_tensors.Image(PIXELS), tv_tensors.Mask(MASK))
    row = one(step)
    assert difference(row["mask"], mask).max() == 0
    assert difference(row["image"], pixels).max() <= 1


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_a_smooth_resize_samples_a_mask_at_the_centres_of_its_pixels(mode):
    expected = v2.functional.resize(torch.from_numpy(MASK[None]), [19, 60], "nearest-exact")[0]
    np.testing.assert_array_equal(one(image.Resize((19, 60), mode))["mask"], expected)


def test_a_fill_may_be_given_by_name_and_a_colour_leaves_masks_at_zero():
    row = one(image.Pad(1, {"image": (1, 2, 3), "mask": -100}), mask=MASK.astype("i8"))
    assert (row["image"][:, 0, 0].tolist(), row["mask"][0, 0]) == ([1, 2, 3], -100)
    for fill in ((1, 2, 3), {"others": (1, 2, 3)}):
        assert one(image.Pad(1, fill))["mask"][0, 0] == 0


def test_a_fill_that_the_mask_cannot_hold_is_refused():
    with pytest.raises(hr.Error, match="-100, which uint8 cannot hold"):
        one(image.Pad(1, {"mask": -100}))


def test_erasing_and_normalizing_leave_a_mask_alone():
    row = one(image.RandomErasing(1), image.Normalize(MEAN, STD), image.RandomErasing(1))
    np.testing.assert_array_equal(row["mask"], MASK, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float32"])
@pytest.mark.parametrize("mask", [MASK, np.stack([MASK, MASK % 2])], ids=["one", "stack"])
def test_an_array_of_masks_keeps_its_dtype_and_its_axes(mask, dtype):
    actual = one(image.RandomHorizontalFlip(1), mask=mask.astype(dtype))["mask"]
    np.testing.assert_array_equal(actual, mask.astype(dtype)[..., ::-1], strict=True)


def test_a_palette_file_gives_its_class_numbers_as_int64():
    palette, file = Image.fromarray(MASK), io.BytesIO()
    palette.putpalette(bytes(range(255, 0, -1)))
    palette.save(file, "PNG")
    dataset = table_of(image=[encoded(PIXELS, "JPEG")] * 2, mask=[file.getvalue(), encoded(MASK)])
    actual = dataset.decode_image("image", image.CenterCrop((29, 41)), masks=["mask"])[:]["mask"]
    np.testing.assert_array_equal(actual, np.int64([MASK[1:-1, 1:-1]] * 2), strict=True)


GEOMETRY = {
    "crops": [
        image.RandomResizedCrop((20, 27), interpolation="nearest-exact"),
        image.RandomHorizontalFlip(),
        image.RandomVerticalFlip(),
    ],
    "scales": [
        image.ScaleJitter((40, 40), (0.5, 2), "nearest"),
        image.RandomCrop(32, pad_if_needed=True),
        image.RandomShortestSize([20, 40], interpolation="nearest-exact"),
    ],
    "warps": [
        image.RandomRotation(40, expand=True),
        image.RandomApply([image.RandomAffine(20, (0.1, 0.1), (0.7, 1.3), 10)]),
        image.RandomChoice([image.Pad(3, padding_mode="symmetric"), image.CenterCrop(30)]),
    ],
}


def assert_aligned(dataset, **options):
    rows = cells(dataset, **options)
    assert len(rows["mask"]) > 10
    for pixels, mask in zip(rows["image"], rows["mask"], strict=True):
        assert mask.any()
        np.testing.assert_array_equal(mask, numbers(pixels))


@pytest.mark.parametrize("name", GEOMETRY)
@pytest.mark.usefixtures("no_warning")
def test_a_mask_stays_on_its_pixels_under_random_geometry(scenes, name):
    assert_aligned(scenes.decode_image("image", GEOMETRY[name], masks="mask"), shuffle=True)


def test_a_mask_stays_on_its_pixels_through_a_cache_a_map_and_a_pickle(scenes):
    decoded = scenes.select(["image", "mask"]).decode_image("image", masks="mask")
    mapped = decoded.map(lambda row: row | {"mask": row["mask"].astype("i4")}, processes=0)
    for source in (decoded.cache(), mapped, pickle.loads(pickle.dumps(decoded))):
        assert_aligned(source.decode_image("image", GEOMETRY["warps"], masks="mask"))
    moved = scenes.decode_image("image", GEOMETRY["scales"], masks="mask")
    assert_aligned(pickle.loads(pickle.dumps(moved)))


def test_a_mask_changes_no_draw_and_needs_no_image_in_the_batch(scenes):
    moved = scenes.decode_image("image", GEOMETRY["crops"], masks="mask")
    alone = scenes.decode_image("image", GEOMETRY["crops"])
    np.testing.assert_equal(cells(moved)["image"], cells(alone)["image"])
    np.testing.assert_equal(cells(moved.select("mask"))["mask"], cells(moved)["mask"])


@pytest.mark.parametrize(
    "step", [image.RandAugment(1, 20), image.TrivialAugmentWide()], ids=["rand", "trivial"]
)
def test_a_mask_follows_the_warps_of_a_policy(step):
    # No operation on colours changes a picture of pure black and white much, apart from solarizing.
    mask = np.kron(np.random.default_rng(0).integers(0, 2, (6, 8), "u1"), np.ones((8, 8), "u1"))
    dataset = hr.from_numpy({"image": np.stack([mask * 255] * 3)[None], "mask": mask[None]})
    rows = cells(dataset.repeat(150).decode_image("image", step, masks="mask"))
    moved = [i for i, it in enumerate(rows["mask"]) if (it != mask).any()]
    assert 30 < len(moved) < 80
    for i in moved:
        np.testing.assert_array_equal(rows["image"][i][0], rows["mask"][i] * 255)


def test_a_paired_image_gets_every_step_with_the_same_draws(scenes):
    colours = [image.ColorJitter(0.4, 0.4, 0.4, 0.1), image.GaussianBlur(3), image.RandAugment()]
    last = [image.Normalize(MEAN, STD), image.RandomErasing(value="random")]
    steps = [image.RandomRotation(20, "bilinear"), image.RandomResizedCrop(16), *colours, *last]
    rows = cells(scenes.decode_image("image", steps, paired="twin"))
    np.testing.assert_array_equal(rows["twin"], rows["image"])
    assert len({it.tobytes() for it in rows["twin"]}) == len(scenes)


def test_a_paired_image_becomes_what_a_second_image_does_in_torchvision():
    other = picture(31, 43, seed=1) // 2
    steps = [v2.Resize(20), v2.ColorJitter(contrast=(0.5, 0.5)), v2.ToDtype(torch.float16)]
    dataset = table_of(image=[encoded(PIXELS)], noisy=[encoded(other)])
    row = dataset.decode_image("image", steps, paired=["noisy"])[0]
    expected = v2.Compose(steps)(tv_tensors.Image(PIXELS), tv_tensors.Image(other))
    assert difference([row["image"], row["noisy"]], torch.stack(expected)).max() <= 1


@pytest.mark.parametrize("option", ["masks", "paired"])
@pytest.mark.parametrize("bad", [encoded(MASK[1:]), encoded(MASK)[:200]], ids=["size", "cut"])
@pytest.mark.filterwarnings("ignore:skipped row 1")
def test_a_follower_that_is_damaged_or_of_another_size_makes_its_row_bad(option, bad):
    dataset = table_of(image=[encoded(PIXELS)] * 3, other=[encoded(MASK), bad, encoded(MASK)])
    dataset = dataset.decode_image("image", image.RandomCrop(8), **{option: "other"})
    with pytest.raises(hr.DataError, match="other"):
        cells(dataset)
    with hr.Loader(dataset, batch_size=3, on_error="skip") as loader:
        (batch,) = loader
    assert (batch.ids.tolist(), len(batch["image"]), len(batch["other"])) == ([0, 2], 2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": "missing"}, "'missing'"),
        ({"masks": "image"}, "'image'"),
        ({"masks": "mask", "paired": "mask"}, "'mask'"),
        ({"masks": 3}, "masks must be a name or a list"),
    ],
)
def test_a_wrong_column_is_named(scenes, options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        scenes.decode_image("image", **options)


def test_two_columns_with_random_geometry_of_their_own_warn(scenes):
    crop = image.RandomCrop(8)
    with pytest.warns(UserWarning, match="masks="):
        cells(scenes.decode_image("image", crop).decode_image("mask", crop, mode="gray16"))


@pytest.mark.usefixtures("no_warning")
def test_fixed_geometry_random_colours_and_a_second_pass_do_not_warn(scenes):
    fixed = [image.CenterCrop(8), image.ColorJitter(0.4)]
    cells(scenes.decode_image("image", fixed).decode_image("twin", fixed))
    flip = image.RandomHorizontalFlip()
    cells(scenes.decode_image("image", flip).decode_image("image", flip))
    cells(
        scenes.decode_image("image", flip, paired="twin").decode_image("image", flip, paired="twin")
    )
