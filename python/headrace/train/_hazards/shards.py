"""Looks at sharded models on one rank, without a collective and without changing FSDP's state."""

import contextlib
import sys
from collections.abc import Iterable
from typing import Any

import torch

from headrace._private_sharding import parameter_groups, shards_in_modules

_FSDP = "torch.distributed.fsdp"


def unsharded_class(kind: Any) -> Any:
    """Undoes `fully_shard`, which gives a module a new class. Anything else stays as it is."""
    bases: tuple[type, ...] = getattr(kind, "__bases__", ())
    mixin = getattr(sys.modules.get(_FSDP), "FSDPModule", None)
    return bases[1] if len(bases) == 2 and bases[0] is mixin else kind


def showing_shards(objects: Iterable[Any]) -> contextlib.AbstractContextManager[None]:
    """Within it, the modules among `objects` hold their shards. A forward pass may have left
    gathered parameters in them, which would look like a change of the weights."""
    if _FSDP not in sys.modules:
        return contextlib.nullcontext()
    modules = {id(it): it for it in objects if issubclass(type(it), torch.nn.Module)}
    return shards_in_modules(parameter_groups(modules.values()))


def is_freed(tensor: torch.Tensor) -> bool:
    """Whether it has lost its memory, as a gathered parameter does after its use."""
    return tensor.numel() > 0 and tensor.untyped_storage().nbytes() == 0
