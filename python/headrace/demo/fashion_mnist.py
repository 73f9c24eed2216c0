"""Finds the four IDX files of Zalando's Fashion-MNIST, and downloads them if it must."""

import gzip
import hashlib
import http.client
import os
import sys
import urllib.request
import zlib
from pathlib import Path

import headrace as hr

PUBLISHER = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")

# Of the content after decompression, as copies of these files differ in their gzip headers.
SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}

_REMEDY = "install Debian's dataset-fashion-mnist, or name a folder with the files (--data)"


def locate(given: Path | None, address: str) -> Path:
    """The folder to read: the given one, else Debian's, else a download from `address`."""
    if given is not None:
        return given.expanduser()
    if all((DEBIAN_FOLDER / f"{name}.gz").is_file() for name in SHA256):
        return DEBIAN_FOLDER
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "headrace-demo" / "fashion-mnist"
    for name, checksum in SHA256.items():
        path = folder / f"{name}.gz"
        if not (path.is_file() and _is_intact(path.read_bytes(), checksum)):
            _download(f"{address.rstrip('/')}/{path.name}", path, checksum)
    return folder


def read(folder: Path, split: str) -> hr.Dataset:
    """The split `"train"` or `"t10k"`."""
    images = _find(folder, f"{split}-images-idx3-ubyte")
    labels = _find(folder, f"{split}-labels-idx1-ubyte")
    return hr.read_idx(images, labels)


def _find(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / f"{name}.gz"):
        if path.is_file():
            return path
    raise FileNotFoundError(f"{folder} holds neither {name} nor {name}.gz; {_REMEDY}")


def _is_intact(compressed: bytes, checksum: str) -> bool:
    try:
        return hashlib.sha256(gzip.decompress(compressed)).hexdigest() == checksum
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def _download(url: str, path: Path, checksum: str) -> None:
    print(f"Downloading {url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            compressed = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise OSError(f"cannot download {url} ({error}); {_REMEDY}") from error
    if not _is_intact(compressed, checksum):
        raise OSError(f"{url} does not match its checksum; try again, or {_REMEDY}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compressed)
