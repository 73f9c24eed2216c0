"""The Ray actor that hosts a node's agent.

It is pickled by value and imports Headrace only in `start`, so that it can report a node on which
Headrace is missing.
"""

import importlib.util
from typing import Any


class AgentActor:
    def start(self, name: str, version: str) -> str | None:
        """Returns what this node lacks, if anything."""
        try:
            import headrace
        except ImportError as error:
            return f"cannot import Headrace ({error})"
        if headrace.__version__ != version:
            return f"has Headrace {headrace.__version__}"
        if importlib.util.find_spec("torch") is None:
            return "has no PyTorch"
        from headrace.cluster._agent import Agent

        self._agent = Agent(name)
        return None

    def give(self, data: bytes) -> None:
        self._agent.relay.give(data)

    def take(self, seconds: float) -> bytes:
        return self._agent.relay.take(seconds)

    def set_variables(self, variables: dict[str, str]) -> None:
        self._agent.set_variables(variables)

    def shuffle(self, request: bytes) -> tuple[bytes, Any]:
        return self._agent.shuffles.answer(request)

    def forget_shuffles(self) -> None:
        self._agent.shuffles.forget(0)
