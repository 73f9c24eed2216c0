"""Applies a chat template, and finds the tokens of the assistant's turns."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from headrace.errors import ArgumentError
from headrace.tokenizing._encoders import Ids, Options, Transformers, digest, is_from
from headrace.tokenizing._turns import Chat, TurnFinder

_GENERATION_MARK = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")


class ChatEncoder:
    """Gives each chat's ids, and the begin and end of each span of them that has labels."""

    def __init__(
        self, tokenizer: Any, options: Options, template: str | None, variables: Mapping[str, Any]
    ) -> None:
        if not is_from("transformers", tokenizer) or not tokenizer.is_fast:
            raise ArgumentError(
                "chats need a Hugging Face name or folder, or a fast tokenizer of transformers, "
                f"not {tokenizer!r:.80}"
            )
        if template is None and not tokenizer.chat_template:
            raise ArgumentError(
                "this tokenizer has no chat template; use that of a chat model, or pass "
                "chat_template="
            )
        if getattr(tokenizer, "sanitize_control_tokens", False):
            raise ArgumentError("labels cannot be found with sanitize_control_tokens; turn it off")
        self._tokenizer = tokenizer
        self._options = options
        self._template = tokenizer.get_chat_template(template, variables.get("tools"))
        self._variables = dict(variables)
        if tools := variables.get("tools"):
            from transformers.utils.chat_template_utils import get_json_schema

            # The fingerprint needs what the template sees, and a function shows only its address.
            self._variables["tools"] = [get_json_schema(it) if callable(it) else it for it in tools]
        added = tokenizer.added_tokens_decoder
        self._special = {index: token.content for index, token in added.items() if token.special}
        self._turns = None
        if not _GENERATION_MARK.search(self._template):
            self._turns = TurnFinder(self._render, self._special.values(), tokenizer.eos_token)

    def fingerprint(self) -> str:
        tokenizer = Transformers(self._tokenizer, self._options).fingerprint()
        return digest("chats 1", tokenizer, self._template, self._variables)

    def __call__(self, values: list[Any]) -> list[tuple[Ids, Ids]]:
        return [self._encode(_checked(chat)) for chat in values]

    def _encode(self, chat: Chat) -> tuple[Ids, Ids]:
        ids, spans = self._by_marks(chat) if self._turns is None else self._by_turns(chat)
        if not spans:
            raise ValueError("the template gives none of the chat's tokens to the assistant")
        kept = len(ids) if (length := self._options.max_length) is None else min(length, len(ids))
        dropped = len(ids) - kept if self._tokenizer.truncation_side == "left" else 0
        # A token that reaches into two turns is counted with the first.
        bounds = np.maximum.accumulate(np.clip(np.array(spans) - dropped, 0, kept))
        return np.array(ids[dropped : dropped + kept], np.uint32), bounds.astype(np.uint32)

    def _render(self, chat: Chat, prompt: bool = False, **more: Any) -> Any:
        arguments = self._variables | {"tokenize": False, "add_generation_prompt": prompt} | more
        return self._tokenizer.apply_chat_template(chat, chat_template=self._template, **arguments)

    def _by_turns(self, chat: Chat) -> tuple[list[int], list[int]]:
        assert self._turns is not None
        text = self._render(chat)
        encoded = self._tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        offsets, spans = encoded["offset_mapping"], []
        for begin, end in self._turns.find(chat, text):
            spans.append(bisect_right(offsets, begin, key=itemgetter(1)))
            spans.append(bisect_left(offsets, end, key=itemgetter(0)))
        return encoded["input_ids"], spans

    def _by_marks(self, chat: Chat) -> tuple[list[int], list[int]]:
        encoded = self._render(
            chat,
            tokenize=True,
            return_dict=True,
            return_assistant_tokens_mask=True,
            tokenizer_kwargs={"verbose": False},
        )
        ids = encoded["input_ids"]
        bounds = np.flatnonzero(np.diff([0, *encoded["assistant_masks"], 0])).tolist()
        return ids, list(self._with_ends_of_turns(ids, bounds))

    def _with_ends_of_turns(self, ids: list[int], bounds: list[int]) -> Iterator[int]:
        """Some templates close their mark just before the token that ends the turn."""
        for begin, end in zip(bounds[::2], bounds[1::2], strict=True):
            closed = any(token in self._special for token in ids[max(begin, end - 2) : end])
            yield begin
            yield end + (not closed and end < len(ids) and ids[end] in self._special)


def _checked(chat: Any) -> Chat:
    """A table gives every message all keys, with nulls, which templates would take for values."""
    if not isinstance(chat, list) or not all(
        isinstance(message, dict) and isinstance(message.get("role"), str) for message in chat
    ):
        raise ValueError(f"a chat is a list of dicts with 'role' and 'content', not {chat!r:.80}")
    messages = [{key: it for key, it in message.items() if it is not None} for message in chat]
    for place, message in enumerate(messages):
        if len(message) == 1:
            raise ValueError(f"message {place} has no content")
    if not any(message["role"] == "assistant" for message in messages):
        raise ValueError(
            "no message has the role 'assistant', so the chat would have no labels; its roles are "
            f"{[message['role'] for message in messages]!r:.80}. Rename them with map(), or leave "
            "the chat out with filter()"
        )
    return messages
