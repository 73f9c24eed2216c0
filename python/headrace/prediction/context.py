"""What the first argument of `predict` is given."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from headrace.errors import ArgumentError

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class PredictContext:
    """One worker's view of a prediction. Workers do not wait for each other, or talk."""

    config: Any
    """The `config` that `predict` was given."""

    device: "torch.device"
    """Where the model belongs: this worker's GPU with `use_gpu`, and else the CPU."""

    rank: int
    """The worker's number, from 0. It says nothing about which rows the worker gets."""

    def __getitem__(self, key: object) -> NoReturn:
        raise ArgumentError(
            "the first argument of predict is called with a context, and not with a batch. Return "
            "the function of a batch from it, as in lambda ctx: lambda batch: ..."
        )
