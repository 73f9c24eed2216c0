"""A loader whose cursor is saved and restored by a run."""

from collections.abc import Iterator
from typing import Any

from headrace import _native
from headrace.errors import StateError
from headrace.loader import Loader


class ManagedLoader:
    """A value of `ctx.data`. It forwards the loader's attributes, such as `dataset` and `stats`."""

    def __init__(self, context: _native.Context, name: str, loader: Loader) -> None:
        self._context = context
        self._name = name
        self._loader = loader

    def __iter__(self) -> Iterator[Any]:
        context = self._context
        number = context.begin_pass(self._name)
        try:
            yield from self._loader._batches(lambda: context.next(number))
        finally:
            context.leave_pass(number)

    def __len__(self) -> int:
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def load_state_dict(self, _state: object) -> None:
        raise StateError("the run saves this loader's cursor, and restores it by itself")
