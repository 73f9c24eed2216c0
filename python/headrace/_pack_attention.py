"""Tells a program whose Transformers model would attend across the documents of a packed row."""

import gc
import inspect
import sys
import warnings
from collections.abc import Container, Iterator
from typing import Any

PACK_COLUMNS = ("position_ids", "segment_ids")

CHECKED_PASSES = 5
"""A model may be made after the first pass, but each search for one reads Python's whole heap."""


def is_packed(columns: Container[str]) -> bool:
    return all(name in columns for name in PACK_COLUMNS)


def warn_of_models() -> bool:
    """Warns of a decoder that ignores the documents' bounds. Returns whether there was one."""
    # A model comes before its parts.
    for model in sorted(_live_models(), key=lambda it: -len(list(it.modules()))):
        if cause := _why_documents_join(model):
            warnings.warn(
                f"this headrace Loader gives packed rows, and a {type(model).__name__} in this "
                f"process would let each document attend to those before it: {cause}",
                stacklevel=4,
            )
            return True
    return False


def _live_models() -> list[Any]:
    """A loader is never given the model, so this finds the instances that refer to their class.

    `gc.get_objects` would also hold the tuples that other threads are building, and so break them.
    """
    base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", None)
    kinds = tuple(set(_subclasses(base))) if base else ()
    found = gc.get_referrers(*kinds) if kinds else []
    return [it for it in found if issubclass(type(it), kinds) and "config" in vars(it)]


def _subclasses(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)


def _takes(kind: Any, name: str) -> bool:
    forward = inspect.getattr_static(kind, "forward", None)
    return inspect.isfunction(forward) and name in inspect.signature(forward).parameters


def _why_documents_join(model: Any) -> str | None:
    if not _takes(type(model), "input_ids") or getattr(model.config, "is_encoder_decoder", False):
        return None
    parts = {type(module) for module in model.modules()}
    if hasattr(model, "generate") and not any(_takes(part, "position_ids") for part in parts):
        return "it takes no position_ids. Use pad in place of pack"
    # An encoder's config has `use_cache` too, to no effect.
    is_causal = any(getattr(module, "is_causal", None) is True for module in model.modules())
    if is_causal and getattr(model.config, "use_cache", False):
        return (
            "its config has use_cache=True, and Transformers ignores position_ids in any call that "
            "makes a cache. Set model.config.get_text_config().use_cache = False before the loop, "
            "and call the model with position_ids and no attention_mask"
        )
    return None
