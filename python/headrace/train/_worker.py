"""The Python side of a worker process.

The native worker calls `prepare` once, and then `enter` and `leave` for each attempt. An attempt is
one call of the training function, with one group of workers.
"""

import contextlib
import copy
import functools
import gc
import pickle
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import torch

from headrace import _call_site, _native
from headrace.errors import ArgumentError, Error, IoError, Regroup
from headrace.loader import Loader
from headrace.mapping._version import version_key
from headrace.train import _portable
from headrace.train._hazards import watch  # noqa: F401 (so that the fork server loads it)
from headrace.train._managed_loader import ManagedLoader
from headrace.train._program import Program, named_data
from headrace.train._sharding.returned_value import whole_tensors
from headrace.train._torch import (
    attachment,  # noqa: F401 (so that the fork server loads it)
    device_errors,
    frozen,
    generators,
    setting_origin,
)
from headrace.train._torch.control_group import ControlGroup
from headrace.train._torch.process_group import ProcessGroup
from headrace.train._torch.readback import Bytes
from headrace.train.context import Context

_OWN_FOLDER = str(Path(__file__).parent)

_RESUME_HINT = (
    "The function was called again to resume at step {}. Earlier epochs and passes were skipped, "
    "so variables that they assign are unset. Set them before the loop, or attach them.\n"
)

_EMPTY_HINT = (
    "This rank's last batch of '{}' had no rows, since the step has fewer rows than there are "
    "ranks. If the model cannot take an empty batch, give the loader drop_last=True. A sharded "
    "model that is attached, frozen or not, runs on stand-in rows instead.\n"
)


