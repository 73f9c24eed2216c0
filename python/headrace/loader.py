"""The loader: one rank's batches, made ahead on native threads."""

import atexit
import json
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from headrace import _accelerate, _call_site, _native, _pack_attention, _torch
from headrace import _arguments as arguments
from headrace._arguments import Path
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, CursorError
from headrace.torch_dataset import TorchDataset, as_dataset

if TYPE_CHECKING:
    from headrace._tensor_output import TensorOutput

_open_loaders: weakref.WeakSet[_native.Loader] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for loader in list(_open_loaders):
        loader.close()


class Loader:
    """Gives one rank's batches of a dataset. Iterating over it gives one epoch.

    Which rows a step holds, and how they are augmented, depends only on the dataset, `shuffle`,
    `seed`, `lanes`, `window_rows`, `group_by_length` and the global batch: not on the world size or
    any other option.

    Args:
        dataset: One of Headrace's, or one of PyTorch's, which it passes to `from_torch`.
        batch_size: Rows per rank, or per slice if ranks share one. The global batch that it
            implies is frozen at the first step.
        global_batch_size: Rows per step over all ranks. Give this or `batch_size`. For a ramp,
            a list of (position, rows), whose positions count the rows of all epochs.
        shuffle: "global" (or True), "window", "blocks" or "none" (or False).
        seed: The same on every rank.
        drop_last: Leaves out an epoch's last step if it is short.
        group_by_length: A column of lists, texts or lengths. A step then has rows of like length.
        uneven: "keep", or "pad" to give every rank equally many rows in each step. The added rows
            are copies, which `batch.added` marks.
        rank: By default torch.distributed's, else torchrun's or Slurm's, at the first batch.
        world_size: Likewise.
        ranks_per_slice: So many consecutive ranks get the same batches, as tensor parallelism
            needs. It must divide the world size.
        output: "numpy", or "torch", which is the default for `from_torch`.
        device: Where tensors go, one batch ahead of use. It and `pin_memory` imply torch output.
        pin_memory: Makes tensors in page-locked memory.
        channels_last: Gives images of [3, height, width] in PyTorch's memory format of that name.
        normalize_on_device: Sends decoded images to `device` as uint8, and makes the same floats
            there. By default, unless that is the CPU.
        collate: A function of each `Batch`, whose result is given instead. A DataLoader's
            `collate_fn` goes to `from_torch`.
        threads: By default this rank's share of the usable CPUs.
        prefetch: Batches made ahead.
        memory: The loader's budget, such as "2GiB". By default half of the host's.
        scratch: The folder for a global shuffle that does not fit `memory`.
        window_rows: Rows in each lane's window, for `shuffle="window"`.
        lanes: Parts of the data that are read side by side, for any shuffle but "global". Without
            a shuffle, one for each rank makes a rank read only its share, and gives up file order.
        buckets: Parts of a global shuffle on disk. Setting it puts the shuffle there.
        epochs_ahead: Epochs that such a shuffle prepares early.
        epochs: The number of epochs, if known; then nothing is prepared past the last.
        on_error: "raise", or "skip" to leave out bad rows, such as images that cannot be decoded.
        max_errors: The maximum number of rows that may be skipped in one epoch.
    """

    batch_sampler = None
    """Lightning looks for it on whatever has a `sampler`."""

    def __init__(
        self,
        dataset: Dataset | Any,
        *,
        batch_size: int | None = None,
        global_batch_size: int | Sequence[tuple[int, int]] | None = None,
        shuffle: str | bool | None = False,
        seed: int | None = None,
        drop_last: bool = False,
        group_by_length: str | None = None,
        uneven: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        output: str | None = None,
        device: Any = None,
        pin_memory: bool = False,
        collate: Callable[[Batch], Any] | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        memory: int | str | None = None,
        scratch: Path | None = None,
        window_rows: int | None = None,
        lanes: int | None = None,
        buckets: int | None = None,
        epochs_ahead: int | None = None,
        epochs: int | None = None,
        on_error: str = "raise",
        max_errors: int | None = None,
        channels_last: bool = False,
        normalize_on_device: bool | None = None,
        ranks_per_slice: int = 1,
    ) -> None:
        given = dict(locals())
        self._given = {name: given[name] for name in given.keys() - {"self", "dataset"}}
        if collate is not None and not callable(collate):
            raise ArgumentError(f"collate must be a function of a batch, not {collate!r}")
        self.dataset = dataset = as_dataset(dataset)
        self.drop_last = bool(drop_last)
        self._loader = self._open(_native_options(self._given, dataset))
        self._collate = collate
        self._tensors: TensorOutput | None = None
        dtypes = {name: field.dtype for name, field in dataset.schema.items()}
        packed = _pack_attention.is_packed(dtypes) or ("position_ids" in dtypes and dataset.packing)
        self._model_checks_left = _pack_attention.CHECKED_PASSES if packed else 0
        wants_torch = _wants_torch(output, device, bool(pin_memory or normalize_on_device))
        if isinstance(dataset, TorchDataset):
            from headrace.samples._output import SampleOutput

            if uneven == "pad":
                raise ArgumentError(
                    "uneven='pad' cannot mark the rows that it adds to a DataLoader's batches; "
                    "make columns of the samples with map(lambda sample: {...})"
                )
            as_numpy = output == "numpy"
            samples = SampleOutput(dataset._collation, device, pin_memory, as_numpy, collate)
            self._tensors, self._collate = samples, samples.collate
        elif wants_torch:
            self._tensors = _torch.tensor_output(device, pin_memory, normalize_on_device, dtypes)
        elif lacking := [name for name, dtype in dtypes.items() if "bfloat16" in dtype]:
            raise ArgumentError(f"NumPy has no bfloat16, so '{lacking[0]}' needs output='torch'")
        _open_loaders.add(self._loader)

    def __iter__(self) -> Iterator[Any]:
        _accelerate.warn_if_sharded_again(self)
        self._check_models()
        source = self._placed().new_pass()
        if self._tensors is not None and (take := self._tensors.shortcut(source, self._loader)):
            return _Pass(take, self._collate, self.dataset._keys)
        return self._batches(source.next)

    def __len__(self) -> int:
        """The steps in a whole epoch, the same on every rank. Under a ramp, the present epoch's."""
        return self._placed().size()

    @property
    def batch_size(self) -> int:
        """The maximum number of rows that one rank gets in a step."""
        return -(-self.global_batch_size // self._slices)

    @property
    def global_batch_size(self) -> int:
        return self._placed().global_batch_size()

    @global_batch_size.setter
    def global_batch_size(self, rows: int) -> None:
        self.set_global_batch_size(rows)

    @property
    def rank(self) -> int:
        return self._placed().rank()

    @property
    def world_size(self) -> int:
        return self._placed().world_size()

    @property
    def ranks_per_slice(self) -> int:
        """The number of consecutive ranks that get the same batches."""
        return self._loader.ranks_per_slice()

    @property
    def epoch(self) -> int:
        """The epoch of the next batch. It advances with an epoch's last batch."""
        return self._loader.epoch()

    @property
    def sampler(self) -> "Sampler":
        """For scripts that call `loader.sampler.set_epoch`."""
        return Sampler(self._loader)

    def set_epoch(self, epoch: int) -> None:
        """Moves to the top of another epoch. For the current one, a restored place is kept."""
        self.sampler.set_epoch(epoch)

    def set_global_batch_size(self, rows: int) -> None:
        """Makes the steps so large from the next one on, in the middle of an epoch too.

        Every rank must call it at the same step. The cursor keeps it.
        """
        self._loader.set_global_batch_size(arguments.whole("global_batch_size", rows))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch given: small, plain JSON, and the same on every rank."""
        state: dict[str, Any] = json.loads(self._loader.state())
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass start where `state_dict` was taken, at any world size."""
        if not isinstance(state_dict, Mapping):
            raise CursorError(
                f"the cursor must be the dict that state_dict() returned, not a "
                f"{type(state_dict).__qualname__}"
            )
        try:
            text = json.dumps(dict(state_dict), default=operator.index)
        except (TypeError, ValueError) as error:
            raise CursorError(f"the cursor is not one of state_dict(): {error}") from None
        self._loader.restore(text)

    def stats(self) -> dict[str, Any]:
        """Counts and times since the loader was made. "summary" says in words where the time went
        and, if data is the bottleneck, what to change."""
        return self._loader.stats()

    def close(self) -> None:
        """Stops the threads and frees memory and scratch. Batches that are held stay valid."""
        self._stop_passes()
        self._loader.close()

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.dataset, self._given, json.loads(self._loader.next_start()))

    @property
    def __class__(self) -> type["Loader"]:
        _accelerate.warn_if_prepared()
        return type(self)

    @__class__.setter
    def __class__(self, kind: type["Loader"]) -> None:
        vars(object)["__class__"].__set__(self, kind)

    def __repr__(self) -> str:
        options = ", ".join(
            f"{name}={self._given[name]!r}"
            for name in ("batch_size", "global_batch_size", "shuffle", "seed")
            if self._given[name] is not None
        )
        return f"Loader({self.dataset!r}, {options})"

    @property
    def _slices(self) -> int:
        return -(-self.world_size // self.ranks_per_slice)

    def _open(self, options: _native.LoaderOptions) -> _native.Loader:
        return _native.Loader(self.dataset._plan, options)

    def _follow_dataset(self) -> None:
        """A run may have restricted the native loader to the files that it began with."""
        current = Dataset(self._loader.dataset())
        if (len(current), current.sources) != (len(self.dataset), self.dataset.sources):
            self.dataset = current

    def _check_models(self) -> None:
        if self._model_checks_left > 0:
            warned = _pack_attention.warn_of_models()
            self._model_checks_left = 0 if warned else self._model_checks_left - 1

    def _batches(self, take: _torch.Take) -> Iterator[Any]:
        if self._tensors is not None:
            take = self._tensors.wrap(take, self._loader)
        return _Pass(take, self._collate, self.dataset._keys)

    def _stop_passes(self) -> None:
        if self._tensors is not None:
            self._tensors.stop_passes()

    def _placed(self) -> _native.Loader:
        if placement := _torch.process_group_placement():
            self._loader.suggest_placement(*placement)
        return self._loader


class Sampler:
    """What a `DistributedSampler` is to a `DataLoader`, as far as training scripts use it."""

    def __init__(self, loader: _native.Loader) -> None:
        self._loader = loader

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(arguments.whole("epoch", epoch))


class _Pass:
    """Not a generator, which a KeyboardInterrupt would end for good."""

    def __init__(
        self, take: _torch.Take, collate: Callable[[Batch], Any] | None, keys: Any
    ) -> None:
        self._keys = keys
        self._next = take
        self._collate = collate

    def __iter__(self) -> "_Pass":
        return self

    def __next__(self) -> Any:
        step = self._next()
        if step is None:
            raise StopIteration
        batch = Batch._of(step, self._keys)
        return batch if self._collate is None else self._collate(batch)


_HANDLED_IN_PYTHON = {"output", "device", "pin_memory", "normalize_on_device", "collate"}


def _native_options(given: Mapping[str, Any], dataset: Dataset) -> _native.LoaderOptions:
    """The native module checks each value by the type of its field. None keeps the default."""
    values = {name: value for name, value in given.items() if value is not None}
    values["on_error"] = given["on_error"]  # None is not one of its choices.
    if given["shuffle"] in (None, False, True):
        values["shuffle"] = "global" if given["shuffle"] else "none"
    if isinstance(given["memory"], str):
        values["memory"] = _native.parse_bytes(given["memory"])
    values["call_site"] = _call_site.current()
    if isinstance(dataset, TorchDataset):
        # Its fingerprint leaves out floats, so a loop over new data would seem to repeat an epoch.
        values["call_site"] += f" {dataset._collation.digest}"
    options = _native.LoaderOptions()
    if isinstance(given["global_batch_size"], list | tuple | Mapping):
        for stage in values.pop("global_batch_size"):
            if not isinstance(stage, list | tuple) or len(stage) != 2:
                raise ArgumentError(
                    "global_batch_size must be a whole number, or a list of (position, rows), not "
                    f"{given['global_batch_size']!r:.80}"
                )
            options.add_ramp_stage(*(arguments.whole("a number in a ramp", it) for it in stage))
    for name in sorted(values.keys() - _HANDLED_IN_PYTHON):
        options.set(name, values[name])
    return options


def _wants_torch(output: str | None, device: Any, for_a_device: bool) -> bool:
    placed = device is not None or for_a_device
    if output is None:
        return placed
    wanted = arguments.choice("output", output, {"numpy": False, "torch": True})
    if placed and not wanted:
        raise ArgumentError("device, pin_memory and normalize_on_device need output='torch'")
    return wanted


def _unpickle(dataset: Dataset, options: dict[str, Any], state: dict[str, Any]) -> Loader:
    loader = Loader(dataset, **options)
    loader.load_state_dict(state)
    return loader
