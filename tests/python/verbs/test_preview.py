"""`Dataset.preview`, checked by the pixels at known places of its sheets."""

import io
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageFont

import headrace as hr
from headrace import image
from pictures import MEAN, STD, copies, encoded, picture, table_of

# Pictures of this side are as wide as their captions, and so stand `GAP` apart.
SIDE, GAP, LINE = 112, 4, 18
GREY = np.full((3, SIDE, SIDE), 100, np.uint8)


def tile(sheet, index=0, height=SIDE, width=SIDE):
    """A picture of the first row, as [3, height, width]."""
    top, left = GAP + LINE, GAP + index * (SIDE + GAP)
    pixels = np.asarray(sheet.image)[top : top + height, left : left + width]
    return pixels.transpose(2, 0, 1).astype(int)


def drawn(dataset, **options):
    return dataset.preview(size=SIDE, **options)


def class_folders(root, names, files=1):
    for name in names:
        (root / name).mkdir()
        for i in range(files):
            (root / name / f"{i}.png").write_bytes(encoded(picture(8, 8)))
    return hr.read_images(root)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0), ("float16", 1), ("bfloat16", 1)])
def test_draw_k_is_the_loaders_epoch_k_without_normalisation(dtype, tolerance):
    rows = copies(picture(60, 80), 20)
    steps = [image.RandomResizedCrop(SIDE), image.ColorJitter(0.5)]
    normalised = rows.decode_image("image", *steps, image.Normalize(MEAN, STD))
    sheet = drawn(normalised.cast("image", dtype), rows=2, draws=3, seed=7)
    with hr.Loader(rows.decode_image("image", *steps), batch_size=20, seed=7) as loader:
        for epoch in range(3):
            (batch,) = loader
            expected = batch["image"][sheet.ids[0]]
            np.testing.assert_allclose(tile(sheet, epoch), expected, atol=tolerance)


def test_a_sorted_folder_shows_each_class_once_if_nothing_is_random(tmp_path):
    sheet = drawn(class_folders(tmp_path, "abc", files=5), rows=3, draws=4)
    assert [row // 5 for row in sheet.ids] == [0, 1, 2]
    assert sheet.captions == [f"row {row} · {'abc'[i]} ({i})" for i, row in enumerate(sheet.ids)]


def test_rows_come_from_all_over_a_local_table(tmp_path):
    table = pa.table({"blob": [b"text"] * 30, "jpg": [encoded(GREY)] * 30, "label": range(30)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=7)
    sheet = drawn(hr.read_parquet(tmp_path), rows=3)
    assert [row // 10 for row in sheet.ids] == [0, 1, 2]
    assert sheet.captions == [f"row {row} · label: {row}" for row in sheet.ids]


def test_a_sheet_goes_to_a_notebook_and_to_files(tmp_path):
    sheet = copies(GREY).preview(tmp_path / "a.png")
    sheet.save(str(tmp_path / "b.JPG"))
    for file in (io.BytesIO(sheet._repr_png_()), tmp_path / "a.png"):
        np.testing.assert_array_equal(Image.open(file), sheet.image)
    assert Image.open(tmp_path / "b.JPG").format == "JPEG"


def test_views_stand_side_by_side_with_their_names():
    pixels = picture(SIDE, SIDE)
    views = {"plain": [], "mirrored": [image.RandomHorizontalFlip(1)]}
    both = copies(pixels).decode_image("image", views=views)
    sheet = drawn(both, draws=1)
    assert sheet.captions == ["row 0", "plain", "mirrored"]
    np.testing.assert_array_equal(tile(sheet, 1), pixels[..., ::-1])
    np.testing.assert_array_equal(tile(drawn(both, columns="mirrored")), pixels[..., ::-1])


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_a_small_image_is_enlarged_without_smoothing(axes):
    pixels = picture(14, 28)
    sheet = drawn(copies(pixels.transpose(axes)))
    np.testing.assert_array_equal(tile(sheet, height=56), pixels.repeat(4, 1).repeat(4, 2))


def test_a_large_file_is_reduced_and_keeps_its_aspect_ratio():
    file = encoded(np.full((3, 800, 400), 100, np.uint8), "JPEG")
    shown = tile(drawn(table_of(image=[file])))
    assert (shown[..., :56] == 100).all()
    assert (shown[..., 56:] == 255).all()


@pytest.mark.parametrize("steps", [None, [], [image.Normalize([0.03], [0.02])]])
def test_twelve_bits_of_sixteen_fill_the_range(steps):
    ramp = np.tile(np.linspace(0, 4095, SIDE).astype(np.uint16), (SIDE, 1))
    scans = table_of(image=[encoded(ramp)])
    if steps is not None:
        scans = scans.decode_image("image", *steps, mode="gray16")
    np.testing.assert_allclose(tile(drawn(scans))[1], ramp / 4095 * 255, atol=1)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255), (-30, 9), (0, 0.01)])
def test_a_maps_floats_fill_the_range_whatever_normalisation_came_before(low, high):
    ramp = np.tile(np.linspace(0, 1, SIDE, dtype=np.float32), (3, SIDE, 1))
    values = low + ramp * (high - low)
    values[0, 0, 0] = np.nan
    before = [] if high == 255 or low == -1 else [image.Normalize(MEAN, STD)]
    rows = copies(GREY).decode_image("image", *before)
    sheet = drawn(rows.map(lambda _: {"image": values}, processes=0), draws=1)
    np.testing.assert_allclose(tile(sheet), ramp * 255, atol=1)


