"""Lets a sharded model run on an empty batch.

The other ranks need this one in their forward and backward pass, and many models, such as those of
Transformers, fail without rows. So the model gets rows of zeros, and its outputs lose them again.
The batch has a weight of zero, which clears its gradients.
"""

from collections.abc import Iterable
from typing import Any

import torch

from headrace import _native
from headrace._private_sharding import map_tensors

_ROWS = 2  # Batch norm needs more than one.


class StandIn:
    def __init__(self, modules: Iterable[torch.nn.Module], context: _native.Context) -> None:
        """Whichever of the `modules` is called first replaces its inputs."""
        self._context = context
        self._caller: torch.nn.Module | None = None
        self._modules = list(modules)
        self._hooks: list[Any] = []

    def follow_batch(self) -> None:
        """The hooks are there only while a batch is empty, as they would split compiled graphs."""
        self.close()
        for module in self._modules if self._context.batch_is_empty else ():
            self._hooks += [
                module.register_forward_pre_hook(self._before, prepend=True, with_kwargs=True),
                module.register_forward_hook(self._after, always_call=True),
            ]

    def close(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()

    @torch.compiler.disable  # type: ignore[untyped-decorator, misc, unused-ignore]
    def _before(self, module: torch.nn.Module, *inputs: Any) -> Any:
        if self._caller is not None or not self._context.batch_is_empty:
            return None

        def fill(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.shape[:1] != (0,):
                return tensor
            self._caller = module
            zeros = tensor.new_zeros(_ROWS, *(size or _ROWS for size in tensor.shape[1:]))
            # The backward pass must still reach whatever has made the input.
            return zeros + tensor.sum() if tensor.requires_grad else zeros

        filled = map_tensors(fill, inputs)
        return None if self._caller is None else filled

    @torch.compiler.disable  # type: ignore[untyped-decorator, misc, unused-ignore]
    def _after(self, module: torch.nn.Module, _inputs: Any, outputs: Any) -> Any:
        if self._caller is not module:
            return None
        self._caller = None
        return map_tensors(_without_rows, outputs)


def _without_rows(tensor: torch.Tensor) -> torch.Tensor:
    """A single number, such as a model's own loss, becomes zero."""
    if tensor.dim() == 0:
        return tensor.nan_to_num() * 0
    return tensor[:0].clone() if len(tensor) % _ROWS == 0 else tensor
