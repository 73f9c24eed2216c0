"""Short floats, channels last and normalisation on the device, against PyTorch's conversions."""

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr
from headrace import image

NORMALIZE = image.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
STEPS = {
    "scaled": [image.RandomResizedCrop((21, 37)), image.RandomHorizontalFlip(), NORMALIZE],
    "padded": [image.RandomCrop(190, pad_if_needed=True), NORMALIZE],
    "subnormal": [image.CenterCrop(40), image.Normalize(0.5, 3000)],
    "levels": [image.Resize((9, 8))],
}


def images(dataset, **options):
    (batch,) = hr.Loader(dataset, batch_size=len(dataset), output="torch", **options)
    return batch["image"]


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("dtype", [None, torch.float32, torch.float16, torch.bfloat16])
def test_every_format_holds_the_same_values(photos, steps, dtype):
    decoded = photos.decode_image("image", *STEPS[steps])
    expected = images(decoded).to(dtype=dtype)
    dataset = decoded.cast("image", dtype) if dtype else decoded
    for layout in (torch.contiguous_format, torch.channels_last):
        for late in (False, True):
            options = {"channels_last": layout == torch.channels_last, "normalize_on_device": late}
            found = images(dataset, **options)
            torch.testing.assert_close(found, expected, rtol=0, atol=0)
            assert found.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("channels", [1, 3])
def test_arrays_and_cached_images_are_laid_out_too(channels):
    pixels = np.random.default_rng(0).integers(256, size=(5, channels, 7, 6), dtype="uint8")
    plain = hr.from_numpy({"image": pixels})
    floats = plain.decode_image("image").cast("image", "float16")
    for dataset in (plain, floats, floats.cache()):
        found = images(dataset, channels_last=True, normalize_on_device=True)
        assert found.is_contiguous(memory_format=torch.channels_last)
        np.testing.assert_array_equal(found, pixels)


def test_a_device_is_sent_bytes_and_gives_floats(photos, monkeypatch):
    sent = []
    to = torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *a, **k: sent.append(x) or to(x, *a, **k))
    dataset = photos.decode_image("image", *STEPS["scaled"]).cast("image", torch.bfloat16)
    found = images(dataset, device="meta")
    assert (found.dtype, found.device.type) == (torch.bfloat16, "meta")
    assert [x.dtype for x in sent if x.is_cpu and x.shape == found.shape] == [torch.uint8]


def test_tables_round_to_bfloat16_as_torch_does():
    values = np.random.default_rng(0).normal(size=3000) * 10.0 ** np.arange(-45, 30).repeat(40)
    values[:6] = [np.nan, np.inf, -np.inf, -0.0, 1 + 2**-8, 1 + 3 * 2**-8]
    table = hr.from_arrow(pa.table({"x": values, "list": [[value] for value in values]}))
    dataset = table.cast(["x", "list"], "bfloat16").stack("back", ["x"], dtype="float64")
    (batch,) = hr.Loader(dataset.select(["x", "list", "back"]), batch_size=3000, output="torch")
    expected = torch.from_numpy(values).bfloat16()
    for found in (batch["x"], batch["list"].values, batch["back"][:, 0].bfloat16()):
        torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def test_what_cannot_be_given_is_named(photos, table):
    with pytest.raises(hr.ArgumentError, match="'half' needs output='torch'"):
        hr.Loader(table.cast("half", "bfloat16"), batch_size=1)
    with pytest.raises(hr.ArgumentError, match="cast 'half' after the map"):
        table.cast("half", "bfloat16").map(lambda row: row)
    huge = photos.decode_image("image", image.CenterCrop(8), image.Normalize(0, 1e-7))
    with pytest.raises(hr.DataError, match="does not fit float16"):
        images(huge.cast("image", "float16"))
    with pytest.raises(hr.DataError, match="does not fit bfloat16"):
        images(hr.from_numpy({"image": np.float32([3.4e38])}).cast("image", "bfloat16"))
