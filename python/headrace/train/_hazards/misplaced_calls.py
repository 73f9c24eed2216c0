"""Finds calls around a step that do something other than their author expects."""

from collections.abc import Collection

import torch
from torch.utils.data import DataLoader, RandomSampler

from headrace.train._hazards.call_stack import Frame
from headrace.train._hazards.loops import Loop
from headrace.train._hazards.user_code import is_a


def clipping_before_sync(stack: list[Frame], loop: Loop) -> str | None:
    """The place where the loop's body clips gradients that are not averaged yet."""
    for frame in stack[stack.index(loop.frame) :]:
        for index in range(loop.body.start if frame is loop.frame else 0, frame.index):
            names = [call.name for call in frame.flow.statements[index].calls]
            if "sync_gradients" in names:
                return None
            if any(name.startswith("clip_grad") for name in names):
                return frame.where(index)
    return None


def optimizer_names(stack: list[Frame], attached: Collection[int], are: bool) -> set[str]:
    """The variables whose optimisers `are` attached, or are not."""
    return {
        name
        for frame in stack
        for name, value in frame.variables.items()
        if is_a(value, torch.optim.Optimizer) and (id(value) in attached) == are
    }


def shuffles_by_own_generator(loop: Loop, epochs: Loop, attached: Collection[int]) -> bool:
    """Whether the loop's DataLoader has a generator that lasts from one epoch to the next."""
    calls = {it.name for n in epochs.body for it in epochs.frame.flow.statements[n].calls}
    if "manual_seed" in calls:
        return False
    loaders = (it.value for it in loop.iterable.ancestry() if is_a(it.value, DataLoader))
    return any(
        is_a(it.sampler, RandomSampler)
        and it.sampler.generator is not None
        and id(it.sampler.generator) not in attached
        for it in loaders
    )
