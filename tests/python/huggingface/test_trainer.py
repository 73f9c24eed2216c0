"""Hugging Face's Trainer on one process, compared with plain loops."""

import runpy

import numpy as np
import pyarrow as pa
import pytest
import torch
import torch.nn.functional as F
import transformers
from accelerate import Accelerator
from numpy.testing import assert_allclose, assert_array_equal

import headrace as hr
from headrace.huggingface import Trainer
from paths import ROOT
from told import warnings_of
from trainer_runs import (
    MASKED,
    VOCABULARY,
    arguments,
    batches_of,
    bert,
    built,
    documents,
    gpt2,
    padded,
    plain_gpt2,
    plain_sgd,
    texts,
    token_loss,
    tokenizer,
    trained,
    weights,
)

pytestmark = pytest.mark.usefixtures("no_warning")

CLOSE = {"rtol": 0, "atol": 2e-6}  # Transformers computes a language model's loss in float32.
SAVES = {"save_strategy": "steps", "save_steps": 1}


def packed(count, method="best_fit"):
    return texts(count).select("input_ids").pack("input_ids", 16, method=method, pad=0)


def unpacked(batch):
    return [
        tokens[segments == segment].tolist()
        for tokens, segments in zip(batch["input_ids"], batch["segment_ids"], strict=True)
        for segment in set(segments.tolist()) - {0}
    ]


def causal_collator(**options):
    return transformers.DataCollatorForLanguageModeling(tokenizer(), mlm=False, **options)


@pytest.mark.parametrize(
    ("changes", "size", "options"),
    [
        ({"gradient_accumulation_steps": 3}, 6, {}),
        ({"per_device_train_batch_size": 5, "max_steps": 4}, 5, {"steps": 4}),
        ({"gradient_accumulation_steps": 2, "dataloader_drop_last": True}, 4, {"drop_last": True}),
        ({"data_seed": None, "seed": 9}, 2, {"seed": 9}),
        ({"train_sampling_strategy": "sequential"}, 2, {"shuffle": False}),
        ({"train_sampling_strategy": "group_by_length"}, 2, {"group_by_length": "input_ids"}),
    ],
)
def test_training_follows_the_arguments(tmp_path, changes, size, options):
    actual = trained(tmp_path, gpt2(), padded(11), **changes)
    assert_allclose(actual, plain_gpt2(11, size, **options), **CLOSE)


def test_loader_options_reach_the_loader(tmp_path):
    model, options = gpt2(), {"shuffle": "window", "window_rows": 4}
    Trainer(model, arguments(tmp_path), train_dataset=padded(11), loader_options=options).train()
    assert_allclose(weights(model), plain_gpt2(11, 2, **options), **CLOSE)


@pytest.mark.parametrize("given", ["data_collator", "processing_class", "samples", "collate_fn"])
def test_lists_go_through_the_collator(tmp_path, given):
    samples = [{"input_ids": row} for row in documents(11)]
    model, args = gpt2(), arguments(tmp_path, gradient_accumulation_steps=2)
    dataset, options = texts(11), {"data_collator": causal_collator()}
    if given == "processing_class":
        options = {given: tokenizer()}
    elif given == "samples":
        dataset = hr.from_torch(samples, processes=0)
    elif given == "collate_fn":
        dataset, options = hr.from_torch(samples, causal_collator(), processes=0), {}
    Trainer(model, args, train_dataset=dataset, **options).train()
    assert_allclose(weights(model), plain_gpt2(11, 4), **CLOSE)


@pytest.mark.parametrize("remove", [True, False])
def test_a_collator_gets_plain_rows_with_the_columns_that_were_asked_for(tmp_path, remove):
    seen = []

    def collator(rows):
        seen.extend(rows)
        return causal_collator()([{"input_ids": row["input_ids"]} for row in rows])

    Trainer(gpt2(), arguments(tmp_path, remove_unused_columns=remove), collator).evaluate(texts(3))
    rest = {} if remove else {"note": "unused"}
    assert seen == [{"input_ids": row} | rest for row in documents(3)]


