"""Every use of PyTorch's private interfaces. Check each of them when PyTorch is upgraded.

This module imports PyTorch, so only modules that need PyTorch may import it. Functions that run for
every parameter or batch are aliases, which add no Python call.
"""

import bisect
import contextlib
import copy
import importlib
import io
import math
import operator
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
import torch.distributed as dist
from torch.optim import lr_scheduler

_CLOSED_FORM_SCHEDULERS = (
    lr_scheduler.CosineAnnealingLR,
    lr_scheduler.LinearLR,
    lr_scheduler.PolynomialLR,
)
_POSITIONAL_SCHEDULERS = (
    lr_scheduler.LambdaLR,
    lr_scheduler.OneCycleLR,
    lr_scheduler.CyclicLR,
    lr_scheduler.CosineAnnealingWarmRestarts,
)

EXTRA_STATE_KEY: str = torch.nn.modules.module._EXTRA_STATE_KEY_SUFFIX
"""The end of the key under which a `state_dict` has a module's `get_extra_state`."""

STORAGE_LOADER: Any = torch.storage._load_from_bytes
WRAPPER_LOADER: Any = torch._utils._rebuild_wrapper_subclass
"""A plain pickle calls these two, which put tensors on the device that they came from."""

version_of: Callable[[torch.Tensor], int] = operator.attrgetter("_version")
"""Counts a tensor's in-place changes. The public way to notice one is to compare with a copy."""

from_dlpack_capsule: Callable[[Any], torch.Tensor] = torch._C._from_dlpack
"""The public `torch.from_dlpack` wraps this in Python checks, which small batches cannot afford."""


def copy_all(targets: list[torch.Tensor], sources: list[torch.Tensor]) -> None:
    """Copies in one call for each dtype. The public `copy_` needs a call and a kernel for each
    tensor, and a list of mixed dtypes, such as a batch norm's buffers, needs those kernels too."""
    groups: dict[torch.dtype, tuple[list[torch.Tensor], list[torch.Tensor]]] = {}
    for target, source in zip(targets, sources, strict=True):
        group = groups.setdefault(target.dtype, ([], []))
        group[0].append(target)
        group[1].append(source)
    for group in groups.values():
        torch._foreach_copy_(*group)


def flatten(tensors: list[torch.Tensor]) -> torch.Tensor:
    """Joins tensors of one dtype in one call. The public way needs a `reshape` for each."""
    flat: torch.Tensor = torch._C._nn.flatten_dense_tensors(tensors)
    return flat


def unflatten(flat: torch.Tensor, like: list[torch.Tensor]) -> list[torch.Tensor]:
    """Returns views of `flat` in the shapes of `like`."""
    return list(torch._C._nn.unflatten_dense_tensors(flat, like))


def pickle_without_storages(value: Any) -> tuple[bytes, list[torch.UntypedStorage]]:
    """Returns the pickle that `torch.save` would write, and the storages by their keys in it.

    The public `torch.save` copies every storage into its file, whether it has changed or not.
    """
    keys: dict[int, str] = {}
    storages: list[torch.UntypedStorage] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: Any) -> Any:
            if type(item) is torch.TypedStorage:
                storage, size = item._untyped_storage, item._size()
                kind = getattr(torch, item._pickle_storage_type())
            elif type(item) is torch.UntypedStorage:
                storage, size, kind = item, item.nbytes(), torch.UntypedStorage
            else:
                return None
            if storage._cdata not in keys:
                keys[storage._cdata] = str(len(storages))
                storages.append(storage)
            # Every rank names the first device, so that equal states have equal pickles.
            location = "cpu" if storage.device.type == "cpu" else f"{storage.device.type}:0"
            return "storage", kind, keys[storage._cdata], location, size

    file = io.BytesIO()
    Pickler(file, torch.serialization.DEFAULT_PROTOCOL).dump(value)
    # The class is part of a cycle, which must not keep the storages alive.
    found, storages = storages, []
    return file.getvalue(), found


def unpickle_weights(pickled: bytes, storage_of: Callable[[str, str], torch.UntypedStorage]) -> Any:
    """Like `torch.load(weights_only=True, map_location="cpu")`, over the storages that
    `storage_of` gives for a key and a location. The public function reads a copy of each."""

    def load_storage(saved: tuple[Any, ...]) -> torch.TypedStorage:
        _, kind, key, location, _ = saved
        dtype = torch.uint8 if kind is torch.UntypedStorage else kind.dtype
        return torch.TypedStorage(
            wrap_storage=storage_of(key, location), dtype=dtype, _internal=True
        )

    unpickler: Any = torch._weights_only_unpickler.Unpickler(io.BytesIO(pickled), encoding="utf-8")
    unpickler.persistent_load = load_storage
    torch.serialization._serialization_tls.map_location = "cpu"
    try:
        value = unpickler.load()
    finally:
        torch.serialization._serialization_tls.map_location = None
    torch._utils._validate_loaded_sparse_tensors()
    return value


