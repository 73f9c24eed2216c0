"""The Trainer. No other module uses a private name of Transformers."""

import contextlib
import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, unwrap_peft_model

from headrace._pack_attention import PACK_COLUMNS, is_packed
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.huggingface import _packs
from headrace.huggingface._checkpoint import SavedPlace
from headrace.huggingface._collation import Collation, as_columns
from headrace.huggingface._evaluation import Evaluation
from headrace.huggingface._micro_batches import MicroBatch, MicroBatches
from headrace.loader import Loader
from headrace.torch_dataset import TorchDataset

_OWN_OPTIONS = {
    *("batch_size", "global_batch_size", "seed", "drop_last", "rank", "world_size"),
    *("output", "device", "collate", "uneven", "ranks_per_slice"),
}
_READING_OPTIONS = {"threads", "prefetch", "memory", "on_error", "max_errors"}
"""Those of `loader_options` that also hold for an evaluation."""

_UNSHIFTED_MODELS = {"cpmant", "musicgen_decoder", "musicgen_melody_decoder", "xlm", "xlnet"}
"""Transformers lists them as causal, but they take labels that are shifted already."""


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Hugging Face's Trainer, which also takes Headrace's datasets.

    It trains on each of their rows once in an epoch, resumes at any world size without replay, and
    counts each validation row once. With other datasets it behaves as its base class does. To join
    it with another subclass, name it first: `class Both(Trainer, Seq2SeqTrainer)`.

    Args:
        loader_options: Further options of the `Loader`, such as `shuffle` or `memory`.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        *others: Any,
        loader_options: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> None:
        self._loader_options = dict(loader_options or {})
        if taken := sorted(self._loader_options.keys() & _OWN_OPTIONS):
            raise ArgumentError(
                f"loader_options cannot hold {taken[0]}: the Trainer sets it from its arguments"
            )
        super().__init__(model, args, data_collator, *others, **named)
        stock = (transformers.default_data_collator, transformers.DataCollatorWithPadding)
        chosen = self.data_collator is stock[0] or type(self.data_collator) is stock[1]
        self._default_collator = self.data_collator if data_collator is None and chosen else None
        self._running_batches: MicroBatches | None = None
        self._rows_per_process = 0
        self._step_start: tuple[int, dict[str, Any]] = (-1, {})
        self._checked_model: Any = None
        self._extra_epochs = 0

    def get_train_dataloader(self) -> Any:
        if not _is_ours(self.train_dataset):
            return super().get_train_dataloader()
        return (
            self._running_batches
            if self._running_batches is not None
            else self._training_batches(None)
        )

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if isinstance(dataloader, MicroBatches):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        dataset = self.eval_dataset[dataset] if isinstance(dataset, str) else dataset
        if _is_ours(dataset):
            return self._evaluation_batches(dataset)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if _is_ours(test_dataset):
            return self._evaluation_batches(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        """A mix that had shorter epochs may resume past those that `max_steps` needs."""
        epochs, *others = super().set_initial_training_values(args, dataloader)
        if isinstance(dataloader, MicroBatches) and args.max_steps > 0:
            epochs += self._extra_epochs
        return epochs, *others

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: Any) -> Any:
        """Weighs a step's batches by their shares of the items in all processes."""
        if self._running_batches is None:
            return super().get_batch_samples(epoch_iterator, num_batches, device)
        self._step_start = self.state.global_step, self._running_batches.loader.state_dict()
        batches = [next(epoch_iterator) for _ in range(num_batches)]
        items = torch.tensor(sum(batch.items_in_loss for batch in batches), device=device)
        total = int(self.accelerator.reduce(items, "sum"))
        for batch in batches:
            # The gradients will be averaged over the processes.
            batch.weight = batch.items_in_loss * self.args.world_size / max(total, 1)
        return batches, None

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> Any:
        loop = partial(
            super().evaluation_loop,
            dataloader,
            description,
            prediction_loss_only=prediction_loss_only,
            ignore_keys=ignore_keys,
            metric_key_prefix=metric_key_prefix,
        )
        if not isinstance(dataloader, MicroBatches):
            return loop()
        evaluation = Evaluation(self.accelerator, dataloader.batch_size)
        step = partial(self._counted_prediction_step, self.prediction_step, dataloader, evaluation)
        with _replaced(self, prediction_step=step, gather_function=evaluation.gather):
            output = loop()
        if f"{metric_key_prefix}_loss" in output.metrics:
            output.metrics[f"{metric_key_prefix}_loss"] = evaluation.loss()
        return output

    def _inner_training_loop(self, batch_size: int, **named: Any) -> Any:
        loop = partial(super()._inner_training_loop, batch_size, **named)
        if not _is_ours(self.train_dataset):
            return loop()
        if self.args.auto_find_batch_size:
            self._train_batch_size = batch_size
        checkpoint = None if self.args.ignore_data_skip else named["resume_from_checkpoint"]
        self._rows_per_process = self._train_batch_size * self.args.gradient_accumulation_steps
        self._step_start = (-1, {})
        batches = self._training_batches(checkpoint and SavedPlace.read(Path(checkpoint)))
        self._extra_epochs = batches.loader.epoch + 1 if checkpoint else 0
        passes = batches.passes_for(batches.loader.global_batch_size)
        # The step is wrapped from outside, so that it also holds for a subclass that overrides it.
        step = partial(self._weighted_training_step, self.training_step, batches)
        with (
            batches.loader,
            _replaced(self.args, gradient_accumulation_steps=passes),
            _replaced(self, _running_batches=batches, training_step=step),
        ):
            return loop()

    def _init_training_state(self, *arguments: Any, **named: Any) -> Any:
        """Returns the epoch and the batches of it that are done. A cursor knows better than the
        count of steps, as a callback may have ended an epoch early."""
        done = super()._init_training_state(*arguments, **named)
        if self._running_batches is None or self.args.ignore_data_skip:
            return done
        cursor = self._running_batches.loader.state_dict()
        steps = cursor["position"] // self._running_batches.loader.global_batch_size
        return cursor["epoch"], steps * self.args.gradient_accumulation_steps

    def _save_checkpoint(self, model: Any, trial: Any, *others: Any, **named: Any) -> None:
        if self._running_batches is not None and self.args.should_save:
            # `enable_jit_checkpoint` saves within a step, whose rows must then come again.
            step, cursor = self._step_start
            if step != self.state.global_step:
                loader = self._running_batches.loader
                if self.control.should_epoch_stop and loader.state_dict()["position"] > 0:
                    loader.set_epoch(loader.epoch + 1)
                cursor = loader.state_dict()
            name = f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}"
            SavedPlace(cursor, self._rows_per_process).write(
                Path(self._get_output_dir(trial), name)
            )
        super()._save_checkpoint(model, trial, *others, **named)

    def _training_batches(self, saved: SavedPlace | None) -> MicroBatches:
        args = self.args
        options: dict[str, Any] = {
            "shuffle": args.train_sampling_strategy != "sequential",
            "drop_last": args.dataloader_drop_last,
            "epochs": None if args.max_steps > 0 else math.ceil(args.num_train_epochs),
        }
        if args.train_sampling_strategy == "group_by_length":
            options["group_by_length"] = getattr(self.model, "main_input_name", "input_ids")
        elif args.train_sampling_strategy == "batch_rebalance":
            raise ArgumentError(
                "train_sampling_strategy='batch_rebalance' does not work with Headrace's datasets; "
                "use 'group_by_length', or pack the rows"
            )
        per_process = self._train_batch_size * args.gradient_accumulation_steps
        size = asked = per_process * args.world_size
        if saved is not None:
            size = saved.cursor["global_batch_size"]
            if asked != size and per_process != saved.rows_per_process:
                warnings.warn(
                    f"the run goes on with the checkpoint's {size} rows in a step, although the "
                    f"arguments now make {asked}. To change that, set ignore_data_skip=True, which "
                    "starts an epoch from its top",
                    stacklevel=4,
                )
        options |= self._loader_options | {"global_batch_size": size}
        batches = self._micro_batches(self.train_dataset, self._train_batch_size, options)
        if saved is not None:
            batches.loader.load_state_dict(saved.cursor)
        if len(batches) == 0:
            raise ArgumentError(
                f"an epoch has no step: train_dataset has {len(batches.dataset)} rows"
                + (f", and dataloader_drop_last needs {size}" if args.dataloader_drop_last else "")
            )
        return batches

    def _evaluation_batches(self, dataset: Dataset) -> MicroBatches:
        size = self.args.eval_batch_size
        given = self._loader_options
        options = {name: given[name] for name in given.keys() & _READING_OPTIONS}
        batches = self._micro_batches(dataset, size, options | {"batch_size": size})
        batches.set_epoch(0)  # This says that every evaluation is meant to read the same epoch.
        return batches

    def _micro_batches(self, dataset: Dataset, size: int, options: dict[str, Any]) -> MicroBatches:
        args = self.args
        if self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1:
            raise ArgumentError(
                "Headrace's datasets give each process rows of its own, so they do not work with "
                "the Trainer's tensor, context or sequence parallelism"
            )
        is_default = self.data_collator is self._default_collator
        collator, unpack = self.data_collator, None
        if isinstance(dataset, TorchDataset):
            if "group_by_length" in options:
                raise ArgumentError(
                    "group_by_length needs a column, and the samples of from_torch have none; "
                    "make some with map(lambda sample: {...})"
                )
            dataset, unpack, own = as_columns(dataset)
            collator = self._get_collator_with_removed_columns(collator)
            if is_default and own is not None:
                collator = own
        elif args.remove_unused_columns:
            dataset = dataset.select(self._used_columns(dataset))
        seed = args.seed if args.data_seed is None else args.data_seed
        loader = Loader(
            dataset,
            seed=seed,
            rank=args.process_index,
            world_size=args.world_size,
            output="torch" if unpack is None else "numpy",
            uneven="pad",
            **options,
        )
        loader._model_checks_left = 0  # The Trainer turns the cache off, and tries its model.
        model = self._bare_model()
        config = getattr(model, "config", None)
        padding_ids = [0, *(getattr(config, it, 0) for it in ("pad_token_id", "eos_token_id"))]
        parameters = inspect.signature(model.forward).parameters
        collation = Collation(
            collator, is_default, self._is_causal(), parameters, padding_ids, unpack
        )
        return MicroBatches(loader, size, collation, seed)

    def _used_columns(self, dataset: Dataset) -> list[str]:
        self._set_signature_columns_if_needed()
        wanted = set(self._signature_columns)
        if not wanted & dataset.schema.keys():
            raise ArgumentError(
                f"the model takes none of the dataset's columns, {list(dataset.schema)}. Tokenize "
                "or rename them; or, if the data_collator reads them, set "
                "remove_unused_columns=False"
            )
        if is_packed(dataset.schema):
            wanted.update(PACK_COLUMNS)
        return [name for name in dataset.schema if name in wanted]

    def _weighted_training_step(
        self,
        step: Callable[..., Any],
        batches: MicroBatches,
        model: Any,
        inputs: MicroBatch,
        _: None,
    ) -> Any:
        compute_loss, weight = self.compute_loss, inputs.weight

        def weighted(*arguments: Any, **named: Any) -> Any:
            result = compute_loss(*arguments, **named)
            loss, *outputs = result if isinstance(result, tuple) else (result,)
            loss = (loss if weight else loss.nan_to_num()) * weight
            return (loss, *outputs) if outputs else loss

        with self._as_whole_batch(batches, model, inputs), _replaced(self, compute_loss=weighted):
            items = self._get_num_items_in_batch([inputs], self.args.device)
            return step(model, inputs, None if items is None else items.clamp(min=1))

    def _counted_prediction_step(
        self,
        step: Callable[..., Any],
        batches: MicroBatches,
        evaluation: Evaluation,
        model: Any,
        inputs: MicroBatch,
        *others: Any,
        **named: Any,
    ) -> Any:
        with self._as_whole_batch(batches, model, inputs):
            loss, logits, labels = step(model, inputs, *others, **named)
        evaluation.add(inputs.rows, inputs.items_in_loss, loss)
        return loss, logits, labels

    @contextlib.contextmanager
    def _as_whole_batch(
        self, batches: MicroBatches, model: Any, inputs: MicroBatch
    ) -> Iterator[None]:
        """Makes the loss the mean over this batch alone, whether or not the model or a subclass
        heeds `num_items_in_batch`. Many models accept that argument and then ignore it."""
        if (
            self._checked_model is not self.model
            and is_packed(batches.dataset.schema)
            and _packs.relies_on_positions(inputs)
        ):
            name = type(self._bare_model()).__name__
            _packs.require_separate_attention(model, name, inputs, self.args.device)
            self._checked_model = self.model
        with (
            _replaced(self.args, average_tokens_across_devices=False),
            _replaced(
                self,
                current_gradient_accumulation_steps=1,
                _loss_shifts_labels=batches.collation.is_causal,
            ),
        ):
            yield

    def _bare_model(self) -> Any:
        return unwrap_peft_model(
            self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
        )

    def _is_causal(self) -> bool:
        """Transformers judges by the class's name, and so misses GPT-2 and its like."""
        model = self._bare_model()
        config = getattr(model, "config", None)
        # BART and its like do not shift their labels, even as a decoder alone.
        if (
            getattr(config, "is_encoder_decoder", False)
            or hasattr(config, "decoder_layers")
            or getattr(config, "model_type", None) in _UNSHIFTED_MODELS
        ):
            return False
        names = {kind.__name__ for kind in type(model).__mro__}
        causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()
        return bool(self._loss_shifts_labels) or not names.isdisjoint(causal)


def _is_ours(dataset: Any) -> bool:
    if isinstance(dataset, Loader):
        raise ArgumentError(
            "the Trainer takes a dataset, not a Loader: pass loader.dataset, and the Loader's "
            "options as TrainingArguments or loader_options"
        )
    return isinstance(dataset, Dataset)


@contextlib.contextmanager
def _replaced(owner: Any, **values: Any) -> Iterator[None]:
    """Sets attributes of the instance for a while. They may hide methods of its class."""
    own = vars(owner)
    before = {name: own[name] for name in values.keys() & own.keys()}
    own.update(values)
    try:
        yield
    finally:
        for name in values:
            del own[name]
        own.update(before)
