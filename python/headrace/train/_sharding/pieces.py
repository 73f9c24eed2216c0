"""A sharded state as buffers: a piece of each tensor, and the rest with a stub for each tensor.

Tensors and values also get the paths under which `torch.distributed.checkpoint` would save them.
"""

import copy
import functools
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import torch

from headrace._private_sharding import is_dtensor, local_of
from headrace._private_torch import set_state_dict_metadata, state_dict_metadata
from headrace.errors import ArgumentError
from headrace.train._sharding.layouts import Layout, Layouts
from headrace.train._sharding.names import Names
from headrace.train._torch.digests import Digests
from headrace.train._torch.readback import Bytes
from headrace.train._torch.state_buffers import (
    KnownDigest,
    LentState,
    StateBuffer,
    StatePath,
    buffer_of,
    to_buffers,
)

_STUB = "headrace/piece"
_PIECES = "piece/"
_VALUES = "value/"
_MAX_LISTED_KEYS = 256  # A larger dict of plain values is one value.


def is_in_pieces(lent: LentState) -> bool:
    return any(name.startswith(_PIECES) for name in lent.buffers)


def to_pieces(
    states: Mapping[str, Any], layouts: Layouts, names: Names, known: KnownDigest
) -> list[StateBuffer]:
    cutter = _Cutter(layouts, names)
    rest = cutter.stub(states, (), listed=True)
    shards = [shard for _, shard in cutter.pieces.values()]
    digests = [known(shard) for shard in shards]
    unknown = [shard for shard, digest in zip(shards, digests, strict=True) if digest is None]
    computed = iter(Digests(unknown).read())
    pieces = [
        buffer._replace(digest=next(computed) if digest is None else digest)
        for (buffer, _), digest in zip(cutter.pieces.values(), digests, strict=True)
    ]
    return to_buffers(rest, known) + cutter.values + pieces


def wanted_pieces(
    lent: LentState, layouts: Layouts
) -> list[tuple[str, tuple[int, ...], tuple[int, ...]]]:
    wanted = {}

    def want(stub: dict[str, Any]) -> None:
        wanted[stub[_STUB]] = layouts.box(tuple(stub["shape"]), layouts.find(stub))

    _replace_stubs(lent.read(), want)
    return [(name, *box) for name, box in wanted.items()]


def from_pieces(lent: LentState, layouts: Layouts) -> Any:
    """Returns the state, with tensors that lie in the lent memory."""
    tensors: dict[str, torch.Tensor] = {}

    def tensor_of(stub: dict[str, Any]) -> torch.Tensor:
        name, shape, layout = stub[_STUB], tuple(stub["shape"]), layouts.find(stub)
        if name not in tensors:
            local = lent.tensor(name, stub["dtype"], layouts.box(shape, layout)[1], stub["on_host"])
            tensor = local if layout is None else layout.wrap(local, shape)
            tensors[name] = tensor.requires_grad_(stub["requires_grad"])
        return tensors[name]

    return _replace_stubs(lent.read(), tensor_of)


