"""GPT-2's tokenizer in three libraries, and the quickest way from JSON Lines to each of them."""

import functools
import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from bench import peers
from bench.case import Measurement
from bench.contestants.table_work import table_files
from bench.contestants.token_work import LENGTH, PAD, SEPARATOR, Batches, Totals, whole_epoch
from bench.inputs import kept

_JSON_BLOCK_BYTES = 4 << 20


@functools.cache
def load(library: str) -> Any:
    """Contestants call this before they are timed. It has seen no text yet."""
    path = str(peers.gpt2_tokenizer())
    if library == "tokenizers":
        import tokenizers

        return tokenizers.Tokenizer.from_file(path)
    peers.activate(library)
    if library == "fastokens":
        import fastokens

        return fastokens.Tokenizer.from_file(path)
    import awkward  # noqa: F401 (Its import is slow, and must not fall into the first call.)
    import gigatoken

    return gigatoken.Tokenizer(path)


def encode(library: str, texts: pa.Array) -> tuple[Any, Any]:
    """All ids in one array, and where each text's ids end."""
    tokenizer = load(library)
    if library == "gigatoken":
        import awkward

        # It takes Arrow's strings as they are, but only with offsets of 64 bits.
        strings = awkward.from_arrow(texts.cast(pa.large_string()))
        lists = tokenizer.encode_batch(strings).layout
        return lists.content.data, lists.offsets.data[1:]
    strings = texts.to_numpy(zero_copy_only=False).tolist()
    if library == "fastokens":
        ids, offsets = tokenizer.encode_batch_flat(strings)
        return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)[1:]
    lists = pa.array([it.ids for it in tokenizer.encode_batch_fast(strings)], pa.list_(pa.uint32()))
    return lists.values.to_numpy(), lists.offsets.to_numpy()[1:]


def joined(library: str, texts: pa.Array) -> Any:
    """The texts' ids as uint16, with a separator after each text."""
    ids, ends = encode(library, texts)
    return np.insert(ids.astype(np.uint16), ends, SEPARATOR)


def texts_of(path: str) -> list[pa.Array]:
    options = pyarrow.json.ReadOptions(block_size=_JSON_BLOCK_BYTES)
    return list(pyarrow.json.read_json(path, options)["text"].chunks)


def packs_by_file(folder: str, library: str, processes: int) -> Iterator[Any]:
    """A matrix of packs for each file. Mosaic and LitData leave this part to their user."""
    pack = functools.partial(_packs_of, library=library)
    if not processes:
        yield from map(pack, table_files(folder))
        return
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        yield from pool.imap(pack, table_files(folder))


def _packs_of(path: str, library: str) -> Any:
    pieces = [joined(library, texts) for texts in texts_of(path)]
    padding = np.full(-sum(map(len, pieces)) % LENGTH, PAD, np.uint16)
    return np.concatenate([*pieces, padding]).reshape(-1, LENGTH)


def scratch_folder() -> Path:
    """A new folder beside Headrace's cache, which is deleted with it."""
    folder = Path(os.environ["HEADRACE_CACHE_DIR"]).with_name("converted")
    folder.mkdir()
    return folder


def text_bytes(folder: str) -> int:
    return sum(map(os.path.getsize, table_files(folder)))


def text_epoch(folder: str, library: str, start: Callable[[], Batches]) -> Measurement:
    load(library)
    return whole_epoch(start, lambda: _expected(folder), text_bytes(folder))


def alone(folder: str, library: str, calls: str) -> Measurement:
    """Only tokenizes, on all cores, texts in memory: in one call, or in one for each block."""
    blocks = [texts for path in table_files(folder) for texts in texts_of(path)]
    if calls == "one":
        blocks = [pa.concat_arrays(blocks)]
    load(library)
    start = time.perf_counter()
    encoded = [encode(library, texts) for texts in blocks]
    seconds = time.perf_counter() - start
    totals = Totals.of(np.insert(ids, ends, SEPARATOR) for ids, ends in encoded)
    assert totals == _expected(folder), f"the ids of {library} are not those of tokenizers"
    return Measurement(text_bytes(folder), seconds)


def _expected(folder: str) -> Totals:
    """By Hugging Face's own tokenizer. That is slow, so the first run keeps it for the others."""

    def write(to: Path) -> None:
        blocks = (texts for path in table_files(folder) for texts in texts_of(path))
        totals = Totals.of(joined("tokenizers", texts) for texts in blocks)
        to.mkdir()
        (to / "totals.json").write_text(json.dumps(totals))

    return Totals(*json.loads((kept(Path(f"{folder}-totals"), write) / "totals.json").read_text()))
