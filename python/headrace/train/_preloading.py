"""The modules that the fork server imports, so that a new worker need not."""

import contextlib
import ctypes
import importlib
import os
import re
import sys

_ALWAYS_LOADED = ("torch", "headrace.train._worker")

# These are slow to import and safe to fork. The server loads those that the driver has imported.
_LOADED_IF_USED = ("torchvision", "torch.utils.tensorboard", "pandas", "timm")
_TRANSFORMERS_MODEL = re.compile(r"transformers\.models\.\w+\.modeling_\w+")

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
    given = _NVML_CHECK in os.environ
    os.environ.setdefault(_NVML_CHECK, "1")
    for name in optional:
        # A worker that needs the module reports the error.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    if not given:
        del os.environ[_NVML_CHECK]
    from headrace import _private_torch

    _private_torch.preload_dynamo()
    return not optional or not _has_started_cuda()


def _has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    # This call fails until CUDA has been started, and does not start it.
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