def test_a_mix_is_trained_on_and_resumed(tmp_path):
    rows = {"a": documents(5), "b": documents(7)}
    mix = hr.mix({"a": texts(5), "b": texts(7)}, weights={"a": 2, "b": 1}, rows=9)
    steps = [
        [rows[source][i] for source, i in zip(it.sources, it.ids, strict=True)]
        for it in batches_of(mix, 2)
    ]
    expected = plain_sgd(gpt2(), steps, token_loss)
    mix = mix.pad("input_ids", "longest", mask="attention_mask")
    assert_allclose(trained(tmp_path, gpt2(), mix, **SAVES), expected, **CLOSE)
    assert_allclose(trained(tmp_path, gpt2(), mix, f"{tmp_path}/checkpoint-7"), expected, **CLOSE)


def test_a_mix_that_resumes_with_longer_epochs_takes_all_its_steps(tmp_path):
    def train(sources, resume=None):
        args = arguments(tmp_path, max_steps=12, **SAVES)
        return Trainer(gpt2(), args, train_dataset=hr.mix(sources)).train(resume).global_step

    assert train({"a": padded(2), "b": padded(2)}) == 12
    assert (
        train({"a": padded(2), "b": padded(2), "c": padded(40)}, f"{tmp_path}/checkpoint-7") == 12
    )


