"""The texts of the warnings. They hold no rank and no value, so that each is given once."""

import torch

from headrace.train._hazards.effects import is_trained
from headrace.train._hazards.fingerprints import SCALARS
from headrace.train._hazards.inventory import Entry, is_metric
from headrace.train._hazards.user_code import is_a

_SHARD = (
    "gives every rank all rows, so each row is used once for each worker. Pass an hr.Loader in "
    "data=, as in hr.Loader(hr.from_torch(dataset), ...), or make the DataLoader in the training "
    "function, with a DistributedSampler"
)

DRIFT = (
    "an optimiser is stepped on each rank's own gradients, and the ranks' weights differ. Call "
    "ctx.attach(model=..., optimizer=...) and ctx.step(), or wrap the model in "
    "DistributedDataParallel"
)


def carried(entries: list[Entry], turn: str, where: str, result: str, in_attached: bool) -> str:
    """The entries are parts of one variable."""
    entry = entries[0]
    names = ", ".join(f"'{it.path}'" for it in entries[:4]) + (" and more" if entries[4:] else "")
    if is_trained(entry.value) and len(entries) == 1:
        names += f" ({type(entry.value).__name__})"
    problem = "is not attached"
    if is_metric(entry.value):
        problem = "holds each rank's own sums, which no snapshot keeps"
        remedy = "Pass each batch's value to ctx.log instead"
    elif in_attached and not is_trained(entry.value):
        problem = "is not saved with the attached object"
        remedy = "Attach it by itself, or add it to that object's state_dict and load_state_dict"
        if entry.is_layer:
            remedy = "Make it a buffer, or save it with get_extra_state"
    elif is_a(entry.value, (*SCALARS, torch.Tensor)) and entry.parent is None:
        remedy = (
            "Keep it in a dict that you pass to ctx.attach; or use ctx.log for a mean, and "
            "ctx.steps for a count"
        )
    else:
        whole = entry
        while (
            whole.parent
            and not is_trained(whole.value)
            and (whole.parent.path != "self" or is_a(whole.value, SCALARS))
        ):
            whole = whole.parent
        remedy = f"Pass '{whole.path}' to ctx.attach"
    return (
        f"{where}: the state in {names} is carried from one {turn} to the next and affects "
        f"{result}, but {problem}. After a failure it would start again, and the result would "
        f"differ. {remedy}"
    )


def counter(name: str, turn: str, where: str, result: str) -> str:
    instead = "batch.step or ctx.steps" if turn == "step" else "ctx.epoch"
    return (
        f"{where}: '{name}' comes from enumerate and affects {result}. After a failure it would "
        f"count from its start again, and the result would differ. Use {instead} instead"
    )


def copy(name: str, where: str) -> str:
    return (
        f"{where}: this loop uses '{name}', a copy of attached weights that was taken after "
        "ctx.attach. After a failure it would be a copy of the trained weights. Make the copy "
        "before ctx.attach and attach it too, and then only update it in place"
    )


def derived(name: str, where: str, result: str) -> str:
    return (
        f"{where}: '{name}' is computed from attached state before this loop, and affects "
        f"{result}. After a failure it would be computed from later state. Compute it before "
        "ctx.attach or where it is used, or keep it in an attached dict and set it only once"
    )


def early_clipping(where: str, sharded: bool) -> str:
    what = "each rank's own gradients before they are averaged"
    if sharded:
        what = "sharded gradients before they are the weighted mean"
    return (
        f"{where}: this clips {what} over the step's ranks and batches, so the result depends on "
        "their number. Call ctx.sync_gradients(), clip, step the optimiser, and then call "
        "ctx.commit()"
    )


def new_optimizer(name: str) -> str:
    return (
        f"'{name}' is now an optimiser that is not attached, so ctx.step() goes on with the old "
        "one. Change the old one's param_groups instead; or attach both, and step the right one "
        "between ctx.sync_gradients() and ctx.commit()"
    )


def own_generator(where: str) -> str:
    return (
        f"{where}: this loop's DataLoader shuffles with a generator that is not attached. After a "
        "failure its epochs would have other orders. Pass the generator to ctx.attach"
    )


def restarting_loop(where: str) -> str:
    return (
        f"{where}: after a failure this loop would start again and repeat its steps. Loop over "
        "ctx.batches(name, steps=n), start from ctx.steps, or put the loop within ctx.epochs"
    )


def restarting_iterator(name: str, where: str) -> str:
    return (
        f"{where}: after a failure the iterator '{name}' would start again, and this loop would "
        "repeat its batches. Pass an hr.Loader in data= and take them from ctx.batches, or skip "
        "the first ctx.steps of them"
    )


def split_slice(subject: str, ranks: int) -> str:
    return (
        f"{subject} a DataLoader whose DistributedSampler gives each rank other rows, but with "
        f"ranks_per_slice={ranks} the ranks of a slice need the same. Give the sampler "
        f"num_replicas=ctx.world_size // {ranks} and rank=ctx.rank // {ranks}"
    )


def unsharded_data(name: str) -> str:
    return f"data['{name}'] is a DataLoader that {_SHARD}"


def unsharded_loop(where: str) -> str:
    return f"{where}: this loop trains on a DataLoader that {_SHARD}"
