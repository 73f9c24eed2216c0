"""Opens a pickle as another process would, so that trying it out leaves the original untouched."""

import contextlib
import gc
import io
import os
import pickle
from collections.abc import Iterator
from typing import Any


class TwinUnpickler(pickle.Unpickler):
    """cloudpickle would give back this process's own classes, and overwrite their methods with
    copies that have other globals. This makes new classes."""

    def __init__(self, pickled: bytes) -> None:
        super().__init__(io.BytesIO(pickled))

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if not module.startswith("cloudpickle") or "make_skeleton_" not in name:
            return found
        # The last argument but one is the id by which it looks for a class that it knows.
        return lambda *arguments: found(*arguments[:-2], None, arguments[-1])


@contextlib.contextmanager
def closing_files() -> Iterator[None]:
    """A twin that has been dropped may still hold files, and their locks, in a reference cycle."""
    before = len(os.listdir("/proc/self/fd"))
    yield
    if len(os.listdir("/proc/self/fd")) > before:
        gc.collect()