def test_an_epoch_that_a_callback_has_ended_stays_ended(tmp_path):
    class EndEarly(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_epoch_stop = state.global_step == 2

    def train(resume=None):
        model, args = gpt2(), arguments(tmp_path, save_strategy="epoch")
        Trainer(model, args, train_dataset=padded(8), callbacks=[EndEarly]).train(resume)
        return weights(model)

    expected = train()
    assert_allclose(train(f"{tmp_path}/checkpoint-2"), expected, **CLOSE)


def test_a_model_that_does_not_shift_its_labels_is_given_none(tmp_path):
    sizes = {"d_model": 8, "decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    config = transformers.BartConfig(vocab_size=VOCABULARY, **sizes)
    with pytest.raises(ValueError, match="did not return a loss"):
        trained(tmp_path, built(transformers.BartForCausalLM, config), padded(4))


def test_an_evaluation_skips_bad_rows_if_the_loader_options_say_so(tmp_path):
    rows = documents(3)
    table = hr.from_arrow(pa.table({"input_ids": [*rows, None]}))
    trainer = Trainer(gpt2(), arguments(tmp_path), loader_options={"on_error": "skip"})
    dataset = table.pad("input_ids", "longest", mask="attention_mask")
    metrics, told = warnings_of(trainer.evaluate, dataset)
    assert metrics["eval_loss"] == pytest.approx(token_loss(gpt2(), rows).item())
    assert "skipped row 3" in told[0]


def test_other_datasets_are_treated_as_by_the_base_class(tmp_path):
    samples = [{"input_ids": row} for row in documents(7)]

    def run(kind):
        trainer = kind(gpt2(), arguments(tmp_path), causal_collator(), samples, samples)
        trainer.train()
        return weights(trainer.model).tolist(), trainer.evaluate()["eval_loss"]

    assert run(Trainer) == run(transformers.Trainer)


@pytest.mark.parametrize("way", ["mean", "sum", "function", "step"])
def test_a_loss_of_the_users_is_weighted_too(tmp_path, way):
    def loss_of(outputs, labels, num_items_in_batch):
        logits, targets = outputs.logits[:, :-1].flatten(0, 1), labels[:, 1:].flatten()
        if way == "mean":
            return F.cross_entropy(logits, targets)
        return F.cross_entropy(logits, targets, reduction="sum") / num_items_in_batch

    class OwnLoss(Trainer):
        def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
            labels = inputs.pop("labels")
            return loss_of(model(**inputs), labels, num_items_in_batch)

    class OwnStep(Trainer):
        def training_step(self, model, inputs, num_items_in_batch=None):
            return super().training_step(model, dict(inputs), num_items_in_batch)

    kind = {"function": Trainer, "step": OwnStep}.get(way, OwnLoss)
    options = {"compute_loss_func": loss_of} if way == "function" else {}
    model, args = gpt2(), arguments(tmp_path, gradient_accumulation_steps=3)
    kind(model, args, train_dataset=padded(11), **options).train()
    assert_allclose(weights(model), plain_gpt2(11, 6), **CLOSE)


def test_a_batch_without_labels_adds_nothing_to_the_loss(tmp_path):
    rows = documents(4)
    table = pa.table(
        {"input_ids": rows, "labels": [[-100] * len(it) for it in rows[:2]] + rows[2:]}
    )
    dataset = hr.from_arrow(table).pad(["input_ids", "labels"], "longest", **MASKED)
    args = arguments(
        tmp_path, gradient_accumulation_steps=2, train_sampling_strategy="sequential", max_steps=1
    )
    trainer = Trainer(gpt2(), args, train_dataset=dataset)
    loss = pytest.approx(token_loss(gpt2(), rows[2:]).item())
    assert trainer.evaluate(dataset)["eval_loss"] == loss
    assert trainer.train().training_loss == loss
    assert_allclose(weights(trainer.model), plain_sgd(gpt2(), [rows[2:]], token_loss), **CLOSE)


@pytest.mark.parametrize("length", [12, "longest"])
def test_padding_that_would_be_trained_on_is_told(tmp_path, length):
    dataset = texts(11).pad("input_ids", length)
    _, told = warnings_of(trained, tmp_path, gpt2(), dataset, per_device_train_batch_size=11)
    assert "Pass mask='attention_mask' to pad" in told[0]


def test_padding_that_an_encoder_would_attend_to_is_told(tmp_path):
    table = pa.table({"input_ids": documents(4), "label": [0, 1, 2, 0]})
    _, told = warnings_of(trained, tmp_path, bert(), hr.from_arrow(table).pad("input_ids", 12))
    assert "the model attends to it" in told[0]


def test_a_column_of_classes_does_not_take_the_place_of_the_labels(tmp_path):
    rows = documents(4)
    table = pa.table({"input_ids": rows, "labels": rows, "label": [0, 1, 2, 0]})
    dataset = hr.from_arrow(table).pad(["input_ids", "labels"], "longest", **MASKED)
    loss = Trainer(gpt2(), arguments(tmp_path)).evaluate(dataset)["eval_loss"]
    assert loss == pytest.approx(token_loss(gpt2(), rows).item())


def test_bad_rows_that_are_skipped_add_nothing(tmp_path):
    def spoil(row):
        if row["id"] in (2, 3, 4):
            raise ValueError("spoiled")
        return row

    rows = np.random.default_rng(0).integers(2, VOCABULARY, (24, 5))
    dataset = hr.from_numpy({"input_ids": rows, "id": np.arange(24)}).map(spoil, processes=0)
    args = arguments(tmp_path, train_sampling_strategy="sequential", max_steps=3)
    trainer = Trainer(gpt2(), args, train_dataset=dataset, loader_options={"on_error": "skip"})
    assert len(warnings_of(trainer.train)[1]) == 3
    expected = plain_sgd(gpt2(), [rows[:2].tolist(), rows[5:6].tolist()], token_loss)
    assert_allclose(weights(trainer.model), expected, **CLOSE)


def test_resuming_collates_no_row_again_and_draws_as_the_undisturbed_run(tmp_path):
    def run(checkpoint):
        seen, masking = (
            [],
            transformers.DataCollatorForLanguageModeling(tokenizer(), True, False, 0.5),
        )
        model = bert(transformers.BertForMaskedLM, dropout=0.1)
        args = arguments(tmp_path, gradient_accumulation_steps=2, optim="adamw_torch", **SAVES)
        trainer = Trainer(model, args, lambda rows: seen.extend(rows) or masking(rows), texts(11))
        trainer.train(checkpoint)
        return weights(model), [row["input_ids"] for row in seen]

    expected, rows = run(None)
    assert sorted(rows[:11]) == sorted(rows[11:]) == sorted(documents(11))
    for step, done in [(2, 8), (3, 11), (4, 15)]:
        actual, rest = run(f"{tmp_path}/checkpoint-{step}")
        assert_array_equal(actual, expected)
        assert rest == rows[done:]


def test_a_checkpoint_within_a_step_leaves_that_steps_rows_to_come(tmp_path):
    class Preempted(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **_):
            if state.global_step == 2:
                trainer._save_checkpoint(
                    trainer.model, trial=None
                )  # As enable_jit_checkpoint does.

    trainer = Trainer(gpt2(), arguments(tmp_path), None, padded(11), callbacks=[Preempted()])
    trainer.train()
    assert_array_equal(trained(tmp_path, gpt2(), padded(11), True), weights(trainer.model))


def test_resuming_with_another_batch_size_is_told(tmp_path):
    trained(tmp_path, gpt2(), padded(11), max_steps=1, **SAVES)
    actual, told = warnings_of(
        trained, tmp_path, gpt2(), padded(11), True, per_device_train_batch_size=3
    )
    assert len(told) == 1
    assert "the checkpoint's 2 rows in a step, although the arguments now make 3" in told[0]
    assert_allclose(actual, plain_gpt2(11, 2), **CLOSE)


def test_a_checkpoint_of_other_data_or_without_a_cursor_needs_ignore_data_skip(tmp_path):
    trained(tmp_path, gpt2(), padded(11), max_steps=1, **SAVES)
    with pytest.raises(hr.CursorError, match="other data"):
        trained(tmp_path, gpt2(), padded(12), True)
    (tmp_path / "checkpoint-1" / "headrace_cursor.json").unlink()
    with pytest.raises(hr.CursorError, match="checkpoint-1.*ignore_data_skip=True"):
        trained(tmp_path, gpt2(), padded(11), True)
    actual = trained(tmp_path, gpt2(), padded(11), True, ignore_data_skip=True, max_steps=2)
    first = [documents(11)[i] for i in batches_of(texts(11), 2)[0].ids]
    assert_allclose(actual, plain_sgd(gpt2(), [first, first], token_loss), **CLOSE)


@pytest.mark.filterwarnings("error:this headrace Loader gives packed rows")
@pytest.mark.parametrize("method", ["best_fit", "join"])
@pytest.mark.parametrize("given", [None, "data_collator", "processing_class"])
def test_packed_documents_are_trained_on_as_if_each_were_alone(tmp_path, method, given):
    dataset, model = packed(14, method), gpt2()
    choices = {"data_collator": causal_collator(), "processing_class": tokenizer()}
    args = arguments(tmp_path, gradient_accumulation_steps=2, use_cache=True)
    trainer = Trainer(
        model, args, train_dataset=dataset, **{given: choices[given]} if given else {}
    )
    loss = token_loss(model, unpacked(dataset[:])).item()
    assert trainer.evaluate(dataset)["eval_loss"] == pytest.approx(loss)
    trainer.train()
    expected = plain_sgd(gpt2(), map(unpacked, batches_of(dataset, 4)), token_loss)
    assert_allclose(weights(model), expected, **CLOSE)


def tiny(name, dtype):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    widths = {"intermediate_size": 16, "num_key_value_heads": 2, "vocab_size": VOCABULARY}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **sizes, **widths)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_only_a_model_that_would_attend_across_documents_is_refused(tmp_path, dtype):
    with pytest.raises(hr.ArgumentError, match="BloomForCausalLM attends across.*Use pad"):
        trained(tmp_path, tiny("bloom", dtype), packed(14))
    experts = tiny("mixtral", dtype)
    loss = Trainer(experts, arguments(tmp_path)).evaluate(packed(14))["eval_loss"]
    assert loss == pytest.approx(token_loss(experts, documents(14)).item(), rel=0.01)


def test_a_collator_that_loses_the_bounds_of_documents_is_refused(tmp_path):
    trainer = Trainer(gpt2(), arguments(tmp_path), causal_collator(pad_to_multiple_of=24))
    with pytest.raises(hr.ArgumentError, match="bounds are lost"):
        trainer.evaluate(packed(14))


def test_metrics_by_batch_learn_which_batch_is_the_last(tmp_path):
    calls = []

    def metrics(prediction, compute_result):
        calls.append((len(prediction.label_ids), compute_result))
        return {}

    args = arguments(tmp_path, batch_eval_metrics=True)
    Trainer(gpt2(), args, compute_metrics=metrics).evaluate(padded(5))
    assert calls == [(2, False), (2, False), (1, True)]


def test_it_combines_with_the_seq2seq_trainer(tmp_path):
    class Both(Trainer, transformers.Seq2SeqTrainer):
        pass

    def t5():
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(
            vocab_size=VOCABULARY, dropout_rate=0.0, decoder_start_token_id=0, **sizes
        )
        return built(transformers.T5ForConditionalGeneration, config)

    def loss(model, batch):
        return model(**batch).loss

    table = pa.table({"input_ids": documents(7), "labels": documents(9)[:7]})
    dataset = hr.from_arrow(table).pad("input_ids", "longest", mask="attention_mask")
    dataset = dataset.pad("labels", "longest", value=-100)
    generating = {"predict_with_generate": True, "generation_max_length": 4}
    kind = transformers.Seq2SeqTrainingArguments
    args = arguments(tmp_path, kind, gradient_accumulation_steps=2, **generating)
    trainer = Both(t5(), args, train_dataset=dataset)
    trainer.train()
    expected = plain_sgd(t5(), batches_of(dataset, 4, output="torch"), loss)
    assert_allclose(weights(trainer.model), expected, rtol=0, atol=1e-5)

    (whole,) = batches_of(dataset, 7, epochs=1, shuffle=False, output="torch")
    result = trainer.predict(dataset)
    assert result.metrics["test_loss"] == pytest.approx(loss(trainer.model, whole).item())
    del whole["labels"]
    generated = trainer.model.generate(**whole, max_length=4)
    assert_array_equal(result.predictions[:, : generated.shape[1]], generated)


@pytest.mark.parametrize(
    ("dataset", "changes", "message"),
    [
        (lambda: hr.Loader(padded(4), batch_size=2), {}, "not a Loader: pass loader.dataset"),
        (lambda: texts(4).select("note"), {}, r"none of the dataset's columns, \['note'\]"),
        (lambda: texts(4), {}, r"columns \['input_ids'\]. Pad lists"),
        (lambda: padded(1), {"dataloader_drop_last": True}, "1 rows, and dataloader_drop_last"),
        (lambda: padded(4), {"train_sampling_strategy": "batch_rebalance"}, "'group_by_length'"),
    ],
)
def test_what_cannot_be_trained_on_is_named(tmp_path, dataset, changes, message):
    with pytest.raises(hr.Error, match=message):
        trained(tmp_path, gpt2(), dataset(), **changes)


def test_loader_options_cannot_overrule_the_arguments(tmp_path):
    with pytest.raises(hr.ArgumentError, match="cannot hold seed"):
        Trainer(gpt2(), arguments(tmp_path), loader_options={"seed": 1})
    with pytest.raises(hr.ArgumentError, match="cannot hold ranks_per_slice"):
        Trainer(gpt2(), arguments(tmp_path), loader_options={"ranks_per_slice": 2})


def test_without_accelerate_the_import_names_the_extra(run_python):
    program = """
    sys.modules["accelerate"] = None
    try:
        import headrace.huggingface
    except ImportError as error:
        print(error)
    """
    assert run_python(program).endswith("accelerate: pip install 'headrace[huggingface]'")


def test_a_loader_that_is_passed_to_prepare_is_told():
    loader = hr.Loader(hr.from_numpy({"x": np.arange(4)}), batch_size=2)
    (_, same), told = warnings_of(Accelerator(cpu=True).prepare, torch.nn.Linear(1, 1), loader)
    assert same is loader
    assert len(told) == 1
    assert "register_for_checkpointing" in told[0]


def test_the_chat_example_learns_the_answers():
    names = runpy.run_path(str(ROOT / "examples" / "chat_finetune.py"), run_name="__main__")
    assert names["after"] < names["before"] / 10
