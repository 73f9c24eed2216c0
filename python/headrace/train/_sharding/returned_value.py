"""Gathers the DTensors in the value that the training function has returned."""

import contextlib
import pickle
from typing import Any

from headrace import _native
from headrace._private_sharding import is_dtensor
from headrace.errors import ArgumentError
from headrace.train import _portable


def whole_tensors(value: Any, context: _native.Context) -> dict[int, Any]:
    """A collective. On rank 0, it returns the whole tensor for the id of each DTensor in `value`.
    The other ranks hold only one at a time."""
    found: dict[int, Any] = {}

    def note(item: Any) -> Any:
        return found.setdefault(id(item), item).shape if is_dtensor(item) else None

    # Only rank 0's value has to pickle, and it is told later if that fails.
    with contextlib.suppress(Exception):
        _portable.dumps(value, note)
    shapes = context.gather(pickle.dumps([list(it.shape) for it in found.values()]))
    if not pickle.loads(shapes[0]):
        return {}
    if len(set(shapes)) > 1:
        raise ArgumentError(
            "rank 0 returns sharded tensors that the other ranks do not. Return them on every "
            "rank, so that they can be gathered, or read them from the checkpoint"
        )
    wholes = {}
    for key, tensor in found.items():
        whole = tensor.detach().full_tensor()
        if context.rank == 0:
            wholes[key] = whole.to("cpu", copy=True)
    return wholes
