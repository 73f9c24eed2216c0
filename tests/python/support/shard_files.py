"""Writes MDS and WebDataset shards, with the formats' own tools wherever they can."""

import io
import tarfile

import pytest


def write_mds(folder, columns, samples, **options):
    streaming = pytest.importorskip("streaming")
    with streaming.MDSWriter(out=str(folder), columns=columns, **options) as writer:
        for sample in samples:
            writer.write(sample)
    return folder


def write_webdataset(path, samples, **options):
    webdataset = pytest.importorskip("webdataset")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file, webdataset.TarWriter(file, **options) as writer:
        for sample in samples:
            writer.write(sample)
    return path


def write_tar(path, members, mode="w", **options):
    """A member is a name and its content, or a `TarInfo` that has no content."""
    with tarfile.open(path, mode, **options) as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
                continue
            info = tarfile.TarInfo(member[0])
            info.size = len(member[1])
            archive.addfile(info, io.BytesIO(member[1]))
    return path


def overwrite(path, offset, content):
    with open(path, "r+b") as file:
        file.seek(offset, io.SEEK_END if offset < 0 else io.SEEK_SET)
        file.write(content)
