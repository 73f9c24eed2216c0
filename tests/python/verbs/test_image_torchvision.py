"""`decode_image` with torchvision's own transform objects."""

import dataclasses
import inspect
import pickle
import textwrap

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import models, tv_tensors
from torchvision import transforms as v1
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from passes import read_all
from pictures import MEAN, STD, cells, copies, difference, encoded, ours, picture, table_of, theirs

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor..` is deprecated")

PIXELS = picture(40, 52)
PILLOW = Image.fromarray(PIXELS.transpose(1, 2, 0))
BILINEAR, BICUBIC = v1.InterpolationMode.BILINEAR, v1.InterpolationMode.BICUBIC
FLOATS = v2.ToDtype(torch.float32, scale=True)
LEVEL = 1 / 255 / min(STD) + 1e-5
"""One grey level after `Normalize`."""

ARGUMENTS = {
    "AutoAugment": (v1.AutoAugmentPolicy.SVHN, BILINEAR, 9),
    "CenterCrop": ((9, 60),),
    "ColorJitter": (0.1, (0.5, 0.7), 1.3, 0.2),
    "GaussianBlur": ((3, 7), (0.5, 3)),
    "Normalize": (MEAN, STD),
    "Pad": ((1, 2, 3, 4), (5, 6, 7)),
    "RandAugment": (3, 5, 11, BILINEAR, (1, 2, 3)),
    "RandomAffine": (20, (0.1, 0.2), (0.5, 2), (1, 2, 3, 14), BILINEAR, 8, (3, 4)),
    "RandomApply": ([v2.RandomRotation(9), v1.Pad(1)], 0.7),
    "RandomChoice": ([v2.RandomRotation(9), v1.Pad(1)], [1, 3]),
    "RandomCrop": ((50, 30), (1, 2, 3, 4), True, 9),
    "RandomErasing": (0.9, (0.1, 0.2), (1, 2), (1, 2, 3)),
    "RandomGrayscale": (0.6,),
    "RandomHorizontalFlip": (0.7,),
    "RandomResizedCrop": ((9, 12), (0.3, 0.5), (1, 2), BICUBIC),
    "RandomRotation": ((10, 40), BILINEAR, True, None, 3),
    "RandomShortestSize": ([10, 30], 35, BICUBIC),
    "RandomSolarize": (99, 0.7),
    "RandomVerticalFlip": (0.7,),
    "Resize": (20, BICUBIC, 24),
    "ScaleJitter": ((20, 30), (0.5, 1), BICUBIC),
    "TrivialAugmentWide": (7, BILINEAR, 200),
}


@pytest.mark.parametrize("name", sorted(set(image.__all__) - {"Transform"}))
def test_each_step_has_torchvisions_arguments_and_stands_for_its_objects(name):
    def plain(default):
        return None if default is dataclasses.MISSING else getattr(default, "value", default)

    assert [(it.name, plain(it.default)) for it in dataclasses.fields(getattr(image, name))] == [
        (it.name, None if it.default is it.empty else plain(it.default))
        for it in inspect.signature(getattr(v2, name)).parameters.values()
    ]
    expected = ours(PIXELS, getattr(image, name)(*ARGUMENTS[name]), rows=12)
    for module in (v1, v2):
        if hasattr(module, name):
            actual = ours(PIXELS, getattr(module, name)(*ARGUMENTS[name]), rows=12)
            np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("module", [v1, v2])
def test_erasing_with_noise_is_taken_too(module):
    def erased(step):
        return ours(PIXELS, image.Normalize(MEAN, STD), step(1, value="random"))

    np.testing.assert_array_equal(erased(module.RandomErasing), erased(image.RandomErasing))


def classic(it):
    return [it.Resize(32), it.CenterCrop(28), it.ToTensor(), it.Normalize(MEAN, STD)]


RECIPES = {
    "v1": lambda: (classic(v1), LEVEL),
    "v2": lambda: (classic(v2), LEVEL),
    "ToImage": lambda: ([v2.ToImage(), v2.ToDtype(torch.uint8, True), v2.ToPureTensor()], 0),
    "ToDtype": lambda: ([v2.ToImage(), v2.RGB(), FLOATS, v2.Normalize(MEAN, STD)], 1e-5),
    "ConvertImageDtype": lambda: ([v1.PILToTensor(), v1.ConvertImageDtype(torch.float)], 1e-6),
    "no scale": lambda: ([v2.PILToTensor(), v2.ToDtype(torch.float32)], 0),
    "no scale, then Normalize": lambda: (
        [v2.ToImage(), v2.ToDtype(torch.float32), FLOATS, v2.Normalize([120] * 3, [60] * 3)],
        1e-5,
    ),
    "two conversions": lambda: ([v1.ToTensor(), FLOATS, v2.ToDtype(torch.float32)], 1e-6),
    "ToTensor of a tensor": lambda: ([v2.ToImage(), v2.ToTensor()], 0),
    "back to Pillow": lambda: ([v2.ToImage(), v2.ToPILImage("RGB"), v2.ToTensor()], 1e-6),
    "float16": lambda: ([v2.ToImage(), v2.ToDtype(torch.float16, scale=True)], 1e-3),
    "float64": lambda: ([v2.ToImage(), v2.ToDtype(torch.float64, scale=True)], 1e-6),
    "float16 and back": lambda: ([v1.ToTensor(), v2.ToDtype(torch.float16), FLOATS], 0),
    "a dict": lambda: (
        [v2.ToImage(), v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, True)],
        1e-6,
    ),
    "a fill of floats": lambda: ([v1.ToTensor(), v1.Pad(2, fill=0.2)], 1e-6),
    "a threshold of floats": lambda: ([v1.ToTensor(), v2.RandomSolarize(0.5, p=1)], 1e-6),
    "colours of floats": lambda: ([v1.ToTensor(), v2.ColorJitter((0.7, 0.7))], 1 / 255),
    "Grayscale(3)": lambda: ([v2.ToImage(), v2.RandomApply([v2.Grayscale(3)], p=1)], 1),
    "Sequential": lambda: (
        [v2.ToImage(), nn.Sequential(v1.Pad(1), nn.Identity(), v2.Compose([v2.Identity()]))],
        0,
    ),
    "ModuleList": lambda: ([v2.ToImage(), v1.RandomApply(nn.ModuleList([v1.Pad(1)]), p=1)], 0),
    "classification": lambda: ([models.ResNet50_Weights.DEFAULT.transforms()], LEVEL),
    "segmentation": lambda: (
        [models.segmentation.FCN_ResNet50_Weights.DEFAULT.transforms(resize_size=30)],
        LEVEL,
    ),
    "detection": lambda: ([models.detection.SSD300_VGG16_Weights.DEFAULT.transforms()], 1e-6),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_compose_gives_what_it_gives_in_torchvision(name):
    steps, tolerance = RECIPES[name]()
    transform = v2.Compose(steps)
    assert difference(ours(PIXELS, transform)[0], transform(PILLOW)).max() <= tolerance


def test_a_training_recipe_equals_the_same_in_our_own_steps():
    def steps(it):
        return [it.RandomResizedCrop(24), it.RandomHorizontalFlip(), it.TrivialAugmentWide()]

    recipe = v1.Compose([*steps(v1), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    expected = ours(PIXELS, steps(image), image.Normalize(MEAN, STD), rows=20)
    np.testing.assert_array_equal(ours(PIXELS, recipe, rows=20), expected)


def test_converting_to_floats_after_our_normalize_changes_nothing():
    normalize = image.Normalize(MEAN, STD)
    for conversion in (FLOATS, v2.ToDtype(torch.float32), v1.ToTensor()):
        np.testing.assert_array_equal(ours(PIXELS, normalize, conversion), ours(PIXELS, normalize))


def test_bfloat16_is_a_cast_of_the_result():
    transform = v2.Compose([FLOATS, v2.Normalize(MEAN, STD), v2.ToDtype(torch.bfloat16)])
    (actual,) = cells(copies(PIXELS).decode_image("image", transform), output="torch")["image"]
    torch.testing.assert_close(actual, transform(torch.from_numpy(PIXELS)))


def test_floats_may_differ_in_size():
    dataset = table_of(image=[encoded(PIXELS), encoded(PIXELS[:, :9])])
    for dtype in (torch.float32, torch.float16):
        convert = v2.ToDtype(dtype, scale=True)
        actual = cells(dataset.decode_image("image", convert))["image"]
        for one, pixels in zip(actual, (PIXELS, PIXELS[:, :9].copy()), strict=True):
            assert difference(one, theirs(pixels, convert)[0]).max() < 1e-3


def test_timms_transform_for_validation_is_taken():
    data = pytest.importorskip("timm.data")
    for normalize, level in ((True, LEVEL), (False, 1)):
        transform = data.create_transform(32, normalize=normalize)
        assert difference(ours(PIXELS, transform)[0], transform(PILLOW)).max() <= level


class Thumbnail(v2.CenterCrop):
    """It only chooses its parent's arguments."""

    def __init__(self):
        super().__init__(8)


class Brighter(v2.CenterCrop):
    def transform(self, inpt, params):
        return v2.functional.adjust_brightness(super().transform(inpt, params), 2)


def test_a_subclass_is_its_parents_twin_unless_it_overrides_something():
    np.testing.assert_array_equal(ours(PIXELS, Thumbnail()), theirs(PIXELS, Thumbnail()))
    with pytest.raises(hr.ArgumentError, match="Brighter: it overrides transform of CenterCrop"):
        ours(PIXELS, Brighter(8))


def edited(step, **attributes):
    vars(step).update(attributes)
    return step


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (v2.Grayscale(), 'Grayscale: .*mode="gray"'),
        (v2.Resize(8, antialias=False), "Resize: .*antialiased"),
        (v1.Resize(8, v1.InterpolationMode.LANCZOS), "Resize: .*not 'lanczos'"),
        (v2.Resize(None, max_size=8), "Resize: .*max_size"),
        (v2.RandomApply([v2.RandomInvert()]), "RandomInvert: .*torchvision's RandomApply"),
        (v2.ToDtype(torch.int32, scale=True), "uint8 pixels into int32"),
        ([FLOATS, v2.ToDtype(torch.uint8, scale=True)], "float32 pixels into uint8"),
        ([FLOATS, v2.ToPILImage()], "ToPILImage: .*floats"),
        (v2.ToPILImage("HSV"), "mode HSV"),
        (v2.RandomApply([FLOATS]), "ToDtype within RandomApply"),
        (v1.RandomCrop(8, 1, True, padding_mode="reflect"), "mirrors twice"),
        (v2.Pad(1, {tv_tensors.Image: 1, Image.Image: 2}), "both 1 and 2 for the image"),
        (edited(v2.AutoAugment(), _policies=[]), "policy was edited"),
        (edited(v2.RandAugment(), _AUGMENTATION_SPACE={}), "overrides _AUGMENTATION_SPACE"),
        (models.video.R3D_18_Weights.DEFAULT.transforms(), "VideoClassification: it has no native"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_what_cannot_be_made_equal_is_refused_with_a_map(steps, message):
    with pytest.raises(hr.ArgumentError, match=f"(?s){message}.*dataset.map"):
        ours(PIXELS, steps)


@pytest.mark.parametrize(
    ("step", "message"), [(v2.ToImage, r"ToImage\(...\), not the class"), ("flip", "not 'flip'")]
)
def test_what_is_no_transform_is_named(step, message):
    with pytest.raises(hr.ArgumentError, match=message):
        ours(PIXELS, step)


@pytest.fixture
def pasted(monkeypatch):
    """Runs the code from the error of a call, with `names` as its message explains them."""
    plain = hr.Dataset.map
    # Starting processes would take most of this file's time.
    monkeypatch.setattr(
        hr.Dataset, "map", lambda *given, **more: plain(*given, **more, processes=0)
    )

    def paste(dataset, steps, names, **options):
        with pytest.raises(hr.ArgumentError) as error:
            dataset.decode_image("image", steps, **options)
        words, code = str(error.value).split("\n\n", 1)
        assert all(f"`{name}`" in words for name in names)
        scope = {"dataset": dataset, "views": options.get("views"), **names}
        exec(textwrap.dedent(code), scope)
        return {name: rows[0] for name, rows in cells(scope["dataset"]).items()}

    return paste


@pytest.mark.parametrize(
    ("before", "step", "after"),
    [
        ([], v2.RandomPosterize(2, p=1), []),
        ([], v2.Grayscale(), [v1.ToTensor()]),
        ([v1.Pad(1)], v1.Resize(8, v1.InterpolationMode.LANCZOS), classic(v1)[2:]),
        ([v2.ToImage()], v2.Resize(8, antialias=False), [FLOATS]),
        ([], v2.Resize(None, max_size=8), [v2.PILToTensor()]),
        ([], lambda picture: picture.rotate(90), [v1.ToTensor()]),
        ([v1.ToTensor()], v1.Lambda(lambda pixels: pixels * 2 - 1), [v1.Normalize(MEAN, STD)]),
        ([v2.Pad(1)], v2.RandomApply([v2.RandomInvert(1)], 1), [v2.Pad(2)]),
        ([], Brighter(8), []),
    ],
    ids=lambda it: "" if isinstance(it, list) else type(it).__name__,
)
def test_the_map_in_the_error_works_when_it_is_pasted(pasted, before, step, after):
    transform = v2.Compose([*before, step, *after])
    names = {name: it for name, it in (("before", before), ("step", step), ("after", after)) if it}
    actual = pasted(table_of(image=[encoded(PIXELS)]), transform, names)["image"]
    assert difference(actual, v2.functional.to_image(transform(PILLOW))).max() < 1e-5


def test_the_map_in_the_error_works_with_views(pasted):
    invert, pad = v2.RandomInvert(1), v2.Pad(1)
    names = {"shared": [pad], "step": invert, "after": [pad]}
    row = pasted(copies(PIXELS), [pad], names, views={"a": [], "b": [invert, pad]})
    np.testing.assert_array_equal(row["a"], theirs(PIXELS, pad)[0])
    np.testing.assert_array_equal(row["b"], theirs(PIXELS, v2.Compose([pad, invert, pad]))[0])
    row = pasted(copies(PIXELS), invert, {"step": invert}, views={"a": pad})
    np.testing.assert_array_equal(row["a"], theirs(PIXELS, v2.Compose([invert, pad]))[0])


def test_the_map_in_the_error_moves_masks_and_boxes_too(pasted):
    dataset = table_of(image=[encoded(PIXELS)], mask=[encoded(PIXELS[0])], boxes=[[[2, 4, 8, 6]]])
    step, after = v2.Resize(None, max_size=26), [v2.Pad(1)]
    options = {"masks": "mask", "boxes": "boxes", "box_format": "xywh"}
    row = pasted(dataset, [step, after], {"step": step, "after": after}, **options)
    assert row["image"].shape == (3, 22, 28)
    np.testing.assert_array_equal(
        row["mask"], v2.Compose([step, *after])(tv_tensors.Mask(PIXELS[0]))
    )
    assert row["boxes"].tolist() == [[2, 3, 4, 3]]


def test_steps_are_pickled_under_their_public_names():
    stored = b"cheadrace.image\nCenterCrop\n)\x81}Vsize\nK\x08sb."
    assert pickle.loads(stored) == image.CenterCrop(8)
    assert b"cheadrace.image\nPad\n" in pickle.dumps(image.Pad(1), protocol=2)
    old = pickle.loads(stored)
    assert read_all(copies(PIXELS).decode_image("image", old))["image"].shape == (1, 3, 8, 8)


def test_our_own_steps_do_not_import_torchvision(run_python):
    program = """
        import numpy as np
        step = hr.image.RandomApply([hr.image.Pad(1, {"mask": 9})])
        hr.from_numpy({"image": np.zeros((1, 3, 4, 4), "u1")}).decode_image("image", step)
        print("torchvision" in sys.modules)
    """
    assert run_python(program) == "False"


def test_random_resize_draws_each_of_its_sizes():
    arrays = hr.from_numpy({"image": np.zeros((60, 3, 10, 25), np.uint8)})
    sizes = {row["image"].shape[1:] for row in arrays.decode_image("image", v2.RandomResize(4, 7))}
    assert sizes == {(4, 10), (5, 12), (6, 15)}


def test_a_random_crop_pads_with_fractions_and_16_bit_levels():
    def corner(dtype, *steps):
        arrays = hr.from_numpy({"image": np.zeros((1, 1, 2, 2), dtype)})
        return arrays.decode_image("image", *steps)[0]["image"][0, 0, 0]

    assert corner(np.uint16, v2.RandomCrop(4, 1, fill=60000)) == 60000
    assert corner(np.uint8, v1.ToTensor(), v1.RandomCrop(4, 1, fill=0.2)) == pytest.approx(0.2)


def test_a_choice_may_hold_erasing_beside_other_steps_after_normalize():
    arrays = hr.from_numpy({"image": np.zeros((30, 1, 9, 9), np.uint8)})
    choice = v2.RandomChoice([v2.RandomErasing(1, value=7.5), v2.GaussianBlur(3)])
    chosen = arrays.decode_image("image", v2.Normalize([0], [1]), choice)
    assert {row["image"].max() for row in chosen} == {0, 7.5}


def test_mixing_rows_is_sent_to_the_batch():
    arrays = hr.from_numpy({"image": np.zeros((1, 1, 2, 2), np.uint8)})
    with pytest.raises(hr.ArgumentError, match="MixUp, which mixes the rows of a batch"):
        arrays.decode_image("image", v2.MixUp(num_classes=2))
