"""Says which attached state differs among the ranks."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from headrace._private_torch import state_dict_metadata

_TOLERANCE = 1e-6  # Machines with unlike vector units round differently.
_OWN_BUFFER = " (a buffer)"
# No two runs have the same times, so no result can rest on them.
_TIME = re.compile(r"[._](time|seconds|secs|elapsed|duration)s?(\.\d+)*$")

Summary = dict[str, dict[str, Any]]


class _Moments(NamedTuple):
    shape: tuple[int, ...]
    floating: bool
    sums: list[float]
    digest: int | None
    """That of the snapshot. The sums may be of later values, as a large tensor is not copied, and
    the step's forward pass has run since."""


def summarize(states: Mapping[str, Any], digests: Mapping[int, int]) -> Summary:
    """Reduces each object's state to a few numbers for each of its values. `digests` has those of
    the snapshot's tensors, by their ids."""
    summary: Summary = {}
    for name, state in states.items():
        leaves = dict(_leaves("", state))
        buffers = state_dict_metadata(state).get("headrace_extra", {}).get("buffers", {})
        leaves |= {f".{key}{_OWN_BUFFER}": it for key, it in buffers.items()}
        summary[name] = {
            path: _moments(it, digests) if isinstance(it, torch.Tensor) else it
            for path, it in leaves.items()
        }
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
        yield path, torch.from_numpy(value)
    elif isinstance(value, torch.Tensor):
        if type(value) is torch.Tensor and not (value.is_meta or value.is_quantized):
            yield path, value
    elif not isinstance(value, torch.device):
        yield path, value


def _moments(tensor: torch.Tensor, digests: Mapping[int, int]) -> _Moments:
    values = (
        tensor if tensor.layout == torch.strided else tensor.to_sparse_coo().coalesce().values()
    )
    values = values.reshape(-1)
    values = (values.abs() if values.is_complex() else values).double().nan_to_num(0, 0, 0)
    # The sum of the first half tells the same values in another order apart.
    sums = [it.sum().item() for it in (values.abs(), values, values[: len(values) // 2])]
    # The digest of a subclass is only its version.
    digest = digests.get(id(tensor)) if type(tensor) is torch.Tensor else None
    return _Moments(tuple(tensor.shape), tensor.is_floating_point(), sums, digest)


def _alike(path: str, left: Any, right: Any) -> bool:
    if isinstance(left, float) and _TIME.search(path):
        return True
    if path.endswith(_OWN_BUFFER) and (left is None or right is None or left.shape != right.shape):
        return True  # It is a cache, which each rank has grown to its own inputs.
    if isinstance(left, _Moments) and isinstance(right, _Moments):
        same_bits = left.digest is not None and left.digest == right.digest
        margin = _TOLERANCE * left.sums[0] if left.floating else 0
        close = all(abs(a - b) <= margin for a, b in zip(left.sums, right.sums, strict=True))
        return (left.shape, left.floating) == (right.shape, right.floating) and (same_bits or close)
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=_TOLERANCE) or (left != left and right != right)
    return bool(left == right)