def masked(mask):
    rows = hr.from_numpy({"image": GREY[None], "mask": mask[None]})
    return drawn(rows.decode_image("image", image.RandomHorizontalFlip(1), masks="mask"), draws=1)


def test_each_class_and_instance_of_a_mask_has_a_fixed_colour():
    classes = np.zeros((SIDE, SIDE), np.int64)
    classes[:50, :50], classes[60:, :50] = 1, 2
    sheet = masked(classes)
    shown = tile(sheet)
    assert (shown[..., :60] == 100).all()
    assert len({tuple(shown[:, y, 90]) for y in (20, 55, 90)}) == 3
    assert sheet.captions == ["row 0", "mask 1", "mask 2"]
    np.testing.assert_array_equal(tile(masked(classes & 2))[:, 60:], shown[:, 60:])
    np.testing.assert_array_equal(tile(masked(np.stack([classes == 1, classes == 2]))), shown)


def test_a_mask_that_missed_the_resize_is_pointed_out():
    rows = hr.from_numpy({"image": GREY[None], "mask": GREY[:1]})
    rows = rows.decode_image("image", masks="mask").decode_image("image", image.Resize(50))
    assert "mask 112x112 on 50x50" in drawn(rows).captions


@pytest.mark.parametrize(
    ("box_format", "box"),
    [("xyxy", [20, 30, 50, 50]), ("xywh", [20, 30, 30, 20]), ("cxcywh", [35, 40, 30, 20])],
)
@pytest.mark.parametrize("look_up", [False, True])
def test_boxes_are_outlined_with_their_class(box_format, box, look_up):
    rows = table_of(
        image=[encoded(GREY[:, :56, :56])] * 2,
        boxes=[[box], []],
        area=[[600.0], []],
        kind=[["cat"], []],
    )
    if look_up:
        rows = rows.lookup("kind", ["dog", "cat"])
    sheet = drawn(
        rows.decode_image(
            "image", boxes="boxes", box_format=box_format, box_labels=["area", "kind"]
        )
    )
    outline = np.zeros((SIDE, SIDE), bool)
    outline[60:100, 40:100] = True
    outline[62:98, 42:98] = False
    np.testing.assert_array_equal((tile(sheet) != 100).any(0)[60:], outline[60:])
    assert sheet.captions == ["row 0", "cat", "row 1"]


@pytest.mark.parametrize("system_fonts", [True, False])
def test_any_class_name_stays_within_its_caption(tmp_path, monkeypatch, system_fonts):
    if not system_fonts:
        monkeypatch.setattr("headrace.preview._SYSTEM_FONTS", ())
    names = ["a\nb{0}", os.fsdecode(b"b\xff"), "рыба 金鱼 سمكة 🐟"]
    captions = drawn(class_folders(tmp_path, names)).captions
    assert captions == ["row 0 · a\\x0ab{0} (0)", "row 1 · b\\xff (1)", f"row 2 · {names[2]} (2)"]
    sheet = drawn(table_of(image=[encoded(GREY)] * 2, label=["金W" * 10**5, ""]))
    line = np.asarray(sheet.image)[GAP : GAP + LINE]
    assert (line[:, GAP : GAP + SIDE] < 255).any()
    assert (line[:, GAP + SIDE + 1 : SIDE + 4 * GAP - 1] == 255).all()


def test_a_font_of_the_users_is_used(tmp_path):
    (tmp_path / "own.ttf").write_bytes(ImageFont.load_default(12).font_bytes)
    assert drawn(copies(GREY), font=tmp_path / "own.ttf").captions == ["row 0"]


@pytest.mark.parametrize("decoded", [False, True])
def test_bad_rows_are_passed_over_with_a_warning(decoded):
    rows = table_of(image=[b"no image", encoded(GREY), None, encoded(GREY)])
    with pytest.warns(UserWarning, match="2 bad rows; the first: .*'image' of row 0"):
        assert drawn(rows.decode_image("image") if decoded else rows).ids == [1, 3]


def test_a_dataset_with_nothing_to_show_says_why():
    with pytest.raises(hr.ArgumentError, match="needs a column of images.*'path'.*load_files"):
        table_of(path=["a.jpg"], x=[[1.0]]).preview()
    with pytest.raises(hr.ArgumentError, match="In 'image'.*seems to be text"):
        table_of(image=[b"text"]).preview()
    with pytest.raises(hr.DataError, match="all rows that the preview tried are bad"):
        table_of(image=[b"text"]).decode_image("image").preview()
    with pytest.raises(hr.ArgumentError, match="no row"):
        copies(GREY).limit(0).preview()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 0}, "rows must be at least 1"),
        ({"rows": 1.5}, "whole number"),
        ({"draws": 10**9}, "fewer or smaller"),
        ({"size": 10**12}, "fewer or smaller"),
        ({"rows": 100, "size": 4000}, "fewer or smaller"),
        ({"path": "sheet.gif"}, ".png or .jpg"),
        ({"path": 4}, "must be a path"),
        ({"font": "absent.ttf"}, "cannot load the font"),
        ({"columns": "nope"}, "no column 'nope'"),
        ({"columns": ["image", "x"]}, "cannot show column 'x'"),
    ],
)
def test_impossible_options_are_refused(options, message):
    rows = hr.from_numpy({"image": GREY[None], "x": np.zeros((1, 5))}).repeat(100)
    with pytest.raises(hr.ArgumentError, match=message):
        rows.preview(**options)


def test_without_pillow_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(hr.ArgumentError, match=r"headrace\[preview\]"):
        copies(GREY).preview()
