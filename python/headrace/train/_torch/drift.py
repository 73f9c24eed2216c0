"""Says which attached state differs among the ranks."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from headrace._private_torch import state_dict_metadata

_TOLERANCE = 1e-6  # Machines with unlike vector units round differently.
_OWN_BUFFER = " (a buffer)"
# No two runs have the same times, so no result can rest on them.
_TIME = re.compile(r"[._](time|seconds|secs|elapsed|duration)s?(\.\d+)*$")

Summary = dict[str, dict[str, Any]]


def summarize(states: Mapping[str, Any]) -> Summary:
    """Reduces each object's state to a few numbers for each of its values."""
    summary = {name: dict(_leaves("", state)) for name, state in states.items()}
    for name, state in states.items():
        buffers = state_dict_metadata(state).get("headrace_extra", {}).get("buffers", {})
        summary[name] |= {f".{key}{_OWN_BUFFER}": _moments(it) for key, it in buffers.items()}
    return summary


def first_differences(summaries: Sequence[Summary]) -> dict[str, str]:
    """Returns, for each object that differs, the path of its first value that does."""
    found = {}
    for name, first in summaries[0].items():
        for other in (summary[name] for summary in summaries[1:] if name in summary):
            for path in {**first, **other}:
                if name not in found and not _alike(path, first.get(path), other.get(path)):
                    found[name] = name + path
    return found


def warning(paths: Sequence[str]) -> str:
    return (
        f"attached state differs among the ranks: {', '.join(map(repr, paths))}. So the ranks do "
        "not train one model, or a recovery would replace some ranks' values by another's. Change "
        "attached state alike on all ranks: initialise it before attach, and pass a rank's own "
        "values through ctx.sum or ctx.gather first, such as the loss that a scheduler steps on. "
        "For a running mean, use ctx.log"
    )


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{path}.{key}", item)
    elif isinstance(value, np.ndarray):
        yield path, _moments(torch.from_numpy(value))
    elif isinstance(value, torch.Tensor):
        if type(value) is torch.Tensor and not (value.is_meta or value.is_quantized):
            yield path, _moments(value)
    elif not isinstance(value, torch.device):
        yield path, value


def _moments(tensor: torch.Tensor) -> tuple[Any, ...]:
    values = (
        tensor if tensor.layout == torch.strided else tensor.to_sparse_coo().coalesce().values()
    )
    values = values.reshape(-1)
    values = (values.abs() if values.is_complex() else values).double().nan_to_num(0, 0, 0)
    # The sum of the first half tells the same values in another order apart.
    sums = values.abs().sum(), values.sum(), values[: len(values) // 2].sum()
    return tuple(tensor.shape), tensor.is_floating_point(), *(it.item() for it in sums)


def _alike(path: str, left: Any, right: Any) -> bool:
    if isinstance(left, float) and _TIME.search(path):
        return True
    if path.endswith(_OWN_BUFFER) and (left is None or right is None or left[0] != right[0]):
        return True  # It is a cache, which each rank has grown to its own inputs.
    if isinstance(left, tuple) and isinstance(right, tuple):
        margin = _TOLERANCE * left[2] if left[1] else 0
        pairs = zip(left[2:], right[2:], strict=True)
        return left[:2] == right[:2] and all(abs(a - b) <= margin for a, b in pairs)
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=_TOLERANCE) or (left != left and right != right)
    return bool(left == right)
