"""The ways to place workers on GPUs, as parameters of tests.

The rehearsal of `make gpu-check` sets HEADRACE_REHEARSE_GPU, which runs those tests on the CPU.
"""

import os

import pytest
import torch

import headrace as hr
from gpu_check.shared_nccl import OverNccl

GPUS = torch.cuda.device_count()
REHEARSAL = GPUS == 0 and bool(os.environ.get("HEADRACE_REHEARSE_GPU"))
DEVICE = "cpu" if REHEARSAL else "cuda"
needs_a_gpu = pytest.mark.skipif(GPUS == 0, reason="there is no GPU")
needs_a_gpu_or_rehearsal = pytest.mark.skipif(GPUS == 0 and not REHEARSAL, reason="there is no GPU")


def layout(name, gpus, workers, **options):
    """A parameter that holds the options of `fit`. A step that hangs fails the run."""
    on_devices = {"backend": "gloo"} if REHEARSAL else {"use_gpu": True, **options}
    return pytest.param(
        {"workers": workers, "progress_timeout": 30, **on_devices},
        id=name,
        marks=pytest.mark.skipif(
            gpus > GPUS and not REHEARSAL, reason=f"needs {gpus} GPU(s), and there are {GPUS}"
        ),
    )


ONE_GPU = layout("one_gpu", gpus=1, workers=1)
SHARED_GPU = layout("shared_gpu", gpus=1, workers=2, gpus_per_worker=0.5)
TWO_GPUS = layout("two_gpus", gpus=2, workers=2)
OVER_NCCL = (
    layout("shared_gpu_over_nccl", gpus=1, workers=2, gpus_per_worker=0.5, over_nccl=True)
    if GPUS == 1
    else TWO_GPUS
)
# On the CPU, both pairs would be the same run.
PAIRS = [OVER_NCCL] if REHEARSAL else [OVER_NCCL, SHARED_GPU]


def fit(function, over_nccl=False, **options):
    return hr.fit(OverNccl(function) if over_nccl else function, **options)


def end_rehearsal():
    if REHEARSAL:
        pytest.skip("its run has finished, but only a GPU can show the outcome")
