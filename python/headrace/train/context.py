"""What a training function is given."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from headrace import _arguments as arguments
from headrace import _native
from headrace.errors import ArgumentError, StateError
from headrace.train import _metrics, _portable
from headrace.train._managed_loader import ManagedLoader

if TYPE_CHECKING:
    import torch
    from torch.distributed.device_mesh import DeviceMesh

    from headrace.train._torch.attachment import Attachment

T = TypeVar("T")


class Context:
    """One worker's view of a run. When the group of workers changes, the training function is
    unwound and called again with a new context, whose loops skip to the last committed step.

    All ranks must make the same calls to `step`, `report`, `sum` and `gather`.
    """

    def __init__(
        self,
        native: _native.Context,
        config: Any,
        data: Mapping[str, Any],
        device: "torch.device",
        trial: int | None,
        connect_for_shards: Callable[[], None] = lambda: None,
    ) -> None:
        from headrace.train._hazards.watch import Watch
        from headrace.train._torch.generators import Generators
        from headrace.train._torch.sums import Sums

        self._native = native
        self._attachment: Attachment | None = None
        self.rank = native.rank
        """This worker's number in the group. It can change in a recovery."""
        self.world_size = native.world_size
        """The number of workers in the group."""
        self.config = config
        """The `config` that was given to `fit`, or that `tune` has drawn."""
        self.data = data
        """The loaders, by name. Each gives this rank's slice of every step."""
        self.device = device
        """The worker's own GPU with `use_gpu`, and otherwise the CPU."""
        self.trial = trial
        """The trial's index, under `tune`."""
        self.checkpoint = Path(os.fsdecode(native.checkpoint)) if native.checkpoint else None
        """For a function that does not attach: a local folder with what it last reported."""
        self._connect_for_shards = connect_for_shards
        self._mesh: DeviceMesh | None = None
        self._sums = Sums(native, device)
        self._first_generators = None if native.saves_frozen else Generators(device).to_json()
        self._watch = Watch(self)

    @property
    def run_id(self) -> str:
        """The run's id, as `Result.run_id`. It is the same on every rank and after any recovery."""
        return self._native.run_id

    @property
    def epoch(self) -> int:
        """The current epoch of `epochs`."""
        return self._native.epoch

    @property
    def steps(self) -> int:
        """The steps that the run has committed. Without `attach`, its training batches."""
        return self._native.steps

    @property
    def batch_step(self) -> int:
        """The current batch's number within its epoch: `batch.step`, also after a `collate`."""
        return self._native.batch_step

    @property
    def rows(self) -> int:
        """The rows in those steps, over all ranks."""
        return self._native.rows

    @property
    def mesh(self) -> "DeviceMesh":
        """This group's workers, for `fully_shard(model, mesh=ctx.mesh)`.

        Its dimensions are "replicate" if the run has a `shard_size`, then "shard", and then
        "tensor" if it has `ranks_per_slice`.
        """
        from headrace.train._sharding.mesh import make_mesh

        if self._mesh is None:
            self._mesh = make_mesh(self._native, self.device.type)
            # An unattached model, such as a teacher, may be sharded too.
            self._native.keep_ranks_in_step()
            self._connect_for_shards()
        return self._mesh

    def attach(self, **objects: Any) -> None:
        """Registers the objects that training changes, and restores them from a peer or a
        checkpoint.

        It takes models, optimisers, schedulers, a gradient scaler, anything else with `state_dict`
        and `load_state_dict`, and tensors, arrays, random generators, dicts, lists and plain
        objects, which are restored in place. Models and optimisers inside any of those count as
        attached. In a new run, all ranks get rank 0's state, and each keeps its own shards of a
        model that is sharded by `fully_shard` or by tensor parallelism.
        """
        from headrace.train._torch.attachment import Attachment

        if self._attachment is not None:
            raise StateError("attach was called before; pass everything to one call")
        self._attachment = Attachment(
            self._native, objects, self.device, self._sums, self._first_generators
        )
        if self._uses_shards():
            self._connect_for_shards()
        self._attachment.restore()
        self._watch.after_attach()

    def epochs(self, count: int) -> Iterator[int]:
        """Like `range(count)`, but without the epochs that the run has finished."""
        count = arguments.whole("the number of epochs", count, minimum=0)
        while (epoch := self._native.next_epoch(count)) is not None:
            self._watch.before_epoch()
            try:
                yield epoch
            except GeneratorExit:
                self._native.leave_epochs()
                raise
        self._watch.after_epochs()

    def batches(self, name: str = "train", steps: int | None = None) -> Iterator[Any]:
        """This rank's batches of a loader, across its epochs, until `ctx.steps` reaches `steps`.

        It goes on after the last batch that an earlier call gave, so leaving it drops no row.
        """
        loader = self.data.get(arguments.text("the loader's name", name))
        if not isinstance(loader, ManagedLoader):
            known = [key for key, it in self.data.items() if isinstance(it, ManagedLoader)]
            raise ArgumentError(
                f"batches needs an hr.Loader in data, and '{name}' is none; those are {known}"
            )
        limit = None if steps is None else arguments.whole("steps", steps, minimum=0)
        return loader._until(limit)

    def weigh(self, weight: Any) -> None:
        """Makes the current batch count for `weight`, such as its tokens, in place of its rows.

        That holds for its gradient and for what is logged. The loss stays the mean over the batch.
        """
        self._native.weigh(_number("weigh takes a single number, but its argument", weight))

    def step(self, rows: int | None = None) -> None:
        """Averages the gradients over all ranks, steps the optimisers, and commits.

        Args:
            rows: This rank's rows in the step, if they come from a loader that is not in `data`.
        """
        self.sync_gradients(rows)
        self._attached("step").update()
        self._native.commit()

    def sync_gradients(self, rows: int | None = None) -> None:
        """The first half of `step`. On all ranks, each gradient becomes the mean over all rows of
        the batches since the last commit, or by the weights given to `weigh`. Each loss must be the
        mean over its own batch."""
        self._watch.before_step()
        self._native.sync_gradients(rows if rows is None else arguments.whole("rows", rows))

    def commit(self) -> None:
        """The second half of `step`. Call it after the optimisers; it clears the gradients."""
        self._native.commit()

    def log(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Adds values to running means, weighted by the batch's rows, for the next `report`."""
        for name, given in {**(values or {}), **named}.items():
            value = _whole(given)
            text = arguments.text("a logged name", name)
            if not getattr(value, "is_cpu", True) and (read := _read_later(value)):
                self._native.log_later(text, read)
            else:
                self._native.log(text, _number(f"log takes single numbers, but '{name}'", value))

    def report(
        self,
        metrics: Mapping[str, Any] | None = None,
        /,
        *,
        checkpoint: bool | arguments.Path | None = True,
        **named: Any,
    ) -> None:
        """Adds rank 0's metrics and the logged means to the history, once, and checkpoints.

        Args:
            checkpoint: False for metrics alone. A function that does not attach passes a folder of
                its own files instead, on one rank or several; it may remove that afterwards.
        """
        folder = None
        if checkpoint is not None and not isinstance(checkpoint, bool):
            folder = arguments.path("checkpoint", checkpoint)
        values = _metrics.to_native(
            {k: _whole(it) for k, it in {**(metrics or {}), **named}.items()}
        )
        self._native.report(values, checkpoint is not False, folder)
        self._watch.after_report()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, by rank. Tensors that were on a GPU arrive on `device`."""
        parts = self._native.gather(_portable.dumps(value))
        return [_portable.loads(part, self.device) for part in parts]

    def sum(self, value: T) -> T:
        """The sum over all ranks of a number, an array or a tensor, the same on each. Ranks that
        get the same rows count as one."""
        value = _whole(value)
        self._check_for_mean_of_no_rows(value)
        return cast(T, self._sums.add(value, self.gather))

    def _uses_shards(self) -> bool:
        return self._mesh is not None or (self._attachment is not None and self._attachment.sharded)

    def _check_for_mean_of_no_rows(self, value: Any) -> None:
        for name, loader in self.data.items():
            if isinstance(loader, ManagedLoader) and loader._had_no_rows and _has_nan(value):
                self._native.warn(
                    f"ctx.sum was given NaN by a rank that has had an empty batch of '{name}', "
                    "whose mean loss is NaN. Add up losses with reduction='sum', "
                    "or use ctx.log"
                )

    def _attached(self, call: str) -> "Attachment":
        if self._attachment is None:
            raise StateError(f"{call} needs attach(model=..., optimizer=...) first")
        return self._attachment


def _whole(value: Any) -> Any:
    """A DTensor, such as the norm of sharded gradients, would give only this rank's part."""
    return value.detach().full_tensor() if hasattr(value, "full_tensor") else value


def _has_nan(value: Any) -> bool:
    unequal = value != value
    return bool(unequal.any() if hasattr(unequal, "any") else unequal)


def _read_later(tensor: "torch.Tensor") -> Callable[[], float] | None:
    """Returns None for a tensor that is not one real number."""
    from headrace.train._torch.readback import Readback

    if tensor.numel() != 1 or tensor.is_complex() or tensor.is_meta:
        return None
    number = Readback(tensor.detach().double().clone())
    return lambda: float(number.bytes().view("float64")[0])


def _number(what: str, value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        raise ArgumentError(f"{what} is {value!r}") from None
