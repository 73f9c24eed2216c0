"""Makes the gradients of sharded parameters the weighted mean over a step's batches.

FSDP reduces gradients within the backward pass. So each is multiplied by its batch's weight as it
arrives, and by a factor that is the same on all ranks once the step's total is known. Weights count
in units of the ranks' mean for the step's first batch. So equal batches need no multiplication, and
without accumulation FSDP leaves the final gradient, as the code after the backward pass expects.
"""

import collections
import functools
import math
import pickle
import struct
import threading
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist

from headrace import _native
from headrace._private_sharding import (
    ParameterGroup,
    has_unreduced_gradients,
    local_of,
    ranks_reduced_over,
    shards_of,
    watch_gathering,
)
from headrace._private_torch import (
    count_collectives,
    count_reductions,
    flatten,
    unflatten,
    version_of,
)
from headrace.errors import ArgumentError, StateError
from headrace.train._sharding.shared_memory import through_shared_memory
from headrace.train._sharding.stand_in import StandIn
from headrace.train._torch import process_group
from headrace.train._torch.gradients import Gradients
from headrace.train._torch.sums import Sums

_WEIGHT = struct.Struct("d")
_REMEDY = "Call ctx.weigh before each backward pass"


class ShardedGradients:
    """It has the methods of `Gradients`, and leaves the parameters that are whole to `plain`."""

    def __init__(
        self,
        parameters: list[torch.Tensor],
        groups: list[ParameterGroup],
        context: _native.Context,
        sums: Sums,
        stand_in: StandIn,
        plain: Gradients | None,
    ) -> None:
        self._context = context
        self._sums = sums
        self._stand_in = stand_in
        self._plain = plain
        self._groups = groups
        self._of_fsdp = [it for group in groups for it in shards_of(group)]
        managed = {*map(id, self._of_fsdp)}
        self._others = [it for it in parameters if id(it) not in managed]
        """Those that only tensor parallelism shards, whose slices nothing else averages."""
        self._parameters = self._of_fsdp + self._others
        _check_meshes(groups, self._others, context)
        self._across_slices = _group_across_slices(context) if self._others else None
        self._thread = threading.get_ident()

        self._pending = self._noted = False
        self._batches = self._reductions = 0
        self._arrivals: collections.Counter[int] = collections.Counter()
        self._weight = 1.0
        self._unit = 0.0  # The sum over the ranks. It is zero until one of them has had a weight.
        self._batch_total: float | None = None
        self._versions: dict[int, int] = {}
        """Of the gradients that autograd adds to in place, as it has left them."""
        self._collectives_at_sync: int | None = None
        self._hooks: dict[int, tuple[torch.Tensor, list[Any]]] = {}
        self._stops = [watch_gathering(group, self._hook_gathered) for group in groups]
        if context.backend == _native.Backend.shared_memory:
            self._stops += [through_shared_memory(group, context) for group in groups]
        _native.keep_freed_memory(2 * sum(it.nbytes for it in parameters if it.is_cpu))

    @property
    def pending(self) -> bool:
        return self._pending or (self._plain is not None and self._plain.pending)

    def are_final_after_backward(self) -> bool:
        """Whether a step of one batch leaves the gradients as its backward pass has made them."""
        return self._plain is None and self._across_slices is None

    def any(self) -> bool:
        own = any(it.grad is not None for it in self._parameters)
        return own or (self._plain is not None and self._plain.any())

    def place_in_group(self) -> tuple[Any, int]:
        return self._plain.place_in_group() if self._plain else (None, 0)

    def accumulated(self) -> bool:
        return self._batches > 1

    def one_mean(self) -> bool:
        most = max(self._arrivals.values(), default=0)
        return self._reductions <= 1 and most <= max(self._batches, 1)

    def add_hooks(self) -> None:
        self._hook_shards()
        if self._plain:
            self._plain.add_hooks()

    def set_weight(self, weight: float) -> None:
        if self._plain:
            self._plain.set_weight(weight)
        self._check_for_discard()
        self._weight, self._noted = weight, False
        self._hook_shards()
        self._stand_in.follow_batch()

    def correct_weight(self, _weight: float) -> None:
        raise StateError(
            f"weigh came after the backward pass, which has reduced a sharded gradient. {_REMEDY}"
        )

    def begin_sync(self, weight: float) -> bytes:
        self._check_for_discard(zeroed=False)
        # Only `step(rows=)` can differ from the weight that the gradients were given.
        ratio = weight / self._weight if self._weight else math.inf if weight else None
        used = [it.grad is not None for it in self._others]
        plain = self._plain.begin_sync(weight) if self._plain else b""
        if self._context.gpu is not None:
            # A collective that is aborted leaves any values, which must not reach the weights.
            self._context.wait_for(torch.cuda.current_stream().record_event().query)
        return pickle.dumps((ratio, used, plain))

    @torch.no_grad()
    def end_sync(self, notes: list[bytes], total: float) -> None:
        ratios, used, plain = zip(*map(pickle.loads, notes), strict=True)
        known = {it for it in ratios if it is not None} or {1}
        if len(known) > 1 or math.inf in known:
            raise StateError(
                "the ranks pass different rows to step, but the backward pass has reduced their "
                f"sharded gradients already. {_REMEDY}, in place of step(rows=)"
            )
        if self._plain:
            self._plain.end_sync(list(plain), total)
        slices = self._context.world_size // self._context.ranks_per_slice
        ratio = known.pop()
        factor = self._unit * ratio / total if total and self._unit else 1
        _scale(self._of_fsdp, factor)
        if total and not self._unit:
            # These gradients were set by hand, and so have not been weighed.
            factor = self._weight * ratio * self._context.world_size / total
        _scale(self._others, factor / slices)
        if self._across_slices is not None:
            self._add_slices([any(flags) for flags in zip(*used, strict=True)])
        self._forget_step()
        self._collectives_at_sync = count_collectives()

    def clear(self) -> None:
        if self._plain:
            self._plain.clear()
        for parameter in self._parameters:
            parameter.grad = None
        self._forget_step()
        before, self._collectives_at_sync = self._collectives_at_sync, None
        if self._context.gpu is not None and before not in (None, count_collectives()):
            self._sums.watch_device()

    def close(self) -> None:
        for stop in self._stops:
            stop()
        for hook in (it for _, hooks in self._hooks.values() for it in hooks):
            hook.remove()
        self._stand_in.close()
        self._collectives_at_sync = None
        self.clear()
        if self._plain:
            self._plain.close()

    def _forget_step(self) -> None:
        self._pending = self._noted = False
        self._batches = self._reductions = 0
        self._unit = 0.0
        self._arrivals.clear()
        self._versions.clear()

    def _unhooked(self, parameters: list[torch.Tensor]) -> list[tuple[torch.Tensor, list[Any]]]:
        """Returns those that have begun to train, each with a list for its hooks."""
        new = [it for it in parameters if it.requires_grad and id(it) not in self._hooks]
        return [self._hooks.setdefault(id(it), (it, [])) for it in new]

    def _hook_gathered(self, parameters: list[torch.Tensor]) -> None:
        for parameter, hooks in self._unhooked(parameters):
            hooks.append(parameter.register_hook(functools.partial(self._weigh, id(parameter))))

    def _hook_shards(self) -> None:
        for parameter, hooks in self._unhooked(self._others):
            hooks.append(parameter.register_hook(functools.partial(self._weigh, id(parameter))))
            hooks.append(parameter.register_post_accumulate_grad_hook(self._note_version))
        for parameter, hooks in self._unhooked(self._of_fsdp):
            hooks.append(parameter.register_hook(self._weigh_penalty))

    def _note_version(self, parameter: torch.Tensor) -> None:
        if parameter.grad is not None:
            self._versions[id(parameter)] = version_of(parameter.grad)

    def _weigh(self, key: int, gradient: torch.Tensor) -> torch.Tensor | None:
        self._note_batch()
        self._arrivals[key] += 1
        return self._weighed(gradient, self._weight * self._context.world_size)

    def _weigh_penalty(self, gradient: torch.Tensor) -> torch.Tensor | None:
        """A term that the function computes from FSDP's shards belongs to all ranks' batches."""
        self._note_batch()
        return self._weighed(gradient, self._total_of_batch())

    def _weighed(self, gradient: torch.Tensor, weight: float) -> torch.Tensor | None:
        if weight == 0:
            # The mean over no rows is NaN, which a factor of zero would keep.
            return torch.zeros_like(gradient)
        return None if weight == self._unit else gradient * (weight / self._unit)

    def _note_batch(self) -> None:
        if self._noted:
            return
        self._check_for_discard()
        self._pending = self._noted = True
        self._batches += 1
        self._batch_total = None
        if self._context.note_gradient():
            self._reductions = max(self._reductions, count_reductions(self._thread))
        self._unit = self._unit or self._total_of_batch()

    def _total_of_batch(self) -> float:
        if self._batch_total is None:
            weights = self._context.gather(_WEIGHT.pack(self._weight))
            self._batch_total = math.fsum(_WEIGHT.unpack(it)[0] for it in weights)
        return self._batch_total

    def _check_for_discard(self, zeroed: bool = True) -> None:
        """Unless `zeroed` is False, gradients that the function has set to zero count as gone."""

        def is_gone(parameter: torch.Tensor) -> bool:
            if (gradient := parameter.grad) is None:
                return True
            # FSDP adds to a gradient without changing its version.
            edited = zeroed and version_of(gradient) > self._versions.get(id(parameter), 0)
            return edited and not local_of(gradient).any()

        gone = self._pending and all(map(is_gone, self._parameters))
        if gone and not any(map(has_unreduced_gradients, self._groups)):
            self._context.note_discard()
            self._pending = False

    def _add_slices(self, used: list[bool]) -> None:
        by_dtype: dict[torch.dtype, list[torch.Tensor]] = {}
        for parameter in (it for it, flag in zip(self._others, used, strict=True) if flag):
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            by_dtype.setdefault(parameter.dtype, []).append(local_of(parameter.grad))
        for shards in by_dtype.values():
            # An abandoned all-reduce can still write, so it gets memory of its own.
            flat = flatten(shards).clone() if len(shards) == 1 else flatten(shards)
            work = dist.all_reduce(flat, group=self._across_slices, async_op=True)
            process_group.wait_for_work(self._context, work)
            for shard, total in zip(shards, unflatten(flat, shards), strict=True):
                shard.copy_(total)


