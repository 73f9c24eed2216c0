"""A Transformers model gives each packed document the loss that it has alone."""

import pyarrow as pa
import pytest
import torch
import transformers

import headrace as hr
from token_files import random_documents

pytestmark = pytest.mark.filterwarnings("ignore:this headrace Loader gives packed rows")

LENGTH = 24


def tiny_model(kind, attention):
    torch.manual_seed(0)
    shared = {"vocab_size": 50, "bos_token_id": 1, "eos_token_id": 1, "initializer_range": 0.3}
    if kind == "gpt2":
        config = transformers.GPT2Config(
            n_positions=LENGTH, n_embd=16, n_layer=2, n_head=2, **shared
        )
    else:
        config = transformers.LlamaConfig(
            hidden_size=16,
            intermediate_size=32,
            num_hidden_layers=2,
            num_attention_heads=2,
            num_key_value_heads=1,
            **shared,
        )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    return model.double().eval().requires_grad_(False)


def token_losses(logits, labels):
    """Each token's loss, at its own place. The model's own loss is computed in float32."""
    losses = torch.nn.functional.cross_entropy(logits[:-1], labels[1:], reduction="none")
    return torch.cat([losses.new_zeros(1), losses])


def packed_batch(method):
    documents = random_documents(12, 15, vocabulary=50)
    # The first tokens of every second document are a prompt, which has no loss.
    labels = [
        [-100] * (i % 2 * len(it) // 2) + it[i % 2 * len(it) // 2 :]
        for i, it in enumerate(documents)
    ]
    chats = hr.from_arrow(pa.table({"input_ids": documents, "labels": labels}))
    packs = chats.pack(["input_ids", "labels"], LENGTH, method, separator=1)
    return next(iter(hr.Loader(packs, batch_size=len(packs), output="torch"))), documents, labels


def losses_of_segments(batch, logits):
    return [
        token_losses(logits[row], batch["labels"][row])[segments == number].sum().item()
        for row, segments in enumerate(batch["segment_ids"])
        for number in range(1, segments.max() + 1)
    ]


def losses_alone(model, documents, labels):
    return [
        token_losses(model(torch.tensor([tokens])).logits[0], torch.tensor(own)).sum().item()
        for tokens, own in zip(documents, labels, strict=True)
    ]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_each_document_has_the_loss_that_it_has_alone(kind, attention):
    model = tiny_model(kind, attention)
    batch, documents, labels = packed_batch("best_fit")
    alone = losses_alone(model, [[*it, 1] for it in documents], [[*it, 1] for it in labels])
    output = model(**batch, use_cache=False)
    # Llama's eager attention takes its softmax in float32.
    tolerance = 1e-5 if (kind, attention) == ("llama", "eager") else 1e-10
    packed = sorted(losses_of_segments(batch, output.logits))
    assert packed == pytest.approx(sorted(alone), abs=tolerance, rel=0)
    targets = sum(label != -100 for it in labels for label in [*it, 1][1:])
    assert output.loss.item() == pytest.approx(sum(alone) / targets, rel=1e-5)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_each_piece_of_a_join_has_the_loss_that_it_has_alone(kind):
    model = tiny_model(kind, "sdpa")
    batch, documents, labels = packed_batch("join")
    sizes = [size for row in batch["segment_ids"] for size in row.bincount()[1:].tolist()]
    tokens, own = (
        [
            piece.tolist()
            for piece in torch.tensor([x for it in part for x in [*it, 1]]).split(sizes)
        ]
        for part in (documents, labels)
    )
    packed = losses_of_segments(batch, model(**batch, use_cache=False).logits)
    assert packed == pytest.approx(losses_alone(model, tokens, own), abs=1e-10, rel=0)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_the_calls_that_the_manual_warns_of_attend_across_documents(kind):
    model = tiny_model(kind, "sdpa")
    batch, _, _ = packed_batch("best_fit")
    right = model(**batch, use_cache=False).loss.item()
    masked = model(**batch, use_cache=False, attention_mask=batch["segment_ids"] > 0)
    for wrong in (model(**batch), masked):
        assert abs(wrong.loss.item() - right) > 1e-3
    model.config.use_cache = False
    assert model(**batch).loss.item() == right
