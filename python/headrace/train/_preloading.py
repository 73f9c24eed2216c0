"""The modules that a fork server imports, so that its forks need not."""

import contextlib
import ctypes
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterable

_ALWAYS_LOADED = ("torch", "headrace.train._worker")

# These are slow to import and safe to fork. The server loads those that the driver has imported.
_LOADED_IF_USED = (
    "torchvision",
    "torch.utils.tensorboard",
    "torch.distributed.fsdp",
    "torch.distributed.tensor.parallel",
    "pandas",
    "timm",
)
_TRANSFORMERS_MODEL = re.compile(r"transformers\.models\.\w+\.modeling_\w+")

FORKABLE_PACKAGES = frozenset({"torch", "torchvision", "transformers", "pandas", "timm"})

# With this, `torch.cuda.is_available()` does not start CUDA.
_NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"


def modules_in_use() -> list[str]:
    models = [name for name in list(sys.modules) if _TRANSFORMERS_MODEL.fullmatch(name)]
    # An Auto class loads its model only when it is called, and most of that time is for this.
    shared = ["transformers.modeling_utils"] if models else []
    return [*(name for name in _LOADED_IF_USED if name in sys.modules), *shared, *models]


def preload(optional: list[str]) -> bool:
    """Returns False if one of the `optional` modules has started CUDA, which no fork can use."""
    for name in _ALWAYS_LOADED:
        importlib.import_module(name)
    forkable = import_for_forks(optional)
    from headrace import _private_torch

    _private_torch.preload_dynamo()
    return not optional or forkable


def import_for_forks(names: Iterable[str]) -> bool:
    """Imports each "module" or "module:attribute" that can be imported. Returns False if CUDA has
    started."""
    given = _NVML_CHECK in os.environ
    os.environ.setdefault(_NVML_CHECK, "1")
    for name in names:
        module, *attribute = name.split(":")
        # A fork that needs the module reports the error.
        with contextlib.suppress(Exception):
            __import__(module, fromlist=attribute)
    if not given:
        del os.environ[_NVML_CHECK]
    return not _has_started_cuda()


def fork() -> int:
    """Returns -1 if the system refuses."""
    with warnings.catch_warnings(), contextlib.suppress(OSError):
        # The only other threads are those of allocators and BLAS, which prepare for a fork.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()
    return -1


def _has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    # This call fails until CUDA has been started, and does not start it.
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
