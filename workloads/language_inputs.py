"""The mix of text and token files that the language workload trains on."""

import argparse
import json
import random
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import headrace as hr
from workloads import files
from workloads.program import Flags, InputError, whole

_CHECKED_ROWS = 16


def weights_by_name(text: str) -> dict[str, float]:
    try:
        pairs = [part.rsplit("=", 1) for part in text.split(",")]
        return {name: float(weight) for name, weight in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be like web=0.7,code=0.3, not {text}") from None


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-root", help="has a folder for each source, local or s3://; else two are generated")
    add("--weights", type=weights_by_name, help="such as web=0.7,code=0.3; else by their rows")
    add("--tokenizer", default="openai-community/gpt2", help="a name, a folder, or 'bytes'")
    add("--text-column", default="text", help="of the JSON Lines")
    add("--token-dtype", help="of flat .bin files, such as uint16")
    add("--sequence-length", type=whole(2), default=1024, help="tokens in a row")
    add("--pack-method", choices=["join", "best_fit"], default="join", help="of all documents")
    add("--cut-token-files", action="store_true", help="into rows, with no regard to documents")
    add("--num-documents", type=whole(1), default=100_000, help="in each generated source")


def load_tokenizer(name: str) -> Any:
    if name == "bytes":
        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        backend = Tokenizer(models.BPE({byte: i for i, byte in enumerate(alphabet)}, []))
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|endoftext|>")
    tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.eos_token_id is None:
        raise InputError(f"the tokenizer {name} has no end-of-text token to end documents with")
    return tokenizer


def sources(flags: Flags, tokenizer: Any, scratch: Path) -> dict[str, hr.Dataset]:
    """Rows of `--sequence-length` tokens, by the name of each folder."""
    root = flags.data_root or _generate(scratch / "data", tokenizer, flags.num_documents)
    endings: dict[str, set[str]] = {}
    for path in (PurePosixPath(file.name) for file in files.under(root)):
        if len(path.parts) > 1 and not path.parts[0].startswith((".", "_")):
            endings.setdefault(path.parts[0], set()).add(path.suffix)
    if not endings:
        raise InputError(f"{root} must hold a folder of JSON Lines or token files for each source")
    return {
        name: _rows(f"{root.rstrip('/')}/{name}", found, flags, tokenizer)
        for name, found in endings.items()
    }


def _rows(folder: str, endings: set[str], flags: Flags, tokenizer: Any) -> hr.Dataset:
    end = tokenizer.eos_token_id
    if endings.isdisjoint({".bin", ".npy"}):
        texts = hr.read_json(folder, columns=[flags.text_column])
        documents = texts.tokenize(flags.text_column, tokenizer, add_special_tokens=False)
        return _packed(documents, flags, separator=end)
    if not endings.isdisjoint({".jsonl", ".gz", ".zst", ".bz2"}):
        raise InputError(f"{folder} holds both texts and token files; give each a folder")
    indexed = ".idx" in endings
    dtype = None if indexed or ".npy" in endings else flags.token_dtype
    if flags.cut_token_files:
        rows = hr.read_tokens(folder, dtype=dtype, length=flags.sequence_length)
    else:
        documents = hr.read_tokens(folder, dtype=dtype, separator=None if indexed else end)
        rows = _packed(documents, flags, separator=None)
    highest = rows.head(_CHECKED_ROWS)["input_ids"].max(initial=0)
    if highest >= len(tokenizer):
        raise InputError(
            f"{folder} holds the id {highest}, but the tokenizer has only {len(tokenizer)} tokens; "
            "check --tokenizer and --token-dtype"
        )
    return rows


def _packed(documents: hr.Dataset, flags: Flags, separator: int | None) -> hr.Dataset:
    too_long = "split" if flags.pack_method == "best_fit" else None
    return documents.pack(
        "input_ids",
        flags.sequence_length,
        flags.pack_method,
        separator=separator,
        too_long=too_long,
    )


def _generate(root: Path, tokenizer: Any, documents: int) -> str:
    """Writes sums as JSON Lines, and counting as a token file. A small model learns both."""
    draw = random.Random(0).randrange

    def sums() -> str:
        pairs = [(draw(10), draw(10)) for _ in range(1 + draw(12))]
        return " ".join(f"{a} plus {b} is {a + b}." for a, b in pairs)

    def counting() -> str:
        first = draw(100)
        return ", ".join(map(str, range(first, first + 1 + draw(30))))

    for name in ("sums", "counting"):
        (root / name).mkdir(parents=True)
    lines = (json.dumps({"text": sums()}) + "\n" for _ in range(documents))
    (root / "sums" / "0.jsonl").write_text("".join(lines))
    lists = tokenizer([counting() for _ in range(documents)], add_special_tokens=False)["input_ids"]
    tokens = [token for ids in lists for token in (*ids, tokenizer.eos_token_id)]
    np.save(root / "counting" / "0.npy", np.array(tokens, np.min_scalar_type(len(tokenizer))))
    return str(root)
