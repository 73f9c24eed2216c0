"""The objects that one attempt of the training function has attached."""

from collections.abc import Mapping
from typing import Any

import torch

from headrace import _native
from headrace._private_sharding import is_dtensor, parameter_groups, reshard
from headrace.errors import ArgumentError, StateError
from headrace.train._sharding.equal_shards import warn_of_equal_shards
from headrace.train._sharding.gradients import ShardedGradients
from headrace.train._sharding.layouts import has_dtensors
from headrace.train._sharding.stand_in import StandIn
from headrace.train._sharding.state import ShardedState
from headrace.train._torch.all_reduce import all_reducer_for
from headrace.train._torch.generators import Generators
from headrace.train._torch.gradients import Gradients
from headrace.train._torch.inner_objects import inner_objects
from headrace.train._torch.state import State
from headrace.train._torch.sums import Sums
from headrace.train._torch.unsupported import refuse_stale_optimizers, refuse_unsupported


class Attachment:
    def __init__(
        self,
        context: _native.Context,
        objects: Mapping[str, Any],
        device: torch.device,
        sums: Sums,
        first_generators: bytes | None,
    ) -> None:
        self._context = context
        inner = inner_objects(objects)
        refuse_unsupported({**objects, **inner})
        if len(_of_type(objects, torch.amp.GradScaler)) > 1:
            raise ArgumentError("attach takes one GradScaler, which serves all optimisers")
        self.objects = {**objects, **inner}
        """What was attached, and what was found inside it under dotted names."""
        all_modules = _of_type(self.objects, torch.nn.Module)
        groups = parameter_groups(all_modules)
        reshard(groups)
        self.sharded = has_dtensors(self.objects)
        refuse_stale_optimizers(self.objects)
        state = (
            ShardedState(objects, inner, device, sums, groups)
            if self.sharded
            else State(objects, inner, device, sums, first_generators)
        )
        if self.sharded and first_generators is not None:
            context.warn("save_frozen=False has no effect on a sharded model, which is saved whole")
        own = _of_type(objects, torch.optim.Optimizer)
        # An inner optimiser may be a spare one, for weights that the function's own one trains.
        taken = {id(p) for optimizer in own for p in _parameters_of(optimizer)}
        self._inner_optimizers = [
            optimizer
            for optimizer in _of_type(inner, torch.optim.Optimizer)
            if taken.isdisjoint(map(id, _parameters_of(optimizer)))
        ]
        self._optimizers = own + self._inner_optimizers
        self._stepped_by_owner: list[torch.optim.Optimizer] = []
        self._scalers = _of_type(objects if own else self.objects, torch.amp.GradScaler)
        # An inner module that no optimiser trains may be a helper that only one rank has.
        modules = _of_type(objects if self._optimizers else self.objects, torch.nn.Module)
        parameters = [
            *(p for module in modules for p in module.parameters()),
            *(p for optimizer in self._optimizers for p in _parameters_of(optimizer)),
            *_of_type(objects, torch.nn.Parameter),
        ]
        unique = list({id(parameter): parameter for parameter in parameters}.values())
        self._gradients: Gradients | ShardedGradients
        if self.sharded:
            shards = [it for it in unique if is_dtensor(it)]
            whole = [it for it in unique if not is_dtensor(it)]
            plain = _gradients_of(whole, context, state) if whole else None
            stand_in = StandIn(_entries_of(all_modules), context)
            self._gradients = ShardedGradients(shards, groups, context, sums, stand_in, plain)
        else:
            self._gradients = _gradients_of(unique, context, state)
        self._sums = sums
        sums.gradients = self._gradients
        self._hooks = [it.register_step_pre_hook(self._check_synced) for it in self._optimizers]
        self._trainable = _native.PythonTrainable(state, self._gradients, Generators(device))

    def accumulates(self) -> bool:
        return self._gradients.accumulated()

    def reduces_in_backward(self) -> bool:
        """Whether the gradients of a step of one batch are final before `sync_gradients`."""
        gradients = self._gradients
        return isinstance(gradients, ShardedGradients) and gradients.are_final_after_backward()

    def restore(self) -> None:
        self._context.attach(self._trainable, torch.initial_seed())
        self._gradients.add_hooks()
        if self.sharded and not self._context.resumed:
            warn_of_equal_shards(_of_type(self.objects, torch.nn.Module), self._context)

    def update(self) -> None:
        if not self._optimizers and self._gradients.any():
            raise StateError(
                "step has no optimiser: attach one, or update the model between sync_gradients "
                "and commit"
            )
        optimizers = [it for it in self._optimizers if it not in self._stepped_by_owner]
        if not self._scalers:
            for optimizer in optimizers:
                optimizer.step()
            return
        # A scaler refuses an optimiser without gradients.
        used = [o for o in optimizers if any(p.grad is not None for p in _parameters_of(o))]
        for optimizer in used:
            self._scalers[0].step(optimizer)
        if used:
            self._scalers[0].update()

    def close(self) -> None:
        """Removes the hooks, since the objects may outlive the attempt, as globals do."""
        for hook in self._hooks:
            hook.remove()
        self._sums.gradients = None
        self._gradients.close()

    def _check_synced(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        if not self._gradients.pending or optimizer in self._stepped_by_owner:
            return
        if optimizer in self._inner_optimizers:
            # That is right on one worker. On several, the ranks drift apart, which is warned of.
            self._stepped_by_owner.append(optimizer)
        else:
            raise StateError(
                "an attached optimiser was stepped with this rank's gradients alone. Call "
                "ctx.step() instead, or step it between ctx.sync_gradients() and ctx.commit()"
            )


def _gradients_of(
    parameters: list[torch.Tensor], context: _native.Context, state: State
) -> Gradients:
    return Gradients(parameters, context, all_reducer_for(context), state.fetch_buffers)


def _entries_of(modules: list[torch.nn.Module]) -> list[torch.nn.Module]:
    """The modules through which a batch may enter a sharded model."""
    found = []
    for module in modules:
        if type(module).forward is torch.nn.Module.forward:
            found += _entries_of(list(module.children()))
        elif any(map(is_dtensor, module.parameters())):
            found.append(module)
    return found


def _of_type(objects: Mapping[str, Any], kind: type) -> list[Any]:
    return [value for value in objects.values() if isinstance(value, kind)]


def _parameters_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