class Worker:
    def __init__(self) -> None:
        self._device = torch.device("cpu")
        self._group: ProcessGroup | None = None
        self._control_group: ControlGroup | None = None
        self._context: Context | None = None
        self._resumed_at: int | None = None
        self.ranks_per_slice = 1

    def prepare(self, packed: bytes, gpu: int | None) -> None:
        # A forked process inherits the fork server's random state.
        np.random.seed()
        torch.default_generator.seed()
        self._program = self.unpack(packed)
        if gpu is not None:
            self._device = torch.device("cuda", gpu)
            torch.cuda.set_device(self._device)
        data = self._program.data
        self._data = named_data(data(self._program.config) if callable(data) else data)
        self._streams = {}
        for name, loader in self._data.items():
            if isinstance(loader, Loader):
                if self._program.trial is not None:
                    loader._loader.keep_rows()
                same = self._program.trial is not None and not callable(data)
                self._streams[name] = _native.BatchStream(loader._loader, same)
                if loader._tensors is not None and loader._given["device"] is None:
                    loader._tensors.device = self._device
        self.ranks_per_slice = _ranks_per_slice(self._data)
        self._generators = generators.capture()

    def key(self) -> str:
        """Changes with the function, what it refers to, its config and the command's arguments."""
        function: Any = self._program.function
        settings = sorted(self._program.flat_config.items()), sys.argv
        try:
            return str(version_key(functools.partial(function, settings), "program"))
        except Exception:
            # Describing what the function refers to can run any code, and must not end the run.
            return str(version_key(functools.partial(print, settings), "program"))

    def connect(self, store: _native.GroupStore) -> None:
        self._control_group = ControlGroup(store)

    def all_gather(self, data: bytes) -> list[bytes]:
        assert self._control_group is not None
        return self._control_group.all_gather(data)

    def broadcast(self, receivers: list[int], buffers: list[Bytes]) -> None:
        assert self._control_group is not None
        self._control_group.broadcast(receivers, buffers)

    def all_to_all(
        self, sent: Bytes, sent_sizes: list[int], received: Bytes, sizes: list[int]
    ) -> None:
        assert self._control_group is not None
        self._control_group.all_to_all(sent, sent_sizes, received, sizes)

    def enter(self, native: _native.Context) -> bytes:
        if self.ranks_per_slice not in (1, native.ranks_per_slice):
            raise ArgumentError(
                f"a loader has ranks_per_slice={self.ranks_per_slice}, but the run has "
                f"{native.ranks_per_slice}; give it only once"
            )
        self._resumed_at = native.steps if native.resumed else None
        _call_site.begin_program()
        torch.set_num_threads(native.threads)
        # A survivor draws what a new worker does, up to `attach`.
        generators.restore(self._generators)
        if first := native.buffer_for_rebuild(frozen.GENERATORS):
            generators.Generators(self._device).from_json(first)
        self._group = ProcessGroup(native)
        data = dict(self._data)
        for name, stream in self._streams.items():
            native.use(name, stream)
            data[name]._follow_dataset()
            data[name] = ManagedLoader(native, name, data[name])
        # An attempt may edit its config. The next one must see the same config as a new worker.
        config = self._program.config
        config = copy.copy(config) if isinstance(config, dict) else config
        self._context = Context(
            native, config, data, self._device, self._program.trial, self._group.connect_for_shards
        )
        setting_origin.current.set(setting_origin.Origin(self._program.flat_config, native))
        value = self._context._watch.run(self._program.function)
        wholes = whole_tensors(value, native) if self._context._uses_shards() else {}
        return self.pack_value(value, wholes) if native.rank == 0 else b""

    def unpack(self, packed: bytes, /) -> Program:
        return Program.unpack(packed)

    def pack_value(self, value: Any, wholes: dict[int, Any]) -> bytes:
        """`wholes` has the tensors that replace the DTensors of those ids."""
        try:
            return _portable.dumps(value, lambda item: wholes.get(id(item)))
        except Exception as error:
            sharded = self._context is not None and self._context._uses_shards()
            hint = ". For a sharded model, return its state_dict()" if sharded else ""
            raise ArgumentError(
                f"the function's value cannot be sent back: {error}{hint}"
            ) from error

    def leave(self) -> None:
        held: list[Any] = [self._control_group] if self._control_group else []
        self._control_group = None
        if self._group is not None:
            # A group is held before its users go, since its destructor may block for minutes.
            self._group.abandon(held)
            self._group = None
        if self._context is not None and self._context._attachment is not None:
            self._context._attachment.close()
            self._context._attachment = None
        self._context = None
        # This comes first, so that the function's variables are not the last owners of a group.
        gc.collect()
        if held:
            self.release(held)

    def release(self, held: list[Any]) -> None:
        """The destructor of a process group blocks for as long as a collective is stuck."""
        threading.Thread(target=held.clear, name="hr-abandon", daemon=True).start()

    def has_lost_device(self, error: BaseException) -> bool:
        return device_errors.has_lost_device(error, self._device)

    def describe(self, error: BaseException) -> tuple[str, bytes, bool] | None:
        """Returns the error's traceback, its pickle, and whether a retry is pointless. Returns None
        for a `Regroup`, which is not a failure."""
        if isinstance(error, Regroup):
            return None
        frames = error.__traceback__
        while (
            frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(_OWN_FOLDER)
        ):
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames))
        if (
            isinstance(error, UnboundLocalError | ZeroDivisionError)
            and self._resumed_at is not None
        ):
            text += _RESUME_HINT.format(self._resumed_at)
        for name, loader in self._context.data.items() if self._context else ():
            if isinstance(loader, ManagedLoader) and loader._gave_no_rows:
                text += _EMPTY_HINT.format(name)
        pickled = b""
        with contextlib.suppress(Exception):
            pickled = _portable.dumps(error)
        fatal = isinstance(error, Error | pickle.PickleError) and not isinstance(error, IoError)
        return text.encode(errors="backslashreplace").decode(), pickled, fatal


def _ranks_per_slice(data: dict[str, Any]) -> int:
    given = {it._given["ranks_per_slice"] for it in data.values() if isinstance(it, Loader)}
    if len(given - {1}) > 1:
        raise ArgumentError(f"a run's loaders must agree on ranks_per_slice, but have {given}")
    return int(max(given, default=1))