def sparse_values(tensor: torch.Tensor) -> torch.Tensor:
    """The public `values` refuses a COO tensor that is not coalesced."""
    return tensor._values() if tensor.is_sparse else tensor.values()


def loads_by_own_code(module: torch.nn.Module) -> bool:
    """Whether code other than PyTorch's sees the state dict that this module loads. No public
    function lists the hooks."""
    methods = module.load_state_dict, module._load_from_state_dict
    foreign = any(not getattr(it, "__module__", "").startswith("torch.") for it in methods)
    hooks = (getattr(it, "hook", it) for it in module._load_state_dict_pre_hooks.values())
    # FSDP's hook only puts the shards back into the module.
    by_fsdp = (getattr(it, "__module__", "").startswith("torch.distributed.fsdp") for it in hooks)
    return foreign or not all(by_fsdp)


def has_forward_hooks(module: Any) -> bool:
    return any(vars(module).get(name) for name in ("_forward_hooks", "_forward_pre_hooks"))


def has_edited_policy(auto_augment: Any) -> bool:
    """Whether torchvision's `AutoAugment` no longer holds the policy that it names."""
    held = auto_augment.policies if hasattr(auto_augment, "policies") else auto_augment._policies
    return bool(held != auto_augment._get_policies(auto_augment.policy))


def is_flattened_by_fsdp(value: Any) -> bool:
    """The first FSDP's parameters are shards of no public class."""
    return isinstance(value, torch.Tensor) and not {"_is_flat_param", "_fsdp_flattened"}.isdisjoint(
        vars(value)
    )


def scaler_state(scaler: torch.amp.GradScaler) -> dict[str, Any]:
    """Like its `state_dict`, but with the numbers on the device as tensors. The public function
    reads them, which waits for the device twice."""
    if not scaler.is_enabled() or scaler._scale is None:
        return scaler.state_dict()
    return {
        "scale": scaler._scale,
        "growth_factor": scaler.get_growth_factor(),
        "backoff_factor": scaler.get_backoff_factor(),
        "growth_interval": scaler.get_growth_interval(),
        "_growth_tracker": scaler._growth_tracker,
    }


Slot = tuple[dict[str, Any], str]
"""The dict and the key at which a module keeps one of its tensors."""


def tensor_slots(module: torch.nn.Module) -> tuple[list[Slot], list[Slot], list[Slot]]:
    """Returns a module's own parameters, the buffers that `state_dict` saves, and its others.

    The public `named_buffers` leaves out buffers that are None for now, does not tell which are
    persistent, and walks the whole model on every call.
    """
    skipped = module._non_persistent_buffers_set
    parameters, buffers = module._parameters, module._buffers
    return (
        [(parameters, name) for name, _ in parameters.items()],
        [(buffers, name) for name, _ in buffers.items() if name not in skipped],
        [(buffers, name) for name, _ in buffers.items() if name in skipped],
    )


def count_reductions(thread: int) -> int:
    """Counts the places where the loss that `thread` is differentiating makes one number of many.

    No public function gives that loss to a hook, or the shape of a node's output.
    """
    frame: FrameType | None = sys._current_frames()[thread]
    while frame is not None and frame.f_code is not torch.autograd.backward.__code__:
        frame = frame.f_back
    losses = frame.f_locals["tensors"] if frame else ()
    waiting = [it.grad_fn for it in losses if getattr(it, "grad_fn", None)]
    seen, count = set(waiting), 0
    while waiting:
        inputs = [it for it, _ in waiting.pop().next_functions if it is not None]
        scalars = {it for it in inputs if not any(out.shape for out in it._input_metadata)}
        count += not scalars.issuperset(inputs)
        waiting += scalars - seen
        seen |= scalars
    return count


def state_dict_metadata(state: Any) -> dict[str, Any]:
    """Returns the metadata of a module's state dict, or a new dict if it has none.

    It is the only place for extra values that a strict `load_state_dict` does not refuse.
    """
    return getattr(state, "_metadata", {})


def set_state_dict_metadata(state: Any, metadata: dict[str, Any]) -> None:
    state._metadata = metadata


