"""What `decode_image` says of calls and data that are unlikely to give what was meant."""

import io

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import headrace as hr
from headrace import image

pytestmark = pytest.mark.filterwarnings("error")

CROP = image.RandomCrop(8)


def saved(pixels, kind="PNG", palette=False):
    picture, file = Image.fromarray(pixels), io.BytesIO()
    if palette:
        picture.putpalette([0, 0, 0, 128, 0, 0])
    picture.save(file, kind)
    return file.getvalue()


PHOTO = saved(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
MASK = saved(np.eye(20, 30, dtype=np.uint8), palette=True)
BOXES = [[2.0, 2.0, 9.0, 9.0], [40.0, 3.0, 50.0, 9.0]]


def rows(count=2, **columns):
    table = pa.table({name: [value] * count for name, value in {"image": PHOTO, **columns}.items()})
    return hr.from_arrow(table)


def deep(level):
    return saved(np.full((20, 30), level, np.uint16))


CALLS = {
    "a mask that is not named": (
        lambda **kw: rows(mask=MASK).decode_image("image", CROP, **kw),
        "column 'mask' does not follow",
    ),
    "boxes that are not named": (
        lambda **kw: rows(bbox=BOXES).decode_image("image", CROP, **kw),
        "column 'bbox' does not follow",
    ),
    "a later resize of the image alone": (
        lambda **kw: (
            rows(gt=MASK)
            .decode_image("image", masks="gt")
            .rename({"gt": "truth"})
            .decode_image("image", image.Resize((5, 5)), **kw)
        ),
        "column 'truth' does not follow",
    ),
    "two images with crops of their own": (
        lambda **kw: (
            rows(other=PHOTO).decode_image("image", CROP).decode_image("other", CROP, **kw)
        ),
        "masks=",
    ),
}


@pytest.mark.parametrize(("call", "text"), CALLS.values(), ids=CALLS)
def test_geometry_that_a_column_does_not_follow_warns_unless_that_is_meant(call, text):
    with pytest.warns(UserWarning, match=text):
        call()
    call(paired=[])


def test_columns_that_mark_no_places_need_not_follow():
    others = rows(attention_mask=[1, 1, 0], box_office=3.5, audio=b"RIFF", masked_image=PHOTO)
    assert others.decode_image("image", CROP)[0]["image"].shape == (3, 8, 8)
    pair = rows(small=PHOTO).decode_image("image", CROP, paired="small")
    assert pair.decode_image("small", image.Resize(4))[0]["small"].shape == (3, 4, 4)


def test_a_field_of_the_boxes_struct_that_is_left_out_of_box_labels_warns():
    scenes = rows(objects={"bbox": BOXES, "kind": [1, 2], "id": [7, 8]}, words=[5, 6, 7])
    with pytest.warns(UserWarning, match=r"box_labels=\['objects.id'\]"):
        scenes.decode_image("image", boxes="objects.bbox", box_labels="objects.kind")
    row = scenes.decode_image("image", boxes="objects.bbox", box_labels="objects")[0]
    assert list(row["objects.id"]) == [7]


def test_instance_masks_go_with_their_boxes_unasked():
    masks = np.stack([np.full((20, 30), 1), np.full((20, 30), 2)]).tolist()
    scenes = rows(boxes=BOXES[::-1], masks=masks).cast("masks", "uint8[?, ?, ?]")
    row = scenes.decode_image("image", masks="masks", boxes="boxes")[0]
    assert np.array_equal(row["boxes"], BOXES[:1])
    assert np.array_equal(row["masks"], np.full((1, 20, 30), 2))


def test_boxes_can_change_their_format_and_a_later_call_must_know():
    convert = v2.ConvertBoundingBoxFormat("XYXY")
    corners = rows(boxes=[[2.0, 3.0, 4.0, 5.0]]).decode_image(
        "image", convert, v2.RandomHorizontalFlip(1), boxes="boxes", box_format="xywh"
    )
    assert np.array_equal(corners[0]["boxes"], [[24, 3, 28, 8]])
    with pytest.warns(UserWarning, match="box_format='xyxy'"):
        corners.decode_image("image", boxes="boxes", box_format="xywh")


def test_an_images_fill_becomes_a_class_number_only_with_a_warning():
    with pytest.warns(UserWarning, match="class number 114"):
        rows(mask=MASK).decode_image("image", image.Pad(1, 114), masks="mask")


def test_a_mean_in_grey_levels_warns_unless_the_values_are_levels():
    normalize = v2.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4])
    with pytest.warns(UserWarning, match="divide mean and std by 255"):
        rows().decode_image("image", normalize)
    assert rows().decode_image("image", v2.ToDtype(torch.float32), normalize)[0]["image"].std() > 1


