"""One class for each kind of tokenizer. Each turns a list of texts into their ids."""

import hashlib
import importlib
import inspect
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from headrace.batch import Ragged
from headrace.errors import ArgumentError, NotFoundError
from headrace.tokenizing import _private_libraries

Ids = NDArray[np.uint32]

_RELOAD_CHARACTERS = 2**30
"""gigatoken's caches grow with the text that it has seen, so it is loaded anew after so much."""


@dataclass(frozen=True)
class Options:
    add_special_tokens: bool
    max_length: int | None


class Encoder(Protocol):
    def __call__(self, values: list[Any]) -> Any:
        """Returns a `Ragged` of ids or, for chats, a list of each one's ids and labelled spans."""

    def fingerprint(self) -> str | None:
        """Stands for all that decides the ids, apart from the options. None if that is unknown."""


def load(tokenizer: Any) -> Any:
    """Opens a name, a folder or a file, and returns anything else as it is."""
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    name = os.fsdecode(tokenizer)
    is_file = os.path.isfile(name)
    if not is_file and name.endswith(".json"):
        raise NotFoundError(f"there is no tokenizer file '{name}'")
    try:
        library = importlib.import_module("tokenizers" if is_file else "transformers")
    except ImportError as error:
        raise ImportError(
            f"the tokenizer '{name}' needs {error.name}: pip install 'headrace[tokenize]'"
        ) from error
    try:
        if is_file:
            return library.Tokenizer.from_file(name)
        return library.AutoTokenizer.from_pretrained(name)
    except Exception as error:
        raise ArgumentError(f"cannot load the tokenizer '{name}': {error}") from error


