"""A loader whose cursor is saved and restored by a run."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from headrace import _native
from headrace.errors import ArgumentError, StateError
from headrace.loader import Loader
from headrace.train._asking_loop import Site, asking_site

_BY_HAND = (_native.BY_HAND, _native.BY_COUNT)


class ManagedLoader:
    """A value of `ctx.data`. It forwards the loader's attributes, such as `dataset` and `stats`."""

    def __init__(self, context: _native.Context, name: str, loader: Loader) -> None:
        if loader._given["uneven"] == "pad":
            raise ArgumentError(
                f"data['{name}'] has uneven='pad', whose copies a run would count as rows. Leave "
                "it out: a run weighs uneven slices by itself"
            )
        self._context = context
        self._name = name
        self._loader = loader
        self._sites: set[Site] = set()
        """The instructions that have begun passes."""
        self._gave_no_rows = self._had_no_rows = False
        """Whether the last batch was empty, and whether any was."""
        # The function may have kept an iterator of an earlier attempt.
        loader._stop_passes()

    def __iter__(self) -> Iterator[Any]:
        return self._pass(functools.partial(self._context.begin_pass, self._name))

    def _until(self, steps: int | None) -> Iterator[Any]:
        begin = functools.partial(self._context.begin_batches, self._name, steps)
        return self._pass(begin, endless=True)

    def _pass(self, begin: Callable[[int], int], endless: bool = False) -> Iterator[Any]:
        context = self._context
        self._loader._check_models()
        site, loop = asking_site()
        self._sites.add(site)
        # `except StopIteration` starts the next pass and expects a batch, so the passes that an
        # earlier attempt has finished are passed over.
        restarts = loop in _BY_HAND and sys.exc_info()[0] is StopIteration
        needs_batch = restarts and not endless and len(self._loader) > 0
        number = begin(loop)

        def take() -> Any:
            nonlocal number, needs_batch
            while (batch := context.next(number)) is None and needs_batch:
                number = begin(loop)
            needs_batch = False
            self._gave_no_rows = batch is not None and len(batch[1]) == 0
            self._had_no_rows |= self._gave_no_rows
            return batch

        try:
            yield from self._loader._batches(take)
        finally:
            context.leave_pass(number)

    def __len__(self) -> int:
        if isinstance(self._loader._given["global_batch_size"], list | tuple):
            raise TypeError(
                f"data['{self._name}'] has a ramp, so its steps in an epoch change as the run goes "
                "on, and a recovery would see another len(). Count in ctx.rows, or in fixed steps"
            )
        return len(self._loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    @property
    def global_batch_size(self) -> int:
        return self._loader.global_batch_size

    @global_batch_size.setter
    def global_batch_size(self, rows: int) -> None:
        self.set_global_batch_size(rows)

    def set_global_batch_size(self, _rows: int) -> None:
        raise StateError(
            "a recovery, or a rank without rows, would miss this call. In a run, give the Loader "
            "its whole ramp, as (position, rows): global_batch_size=[(0, 32), (64_000, 128)]"
        )

    def load_state_dict(self, _state: object) -> None:
        raise StateError("the run saves this loader's cursor, and restores it by itself")
