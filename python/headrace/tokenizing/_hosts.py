"""Keeps the ranks of a job on several hosts together while some of them tokenize.

A host whose cache is warm would else go on to the next collective, and wait there for the others
until its timeout. The ranks meet in the process group's store, where waiting has no limit. Nothing
says that all ranks will come, so a rank waits only while others show that they are at work.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

from headrace._torch import process_group_placement

_PULSE = "headrace/tokenize/pulse"
_PULSE_SECONDS = 0.25

_patience_seconds = 60.0
"""A rank may still be opening its files. Once one has failed to come, the wait is far shorter."""


@contextlib.contextmanager
def leaving_together(name: str) -> Iterator[None]:
    """`name` is the same for the same call in all ranks."""
    world_size = (process_group_placement() or (0, 1))[1]
    store = None
    # The ranks of one host share the pieces, and so finish together anyway.
    if world_size > int(os.environ.get("LOCAL_WORLD_SIZE", "1")):
        from headrace import _private_torch

        store = _private_torch.launcher_store()
    if store is None:
        yield
        return
    finished = threading.Event()
    pulse = threading.Thread(target=_pulse, args=(store, finished), name="hr-pulse", daemon=True)
    pulse.start()
    try:
        yield
    finally:
        finished.set()
        pulse.join()
    _await_others(store, f"headrace/tokenize/{name}", world_size)


def _pulse(store: Any, finished: threading.Event) -> None:
    # The host that keeps the store may be gone, which the next collective will report.
    with contextlib.suppress(RuntimeError):
        while not finished.wait(_PULSE_SECONDS):
            store.add(_PULSE, 1)


def _await_others(store: Any, key: str, world_size: int) -> None:
    global _patience_seconds  # noqa: PLW0603
    everyone = -(-store.add(key, 1) // world_size) * world_size
    pulse, heard_at = store.add(_PULSE, 0), time.monotonic()
    while store.add(key, 0) < everyone:
        if (latest := store.add(_PULSE, 0)) != pulse:
            pulse, heard_at = latest, time.monotonic()
        elif time.monotonic() - heard_at > _patience_seconds:
            _patience_seconds = 4 * _PULSE_SECONDS
            return
        time.sleep(_PULSE_SECONDS / 2)
