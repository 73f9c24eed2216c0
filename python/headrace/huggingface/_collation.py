"""Makes a model's inputs of some of a batch's rows."""

import warnings
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from headrace._pack_attention import is_packed
from headrace._padding import IGNORED_LABEL
from headrace._rows import values_of
from headrace.dataset import Dataset
from headrace.errors import DataError
from headrace.huggingface import _packs
from headrace.torch_dataset import TorchDataset

Collator = Callable[[list[Any]], Mapping[str, Any]]
Unpacker = Callable[[Mapping[str, Any]], list[Any]]

_LABEL_ALIASES = ("label", "label_ids")


@dataclass(frozen=True)
class Collation:
    """Tensors go to the model as they are, unless the user has given a collator."""

    collator: Collator
    is_default: bool
    """Whether the Trainer chose the collator, because the user gave none."""

    is_causal: bool
    """Whether the model predicts each next token, and shifts the labels by itself."""

    parameters: Container[str]
    """Those that the model's `forward` names."""

    padding_ids: Container[int]
    """The tokens that are commonly padded with."""

    unpack: Unpacker | None = None
    """For `from_torch`: makes the samples of a batch's columns."""

    def inputs(self, batch: Mapping[str, Any], rows: slice) -> dict[str, Any]:
        columns = {name: values_of(column)[rows] for name, column in batch.items()}
        if "labels" in columns and self.is_default:
            # Collators would put a class in the place of the labels.
            columns = {name: columns[name] for name in columns if name not in _LABEL_ALIASES}
        if self.unpack is not None:
            return dict(self.collator(self.unpack(columns)))
        if not self.is_default:
            inputs = dict(self.collator(_as_rows(columns)))
        elif all(map(torch.is_tensor, columns.values())):
            inputs = _as_inputs(columns)
        else:
            inputs = self._collated_by_default(columns)
        if self.is_default:
            self._warn_of_unmasked_padding(inputs)
        if self.is_default and self.is_causal and "input_ids" in inputs and "labels" not in inputs:
            inputs["labels"] = self._next_token_labels(inputs)
        if is_packed(columns):
            _packs.separate_documents(inputs, columns, self.parameters, self.is_causal)
        return inputs

    def count_items(self, inputs: Mapping[str, Any], rows: int) -> int:
        """What the loss is the mean over: the labels that count, or else the rows."""
        labels = inputs.get("shift_labels", inputs.get("labels"))
        if rows == 0 or not isinstance(labels, torch.Tensor) or labels.is_floating_point():
            return rows
        if self.is_causal and "shift_labels" not in inputs:
            labels = labels[..., 1:]
        return int((labels != IGNORED_LABEL).sum())

    def _next_token_labels(self, inputs: dict[str, Any]) -> Any:
        tokens = inputs["input_ids"]
        if "attention_mask" in inputs:
            return tokens.masked_fill(inputs["attention_mask"] == 0, IGNORED_LABEL)
        return tokens.clone()

    def _warn_of_unmasked_padding(self, inputs: dict[str, Any]) -> None:
        """No token of a causal model sees the padding after it, so there only the labels matter."""
        marks = ["attention_mask", "labels"] if self.is_causal else ["attention_mask"]
        if "input_ids" not in inputs or is_packed(inputs) or inputs.keys() & marks:
            return
        ends = inputs["input_ids"][:, -4:].tolist()
        if any(end == end[:1] * 4 and end[0] in self.padding_ids for end in ends):
            effect = "is trained to predict" if self.is_causal else "attends to"
            warnings.warn(
                f"rows of input_ids end in padding, which nothing marks, so the model {effect} "
                "it. Pass mask='attention_mask' to pad",
                stacklevel=1,
            )

    def _collated_by_default(self, columns: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(self.collator(_as_rows(columns)))
        except ValueError as error:
            names = [name for name, column in columns.items() if not torch.is_tensor(column)]
            raise DataError(
                f"the Trainer's default collator cannot make tensors of the columns {names}. Pad "
                "lists with dataset.pad(columns, 'longest', mask='attention_mask'), "
                "pack them, or pass a data_collator"
            ) from error


def as_columns(samples: TorchDataset) -> tuple[Dataset, Unpacker, Collator | None]:
    """The columns in which the samples travel, how to get them back, and their `collate_fn`."""
    return Dataset(samples._plan), samples._collation.packing.unpack, samples._collation.collate_fn


def _as_rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Collators expect numbers and lists as Python's own, as Hugging Face's datasets give them."""

    def plain(value: Any) -> Any:
        return value.tolist() if torch.is_tensor(value) and value.ndim <= 1 else value

    rows = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(plain, row), strict=True)) for row in rows]


def _as_inputs(columns: dict[str, torch.Tensor]) -> dict[str, Any]:
    """Gives the names and types that `default_data_collator` would."""
    inputs = {}
    for name, column in columns.items():
        is_label = name in _LABEL_ALIASES
        if column.is_floating_point():
            dtype = torch.float32 if is_label else column.dtype
        else:
            dtype = torch.int64 if is_label or column.ndim <= 2 else column.dtype
        inputs["labels" if is_label else name] = column.to(dtype)
    return inputs
