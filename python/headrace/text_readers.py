"""Opens files of text as datasets: CSV, JSON and plain lines.

Each may be compressed with gzip, zstd or bzip2. Opening reads all of it once, to count the rows
and settle the types. The host cache keeps the result for later programs.
"""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any

from headrace import _arguments as arguments
from headrace._arguments import Path
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.readers import _columns, _options, _paths, _read

_ICONV_SPELLINGS = {
    "-sig": "",
    "-le": "le",
    "-be": "be",
    "iso2022": "iso-2022",
    "mac-roman": "macintosh",
    "shift_jis": "cp932",  # The Shift JIS of iconv turns a backslash into a yen sign.
}


def read_csv(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
    encoding: str | None = None,
    types: Mapping[str, Any] | None = None,
    null_values: str | Iterable[str] = (),
    header: bool | None = None,
    quoting: bool | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens CSV files: a file, a folder, a glob, or a list of those. Each header cell is a column.

    Where a file is ambiguous, the error names the argument that settles it.

    Args:
        separator: By default whichever of comma, semicolon, tab and "|" splits the first rows.
        decimal: "," or ".". The other of the two may then group thousands.
        skip_rows: The number of lines above the header.
        encoding: Such as "cp1252" or "utf-16". The default is UTF-8.
        types: Such as `{"zip": str, "price": "float32"}`. The other columns get the type that holds
            all their values.
        null_values: Cells that are nulls in any column, such as "?". Among numbers and times, so
            are empty cells, "NA" and the like. Among text these stay as they are, but `fill_null`
            fills the empty ones.
        header: False names the columns "column_1", "column_2" and so on. True takes the first line
            as the header even if it looks like a row or a title.
        quoting: False takes quotes as plain text, as many tab-separated files need.
    """
    options = _options(
        storage_options,
        columns=_columns(columns),
        separator=None if separator is None else arguments.text("separator", separator),
        decimal=None if decimal is None else arguments.text("decimal", decimal),
        skip_rows=arguments.whole("skip_rows", skip_rows),
        encoding=_encoding(encoding),
        types=arguments.type_names("types", types),
        null_values=arguments.names("null_values", null_values),
        header=_flag("header", header),
        quoting=_flag("quoting", quoting),
    )
    return _read("ReadCsv", paths=_paths(paths), options=options)


def read_json(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    types: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens JSON Lines, or files that each hold one array of objects. Each key is a column.

    Nested values reach `map` and batches as the lists and dicts that they were. A key that a row
    lacks is a null.

    Args:
        types: Such as `{"day": str, "tokens": "list<int32>", "vector": "float32[768]"}`. A list
            type gives a `Ragged`, and a shape gives one array for the batch.
        encoding: Such as "utf-16". The default is UTF-8.
    """
    options = _options(
        storage_options,
        columns=_columns(columns),
        types=arguments.type_names("types", types),
        encoding=_encoding(encoding),
    )
    return _read("ReadJson", paths=_paths(paths), options=options)


def read_text(
    paths: Path | Iterable[Path],
    *,
    encoding: str | None = None,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens text files as a column "text", with a row for each line, empty ones included.

    Args:
        encoding: Such as "cp1252" or "utf-16". The default is UTF-8.
    """
    options = _options(storage_options, encoding=_encoding(encoding))
    return _read("ReadText", paths=_paths(paths), options=options)


def _flag(name: str, value: Any) -> bool | None:
    """A number is refused, since `header=0` and `quoting=3` mean the opposite in pandas."""
    if value is not None and not isinstance(value, bool):
        raise ArgumentError(f"{name} must be True or False, not {value!r}")
    return value


def _encoding(name: str | None) -> str | None:
    """Turns Python's name of an encoding into iconv's."""
    if name is None:
        return None
    try:
        known = codecs.lookup(arguments.text("encoding", name)).name
    except LookupError:
        raise ArgumentError(f"unknown encoding {name!r}") from None
    for python, iconv in _ICONV_SPELLINGS.items():
        known = known.replace(python, iconv)
    return known.replace("_", "-")
