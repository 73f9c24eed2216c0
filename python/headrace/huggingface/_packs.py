"""Keeps the documents of a packed row apart, in attention and in the loss."""

from collections.abc import Container, Mapping
from typing import Any

import torch

from headrace._padding import IGNORED_LABEL
from headrace.errors import ArgumentError

_REMEDY = (
    "Use pad in place of pack; or, to let documents attend to each other, leave out the columns "
    "position_ids and segment_ids with select"
)


def separate_documents(
    inputs: dict[str, Any], columns: Mapping[str, Any], parameters: Container[str], is_causal: bool
) -> None:
    """Changes the inputs that were collated from these columns, for a model with these parameters.

    Transformers finds the documents by their positions, but only if it has neither a mask of the
    padding nor a cache. A mask of each pair of tokens is a collator's own way, and so it stays.
    """
    segments = columns["segment_ids"]
    if "input_ids" in inputs and inputs["input_ids"].shape != segments.shape:
        raise ArgumentError(
            f"the data_collator has made input_ids of {list(inputs['input_ids'].shape)} from "
            f"packed rows of {list(segments.shape)}, so the documents' bounds are lost. Packed "
            "rows need no collator"
        )
    inputs.update(position_ids=columns["position_ids"], segment_ids=segments)
    if "segment_ids" not in parameters:
        del inputs["segment_ids"]
    if "attention_mask" in inputs and inputs["attention_mask"].ndim == 2:
        del inputs["attention_mask"]
    if "use_cache" in parameters:
        inputs["use_cache"] = False
    if getattr(inputs.get("labels"), "shape", None) == segments.shape:
        ignored = segments == 0
        if is_causal:  # A document's first token does not follow from the document before.
            ignored[:, 1:] |= segments[:, 1:] != segments[:, :-1]
        inputs["labels"] = inputs["labels"].masked_fill(ignored, IGNORED_LABEL)


def relies_on_positions(inputs: Container[str]) -> bool:
    """Whether nothing else in a pack's inputs tells the model where the documents begin."""
    return "attention_mask" not in inputs and "segment_ids" not in inputs


def require_separate_attention(
    model: Any, name: str, inputs: Container[str], device: torch.device
) -> None:
    """Tries whether a change to one document changes the model's output for the next.

    Some architectures ignore the positions, and neither their signatures nor their configurations
    say so. The two rows swap their first documents, so that a mixture of experts routes the same
    tokens both times, and rounds alike.
    """
    extra = {"use_cache": False} if "use_cache" in inputs else {}
    positions = torch.tensor([[0, 1, 2, 0]] * 2, device=device)

    def outputs(*firsts: int) -> Any:
        tokens = torch.tensor([[first, first, first, 4] for first in firsts], device=device)
        result = model(input_ids=tokens, position_ids=positions, **extra)
        return (result["logits"] if isinstance(result, Mapping) else result[0]).float()

    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            first, again, swapped = outputs(2, 3), outputs(2, 3), outputs(3, 2)
    except (TypeError, ValueError, KeyError) as error:
        raise ArgumentError(f"{name} cannot take packed rows: {error}. {_REMEDY}") from error
    finally:
        for module, training in modes.items():
            module.training = training
    change, noise = (first - swapped)[-1].abs(), (first - again).abs().max()
    if change.ndim < 2 or change[-1].max() > 1e-5 * change.max() + 4 * noise:
        raise ArgumentError(
            f"{name} attends across the documents of a packed row, as it does not tell them apart "
            f"by position_ids. {_REMEDY}"
        )
