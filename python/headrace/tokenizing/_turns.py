"""Finds the assistant's turns in the text of a template that has no {% generation %} marks.

A turn is what the template adds to the prompt for it, up to the token that ends a turn. That is
what the model will have to write. It must be found at the same place in the text of the whole chat.
"""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from headrace.errors import ArgumentError

Chat = list[dict[str, Any]]

_ANSWER = "Seventeen herons"

_REMEDY = (
    "Pass a chat_template= that puts {% generation %} and {% endgeneration %} around the "
    "assistant's text"
)


def _common_start(first: str, second: str) -> str:
    return os.path.commonprefix([first, second])  # noqa: RUF071


class TurnFinder:
    def __init__(
        self, render: Callable[[Chat, bool], str], special_tokens: Iterable[str], eos: str | None
    ) -> None:
        """`render` takes a chat, and whether to add the prompt for the assistant's next turn."""
        self._render = render
        longest_first = sorted(special_tokens, key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        question = [{"role": "user", "content": "How many?"}]
        exchange = [*question, {"role": "assistant", "content": _ANSWER}]
        try:
            prompt = render(question, True)
            has_prompt = prompt != render(question, False)
            head, found, tail = render(exchange, False).partition(_ANSWER)
            earlier_head, _, earlier_tail = render(exchange + question, False).partition(_ANSWER)
        except Exception as error:
            raise ArgumentError(f"the chat template fails on a plain chat: {error}") from error
        if not found:
            raise ArgumentError(f"the chat template leaves out the assistant's text. {_REMEDY}")

        # Some prompts start the answer, as with "<think>", though finished turns lack that.
        shared = _common_start(prompt, earlier_head)
        self._prefill = prompt[len(re.sub(r"<[^<>]*\Z", "", shared)) :]
        # A template that has no prompt may still name the role, which the model does not write.
        self._header = "" if has_prompt else head.removeprefix(prompt).rstrip()
        # The last turn of a chat may end with another token than the earlier ones.
        self._last_end, self._earlier_end = map(self._first_special, (tail, earlier_tail))
        if eos and eos in _common_start(tail, earlier_tail):
            self._last_end = self._earlier_end = eos

    def _first_special(self, text: str) -> str:
        return found[0] if (found := self._special.search(text)) else ""

    def find(self, chat: Chat, text: str) -> list[tuple[int, int]]:
        """Returns the begin and end of each of the assistant's turns in `text`, the whole chat."""
        spans = []
        for place, message in enumerate(chat):
            if message["role"] != "assistant":
                continue
            if place == 0:
                raise ValueError(f"no prompt comes before the assistant's first turn. {_REMEDY}")
            so_far = text if place + 1 == len(chat) else self._render(chat[: place + 1], False)
            span = self._locate(self._render(chat[:place], True), so_far, text)
            if span is None:
                raise ValueError(
                    f"cannot tell which tokens are the assistant's in message {place}, as the chat "
                    f"template writes earlier messages differently once others follow. {_REMEDY}"
                )
            spans.append(span)
        return spans

    def _locate(self, prompt: str, so_far: str, text: str) -> tuple[int, int] | None:
        if not text.startswith(prompt):
            prompt = prompt.removesuffix(self._prefill)
        prompt += self._header
        if not text.startswith(prompt) or not so_far.startswith(prompt):
            return None
        begin, turn = len(prompt), so_far[len(prompt) :]
        body, closing = turn, ""
        if self._last_end and self._last_end in turn:
            body, closing, _ = turn.rpartition(self._last_end)
        if text.startswith(body + closing, begin):
            end = begin + len(body + closing)
            # Where no token closes a turn, the model ends it with the one that opens the next.
            opening = None if self._last_end else self._special.match(text, end)
            return (begin, opening.end() if opening else end) if end > begin else None
        # Once other turns follow, a template may also drop the reasoning that a turn starts with.
        end = text.find(self._earlier_end, begin) if self._earlier_end else -1
        if end <= begin or not body.endswith(text[begin:end]) or self._earlier_end in body:
            return None
        return begin, end + len(self._earlier_end)
