"""Tells a program whose Transformers model would attend across the documents of a packed row."""

import gc
import sys
import warnings
from collections.abc import Container, Iterator
from typing import Any

PACK_COLUMNS = ("position_ids", "segment_ids")


def is_packed(columns: Container[str]) -> bool:
    return all(name in columns for name in PACK_COLUMNS)


def check_models() -> bool:
    """Warns of a decoder that makes a key-value cache. Returns whether there was any model."""
    models = _live_models()
    if caching := [model for model in models if _makes_cache(model)]:
        outermost = max(caching, key=lambda model: len(list(model.modules())))
        warnings.warn(
            f"the rows are packed, and {type(outermost).__name__} has use_cache=True in its "
            "config. With a cache, Transformers lets each document attend to those before it in "
            "the row, unless every call passes use_cache=False. Set its config.use_cache = False "
            "before the loop",
            stacklevel=4,
        )
    return bool(models)


def _live_models() -> list[Any]:
    """A loader is never given the model, so this finds the instances that refer to their class.

    `gc.get_objects` would also hold the tuples that other threads are building, and so break them.
    """
    base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", None)
    kinds = set(_subclasses(base)) if base else set()
    found = gc.get_referrers(*kinds) if kinds else []
    return [it for it in found if type(it) in kinds and "config" in vars(it)]


def _subclasses(kind: type) -> Iterator[type]:
    for child in type.__subclasses__(kind):
        yield child
        yield from _subclasses(child)


def _makes_cache(model: Any) -> bool:
    """An encoder's config has `use_cache` too, to no effect."""
    is_decoder = any(getattr(module, "is_causal", None) is True for module in model.modules())
    return is_decoder and bool(getattr(model.config, "use_cache", False))
