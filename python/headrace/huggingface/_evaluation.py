"""Joins the results of evaluation over processes whose slices differ in size."""

from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, recursively_apply


class Evaluation:
    """The state of one pass over a validation set. Every process makes the same calls."""

    def __init__(self, accelerator: Accelerator, batch_size: int) -> None:
        self._accelerator = accelerator
        self._batch_size = batch_size
        self._rows = 0
        self._sums = torch.zeros(2, dtype=torch.float64)

    def add(self, rows: int, items: int, loss: torch.Tensor | None) -> None:
        """Counts a batch whose loss is the mean over `items`. `gather` then refers to it."""
        self._rows = rows
        if loss is not None and items > 0:
            self._sums += torch.tensor([float(loss) * items, items], dtype=torch.float64)

    def loss(self) -> float:
        """The mean over all items of all processes."""
        total, items = torch.stack(gather_object([self._sums])).sum(0)
        return float(total / items)

    def gather(self, results: Any) -> Any:
        """Joins the processes' rows in the order of their ranks, which is the dataset's."""
        if isinstance(results, list) and not any(map(torch.is_tensor, results)):
            return gather_object(results if self._rows else [])
        return recursively_apply(self._gather_tensor, results, error_on_other_type=True)

    def _gather_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = torch.atleast_1d(tensor)
        # The Trainer repeats the loss to the size of a whole batch.
        if self._rows == 0 or len(tensor) == self._batch_size:
            tensor = tensor[: self._rows]
        counts = self._accelerator.gather(
            torch.tensor([len(tensor)], device=tensor.device)
        ).tolist()
        padding = tensor.new_zeros(max(counts) - len(tensor), *tensor.shape[1:])
        parts = self._accelerator.gather(torch.cat([tensor, padding])).tensor_split(len(counts))
        return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])
