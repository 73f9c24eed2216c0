"""Boxes, which follow the geometry of an image, and their labels."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from pictures import cells, encoded, picture, table_of
from sample_files import parquet_dataset

PIXELS = picture(40, 60)
FILE = encoded(PIXELS)
BOXES = [[2, 3, 10, 12], [20, 10, 45, 30], [50, 30, 60, 40]]

CROP = image.CenterCrop((20, 30))
"""Of BOXES, it keeps only the second."""
KEPT = [[5, 0, 30, 20]]


def boxes_of(dataset, *steps, **options):
    rows = cells(dataset.decode_image("image", *steps, boxes="boxes", **options))
    return [it.tolist() for it in rows["boxes"]]


@pytest.mark.parametrize(
    "steps",
    [
        [v2.Resize((25, 100))],
        [v2.CenterCrop((30, 44))],
        [v2.CenterCrop(70)],
        [v2.RandomHorizontalFlip(1), v2.RandomVerticalFlip(1)],
        [v2.Pad((1, 2, -12, 4))],
        [v2.CenterCrop((30, 44)), v2.Pad(9), v2.ClampBoundingBoxes()],
        [v2.RandomRotation((25, 25))],
        [v2.RandomRotation((-90, -90), expand=True)],
        [v2.RandomAffine((10, 10), scale=(1.2, 1.2), shear=(5, 5, -8, -8), center=(20, 10))],
        [v2.ScaleJitter((50, 50), (0.7, 0.7)), v2.RandomShortestSize(33), v2.ColorJitter(0.4)],
        [v2.Resize(20), v2.SanitizeBoundingBoxes(min_size=4.5, labels_getter=None)],
        [v2.SanitizeBoundingBoxes(min_area=101, labels_getter=None), v2.Resize(80)],
    ],
    ids=lambda steps: "-".join(type(it).__name__ for it in steps),
)
def test_boxes_become_what_torchvision_makes_of_them(steps):
    transform = v2.Compose([*steps, v2.SanitizeBoundingBoxes(labels_getter=None)])
    corners = tv_tensors.BoundingBoxes(np.float32(BOXES), format="XYXY", canvas_size=(40, 60))
    for box_format in ("xyxy", "XYWH", tv_tensors.BoundingBoxFormat.CXCYWH):
        given = v2.ConvertBoundingBoxFormat(box_format)(corners)
        _, expected = transform(tv_tensors.Image(PIXELS), given)
        dataset = table_of(image=[FILE], boxes=[given.tolist()])
        (actual,) = boxes_of(dataset, steps, box_format=box_format)
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_an_expanded_rotation_keeps_a_box_in_the_centre_where_torchvision_keeps_the_pixels():
    # torchvision rounds the canvas up around the pixels, and does not move its boxes with them.
    step = v2.RandomRotation((-70, -70), expand=True)
    box = tv_tensors.BoundingBoxes([[20.0, 15, 40, 25]], format="XYXY", canvas_size=(40, 60))
    pixels, expected = step(tv_tensors.Image(PIXELS), box)
    ((actual,),) = np.array(boxes_of(table_of(image=[FILE], boxes=[box.tolist()]), step))
    np.testing.assert_allclose(actual[:2] + actual[2:], pixels.shape[1:][::-1], atol=1e-3)
    np.testing.assert_allclose(actual, expected[0], atol=1)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([BOXES]),
        pa.array([BOXES], pa.list_(pa.list_(pa.float32(), 4))),
        pa.array([BOXES], pa.list_(pa.list_(pa.float64(), 4), 3)),
        pa.array([np.ravel(BOXES)]),
        pa.array([BOXES[1]], pa.list_(pa.int32(), 4)),
    ],
    ids=lambda column: str(column.type),
)
def test_every_layout_of_boxes_becomes_a_ragged_of_float32(tmp_path, column):
    dataset = parquet_dataset(tmp_path, {"image": [FILE], "boxes": column})
    boxes = dataset.decode_image("image", CROP, boxes="boxes")[:]["boxes"]
    assert isinstance(boxes, hr.Ragged)
    np.testing.assert_array_equal(boxes.values, np.float32(KEPT), strict=True)


@pytest.fixture
def annotated():
    return table_of(
        image=[FILE] * 3,
        boxes=[BOXES, [], BOXES[:1]],
        category=[[7, 8, 9], [], [7]],
        name=[["ant", "bee", "cat"], [], ["ant"]],
    )


def assert_only_the_bee_is_left(dataset, labels=("category", "name")):
    rows = cells(dataset.decode_image("image", CROP, boxes="boxes", box_labels=labels))
    assert [it.shape for it in rows["boxes"]] == [(1, 4), (0, 4), (0, 4)]
    assert rows["boxes"][0].tolist() == KEPT
    assert [list(it) for it in rows["category"]] == [[8], [], []]
    assert [list(it) for it in rows["name"]] == [["bee"], [], []]


@pytest.mark.usefixtures("no_warning")
def test_an_empty_box_goes_with_its_labels(annotated):
    assert_only_the_bee_is_left(annotated)


def test_boxes_pass_through_a_cache_a_map_and_a_pickle(annotated):
    decoded = annotated.decode_image("image", boxes="boxes", box_labels=["category", "name"])
    assert_only_the_bee_is_left(decoded.cache())
    assert_only_the_bee_is_left(decoded.map(lambda row: row, processes=0))
    assert_only_the_bee_is_left(pickle.loads(pickle.dumps(decoded)))


def test_boxes_and_labels_may_come_from_json(tmp_path):
    (tmp_path / "a.png").write_bytes(FILE)
    rows = [
        {"boxes": BOXES, "category": [7, 8, 9], "name": ["ant", "bee", "cat"]},
        {"boxes": [], "category": [], "name": []},
        {"boxes": BOXES[:1], "category": [7], "name": ["ant"]},
    ]
    lines = [json.dumps({"image": str(tmp_path / "a.png"), **row}) for row in rows]
    (tmp_path / "rows.jsonl").write_text("\n".join(lines))
    assert_only_the_bee_is_left(hr.read_json(tmp_path / "rows.jsonl").load_files("image"))


def test_a_structs_name_stands_for_all_of_its_lists(tmp_path):
    objects = [{"bbox": BOXES, "category": [7, 8, 9], "name": ["ant", "bee", "cat"]}]
    dataset = parquet_dataset(tmp_path, {"image": [FILE], "objects": objects})
    row = dataset.decode_image("image", CROP, boxes="objects.bbox", box_labels="objects")[0]
    kept = [list(row[f"objects.{name}"]) for name in ("category", "name")]
    assert (row["objects.bbox"].tolist(), kept) == (KEPT, [[8], ["bee"]])


def test_instance_masks_go_with_their_boxes():
    masks = np.arange(3, dtype="u1")[:, None, None] + np.zeros((40, 60), "u1")
    columns = {"image": PIXELS[None], "boxes": np.float32([BOXES]), "masks": masks[None]}
    options = {"boxes": "boxes", "masks": "masks", "box_labels": "masks"}
    row = hr.from_numpy(columns).decode_image("image", CROP, **options)[0]
    np.testing.assert_array_equal(row["masks"], np.ones((1, 20, 30), "u1"), strict=True)


def test_a_dict_of_dtypes_casts_boxes():
    dtypes = v2.ToDtype({tv_tensors.BoundingBoxes: torch.float64, "others": None})
    row = table_of(image=[FILE], boxes=[BOXES]).decode_image("image", dtypes, boxes="boxes")[0]
    np.testing.assert_array_equal(row["boxes"], np.float64(BOXES), strict=True)


@pytest.mark.parametrize(
    "steps",
    [
        [image.RandomResizedCrop((50, 70), (0.2, 1)), image.RandomHorizontalFlip()],
        [image.ScaleJitter((80, 80), (0.7, 1.5)), image.RandomCrop(48, pad_if_needed=True)],
        [image.RandomRotation(180, expand=True), image.RandomVerticalFlip()],
        [image.Pad(30), image.RandomAffine(30, (0.1, 0.1), (0.8, 1.1), 10)],
        [image.Pad(40), image.RandAugment(1, 8)],
    ],
    ids=lambda steps: "-".join(type(it).__name__ for it in steps),
)
def test_a_box_stays_around_its_object_in_images_of_any_size(steps):
    columns = {"image": [], "mask": [], "boxes": [], "number": []}
    for height, width in [(40, 60), (64, 48)]:
        boxes = [[2, 3, 16, 17], [20, 10, 45, 30], [width - 14, height - 9, width, height]]
        mask = np.zeros((height, width), "u1")
        for number, (left, top, right, bottom) in enumerate(boxes, 1):
            mask[top:bottom, left:right] = number
        row = (encoded(picture(height, width)), encoded(mask), boxes, [1, 2, 3])
        for values, value in zip(columns.values(), row, strict=True):
            values.append(value)
    options = {"masks": "mask", "boxes": "boxes", "box_labels": "number"}
    rows = cells(table_of(**columns).repeat(20).decode_image("image", steps, **options))
    for mask, boxes, numbers in zip(rows["mask"], rows["boxes"], rows["number"], strict=True):
        assert set(np.unique(mask)) - {0} <= set(numbers)
        for number, box in zip(numbers, boxes, strict=True):
            down, across = np.nonzero(mask == number)
            if down.size:
                around = [across.min(), down.min(), across.max() + 1, down.max() + 1]
                np.testing.assert_allclose(box, around, atol=1.5)
            else:
                assert min(box[2:] - box[:2]) < 1.5


@pytest.mark.parametrize(
    ("boxes", "labels"),
    [([[1, 2, 3]], [1]), (BOXES, [1, 2]), ([[1, 2, float("nan"), 4]], [1]), (None, [])],
    ids=["three numbers", "too few labels", "not a number", "null"],
)
@pytest.mark.filterwarnings("ignore:skipped row 1")
def test_malformed_boxes_make_their_row_bad(tmp_path, boxes, labels):
    columns = {
        "image": [FILE] * 3,
        "boxes": [BOXES, boxes, BOXES],
        "n": [[1, 2, 3], labels, [4, 5, 6]],
    }
    dataset = parquet_dataset(tmp_path, columns)
    dataset = dataset.decode_image("image", CROP, boxes="boxes", box_labels="n")
    with pytest.raises(hr.DataError, match="boxes"):
        cells(dataset)
    assert [list(it) for it in cells(dataset, on_error="skip")["n"]] == [[2], [5]]


def test_lists_beside_boxes_warn_unless_box_labels_is_given(annotated, recwarn):
    boxes_of(annotated, CROP, box_labels=[])
    boxes_of(annotated.select(["image", "boxes"]), CROP)
    assert [str(it.message) for it in recwarn] == []
    with pytest.warns(UserWarning, match="box_labels"):
        boxes_of(annotated, CROP)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boxes": "name"}, "'name'"),
        ({"boxes": ["boxes"]}, "boxes, a column's name, must be a string"),
        ({"boxes": "boxes", "box_format": "xyxyxyxy"}, "box_format must be one of"),
        ({"boxes": "boxes", "box_labels": "missing"}, "'missing'"),
        ({"box_labels": "category"}, "boxes"),
        ({"boxes": "boxes", "views": {"a": CROP}}, "views"),
    ],
)
def test_wrong_options_are_named(annotated, options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        annotated.decode_image("image", **options)
