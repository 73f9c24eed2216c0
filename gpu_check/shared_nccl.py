"""Lets workers that share one GPU talk over NCCL, so that one GPU can show a lost peer.

NCCL refuses two ranks on one GPU of one host. Ranks that name different hosts in NCCL_HOSTID pass,
and exchange their data through sockets on loopback. Their kernels wait for each other while the GPU
runs one process at a time, so this is far too slow for training, and Headrace does not offer it.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import headrace as hr
from headrace import _native

Function = Callable[[hr.Context], Any]


@dataclass(frozen=True)
class OverNccl:
    """Wraps the function of a run on shared GPUs. A worker unpickles it before it makes a group."""

    function: Function

    def __call__(self, ctx: hr.Context) -> Any:
        raise AssertionError("a worker gets the function itself")

    def __reduce__(self) -> tuple[Any, ...]:
        return _switch_to_nccl, (self.function,)


def _switch_to_nccl(function: Function) -> Function:
    os.environ.update(NCCL_HOSTID=f"worker-{os.getpid()}", NCCL_NET="Socket")
    _native.Context.backend = _native.Backend.nccl  # type: ignore[assignment]
    return function
