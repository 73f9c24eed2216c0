"""Every use of the private interfaces of DTensor and FSDP. Check each when PyTorch is upgraded.

Those packages are slow to import, so this module imports them only once they are in use.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

_DTENSOR = "torch.distributed.tensor"

ParameterGroup = Any
"""The parameters that one call of `fully_shard` gathers and reduces together."""


def is_dtensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and hasattr(value, "_local_tensor")


def local_of(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a DTensor's own shard, and any other tensor as it is. The public `to_local` goes
    through autograd, which is slow for every parameter at every step."""
    local = getattr(tensor, "_local_tensor", None)
    if local is None:
        return tensor
    arrived: torch.Tensor = local.wait() if hasattr(local, "trigger_wait") else local
    return arrived.detach()


def box_of(
    shape: Sequence[int], mesh: Any, placements: Sequence[Any]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns the offsets and the sizes of this rank's shard. No public function gives offsets."""
    from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

    sizes, offsets = compute_local_shape_and_global_offset(torch.Size(shape), mesh, placements)
    return tuple(offsets), tuple(sizes)


def wrap_shard(
    local: torch.Tensor, shape: Sequence[int], mesh: Any, placements: Sequence[Any]
) -> torch.Tensor:
    """Like `DTensor.from_local`, which would copy a shard in host memory to the device."""
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta

    strides = torch.empty(shape, device="meta").stride()
    spec = DTensorSpec(mesh, tuple(placements), TensorMeta(torch.Size(shape), strides, local.dtype))
    return DTensor(local, spec, requires_grad=False)


def forget_meshes() -> None:
    """Clears DTensor's caches. They take a new mesh of the same ranks for the old one, though this
    process may have another rank in it, and they keep the old process groups alive."""
    if _DTENSOR not in sys.modules:
        return
    dtensor: Any = sys.modules[_DTENSOR].DTensor
    propagator = dtensor._op_dispatcher.sharding_propagator
    redistribute = vars(sys.modules[f"{_DTENSOR}._redistribute"])
    costs = vars(sys.modules[f"{_DTENSOR}._collective_utils"])["MeshTopoInfo"]
    for owner in (vars(propagator), vars(type(propagator)), redistribute):
        for value in list(owner.values()):
            if hasattr(value, "cache_clear"):
                value.cache_clear()
    costs.build_from_mesh.cache_clear()
    # The first random draw of a DTensor on a GPU makes this with a broadcast, on all ranks or none.
    vars(sys.modules[f"{_DTENSOR}._random"])["_rng_tracker"] = None
    # Older releases of PyTorch lack these two.
    redistribute.get("_planner_cache", {}).clear()
    getattr(torch._C, "_clear_DTensor_sharding_propagator_cache", lambda: None)()


def parameter_groups(modules: Iterable[torch.nn.Module]) -> list[ParameterGroup]:
    """Returns those of the `modules` and all within them. No public function lists any."""
    groups: dict[int, ParameterGroup] = {}
    for inner in (it for module in modules for it in module.modules()):
        if hasattr(type(inner), "_get_fsdp_state"):
            state = inner._get_fsdp_state()  # type: ignore[operator]
            # Older releases of PyTorch have at most one for each module.
            own = getattr(state, "_fsdp_param_groups", None)
            groups |= {id(it): it for it in ([state._fsdp_param_group] if own is None else own)}
    return [group for group in groups.values() if group is not None]


def shards_of(group: ParameterGroup) -> list[torch.Tensor]:
    return [it.sharded_param for it in group.fsdp_params]


def ranks_reduced_over(group: ParameterGroup) -> list[int]:
    """The ranks whose gradients FSDP averages with this one's."""
    ranks: list[int] = group.mesh_info.mesh.mesh.flatten().tolist()
    return ranks


def has_unreduced_gradients(group: ParameterGroup) -> bool:
    """Whether FSDP holds any back, as after `set_requires_gradient_sync(False)`."""
    return group._partial_reduce_output is not None or any(
        it.unsharded_accumulated_grad is not None
        or (hasattr(it, "_unsharded_param") and it._unsharded_param.grad is not None)
        for it in group.fsdp_params
    )


def reshard(groups: Iterable[ParameterGroup]) -> None:
    """Frees gathered parameters. All ranks must do so, since each gathers them again."""
    for group in groups:
        group._to_sharded()


@contextlib.contextmanager
def shards_in_modules(groups: Iterable[ParameterGroup]) -> Iterator[None]:
    """Lets modules show their shards for a while, where they hold gathered parameters now. Unlike
    `reshard` and the public `state_dict`, it changes nothing that other ranks depend on."""
    gathered = [(group, group._sharded_state) for group in groups if not group.is_sharded]
    shown = [
        (it, getattr(it._module_info.module, it._module_info.param_name))
        for group, _ in gathered
        for it in group.fsdp_params
    ]
    for group, state in gathered:
        group._sharded_state = type(state).SHARDED
    for parameter, _ in shown:
        parameter._setattr_on_modules(parameter.sharded_param)
    try:
        yield
    finally:
        for group, state in gathered:
            group._sharded_state = state
        for parameter, before in shown:
            parameter._setattr_on_modules(before)


def watch_gathering(
    group: ParameterGroup, on_gathered: Callable[[list[torch.Tensor]], None]
) -> Callable[[], object]:
    """Passes the whole parameters, which autograd gives gradients to, each time that they have been
    gathered. Returns a function that ends this. A forward hook would miss other methods."""
    wait = group.wait_for_unshard

    def wait_and_tell() -> None:
        wait()
        if group.is_unsharded:
            on_gathered([it.unsharded_param for it in group.fsdp_params])

    group.wait_for_unshard = wait_and_tell
    return lambda: delattr(group, "wait_for_unshard")


def wrap_collectives(
    group: ParameterGroup, all_gather: Callable[[Any], Any], reduce_scatter: Callable[[Any], Any]
) -> Callable[[], object]:
    """Wraps those that are FSDP's defaults, and returns a function that puts them back. The public
    setters do not tell what they replace, and older releases of PyTorch have neither."""
    wrappers = {"_all_gather_comm": all_gather, "_reduce_scatter_comm": reduce_scatter}
    before = {
        name: it
        for name in wrappers
        if type(it := getattr(group, name, None)).__name__.startswith("Default")
    }
    group.__dict__.update({name: wrappers[name](it) for name, it in before.items()})
    return lambda: group.__dict__.update(before)


def map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    """Maps the tensors in nested containers. Libraries register theirs only with this module."""
    return torch.utils._pytree.tree_map_only(torch.Tensor, function, value)


@functools.cache
def all_gather_through_the_host() -> object:
    """Gloo crashes in the all-gather that a DTensor on a GPU uses, as in `full_tensor`
    (pytorch#152645). This replaces it for the life of the process, and has no public way."""
    operations = torch.ops._c10d_functional

    def all_gather(shard: torch.Tensor, *group: Any) -> Any:
        gathered = operations.all_gather_into_tensor(shard.cpu(), *group)
        return operations.wait_tensor(gathered).to(shard.device)

    library = torch.library.Library("_c10d_functional", "IMPL")
    library.impl("all_gather_into_tensor", all_gather, "CUDA")
    return library
