"""Turns the arguments of `Dataset.tokenize` into a call of the native verb."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError
from headrace.mapping._payload import pack
from headrace.mapping._processes import serve_here
from headrace.mapping._version import version_key
from headrace.tokenizing._call import TokenizerCall
from headrace.tokenizing._chats import ChatEncoder
from headrace.tokenizing._encoders import Gigatoken, Options, Tokenizers, digest, encoder_for, load
from headrace.tokenizing._hosts import leaving_together

_PROBED_ROWS = 8

_QUICK_BYTES: dict[type, int] = {Gigatoken: 512 << 20, Tokenizers: 32 << 20}
"""These get through so much text on threads of their own before processes would catch up."""


def tokenized(
    plan: _native.Dataset,
    column: str,
    given: Any,
    *,
    into: str,
    add_special_tokens: bool,
    max_length: int | None,
    template: str | None,
    variables: Mapping[str, Any] | None,
    version: Any,
    processes: int | None,
) -> _native.Dataset:
    column, into = arguments.text("column", column), arguments.text("into", into)
    length = None if max_length is None else arguments.whole("max_length", max_length, 1)
    options = Options(bool(add_special_tokens), length)
    texts = plan.apply("Select", {"columns": [column]})
    chats = _holds_chats(texts, column)
    if not chats and (template, variables) != (None, None):
        raise ArgumentError(f"a chat template is for chats, and column '{column}' holds texts")
    with leaving_together(f"{column} {plan.size()}"):
        tokenizer = load(given)
        encoder = (
            ChatEncoder(tokenizer, options, template, variables or {})
            if chats
            else encoder_for(tokenizer, options)
        )
        call = TokenizerCall(encoder, column, chats)
        try:
            payload = pack(call)
        except Exception:
            # Other processes of this host need only the result.
            payload = b""
        known: Any = encoder.fingerprint()
        if known is None and version is not None:
            known = version_key(tokenizer, version), _first_ids(call, texts)
        key = None if known is None else digest(type(encoder).__name__, known, options, version)
        quick = texts.size() * texts.row_bytes() < _QUICK_BYTES.get(type(encoder), 0)
        here = not payload or processes == 0 or (quick and processes is None)
        program = _native.MapProgram(payload, processes, serve_here(call) if here else -1)
        return _native.tokenize(plan, program, column, into, chats, key)


def _holds_chats(texts: _native.Dataset, column: str) -> bool:
    types = {name: dtype for name, dtype, _ in texts.schema()}
    if types.get(column) in ("string", "nested"):
        return bool(types[column] == "nested")
    if f"{column}.role" in types and set(types.values()) == {"list<string>"}:
        return True
    found = ", ".join(f"'{name}' is {dtype}" for name, dtype in types.items())
    raise ArgumentError(
        "tokenize takes a column of texts, or of chats, which are lists of dicts with 'role' and "
        f"'content', but {found}. For a table whose messages hold more than texts, pass its reader "
        "nested=True"
    )


def _first_ids(call: TokenizerCall, texts: _native.Dataset) -> list[bytes]:
    """A function's version cannot see into the tokenizer that it uses, but its results show it."""
    # The pass over all rows reports the bad ones.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values = call.values_of(texts.first_rows(_PROBED_ROWS)[0])
        return [part.tobytes() for part in call.encoder(values)]
    return []
