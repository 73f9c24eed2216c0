"""Fine-tunes a language model on chats, with Hugging Face's Trainer.

    python examples/chat_finetune.py
    torchrun --nproc-per-node=2 examples/chat_finetune.py

The model is tiny and the chats are made up, so that nothing is downloaded. For real work, pass
`finetune` your own file, and the model and tokenizer that `from_pretrained` gives.
"""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

import headrace as hr
from headrace.huggingface import Trainer

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Kenya": "Nairobi", "Peru": "Lima"}
QUESTIONS = ("What is the capital of {}", "Name the capital of {} please", "{}")


def finetune(
    model: Any, tokenizer: Any, chats: Path, output: Path, length: int = 2048, rate: float = 2e-5
) -> tuple[float, float]:
    """Returns the validation loss before and after. No chat may have over `length` tokens."""
    # This applies the chat template, and gives labels for the assistant's turns only.
    rows = hr.read_json(chats).tokenize("messages", tokenizer).select(["input_ids", "labels"])
    train, test = (
        part.pack(["input_ids", "labels"], length, method="best_fit")
        for part in rows.split([0.9, 0.1])
    )
    args = transformers.TrainingArguments(
        str(output),
        per_device_train_batch_size=4,
        num_train_epochs=3,
        learning_rate=rate,
        save_steps=20,
        use_cpu=not torch.cuda.is_available(),
    )
    trainer = Trainer(model, args, train_dataset=train, eval_dataset=test)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()  # After an interruption, pass resume_from_checkpoint=True.
    return before, trainer.evaluate()["eval_loss"]


def write_chats(path: Path) -> None:
    draws = random.Random(0)
    with path.open("w") as file:
        for _ in range(400):
            messages = []
            for country in draws.sample(list(CAPITALS), draws.randint(1, 2)):
                messages += [
                    {"role": "user", "content": draws.choice(QUESTIONS).format(country)},
                    {"role": "assistant", "content": f"It is {CAPITALS[country]}"},
                ]
            print(json.dumps({"messages": messages}), file=file)


def tiny_model() -> tuple[Any, Any]:
    """A Llama with random weights, and a tokenizer of whole words."""
    text = " ".join(["<user> <assistant> <end> It is", *QUESTIONS, *CAPITALS, *CAPITALS.values()])
    words = {word: index for index, word in enumerate(dict.fromkeys(text.split()))}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="<end>"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    template = (
        "{% for turn in messages %}<{{ turn.role }}> {{ turn.content }} <end> {% endfor %}"
        "{% if add_generation_prompt %}<assistant> {% endif %}"
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, chat_template=template
    )
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    return transformers.LlamaForCausalLM(config), tokenizer


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_chats(Path(folder, "chats.jsonl"))
        before, after = finetune(
            *tiny_model(), Path(folder, "chats.jsonl"), Path(folder, "run"), length=64, rate=1e-2
        )
    print(f"validation loss: {before:.3f} before, {after:.3f} after")
