"""`draft=True`, which decodes large JPEG files at a reduced scale."""

import numpy as np
import pytest

from headrace import image
from pictures import cells, difference, encoded, picture, table_of

PIXELS = picture(403, 610)
JPEG = encoded(PIXELS, "JPEG", quality=90)


def both(dataset, *steps, **options):
    return [
        cells(dataset.decode_image("image", *steps, draft=draft, **options))
        for draft in (True, False)
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [image.Resize(48), image.CenterCrop(40)],
        [image.RandomResizedCrop(40, (0.3, 1)), image.RandomHorizontalFlip()],
        [image.ScaleJitter((90, 90), (0.5, 1)), image.ColorJitter(0.3)],
    ],
    ids=["validation", "training", "scales"],
)
def test_a_draft_has_the_same_draws_and_nearly_the_same_pixels(steps):
    draft, full = both(table_of(image=[JPEG] * 12), steps)
    errors = [difference(a, b).mean() for a, b in zip(draft["image"], full["image"], strict=True)]
    assert 0 < max(errors) < 2


@pytest.mark.parametrize(
    ("file", "steps"),
    [
        (JPEG, []),
        (JPEG, [image.RandomCrop(32)]),
        (JPEG, [image.Resize(210)]),
        (JPEG, [image.Resize((20, 400))]),
        (encoded(PIXELS, compress_level=0), [image.Resize(20)]),
    ],
    ids=["no steps", "no resize", "over half", "over half on one axis", "PNG"],
)
def test_a_draft_is_never_smaller_than_the_output_and_only_of_a_jpeg(file, steps):
    np.testing.assert_equal(*both(table_of(image=[file]), steps))


def test_the_largest_view_decides_the_scale():
    views = {"small": image.Resize(20), "large": image.Resize(300)}
    draft, full = both(table_of(image=[JPEG]), views=views)
    np.testing.assert_equal(draft["large"], full["large"])
    assert difference(draft["small"], full["small"]).mean() < 2


def test_masks_and_boxes_are_the_same_with_a_draft():
    mask = encoded(PIXELS[0] // 32, compress_level=1)
    dataset = table_of(image=[JPEG], mask=[mask], boxes=[[[100, 90, 411, 333]]]).repeat(4)
    draft, full = both(dataset, image.RandomResizedCrop(40), masks="mask", boxes="boxes")
    np.testing.assert_equal([draft["mask"], draft["boxes"]], [full["mask"], full["boxes"]])
