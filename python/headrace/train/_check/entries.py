"""Flattens any state into named texts, which are equal only if the values are, bit for bit."""

import collections
import contextlib
import dataclasses
import hashlib
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Entries = dict[str, str]

_ARRAY = "array "
_SHARD = f"{_ARRAY}shard "
_MAX_LISTED_ITEMS = 64


def entries_of(value: Any, name: str = "") -> Entries:
    """The names are paths such as `model.0.weight`. An array becomes a digest, and a DTensor the
    digest of this rank's shard. No other rank takes part."""
    return dict(_walk(value, name, ()))


def is_array(text: str | None) -> bool:
    return text is not None and text.startswith(_ARRAY)


def is_shard(text: str | None) -> bool:
    return text is not None and text.startswith(_SHARD)


def showing_shards(objects: Iterable[Any]) -> contextlib.AbstractContextManager[None]:
    """Within it, the `state_dict` of a sharded module among `objects` leaves FSDP as it is."""
    if "torch.distributed.fsdp" not in sys.modules:
        return contextlib.nullcontext()
    # That module imports PyTorch, which the calling process does not need.
    from headrace.train._hazards import shards

    return shards.showing_shards(objects)


def digests_of_files(folder: Path) -> Entries:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): _digest(path.read_bytes()) for path in files}


def entries_of_files(folder: Path) -> Entries:
    """A file of `torch.save` is opened, as equal states can be written as different bytes."""
    import torch

    entries = {}
    for name, digest in digests_of_files(folder).items():
        try:
            content = torch.load(folder / name, map_location="cpu", weights_only=True)
        except Exception:
            content = digest
        entries.update(entries_of(content, name))
    return entries


def _walk(value: Any, name: str, parents: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    parts = None if id(value) in parents else _parts_of(value, len(parents))
    if parts is None:
        yield name, _text_of(value)
        return
    parents = (*parents, id(value))
    leaves = [
        leaf
        for key, part in parts.items()
        for leaf in _walk(part, f"{name}.{key}" if name else str(key), parents)
    ]
    if isinstance(value, list | tuple) and len(value) > _MAX_LISTED_ITEMS:
        kind = _SHARD if any(is_shard(text) for _, text in leaves) else ""
        digest = _digest(repr(sorted(leaves)).encode())
        leaves = [(name, f"{kind}a list of {len(value)}, {digest}")]
    yield from leaves


def _parts_of(value: Any, depth: int) -> Mapping[Any, Any] | None:
    if callable(getattr(type(value), "state_dict", None)):
        with showing_shards([value]):
            state = value.state_dict()
        return state if isinstance(state, Mapping) else {"state": state}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple | collections.deque):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return {"state": value.get_state()}
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return {"state": value.getstate()}
    # A plain object is opened only if it was itself attached or returned. One further inside may
    # be a logger or a dataset.
    if depth <= 1 and not callable(value) and not hasattr(value, "shape"):
        return getattr(value, "__dict__", None)
    return None


def _text_of(value: Any) -> str:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Generator):
        value = value.get_state()
    if torch is not None and isinstance(value, torch.Tensor):
        return _text_of_tensor(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return f"{_ARRAY}{value.dtype}{list(value.shape)} {_digest(value.tobytes())}"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_text_of, value)))
    if isinstance(value, int | float | complex | str | bytes | None):
        return repr(value)
    return f"a {type(value).__qualname__}"


def _text_of_tensor(tensor: Any) -> str:
    import torch

    from headrace._private_sharding import is_dtensor, local_of

    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        return "a tensor without values"
    kind = _SHARD if is_dtensor(tensor) else _ARRAY
    tensor = local_of(tensor).detach().cpu().to_dense()
    if tensor.dim() == 0:
        return repr(tensor.item())
    if tensor.untyped_storage().nbytes() == 0 or tensor.numel() == 0:
        return f"{kind}{tensor.dtype}{list(tensor.shape)}"
    # FSDP could no longer free a gathered parameter whose memory NumPy has seen.
    copy = tensor.resolve_conj().clone(memory_format=torch.contiguous_format)
    raw = copy.flatten().view(torch.uint8).numpy()
    return f"{kind}{tensor.dtype}{list(tensor.shape)} {_digest(raw.data)}"


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
