"""Every use of PyTorch's private interfaces. Check each of them when PyTorch is upgraded.

This module imports PyTorch, so only modules that need PyTorch may import it. Functions that run for
every parameter or batch are aliases, which add no Python call.
"""

import contextlib
import importlib
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist

version_of: Callable[[torch.Tensor], int] = operator.attrgetter("_version")
"""Counts a tensor's in-place changes. The public way to notice one is to compare with a copy."""

from_dlpack_capsule: Callable[[Any], torch.Tensor] = torch._C._from_dlpack
"""The public `torch.from_dlpack` wraps this in Python checks, which small batches cannot afford."""


def copy_all(targets: list[torch.Tensor], sources: list[torch.Tensor]) -> None:
    """Copies in one call. The public `copy_` needs a call and a kernel for each tensor."""
    torch._foreach_copy_(targets, sources)


def flatten(tensors: list[torch.Tensor]) -> torch.Tensor:
    """Joins tensors of one dtype in one call. The public way needs a `reshape` for each."""
    flat: torch.Tensor = torch._C._nn.flatten_dense_tensors(tensors)
    return flat


def unflatten(flat: torch.Tensor, like: list[torch.Tensor]) -> list[torch.Tensor]:
    """Returns views of `flat` in the shapes of `like`."""
    return list(torch._C._nn.unflatten_dense_tensors(flat, like))


def norms(tensors: list[torch.Tensor], **options: Any) -> tuple[torch.Tensor, ...]:
    """Each tensor's norm from one kernel. The public `get_total_norm` gives only their total."""
    return torch._foreach_norm(tensors, **options)


Slot = tuple[dict[str, Any], str]
"""The dict and the key at which a module keeps one of its tensors."""


def tensor_slots(module: torch.nn.Module) -> tuple[list[Slot], list[Slot], list[Slot]]:
    """Returns a module's own parameters, the buffers that `state_dict` saves, and its others.

    The public `named_buffers` leaves out buffers that are None for now, does not tell which are
    persistent, and walks the whole model on every call.
    """
    skipped = module._non_persistent_buffers_set
    return (
        [(module._parameters, name) for name in module._parameters],
        [(module._buffers, name) for name in module._buffers if name not in skipped],
        [(module._buffers, name) for name in module._buffers if name in skipped],
    )


def count_reductions() -> int:
    """Within a backward pass, counts the places where its loss makes one number of many.

    No public function gives the graph that is being differentiated.
    """
    with torch.autograd.set_multithreading_enabled(False):
        nodes = torch._C._current_graph_task_execution_order()

    def is_scalar(node: Any) -> bool:
        return all(not metadata.shape for metadata in node._input_metadata)

    return sum(
        is_scalar(node) and any(it is not None and not is_scalar(it) for it, _ in node.next_functions)
        for node in nodes
    )


def state_dict_metadata(state: Any) -> dict[str, Any]:
    """Returns the metadata of a module's state dict, or a new dict if it has none.

    It is the only place for extra values that a strict `load_state_dict` does not refuse.
    """
    return getattr(state, "_metadata", {})


def inner_schedulers(scheduler: Any) -> Sequence[Any]:
    """`SequentialLR` and `ChainedScheduler` have no public way to list their parts."""
    return getattr(scheduler, "_schedulers", ())


def scheduler_attributes(scheduler: Any) -> dict[str, Any]:
    """Returns a scheduler's own attributes. Its `state_dict` may leave some out or convert them."""
    attributes: dict[str, Any] = vars(scheduler)
    return attributes


def update_scheduler(scheduler: Any, changes: dict[str, Any]) -> None:
    """Sets some of a scheduler's attributes, and keeps `get_last_lr` true to its optimiser.

    The public way to refresh that value is `step`, which would also advance the schedule.
    """
    vars(scheduler).update(changes)
    if "_last_lr" in changes:
        scheduler._last_lr = [group["lr"] for group in scheduler.optimizer.param_groups]


def all_gather_into(group: Any, output: torch.Tensor, own: torch.Tensor) -> Any:
    """Starts an all-gather into one tensor, and returns its work handle.

    The public `all_gather_into_tensor` takes a `ProcessGroup`, and `group` is a bare Gloo backend.
    """
    return group._allgather_base(output, own)


def process_groups() -> list[Any]:
    """Returns all groups of this process, the user's too. No public function lists them."""
    return list(dist.distributed_c10d._world.pg_map)


def abort_process_groups() -> None:
    """Aborts all groups at once. The public `destroy_process_group` waits for stuck NCCL calls."""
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
