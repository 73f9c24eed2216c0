"""Finds weights whose shards were all drawn from one seed, as DTensor does on CPUs."""

import itertools
import pickle
from collections.abc import Iterable

import torch

from headrace import _native
from headrace._private_sharding import box_of, is_dtensor, local_of
from headrace.train._sharding.layouts import Layout

_WEIGHTS = 8
_ITEMS = 64


def warn_of_equal_shards(modules: Iterable[torch.nn.Module], context: _native.Context) -> None:
    """A collective, which compares the start of each shard of the first few matrices."""
    named = (it for module in modules for it in module.named_parameters())
    matrices = ((name, it) for name, it in named if is_dtensor(it) and it.dim() > 1)
    own = [
        (name, box_of(it.shape, *Layout.of(it))[0], local_of(it).flatten()[:_ITEMS].tolist())
        for name, it in itertools.islice(matrices, _WEIGHTS)
    ]
    first_at: dict[tuple[str, tuple[float, ...]], tuple[int, ...]] = {}
    for part in context.gather(pickle.dumps(own)):
        for name, offsets, items in pickle.loads(part):
            is_drawn = len(set(items)) > 2
            if is_drawn and first_at.setdefault((name, tuple(items)), offsets) != offsets:
                context.warn(
                    f"different shards of '{name}' start with the same values, as when ranks with "
                    "one seed initialise a model on CPUs after sharding it. Initialise it before "
                    "fully_shard, or add ctx.rank to the seed"
                )
                return
