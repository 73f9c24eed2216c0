"""Predictions on a GPU, beside the same model on the CPU."""

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr
from faults import die, first_time
from gpu_layouts import needs_a_gpu
from headrace import image

pytestmark = needs_a_gpu


def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 5)).eval()


def trip_an_assert_on_the_device():
    torch.zeros(1, device="cuda")[torch.tensor([5], device="cuda")].item()


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"workers": 0, "use_gpu": True}, None),
        ({"workers": 1, "use_gpu": True}, trip_an_assert_on_the_device),
        ({"workers": 2, "gpus_per_worker": 0.5}, die),
    ],
)
def test_each_row_is_scored_on_the_gpu_once(photos, tmp_path, options, fault):
    def make(ctx):
        scorer = model().to(ctx.device)

        def score(batch):
            assert batch["image"].device == ctx.device == torch.device("cuda", ctx.device.index)
            if fault and 100 in batch.ids and first_time(tmp_path / "fault"):
                fault()
            logits = scorer(batch["image"])
            return {
                "logits": logits,
                "rounded": logits.bfloat16(),
                "gpu": [logits.is_cuda] * batch.rows,
            }

        return score

    steps = image.RandomResizedCrop(8), image.Normalize([0.5] * 3, [0.25] * 3)
    crops = photos.repeat(20).decode_image("image", *steps)
    hr.predict(make, crops, tmp_path / "out", batch_size=8, **options)
    written = hr.read_parquet(tmp_path / "out")[:]
    expected = model()(torch.from_numpy(crops[:]["image"])).detach()
    assert (tmp_path / "fault").exists() == bool(fault)
    assert written["id"].tolist() == list(range(len(crops)))
    assert written["gpu"].all()
    np.testing.assert_allclose(written["logits"], expected, atol=1e-4)
    np.testing.assert_allclose(written["rounded"], expected, atol=0.03)
