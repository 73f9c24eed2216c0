"""Lists and opens files, local or on S3, where a workload needs more than a Dataset of them."""

import functools
import os
from typing import Any, NamedTuple

import pyarrow.fs

_S3 = "s3://"


class File(NamedTuple):
    address: str
    name: str
    """Relative to the listed folder."""
    size_bytes: int


def under(folder: str, *, missing_ok: bool = False) -> list[File]:
    """The files at any depth, sorted by name."""
    system, root = _locate(folder)
    selector = pyarrow.fs.FileSelector(root, recursive=True, allow_not_found=missing_ok)
    sizes = {
        info.path.removeprefix(root).lstrip("/"): info.size
        for info in system.get_file_info(selector)
        if info.is_file
    }
    return [File(f"{folder.rstrip('/')}/{name}", name, sizes[name]) for name in sorted(sizes)]


def read(address: str) -> bytes:
    system, path = _locate(address)
    with system.open_input_file(path) as file:
        return bytes(file.read())


def create(address: str) -> Any:
    """A stream to write a new file through."""
    system, path = _locate(address)
    if not address.startswith(_S3):
        os.makedirs(os.path.dirname(path), exist_ok=True)
    return system.open_output_stream(path, compression=None)


def _locate(address: str) -> tuple[Any, str]:
    if not address.startswith(_S3):
        return pyarrow.fs.LocalFileSystem(), os.path.abspath(address)
    path = address.removeprefix(_S3).rstrip("/")
    variable = os.environ.get
    endpoint = variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL")
    region = variable("AWS_REGION") or variable("AWS_DEFAULT_REGION")
    return _s3(path.partition("/")[0], endpoint, region, os.getpid()), path


@functools.cache
def _s3(bucket: str, endpoint: str | None, region: str | None, _process: int) -> Any:
    """One for each process, as a forked child must not share its parent's connections."""
    if not region:
        region = "us-east-1" if endpoint else pyarrow.fs.resolve_s3_region(bucket)
    return pyarrow.fs.S3FileSystem(endpoint_override=endpoint or None, region=region)
