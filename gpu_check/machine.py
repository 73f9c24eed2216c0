"""Says what the check runs on."""

import os
import platform
from dataclasses import dataclass

import pyarrow
import torch


@dataclass(frozen=True)
class Machine:
    gpus: list[str]
    cores: int
    software: str


def describe() -> Machine:
    """Opens no CUDA context, which would take memory from the parts."""
    cuda = f"CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    count = torch.cuda.device_count()
    return Machine(
        gpus=[torch.cuda.get_device_name(gpu) for gpu in range(count)],
        cores=len(os.sched_getaffinity(0)),
        software=f"Python {platform.python_version()}, PyTorch {torch.__version__} ({cuda}), "
        f"pyarrow {pyarrow.__version__}",
    )


def thread_counts() -> list[int]:
    """The powers of two, and all cores."""
    cores = len(os.sched_getaffinity(0))
    return sorted({2**power for power in range(cores.bit_length())} | {cores})