class _Cutter:
    def __init__(self, layouts: Layouts, names: Names) -> None:
        self._layouts = layouts
        self._names = names
        self._stubs: dict[int, tuple[torch.Tensor, dict[str, Any]]] = {}
        self.pieces: dict[str, tuple[StateBuffer, torch.Tensor]] = {}
        self.values: list[StateBuffer] = []

    def stub(self, value: Any, path: StatePath, listed: bool) -> Any:
        """Returns a copy of `value` with stubs. What is `listed` gets a path in the checkpoint."""
        if _is_cut(value):
            return self._stub_tensor(value, path, listed)
        if not isinstance(value, dict | list | tuple) or not _is_listed_apart(value, path):
            if listed and not _has_tensor(value):
                pickled = pickle.dumps(self._names.listed_value(path, value), 2)
                buffer = buffer_of(_VALUES + str(len(self.values)), pickled)
                self.values.append(buffer._replace(paths=[self._names.listed_path(path)]))
            return value
        if not isinstance(value, dict):
            items = [self.stub(it, (*path, index), listed) for index, it in enumerate(value)]
            return items if isinstance(value, list) else tuple(items)
        stubbed = copy.copy(value)
        for key, item in value.items():
            is_ours = str(key).partition("/")[0] == "headrace"
            stubbed[key] = self.stub(item, (*path, str(key)), listed and not is_ours)
        if metadata := state_dict_metadata(value):
            set_state_dict_metadata(stubbed, self.stub(metadata, (*path, "headrace"), listed=False))
        return stubbed

    def _stub_tensor(self, tensor: torch.Tensor, path: StatePath, listed: bool) -> dict[str, Any]:
        if id(tensor) not in self._stubs:
            self._stubs[id(tensor)] = tensor, self._cut(tensor, path)
        stub = self._stubs[id(tensor)][1]
        if listed:
            buffer, shard = self.pieces[stub[_STUB]]
            paths = [*buffer.paths, self._names.listed_path(path)]
            self.pieces[buffer.name] = buffer._replace(paths=paths), shard
        return stub

    def _cut(self, tensor: torch.Tensor, path: StatePath) -> dict[str, Any]:
        dotted = ".".join(map(str, path))
        name = _PIECES + dotted
        while name in self.pieces:
            name += "'"
        shape, local = tuple(tensor.shape), local_of(tensor).detach()
        layout = Layout.of(tensor) if is_dtensor(tensor) else None
        offsets, sizes = self._layouts.box(shape, layout)
        if type(local) is not torch.Tensor or (local.numel() and tuple(local.shape) != sizes):
            raise ArgumentError(
                f"the shard of '{dotted}' is a {type(local).__qualname__} of shape "
                f"{tuple(local.shape)}. attach needs a plain tensor, here of shape {sizes}"
            )
        replicated = layout is None or all(it.is_replicate() for it in layout.placements)
        dtype = str(tensor.dtype).removeprefix("torch.")
        piece = shape, offsets, sizes, dtype, local.itemsize, replicated
        buffer = StateBuffer(name, local.nbytes, 0, False, _Reader(local), piece)
        self.pieces[name] = buffer, local
        return {
            _STUB: name,
            "shape": shape,
            "dtype": tensor.dtype,
            "on_host": local.is_cpu,
            "requires_grad": tensor.requires_grad,
            **(
                self._layouts.describe(tensor, dotted, self._names.anchor_of(path))
                if layout
                else {}
            ),
        }


class _Reader:
    """Reads a tensor's bytes in row-major order, which for some tensors needs a copy."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor

    @functools.cached_property
    def _bytes(self) -> torch.Tensor:
        return self._tensor.resolve_conj().contiguous().view(-1).view(torch.uint8)

    def __call__(self, offset: int, out: Bytes) -> None:
        if out.size:
            torch.from_numpy(out).copy_(self._bytes[offset : offset + out.size])
        if offset + out.size == self._tensor.nbytes:
            vars(self).pop("_bytes", None)


def _is_cut(value: Any) -> bool:
    """Other tensors, such as sparse ones, stay in the rest."""
    if type(value) is not torch.Tensor:
        return is_dtensor(value)
    return value.layout == torch.strided and not (value.is_meta or value.is_quantized)


def _has_tensor(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_tensor, value.values() if isinstance(value, dict) else value))
    return isinstance(value, torch.Tensor)


def _is_listed_apart(container: Any, path: StatePath) -> bool:
    is_small_dict = isinstance(container, dict) and len(container) <= _MAX_LISTED_KEYS
    return is_small_dict or path[-1:] == ("param_groups",) or _has_tensor(container)


def _replace_stubs(value: Any, replace: Callable[[dict[str, Any]], Any]) -> Any:
    if isinstance(value, dict):
        if _STUB in value:
            return replace(value)
        for key, item in value.items():
            value[key] = _replace_stubs(item, replace)
        if metadata := state_dict_metadata(value):
            _replace_stubs(metadata, replace)
    elif type(value) in (list, tuple):
        return type(value)(_replace_stubs(item, replace) for item in value)
    return value