def scheduler_parts(scheduler: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields a scheduler and all within it, each with its path in the scheduler's `state_dict`.

    `SequentialLR` and `ChainedScheduler` have no public way to list their parts.
    """
    yield prefix, scheduler
    for index, inner in enumerate(getattr(scheduler, "_schedulers", ())):
        yield from scheduler_parts(inner, f"{prefix}_schedulers/{index}/")


def refresh_last_rates(scheduler: Any) -> None:
    """Keeps `get_last_lr` true to the optimiser. The public `step` would advance the schedule."""
    for _, part in scheduler_parts(scheduler):
        if isinstance(part, lr_scheduler.LRScheduler) and hasattr(part, "_last_lr"):
            part._last_lr = [copy.copy(group["lr"]) for group in part.optimizer.param_groups]


def scheduled_rates(scheduler: Any, check: bool) -> list[float] | None:
    """Returns the rates for a scheduler's position, if they depend on nothing else. With `check`,
    it returns None if something else has changed the optimiser's rates.

    The public `get_lr` of several schedulers derives the next rate from the current one.
    """
    while isinstance(scheduler, lr_scheduler.SequentialLR):
        stage = bisect.bisect_right(scheduler._milestones, scheduler.last_epoch)
        scheduler = scheduler._schedulers[stage]
    if type(scheduler) in _CLOSED_FORM_SCHEDULERS:
        rates = expected = scheduler._get_closed_form_lr()
    elif type(scheduler) in _POSITIONAL_SCHEDULERS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = scheduler.get_last_lr()
            try:
                rates = expected if check else scheduler.get_lr()
            except ValueError:
                return None
    else:
        return None
    pairs = zip(scheduler.optimizer.param_groups, expected, strict=False)
    if check and not all(math.isclose(it["lr"], rate, abs_tol=1e-15) for it, rate in pairs):
        return None
    return [float(rate) for rate in rates]


def all_gather_into(group: Any, output: torch.Tensor, own: torch.Tensor) -> Any:
    """Starts an all-gather into one tensor, and returns its work handle.

    The public `all_gather_into_tensor` takes a `ProcessGroup`, and `group` is a bare Gloo backend.
    """
    return group._allgather_base(output, own)


def process_groups() -> list[Any]:
    """Returns all groups of this process, the user's too. No public function lists them."""
    return list(dist.distributed_c10d._world.pg_map)


def launcher_store() -> Any:
    """Returns the default group's store, or None if it is not one of PyTorch's own, as in `fit`."""
    untyped: Any = dist
    store = inner = untyped.distributed_c10d._get_default_store()
    while isinstance(inner, untyped.PrefixStore):
        inner = inner.underlying_store
    return store if isinstance(inner, untyped.TCPStore | untyped.FileStore) else None


def count_collectives(besides: Any = None) -> int:
    """Counts the calls on all groups of this process. No public function tells of any."""
    return sum(
        group._get_sequence_number_for_group() for group in process_groups() if group is not besides
    )


def abort_process_groups() -> None:
    """Aborts and forgets all groups. The public `destroy_process_group` waits for stuck NCCL calls.

    This aborts them in turn, so it can hang unless `nccl.Aborter` has aborted them first.
    """
    dist.distributed_c10d._abort_process_group()


@contextlib.contextmanager
def process_groups_set_aside() -> Iterator[None]:
    """Hides this process's groups for a while, so that another default group can be created.

    The public `destroy_process_group` would end them for good.
    """
    c10d: Any = dist.distributed_c10d
    world = c10d._world
    names = ("pg_map", "pg_names", "pg_group_ranks", "pg_backend_config", "pg_to_tag", "tags_to_pg")
    tables = {name: dict(getattr(world, name)) for name in names}
    default, count = world.default_pg, world.group_count

    def install(default: Any, count: int, tables: dict[str, dict[Any, Any]]) -> None:
        c10d._unregister_all_process_groups()
        for name in names:
            getattr(world, name).clear()
            getattr(world, name).update(tables.get(name, {}))
        for group, name in world.pg_names.items():
            c10d._register_process_group(name, group)
        c10d._update_default_pg(default)
        world.group_count = count

    install(None, 0, {})
    try:
        yield
    finally:
        install(default, count, tables)


def replace_work_wait(wait: Callable[..., bool]) -> None:
    """Replaces `Work.wait`, in which torch.distributed's blocking collectives wait.

    The public way to change that wait is to write a whole backend.
    """
    dist.Work.wait = wait  # type: ignore[method-assign, unused-ignore]


def preload_dynamo() -> None:
    """Does work in the fork server that each worker would repeat. No public function does only it.

    The first optimiser imports Dynamo, which takes a second or more. Creating a process group then
    clears Dynamo's caches, and a worker would copy the pages that this frees.
    """
    importlib.import_module("torch._dynamo.trace_rules").clear_lru_cache()
