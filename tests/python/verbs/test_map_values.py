"""What a mapped function draws and returns keeps its values."""

import pickle
import random

import numpy as np
import pytest
import torch
from PIL import Image

import headrace as hr
from headrace import _pickling


def first_batch(function, **options):
    rows = hr.from_numpy(x=range(20)).map(function, processes=0, **options)
    return next(iter(hr.Loader(rows, batch_size=20)))


def test_methods_of_the_global_generators_stay_bound_to_them():
    for method in (random.uniform, random.random, np.random.rand, torch.default_generator.seed):
        assert pickle.loads(_pickling.dumps(method)).__self__ is method.__self__
    own = random.Random(1)
    assert pickle.loads(_pickling.dumps(own)).getstate() == own.getstate()


@pytest.mark.parametrize("widths", [1, 3])
@pytest.mark.parametrize(("mode", "value"), [("I;16", 1000), ("I", -70000), ("F", 0.5)])
def test_a_deep_pillow_image_keeps_its_values(mode, value, widths):
    def picture(x):
        return Image.new(mode, (2 + x % widths, 2), value)

    depths = first_batch(lambda row: {"depth": picture(row["x"])})["depth"]
    for x in range(20):
        np.testing.assert_array_equal(depths[x], np.array(picture(x)), strict=True)


def test_a_deep_image_after_photos_is_refused():
    with pytest.raises(hr.DataError, match="mode F.*schema="):
        first_batch(lambda row: {"image": Image.new("F" if row["x"] > 17 else "L", (2, 2))})


def test_a_palette_image_warns_unless_it_is_declared():
    def masked(_row):
        return {"mask": Image.new("P", (3, 2), 5)}

    with pytest.warns(UserWarning, match="mode P.*schema=") as caught:
        first_batch(masked)
    assert caught[0].filename == __file__
    masks = first_batch(masked, schema={"mask": "uint8[?, ?]"})["mask"]
    assert masks[19].tolist() == [[5] * 3] * 2


@pytest.mark.parametrize("schema", [None, {"z": "nested"}, {"z": "float32[2]"}])
def test_complex_numbers_get_advice_that_helps(schema):
    with pytest.raises(hr.DataError, match=r"complex numbers\. Return their abs.*gives them$"):
        first_batch(lambda _: {"z": np.ones(2, complex)}, schema=schema)
