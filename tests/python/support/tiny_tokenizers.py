"""Small tokenizers and texts, which need no download."""

import functools
import json

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

SPECIAL_TOKENS = ["<s>", "</s>", "<pad>", "<|open|>", "<|close|>"]
WORDS = ["the", "heron", "waits", "by", "a", "millrace", "über", "河", "🙂", "it's", "42", ".\n"]

CHAT_TEMPLATE = (
    "{% for m in messages %}<|open|>{{ m.role }}\n{{ m.content }}<|close|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|open|>assistant\n{% endif %}"
)


def texts(count, seed=0, most_words=60):
    """The fourth is empty."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, most_words, count) * (np.arange(count) != 3)
    return [" ".join(WORDS[i] for i in rng.integers(len(WORDS), size=n)) for n in lengths]


@functools.cache
def tokenizer_json(size=300):
    """A byte-level BPE that puts <s> before a text and </s> after it."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts(50), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return tokenizer.to_str()


def of_transformers(**options):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(tokenizer_json()),
        bos_token="<s>",
        eos_token="</s>",
        pad_token="<pad>",
        **options,
    )


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_sample_tokenizers(folder):
    """A folder is found before a model of that name, so the manual's samples download nothing."""
    for name in ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"):
        of_transformers(chat_template=CHAT_TEMPLATE).save_pretrained(folder / name)
    (folder / "tokenizer.json").write_text(tokenizer_json())
    write_lines(folder / "articles" / "a.jsonl", [{"text": text} for text in texts(200)])
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    write_lines(folder / "dialogues.jsonl", [{"messages": chat}] * 8)
