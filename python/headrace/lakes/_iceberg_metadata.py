"""Finds the current metadata file in an Iceberg table's folder, without the table's catalog."""

import collections
import gzip
import re
from io import BytesIO
from typing import Any

import pyarrow.fs

from headrace.errors import ArgumentError, NotFoundError

_NUMBERED = re.compile(r"v?(\d+)(-.*)?(\.gz)?\.metadata\.json(\.gz)?")


def is_metadata_file(location: str) -> bool:
    return location.endswith((".metadata.json", ".metadata.json.gz"))


def read_metadata(io: Any, location: str) -> Any:
    from pyiceberg.serializers import FromByteStream

    with io.new_input(location).open() as file:
        content = file.read()
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    return FromByteStream.table_metadata(BytesIO(content))


def current_metadata(io: Any, table: str) -> str:
    """Follows version-hint.text, or else takes the highest version, if there is no doubt of it."""
    folder = f"{table}/metadata"
    names = _names_in(io, folder)
    versions = collections.defaultdict(list)
    for name in names:
        if numbered := _NUMBERED.fullmatch(name):
            versions[int(numbered[1])].append(name)
    if not versions:
        raise NotFoundError(
            f"'{table}' is no Iceberg table: it has no metadata/*.metadata.json. Give the table's "
            "top folder, a metadata file, or the table from its catalog"
        )
    if "version-hint.text" in names and (hinted := _hinted(io, folder, names)):
        return f"{folder}/{hinted}"
    newest = versions[max(versions)][0]
    contested = [name for same in versions.values() if len(same) > 1 for name in same]
    rivals = versions[max(versions)][1:] or _rivals(io, folder, newest, contested)
    if rivals:
        raise ArgumentError(
            f"cannot tell which of {[newest, *rivals[:3]]} in '{folder}' is the table's current "
            "metadata; pass that file's path, or the table from its catalog's load_table()"
        )
    return f"{folder}/{newest}"


def _names_in(io: Any, folder: str) -> list[str]:
    scheme, host, path = io.parse_location(folder)
    listed = io.fs_by_scheme(scheme, host).get_file_info(
        pyarrow.fs.FileSelector(path, allow_not_found=True)
    )
    return sorted(entry.base_name for entry in listed)


def _hinted(io: Any, folder: str, names: list[str]) -> str | None:
    """The file that the hint names, unless a commit has followed it. A hint may lag."""
    with io.new_input(f"{folder}/version-hint.text").open() as file:
        hint = file.read().decode().strip()
    numbers = {name: int(it[1]) for name in names if (it := _NUMBERED.fullmatch(name))}
    for name in hint, f"v{hint}.metadata.json", f"{hint}.metadata.json":
        if name in numbers and numbers[name] + 1 not in numbers.values():
            return name
    return None


def _rivals(io: Any, folder: str, newest: str, contested: list[str]) -> list[str]:
    """The files that are later than `newest` although their numbers are lower.

    Numbers come twice after a failed commit, and after a table was dropped and made again.
    """
    if not contested:
        return []
    chosen = read_metadata(io, f"{folder}/{newest}")
    earlier = {entry.metadata_file.rpartition("/")[2] for entry in chosen.metadata_log}
    return [
        name
        for name in contested
        if name not in earlier
        and read_metadata(io, f"{folder}/{name}").last_updated_ms >= chosen.last_updated_ms
    ]
