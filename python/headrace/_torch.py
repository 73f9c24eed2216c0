"""The adapter for PyTorch, which is imported only when it is asked for."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace.errors import ArgumentError

if TYPE_CHECKING:
    from headrace._tensor_output import TensorOutput

Step = tuple[dict[str, Any], Any, int, int, int, Any]
"""A batch as the native module gives it: columns, ids, rows, global rows, the step's number, and
None or a pair of the sources' int32 indices, as bytes, and the number of added rows."""

Take = Callable[[], Step | None]


def process_group_placement() -> tuple[int, int] | None:
    """The rank and world size of torch.distributed's default group, if there is one."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def tensor_output(
    device: Any, pin_memory: bool, normalize_on_device: bool | None, dtypes: dict[str, str]
) -> "TensorOutput":
    try:
        from headrace._tensor_output import TensorOutput
    except ImportError as error:
        raise ArgumentError("output='torch' needs PyTorch: pip install torch") from error
    return TensorOutput(device, pin_memory, normalize_on_device, dtypes)
