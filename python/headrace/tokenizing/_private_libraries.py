"""Every use of the tokenizer libraries' private interfaces."""

from typing import Any


def tiktoken_definition(encoding: Any) -> dict[str, Any]:
    """The arguments that make this encoding again. tiktoken's README reads the same attributes."""
    return {
        "pat_str": encoding._pat_str,
        "mergeable_ranks": encoding._mergeable_ranks,
        "special_tokens": encoding._special_tokens,
    }


def gigatoken_json(tokenizer: Any) -> bytes | None:
    """The tokenizer.json that it was loaded from, if any. It can be pickled in no other way."""
    json: str | bytes | None = tokenizer._hf_json
    return json.encode() if isinstance(json, str) else json


def encodes_as(kind: type, base: type) -> bool:
    """Whether a tokenizer class of transformers leaves the encoding of texts to its base class."""
    names = "__call__", "_encode_plus", "_batch_encode_plus"
    return all(getattr(kind, name, None) is getattr(base, name, None) for name in names)