def _scale(parameters: Iterable[torch.Tensor], factor: float) -> None:
    for parameter in parameters if factor != 1 else ():
        if parameter.grad is not None:
            local_of(parameter.grad).mul_(factor)


def _check_meshes(
    groups: list[ParameterGroup], others: list[Any], context: _native.Context
) -> None:
    width = context.ranks_per_slice
    for ranks in {tuple(ranks_reduced_over(group)) for group in groups}:
        slices = collections.Counter(rank // width for rank in ranks)
        if len(slices) != context.world_size // width or len({*slices.values()}) > 1:
            raise ArgumentError(
                f"fully_shard was given a mesh of the ranks {list(ranks)}, so it would not average "
                f"the gradients of all {context.world_size // width} slices of a step. Pass "
                "ctx.mesh, or all its dimensions but 'tensor'. For tensor parallelism, set "
                "ranks_per_slice; for replicas, shard_size"
            )
    for mesh in {it.device_mesh for it in others if it.requires_grad}:
        ranks = mesh.mesh.flatten().tolist()
        if len({rank // width for rank in ranks}) > 1:
            raise ArgumentError(
                f"a parameter is a DTensor on the ranks {ranks}, which get different rows. For "
                "tensor parallelism, set ranks_per_slice and use ctx.mesh['tensor']. If "
                "fully_shard has made it, attach that model too"
            )


def _group_across_slices(context: _native.Context) -> Any:
    """Returns the group of the ranks that have this one's place in their slices, if several."""
    width = context.ranks_per_slice
    if width == context.world_size:
        return None
    groups = [dist.new_group(range(place, context.world_size, width)) for place in range(width)]
    return groups[context.rank % width]