def is_from(package: str, tokenizer: Any) -> bool:
    """Whether an object's class, or one of its bases, is of that package. It imports nothing."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(tokenizer).__mro__)


def encoder_for(tokenizer: Any, options: Options) -> Encoder:
    if is_from("transformers", tokenizer):
        return _of_transformers(tokenizer, options)
    if is_from("tokenizers", tokenizer):
        return Tokenizers(tokenizer, options)
    if is_from("tiktoken", tokenizer):
        return Tiktoken(tokenizer, options)
    if is_from("gigatoken", tokenizer):
        return Gigatoken(getattr(tokenizer, "tokenizer", tokenizer), options)
    if hasattr(tokenizer, "encode_batch_flat"):
        return Fastokens(tokenizer, options)
    if not callable(tokenizer):
        raise ArgumentError(
            "a tokenizer is a Hugging Face name, a tokenizer.json, an object of transformers, "
            "tokenizers, tiktoken, gigatoken or fastokens, or a function from a list of texts to "
            f"their ids, not {tokenizer!r:.80}"
        )
    if not options.add_special_tokens:
        raise ArgumentError("add_special_tokens is not for a function, which decides that itself")
    return Function(tokenizer, options.max_length)


def joined(rows: Sequence[Any]) -> Ragged:
    offsets = np.cumsum([0, *map(len, rows)])
    return Ragged(np.concatenate([np.empty(0, np.uint32), *rows]), offsets)


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


def _version_of(package: str) -> str:
    from importlib import metadata

    return metadata.version(package)


def _of_transformers(tokenizer: Any, options: Options) -> Encoder:
    """Most of them only pass the texts to their backend, which is far quicker to start."""
    base = importlib.import_module("transformers").PreTrainedTokenizerFast
    if (
        not isinstance(tokenizer, base)
        or not is_from("tokenizers", tokenizer.backend_tokenizer)
        or not _private_libraries.encodes_as(type(tokenizer), base)
    ):
        return Transformers(tokenizer, options)
    tokenizer("")  # Each call first brings the backend in line with the tokenizer's settings.
    return Tokenizers(tokenizer.backend_tokenizer, options, tokenizer.truncation_side)


class Tokenizers:
    def __init__(self, tokenizer: Any, options: Options, truncation_side: str = "right") -> None:
        _room(options, tokenizer.num_special_tokens_to_add(False))
        self._json = tokenizer.to_str()
        self._options = options
        # Wrappers such as ByteLevelBPETokenizer have no such setting.
        self._splits_special_tokens = getattr(tokenizer, "encode_special_tokens", False)
        self._truncation_side = truncation_side
        self._loaded: Any = None

    def fingerprint(self) -> str:
        settings = self._splits_special_tokens, self._truncation_side
        return digest(_version_of("tokenizers"), self._json, settings)

    def __call__(self, values: list[str]) -> Ragged:
        if self._loaded is None:
            self._loaded = self._load()
        encodings = self._loaded.encode_batch_fast(
            values, add_special_tokens=self._options.add_special_tokens
        )
        return joined([np.array(encoding.ids, np.uint32) for encoding in encodings])

    def _load(self) -> Any:
        tokenizer = importlib.import_module("tokenizers").Tokenizer.from_str(self._json)
        tokenizer.encode_special_tokens = self._splits_special_tokens
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if self._options.max_length is not None:
            tokenizer.enable_truncation(self._options.max_length, direction=self._truncation_side)
        return tokenizer


@dataclass
class Transformers:
    tokenizer: Any
    options: Options

    def fingerprint(self) -> str:
        kind = type(self.tokenizer)
        with tempfile.TemporaryDirectory() as folder:
            self.tokenizer.save_pretrained(folder)
            paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
            files = [(path.name, hashlib.sha256(path.read_bytes()).digest()) for path in paths]
        # The code of a class from elsewhere is known only if it comes from a file.
        source = Path(getattr(inspect.getmodule(kind), "__file__", None) or "")
        code = source.read_bytes() if source.is_file() else os.urandom(16)
        names = "split_special_tokens", "truncation_side"
        settings = [getattr(self.tokenizer, name, None) for name in names]
        versions = _version_of("transformers"), _version_of("tokenizers")
        return digest(versions, kind.__qualname__, code, files, settings)

    def __call__(self, values: list[str]) -> Ragged:
        encoded = self.tokenizer(
            values,
            add_special_tokens=self.options.add_special_tokens,
            truncation=self.options.max_length is not None,
            max_length=self.options.max_length,
            return_attention_mask=False,
            verbose=False,
        )
        return joined([np.array(ids, np.uint32) for ids in encoded["input_ids"]])


class Tiktoken:
    def __init__(self, encoding: Any, options: Options) -> None:
        # A known encoding is pickled as its name, and another node may be unable to download it.
        self._definition = _private_libraries.tiktoken_definition(encoding)
        self._max_length = options.max_length
        self._loaded: Any = None

    def fingerprint(self) -> str:
        return digest(_version_of("tiktoken"), self._definition)

    def __call__(self, values: list[str]) -> Ragged:
        if self._loaded is None:
            self._loaded = importlib.import_module("tiktoken").Encoding("", **self._definition)
        encode = self._loaded.encode_to_numpy
        return joined([encode(text, disallowed_special=())[: self._max_length] for text in values])


@dataclass
class _Frame:
    """Adds special tokens and truncates as Hugging Face does, for tokenizers that give bare ids."""

    before: Ids
    after: Ids
    room: int | None

    @staticmethod
    def of(encode: Callable[..., list[int]], options: Options) -> "_Frame":
        bare = encode("a", add_special_tokens=False)
        whole = encode("a", add_special_tokens=options.add_special_tokens)
        start = next(i for i in range(len(whole) + 1) if whole[i : i + len(bare)] == bare)
        return _Frame(
            np.array(whole[:start], np.uint32),
            np.array(whole[start + len(bare) :], np.uint32),
            _room(options, len(whole) - len(bare)),
        )

    def around(self, rows: Ragged) -> Ragged:
        if self.room is not None:
            rows = joined([ids[: self.room] for ids in rows.to_list()])
        if not (added := len(self.before) + len(self.after)):
            return rows
        count = len(rows.offsets) - 1
        bounds = np.stack([rows.offsets[:-1], rows.offsets[1:]], axis=1)
        places = bounds.repeat([len(self.before), len(self.after)], axis=1).ravel()
        ids = np.insert(rows.values, places, np.tile(np.r_[self.before, self.after], count))
        return Ragged(ids, rows.offsets + added * np.arange(count + 1))


def _room(options: Options, special_tokens: int) -> int | None:
    """Returns how many tokens of a text are kept, or None for all."""
    length, added = options.max_length, special_tokens if options.add_special_tokens else 0
    if length is not None and length <= added:
        raise ArgumentError(f"max_length={length} leaves no room beside {added} special tokens")
    return None if length is None else length - added


class Gigatoken:
    def __init__(self, tokenizer: Any, options: Options) -> None:
        self._json = _private_libraries.gigatoken_json(tokenizer)
        self._given = tokenizer
        self._copy: Any = None
        self._characters = 0
        # One that has no tokenizer.json adds no special tokens.
        encode = tokenizer.as_hf().encode if self._json else lambda _text, **_options: [0]
        try:
            self._frame = _Frame.of(encode, options)
        except ValueError as error:
            raise ArgumentError(f"gigatoken: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_given": None} if self._json else {})

    def fingerprint(self) -> str | None:
        if not self._json:
            return None
        return digest(_version_of("gigatoken"), hashlib.sha256(self._json).digest())

    def __call__(self, values: list[str]) -> Ragged:
        if self._given is not None:
            lists = self._given.encode_batch(values).layout
            return self._frame.around(Ragged(lists.content.data, lists.offsets.data))
        if self._copy is None or self._characters > _RELOAD_CHARACTERS:
            self._copy = importlib.import_module("gigatoken").Tokenizer.from_json(self._json)
            self._characters = 0
        self._characters += sum(map(len, values))
        # On one thread a batch is no quicker, and would need the slow import of Awkward Array.
        return self._frame.around(joined(list(map(self._copy.backend.encode, values))))


class Fastokens:
    """Its tokenizers can be neither pickled nor written out."""

    def __init__(self, tokenizer: Any, options: Options) -> None:
        if tokenizer.truncation is not None or tokenizer.padding is not None:
            raise ArgumentError(
                "this tokenizer truncates or pads; call its no_truncation() and no_padding() "
                "first, and pass max_length to truncate"
            )
        self._tokenizer = tokenizer
        self._frame = _Frame.of(lambda text, **more: tokenizer.encode(text, **more).ids, options)

    def fingerprint(self) -> None:
        return None

    def __call__(self, values: list[str]) -> Ragged:
        ids, offsets = self._tokenizer.encode_batch_flat(values)
        rows = Ragged(np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64))
        return self._frame.around(rows)


@dataclass
class Function:
    call: Callable[[list[str]], Any]
    max_length: int | None

    def fingerprint(self) -> None:
        return None

    def __call__(self, values: list[str]) -> Ragged:
        result = self.call(list(values))
        rows, masks = result, None
        if isinstance(result, Mapping):
            rows, masks = result["input_ids"], result.get("attention_mask")
        if len(rows) != len(values):
            raise ValueError(
                f"it gave {len(rows)} results for {len(values)} texts; it must take a list of "
                "texts, and give a list of ids for each"
            )
        masks = [None] * len(rows) if masks is None else masks
        pairs = zip(rows, masks, strict=True)
        return joined([_ids(row, mask)[: self.max_length] for row, mask in pairs])


def _ids(row: Any, mask: Any) -> Ids:
    """Leaves out padding, which would depend on the rows that come together."""
    if hasattr(row, "attention_mask"):
        row, mask = row.ids, row.attention_mask
    ids = np.asarray(row)
    if ids.ndim != 1 or (ids.size > 0 and ids.dtype.kind not in "iu"):
        raise ValueError(f"it must give a list of whole numbers for each text, not {row!r:.80}")
    if mask is not None:
        ids = ids[np.asarray(mask, bool)]
    if ids.dtype != np.uint32 and ids.size > 0 and (ids.min() < 0 or ids.max() >= 2**32):
        raise ValueError(f"ids must be from 0 to 2^32 - 1, not from {ids.min()} to {ids.max()}")
    return ids.astype(np.uint32, copy=False)
