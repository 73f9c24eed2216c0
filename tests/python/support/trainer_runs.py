"""Tiny models and data for the Trainer, plain loops to compare with, and runs on two ranks."""

import multiprocessing
import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
import transformers
from accelerate import Accelerator, DataLoaderConfiguration

import headrace as hr
from headrace.huggingface import Trainer
from told import warnings_of

VOCABULARY = 24
RATE = 0.3
SEED = 5
MASKED = {"value": {"labels": -100}, "mask": "attention_mask"}


def documents(count):
    """Their lengths vary, and their tokens are neither the padding (0) nor the mask (1)."""
    draws = np.random.default_rng(count)
    return [draws.integers(2, VOCABULARY, draws.integers(2, 9)).tolist() for _ in range(count)]


def texts(count):
    return hr.from_arrow(pa.table({"input_ids": documents(count), "note": ["unused"] * count}))


def padded(count):
    return texts(count).pad("input_ids", "longest", mask="attention_mask")


def classified(count):
    table = pa.table({"input_ids": documents(count), "label": np.arange(count, dtype="int8") % 3})
    return hr.from_arrow(table).pad("input_ids", "longest", mask="attention_mask")


def tokenizer():
    from tokenizers import Tokenizer, models

    words = models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, unk_token="w0")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(words), pad_token="w0", mask_token="w1"
    )


def built(kind, config):
    torch.manual_seed(0)
    return kind(config).double()


def gpt2(vocabulary=VOCABULARY, positions=32):
    sizes = {
        "n_embd": 8,
        "n_head": 2,
        "n_layer": 1,
        "n_positions": positions,
        "initializer_range": 0.2,
    }
    rest = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    tokens = {"vocab_size": vocabulary, "bos_token_id": None, "eos_token_id": None}
    return built(transformers.GPT2LMHeadModel, transformers.GPT2Config(**sizes, **rest, **tokens))


def bert(kind=None, dropout=0.0):
    """Its heads accept `num_items_in_batch`, and ignore it."""
    config = transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=0.0,
        initializer_range=0.2,
        num_labels=3,
    )
    return built(kind or transformers.BertForSequenceClassification, config)


def arguments(folder, kind=transformers.TrainingArguments, **changes):
    """Plain SGD shows a wrong scale of the gradients, which Adam would hide."""
    defaults = {
        "optim": "sgd",
        "learning_rate": RATE,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
        "num_train_epochs": 2,
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 2,
        "save_strategy": "no",
        "data_seed": SEED,
        "use_cpu": True,
        "disable_tqdm": True,
        "report_to": [],
    }
    return kind(str(folder), **defaults | changes)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


def trained(folder, model, dataset, resume=None, **changes):
    Trainer(model, arguments(folder, **changes), train_dataset=dataset).train(resume)
    return weights(model)


def logits_of(model, document):
    return model(torch.tensor([document])).logits[0]


def token_loss(model, rows):
    """The mean over the predicted tokens, with each document on its own."""
    logits = torch.cat([logits_of(model, row)[:-1] for row in rows])
    return F.cross_entropy(logits, torch.tensor([token for row in rows for token in row[1:]]))


def plain_sgd(model, steps, loss_of):
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
    for step in steps:
        loss_of(model, step).backward()
        optimizer.step()
        optimizer.zero_grad()
    return weights(model)


def batches_of(dataset, size, epochs=2, **options):
    options = {"shuffle": True, "seed": SEED} | options
    loader = hr.Loader(dataset, global_batch_size=size, **options)
    return [batch for _ in range(epochs) for batch in loader]


def plain_gpt2(count, size, steps=None, **options):
    rows = documents(count)
    batches = batches_of(texts(count), size, **options)[:steps]
    return plain_sgd(gpt2(), [[rows[i] for i in it.ids] for it in batches], token_loss)


class Wrapper(torch.utils.data.IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        for batch in self.loader:
            yield from batch.ids.tolist()


def wrapped_rows(dispatch, **options):
    config = {"dataloader_config": DataLoaderConfiguration(dispatch_batches=dispatch)}
    wrapper = Wrapper(hr.Loader(texts(16), batch_size=2, **options))
    loader = Accelerator(cpu=True, **config).prepare(torch.utils.data.DataLoader(wrapper, 2))
    return [row for batch in loader for row in batch.tolist()]


def accelerate_recipe(folder):
    """Leaves an epoch after two steps, and finishes it with a new loader from the saved state."""
    rows = []
    for stop in (2, None):
        accelerator = Accelerator(cpu=True)
        loader = hr.Loader(
            padded(11).select("input_ids"),
            global_batch_size=3,
            shuffle=True,
            uneven="pad",
            device=accelerator.device,
        )
        accelerator.register_for_checkpointing(loader)
        if rows:
            accelerator.load_state(folder)
        for batch in loader:
            ids, added = accelerator.gather((batch.ids, batch.added))
            rows += ids[~added].tolist()
            if batch.step + 1 == stop:
                accelerator.save_state(folder)
                accelerator.wait_for_everyone()
                break
    return rows


def evaluations(folder):
    def count(prediction):
        return {"rows": len(prediction.label_ids)}

    sets = {"uneven": classified(7), "empty": classified(5), "one": classified(1)}
    args = arguments(folder, dataloader_drop_last=True)
    trainer = Trainer(bert(), args, eval_dataset=sets, compute_metrics=count)
    language = Trainer(gpt2(), args)
    return {
        "metrics": trainer.evaluate(),
        "predictions": {name: trainer.predict(rows)[:2] for name, rows in sets.items()},
        "token loss": language.evaluate(padded(9))["eval_loss"],
        "token logits": language.predict(padded(9)).predictions,
    }


def on_each_process(folder):
    steps = {"gradient_accumulation_steps": 2}
    saves = {"save_strategy": "steps", "save_steps": 1}
    return {
        # The last step's single row leaves a slice empty, and five rows leave a pass empty.
        "empty": trained(folder / "two", gpt2(), padded(17), **steps, **saves),
        "uneven": trained(folder, gpt2(), padded(13), **steps),
        "classes": trained(folder, bert(), classified(11), **steps),
        "resumed": trained(folder, gpt2(), padded(17), str(folder / "one" / "checkpoint-1")),
        "evaluations": evaluations(folder),
        "dispatched": warnings_of(wrapped_rows, True),
        "sharded": warnings_of(wrapped_rows, False),
        "whole": warnings_of(wrapped_rows, True, world_size=1),
        "recipe": warnings_of(accelerate_recipe, folder / "state"),
    }


def run_rank(rank, folder):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    warnings.filterwarnings("error", module="headrace")
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(on_each_process(folder)))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    # The imports take longer than the runs, so the two processes share them.
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=run_rank, args=(rank, Path(sys.argv[1]))) for rank in (0, 1)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