READS = {
    "a palette mask as an image": (lambda: rows(mask=MASK).decode_image("mask"), "palette"),
    "a JPEG mask": (
        lambda: rows(mask=saved(np.eye(20, 30, dtype=np.uint8), "JPEG")).decode_image(
            "image", masks="mask"
        ),
        "JPEG",
    ),
    "a depth map as a paired image": (
        lambda: rows(depth=deep(40000)).decode_image("image", paired="depth"),
        "cut to 8 bits",
    ),
    "16-bit images on two scales": (
        lambda: hr.from_arrow(pa.table({"image": [deep(250), deep(40000)]})).decode_image("image"),
        "scale of another row",
    ),
    "boxes as shares": (
        lambda: rows(boxes=[[0.5, 0.5, 1.0, 0.8]]).decode_image(
            "image", boxes="boxes", box_format="cxcywh"
        ),
        "YOLO",
    ),
}


@pytest.mark.parametrize(("make", "text"), READS.values(), ids=READS)
def test_values_that_change_their_meaning_warn_once(make, text):
    dataset = make()
    with pytest.warns(UserWarning, match=text) as said:
        dataset.repeat(2).head()
    assert len(said) == 1


def test_a_crop_that_a_drawn_size_does_not_fit_is_no_row_to_skip():
    crops = rows(40).decode_image("image", image.ScaleJitter((30, 30), (0.1, 1)), CROP)
    with pytest.raises(hr.ArgumentError, match="pad_if_needed"):
        list(hr.Loader(crops, batch_size=8, on_error="skip"))


def test_the_budget_counts_what_the_steps_make_of_small_files():
    large = rows(64).decode_image("image", image.RandomShortestSize(600), image.Normalize(0, 1))
    with pytest.raises(hr.BudgetError):
        list(hr.Loader(large, batch_size=16, memory="64MiB"))


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [
        ("labels", np.ones((3, 2), int), {}),
        ("each", np.ones((3, 2, 20, 30), bool), {"masks": "each"}),
    ],
)
def test_a_fixed_count_of_items_that_would_stay_behind_warns(name, values, options):
    images, boxes = np.zeros((3, 3, 20, 30), np.uint8), np.array([BOXES] * 3)
    scenes = hr.from_numpy({"image": images, "boxes": boxes, name: values})
    with pytest.warns(UserWarning, match=rf"box_labels=\['{name}'\]"):
        scenes.decode_image("image", boxes="boxes", **options)
    assert (
        len(scenes.decode_image("image", boxes="boxes", box_labels=name, **options)[0][name]) == 1
    )


def test_a_filter_of_randomly_cropped_boxes_warns():
    crops = rows(boxes=BOXES, fold=1).decode_image("image", CROP, boxes="boxes")
    with pytest.warns(UserWarning, match="one random draw"):
        crops.filter(lambda row: len(row["boxes"]) > 0, processes=0)
    assert len(crops.filter(lambda row: row["fold"] == 1, columns="fold", processes=0)) == 2


def test_depth_that_an_earlier_call_has_lost_warns():
    with pytest.warns(UserWarning, match="with 8 bits"):
        rows().decode_image("image").decode_image("image", mode="gray16")


def test_joining_images_of_different_scales_warns():
    narrow, wide = (
        rows().decode_image("image", image.Resize((4, 4)), mode=it) for it in ("gray", "gray16")
    )
    with pytest.warns(UserWarning, match="different scales"):
        hr.concat([narrow, wide])
    assert len(hr.concat([wide, wide])) == 4


def test_only_a_size_that_was_drawn_keeps_a_small_image_from_being_skipped():
    turned = rows().decode_image(
        "image", image.RandomApply([image.RandomRotation(9)]), image.RandomCrop(25)
    )
    with pytest.raises(hr.DataError, match="pad_if_needed"):
        turned[0]
    scaled = rows().decode_image("image", image.ScaleJitter((9, 9), (0.5, 1)))
    with pytest.raises(hr.ArgumentError, match="drew that size"):
        scaled.decode_image("image", image.RandomCrop(25))[0]
