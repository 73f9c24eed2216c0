"""Files past the limits of docs/limits.md are refused within a cap on memory; ours are private."""

import gzip
import io
import json
import os
import stat
import struct
import subprocess
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
import recipes
from processes import cache_folder
from sample_files import parquet_dataset, photo
from shard_files import write_tar

GIB = 2**30
DEEP = "[" * 200_000 + "]" * 200_000
MAX_RESIDENT_KIB = 250 * 1024


def zeros_in_gzip(size):
    return gzip.compress(bytes(2**22)) * (size // 2**22)


def put(path, content, size=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.truncate(path, size or len(content))
    return path


def huge_png(folder):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")
        )

    header = chunk(b"IHDR", struct.pack(">2I5B", 60_000, 60_000, 8, 2, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes(1000))) + chunk(b"IEND", b"")
    put(folder / "a" / "x.png", b"\x89PNG\r\n\x1a\n" + header + data)
    return folder


def jpeg(**options):
    file = io.BytesIO()
    photo(16, 16).save(file, "JPEG", **options)
    return file.getvalue()


def huge_jpeg(folder):
    content = jpeg().replace(b"\x08\x00\x10\x00\x10", b"\x08\xf0\x00\xf0\x00")
    return put(folder / "a" / "x.jpg", content).parents[1]


def endless_scans(folder):
    content = jpeg(progressive=True)[:-2]
    last_scan = content[content.rindex(b"\xff\xda") :]
    return put(folder / "a" / "x.jpg", content + last_scan * 600 + b"\xff\xd9").parents[1]


def huge_member(folder):
    member = tarfile.TarInfo("x.bin")
    member.size = 3 * GIB
    return put(folder / "s.tar.gz", gzip.compress(member.tobuf()) + zeros_in_gzip(3 * GIB))


def endless_padding(folder):
    return put(folder / "s.tar.gz", zeros_in_gzip(4 * GIB))


def gzip_bomb_member(folder):
    return write_tar(folder / "s.tar", [("x.bin.gz", zeros_in_gzip(2 * GIB))])


def huge_idx_row(folder):
    header = struct.pack(">4B3I", 0, 0, 8, 3, 1, 60_000, 60_000)
    return put(folder / "images-idx3-ubyte", header, len(header) + 60_000**2)


def mds(folder, name="s.mds", size=16):
    shard = {"format": "mds", "samples": 1, "raw_data": {"basename": name, "bytes": size}}
    shard |= {"column_names": ["x"], "column_encodings": ["bytes"], "column_sizes": [None]}
    put(folder / "s.mds", struct.pack("<4I", 1, 12, size, size - 16), size)
    return put(folder / "index.json", json.dumps({"version": 2, "shards": [shard]}).encode()).parent


def deep_parquet(folder):
    group, leaf = b"\x35\x00\x18\x01g\x15\x02\x00", b"\x15\x02\x25\x00\x18\x01x\x00"
    schema = b"\x19\xfc\x81\x80\x08" + group * 2**17 + leaf
    footer = b"\x15\x02" + schema + b"\x16\x00\x19\x0c\x00"
    return put(folder / "t.parquet", b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1")


CASES = {
    "png": (huge_png, "over the limit of 178956970 pixels"),
    "jpeg": (huge_jpeg, "over the limit of 178956970 pixels"),
    "scans": (endless_scans, "over 500 scans"),
    "member": (huge_member, "over the limit of 2GiB for a member"),
    "padding": (endless_padding, "over 64MiB have passed without a member"),
    "bomb": (gzip_bomb_member, "no whole gzip file of up to 1GiB"),
    "idx": (huge_idx_row, "over the limit of 2GiB"),
    "sample": (lambda folder: mds(folder, size=3 * GIB), "over the limit of 2GiB for a row"),
    "index": (lambda folder: put(folder / "index.json", b"{", 2 * GIB).parent, "limit of 1GiB"),
    "nesting": (lambda folder: put(folder / "index.json", DEEP.encode()).parent, "nests over 128"),
    "schema": (deep_parquet, "nests over the limit of 128"),
    "parent": (lambda folder: mds(folder / "in", "a/../../s.mds"), "not within its folder"),
    "absolute": (lambda folder: mds(folder, str(folder / "s.mds")), "not within its folder"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_file_past_a_limit_is_refused_in_little_memory(case, tmp_path):
    make, message = CASES[case]
    program = Path(sys.executable).with_name("headrace")
    # Through a small parent, since a child starts with the peak of the process that forked it.
    measure = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]); "
        "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, program, "inspect", make(tmp_path), "--verify"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert message in done.stdout + done.stderr
    status, resident_kib = map(int, done.stdout.split()[-2:])
    assert status == 1
    assert resident_kib < MAX_RESIDENT_KIB


def test_what_is_within_the_limits_is_read(tmp_path):
    values = pa.array([7])
    for _ in range(40):
        values = pa.StructArray.from_arrays([values], ["g"])
    [batch] = hr.Loader(parquet_dataset(tmp_path, {"g": values}), batch_size=1)
    assert batch[".".join("g" * 41)].tolist() == [7]

    content = np.arange(10_000_000, dtype=np.uint32).tobytes()
    shard = write_tar(tmp_path / "s.tar", [("x.bin.gz", gzip.compress(content, 0))])
    [batch] = hr.Loader(hr.read_webdataset(shard), batch_size=1)
    assert batch["bin.gz"] == [content]


def test_a_deep_journal_line_is_damage_and_a_deep_metric_is_kept_as_text(tmp_path):
    deep = json.loads("[" * 150 + "]" * 150)
    hr.fit(lambda ctx: ctx.report(deep=deep), storage=tmp_path)
    with open(tmp_path / "journal" / "000000.jsonl", "a") as journal:
        journal.write(f'{{"event": "report", "index": 1, "metrics": {{"x": {DEEP}}}}}\n')
    with pytest.warns(UserWarning, match="000000.jsonl' is damaged"):
        result = hr.fit(lambda ctx: None, storage=tmp_path)
    assert result.status["state"] == "finished"
    assert json.dumps(json.dumps(deep)) in (tmp_path / "journal" / "000000.jsonl").read_text()


def modes_under(folder):
    paths = [folder, *folder.rglob("*")]
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


def test_run_and_cache_files_are_private_unless_the_user_says_otherwise(
    tables, tmp_path, monkeypatch, run_python
):
    cache = cache_folder() / "new"
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(cache))
    monkeypatch.setenv("PYTHONPATH", str(Path(recipes.__file__).parent))
    program = """
        import os, recipes
        os.umask(0o002)
        os.chdir(sys.argv[2])
        data = recipes.loaders(sys.argv[1])
        hr.tune(recipes.train, space={}, metric="loss", data=data, storage="own")
        hr.fit(recipes.train, data=data, storage="shared", private_files=False)
    """
    run_python(program, tables, tmp_path)
    assert modes_under(tmp_path / "own") == modes_under(cache) == {(True, 0o700), (False, 0o600)}
    assert modes_under(tmp_path / "shared") == {(True, 0o775), (False, 0o664)}
