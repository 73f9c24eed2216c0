"""Keeps the parameters that training has not changed out of checkpoints, for `save_frozen=False`.

They stay in snapshots, as frozen buffers. A checkpoint has only a hash of each, which shows whether
the function has built the same values again.
"""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from headrace import _native
from headrace.errors import ArgumentError
from headrace.train._torch.digests import Digests
from headrace.train._torch.readback import bytes_of
from headrace.train._torch.state_buffers import (
    KnownDigest,
    LentState,
    StateBuffer,
    buffer_of,
    to_buffers,
)

GENERATORS = "generators.json"
"""The buffer with the random generators as the call that built the parameters found them."""
_HASHES = "frozen.json"
_FOLDER = "frozen/"

Key = tuple[str, str]
"""The name of an attached module, and a key of its state dict."""


class FrozenParameters:
    def __init__(self, modules: Mapping[str, torch.nn.Module], generators: bytes | None) -> None:
        """`generators` is None if checkpoints are to hold everything."""
        self._modules = modules
        self._left_out = generators is not None
        self._generators = generators or b""
        self._as_built: dict[Key, tuple[int, int]] | None = None
        """The hash and the digest of each parameter that has been unchanged so far."""

    def take_from(self, states: Mapping[str, Any], known: KnownDigest) -> list[StateBuffer]:
        """Moves the frozen parameters out of the modules' state dicts, into buffers."""
        if not self._left_out:
            return []
        if self._as_built is None:
            self._watch(self._built_hashes)
        hashes = {
            (name, key): stored
            for (name, key), (stored, digest) in (self._as_built or {}).items()
            if key in states[name] and known(states[name][key]) == digest
        }
        tensors = [states[name].pop(key) for name, key in hashes]
        listing = json.dumps([[*key, stored] for key, stored in hashes.items()]).encode()
        return [
            buffer_of(_HASHES, listing),
            buffer_of(GENERATORS, self._generators),
            *to_buffers(tensors, known, _FOLDER, frozen=True),
        ]

    def rebuilt(self, saved: LentState) -> list[StateBuffer]:
        parameters = self._parameters()
        hashes = _hashes_in(saved)
        for key, stored in hashes.items():
            if key not in parameters or _hash_of(parameters[key]) != stored:
                built = "other values for it" if key in parameters else "nothing of that name"
                raise ArgumentError(
                    f"the checkpoint leaves out '{'.'.join(key)}', as save_frozen=False asked, but "
                    f"the function now builds {built}. Build the model as the run first did, from "
                    "the same pretrained weights and seeds. If that cannot be done, as when trials "
                    "with other seeds inherit checkpoints, start afresh without save_frozen=False"
                )
        return to_buffers([parameters[key] for key in hashes], lambda _: None, _FOLDER, frozen=True)

    @contextlib.contextmanager
    def loading(self, states: Mapping[str, Any], saved: LentState) -> Iterator[None]:
        """Wraps the loading of `states`, and first puts the frozen parameters back into them."""
        listed = _HASHES in saved.buffers
        hashes = _hashes_in(saved) if listed else self._built_hashes if self._left_out else {}
        if listed:
            self._generators = saved.buffers[GENERATORS].tobytes()
            for (name, key), tensor in zip(hashes, saved.read(_FOLDER), strict=True):
                states[name][key] = tensor
        yield
        if self._left_out:
            self._watch(hashes if listed else dict(hashes.items() & self._hashes().items()))

    def _watch(self, hashes: Mapping[Key, int]) -> None:
        parameters = {key: it for key, it in self._parameters().items() if key in hashes}
        digests = Digests([*parameters.values()]).read()
        self._as_built = {
            key: (hashes[key], digest) for key, digest in zip(parameters, digests, strict=True)
        }

    @functools.cached_property
    def _built_hashes(self) -> dict[Key, int]:
        """It is first read before anything has been loaded."""
        return self._hashes()

    def _hashes(self) -> dict[Key, int]:
        return {key: _hash_of(parameter) for key, parameter in self._parameters().items()}

    def _parameters(self) -> dict[Key, torch.Tensor]:
        return {
            (name, key): plain
            for name, module in self._modules.items()
            for key, value in module.state_dict(keep_vars=True).items()
            if isinstance(value, torch.nn.Parameter)
            and not torch.nn.parameter.is_lazy(value)
            and type(plain := value.detach()) is torch.Tensor
            and plain.layout == torch.strided
            and not plain.is_meta
        }


def _hashes_in(saved: LentState) -> dict[Key, int]:
    return {(name, key): it for name, key, it in json.loads(saved.buffers[_HASHES].tobytes())}


def _hash_of(tensor: torch.Tensor) -> int:
    return _native.stable_hash(bytes_of(tensor.cpu().contiguous()).numpy())
