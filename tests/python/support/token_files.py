"""Writes token files as other tools do."""

import struct
from pathlib import Path

import numpy as np

MEGATRON_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def random_tokens(count, seed=0, dtype="uint16", vocabulary=50_000):
    """No token is 0 or 1, so those can be the padding and the separator."""
    return np.random.default_rng(seed).integers(2, vocabulary, count).astype(dtype)


def random_documents(count, longest, seed=0, shortest=1, vocabulary=50_000):
    lengths = np.random.default_rng(seed).integers(shortest, longest + 1, count)
    tokens = random_tokens(lengths.sum(), seed, "int64", vocabulary)
    return [document.tolist() for document in np.split(tokens, np.cumsum(lengths)[:-1])]


def write_megatron(prefix, sequences, dtype="uint16", bounds=None):
    """`bounds` counts the sequences before each document, and then all of them."""
    lengths = np.array([len(sequence) for sequence in sequences], "<i4")
    offsets = (np.cumsum(lengths, dtype="<i8") - lengths) * np.dtype(dtype).itemsize
    bounds = np.array(range(len(sequences) + 1) if bounds is None else bounds, "<i8")
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, MEGATRON_CODES[dtype], len(lengths), len(bounds))
    Path(f"{prefix}.idx").write_bytes(
        header + lengths.tobytes() + offsets.tobytes() + bounds.tobytes()
    )
    np.array([token for sequence in sequences for token in sequence], dtype).tofile(f"{prefix}.bin")
    return prefix


def write_llm_c(path, tokens, magic=20240520, version=1):
    header = np.zeros(256, "<i4")
    header[:3] = magic, version, len(tokens)
    path.write_bytes(header.tobytes() + tokens.tobytes())
    return path
