"""Says how a saved tensor is to be sharded now, whatever the workers that saved it.

A saved tensor names an anchor: a tensor that the function builds before `attach`, and that is
sharded in the same way. For a weight that is the weight itself, and for a moment its parameter.
"""

import collections
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from headrace._private_sharding import box_of, is_dtensor, wrap_shard
from headrace.errors import ArgumentError

_MAX_DEPTH = 4
_MAX_ITEMS = 10_000

Box = tuple[tuple[int, ...], tuple[int, ...]]
"""The offsets and the sizes of a shard."""


class Layout(NamedTuple):
    mesh: Any
    placements: tuple[Any, ...]

    @staticmethod
    def of(tensor: Any) -> "Layout":
        return Layout(tensor.device_mesh, tuple(tensor.placements))

    def wrap(self, local: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        return wrap_shard(local, shape, self.mesh, self.placements)

    def cut(self, whole: torch.Tensor) -> torch.Tensor:
        """Returns a DTensor whose shard is a view of `whole`."""
        offsets, sizes = box_of(whole.shape, self.mesh, self.placements)
        part = tuple(slice(at, at + size) for at, size in zip(offsets, sizes, strict=True))
        return self.wrap(whole.detach()[part], whole.shape)


def sharded_like(saved: Any, target: Any) -> Any:
    """Cuts a whole tensor for a `target` of its shape that has become a DTensor since."""
    if is_dtensor(target) and type(saved) is torch.Tensor and saved.shape == target.shape:
        return Layout.of(target).cut(saved)
    return saved


def has_dtensors(objects: Mapping[str, Any]) -> bool:
    return any(is_dtensor(it) for name in objects for _, it in _tensors_in(name, objects[name]))


class Layouts:
    def __init__(self, objects: Mapping[str, Any]) -> None:
        # A tensor goes by the name that it has in a module.
        names = sorted(objects, key=lambda name: not isinstance(objects[name], torch.nn.Module))
        self._anchors = {
            key: tensor for name in names for key, tensor in _tensors_in(name, objects[name])
        }
        self._first_with: dict[Layout, str] = {}
        for key, tensor in self._anchors.items():
            if is_dtensor(tensor):
                self._first_with.setdefault(Layout.of(tensor), key)
        self._keys = {id(tensor): key for key, tensor in reversed(self._anchors.items())}
        self.box = functools.cache(_box)
        """Returns this rank's box for a shape and a layout."""

    def shard_key(self) -> str:
        """This rank's places along the dimensions that shard anything."""
        return repr(
            [
                (mesh.size(axis), mesh.get_local_rank(axis))
                for mesh, placements in self._first_with
                for axis, placement in enumerate(placements)
                if not placement.is_replicate()
            ]
        )

    def key_of(self, anchor: torch.Tensor) -> str | None:
        return self._keys.get(id(anchor))

    def describe(self, tensor: Any, name: str, likely: str | None) -> dict[str, Any]:
        """Returns what `find` needs. `likely` is the key of the tensor's own anchor, if any."""
        layout = Layout.of(tensor)
        if any(it.is_partial() for it in layout.placements):
            raise ArgumentError(
                f"'{name}' is a DTensor whose ranks have yet to be reduced. Keep its full_tensor()"
            )
        own = self._anchors.get(likely or "")
        if is_dtensor(own) and Layout.of(own) == layout:
            return {"anchor": likely}
        if layout in self._first_with:
            return {"anchor": self._first_with[layout]}
        for (mesh, _), key in self._first_with.items():
            if mesh == layout.mesh:
                return {"anchor": key, "dims": [getattr(it, "dim", None) for it in layout[1]]}
        raise ArgumentError(
            f"'{name}' is a DTensor on a mesh that no tensor had at attach, so a recovery could "
            "not shard it again. Make it before attach, or keep its full_tensor()"
        )

    def find(self, saved: Mapping[str, Any]) -> Layout | None:
        """Returns None for a tensor that this rank needs whole."""
        anchor = self._anchors.get(saved.get("anchor", ""))
        if not is_dtensor(anchor):
            return None
        layout = Layout.of(anchor)
        if "dims" not in saved:
            return layout
        from torch.distributed.tensor import Replicate, Shard

        # A mesh that has gained or lost replicas differs in its first dimensions.
        dims = ([None] * layout.mesh.ndim + saved["dims"])[-layout.mesh.ndim :]
        return Layout(layout.mesh, tuple(Replicate() if it is None else Shard(it) for it in dims))


def _box(shape: tuple[int, ...], layout: Layout | None) -> Box:
    if layout is None or not shape:
        return (0,) * len(shape), shape
    return box_of(shape, *layout)


def _tensors_in(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, torch.Tensor]]:
    members: Any = ()
    if isinstance(value, torch.Tensor):
        yield key, value
    elif isinstance(value, torch.nn.Module):
        # Wrappers, as for activation checkpointing, give `state_dict` keys of their own.
        members = [*value.state_dict(keep_vars=True).items(), *value.named_buffers()]
    elif isinstance(value, torch.optim.Optimizer):
        members = enumerate(it for group in value.param_groups for it in group["params"])
    elif isinstance(value, dict | list | tuple | collections.deque):
        if len(value) <= _MAX_ITEMS:
            members = value.items() if isinstance(value, dict) else enumerate(value)
    elif depth == 0:
        members = getattr(value, "__dict__", {}).items()
    for name, member in members if depth < _MAX_DEPTH else ():
        yield from _tensors_in(f"{key}.{name}", member, depth + 1)
