"""The installed package is whole, and each library that it carries or links to works."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import headrace as hr
from certificates import Authority
from paths import PROGRAM
from web_server import Web

PACKAGE = Path(hr.__file__).parent
DISTRIBUTION = metadata.distribution("headrace")
NOTICES = [str(it).partition("/licenses/")[2] for it in DISTRIBUTION.files]


def test_it_has_its_types_and_arrows_notices():
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "_native.pyi").exists()
    assert {"LICENSE", "arrow/LICENSE.txt", "arrow/NOTICE.txt"} <= set(NOTICES)
    assert {"nanobind/LICENSE", "robin_map/robin_map.h"} <= set(NOTICES)


def test_pyarrow_reads_what_the_program_writes():
    arguments = "generate table --data-dir table --num-rows 1000 --num-files 2"
    subprocess.run([PROGRAM, *arguments.split()], check=True)
    loader = hr.Loader(hr.read_parquet("table"), batch_size=64, shuffle=True, output="numpy")
    keys = sorted(int(key) for batch in loader for key in batch["key"])
    assert keys == pq.read_table("table")["key"].to_pylist() == list(range(1000))


def test_photos_are_decoded():
    arguments = "generate photos --data-dir photos --num-photos 4 --num-classes 2"
    subprocess.run([sys.executable, "-m", "headrace", *arguments.split()], check=True)
    photos = hr.read_images("photos").decode_image("image", hr.image.RandomResizedCrop(32))
    batch = next(iter(hr.Loader(photos, batch_size=4, output="numpy")))
    assert batch["image"].shape == (4, 3, 32, 32)


def test_json_in_another_encoding_is_read_over_tls(tmp_path):
    line = '{"text": "caf\u00e9", "meta": {"x": [Infinity, 123456789012345678901]}}\n'
    authority = Authority(tmp_path)
    with Web(authority.server_context()) as web:
        url = web.put("rows.jsonl", line.encode("cp1252"))
        rows = hr.read_json(url, encoding="cp1252", storage_options={"ca_file": authority.file})
        meta = {"x": [float("inf"), "123456789012345678901"]}
        assert rows[0] == {"text": "caf\u00e9", "meta": meta}


def test_a_proxy_is_reached_over_tls(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    with Web(authority.server_context()) as proxy, Web() as web:
        monkeypatch.setenv("http_proxy", proxy.url)
        with pytest.raises(hr.NotFoundError):
            hr.read_json(f"{web.url}/rows.jsonl", storage_options={"ca_file": authority.file})
        assert proxy.requests[0].target == f"{web.url}/rows.jsonl"


@pytest.mark.skipif("manylinux" not in DISTRIBUTION.read_text("WHEEL"), reason="built from source")
def test_a_manylinux_wheel_carries_its_libraries_with_their_notices():
    binaries = [hr._native.__file__, PACKAGE / "bin" / "headrace"]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True, check=True).stdout
    found = re.findall(r"(\S+)\.so\S* => (\S+)", listing)
    outside = {name for name, path in found if not path.startswith(str(PACKAGE))}
    system = {"c", "dl", "gcc_s", "m", "pthread", "resolv", "rt", "stdc++", "z"}
    assert {it.removeprefix("lib") for it in outside} <= system
    assert {"libcurl", "libtiff", "openssl"} <= {it.partition("-")[0] for it in NOTICES}
    for library in PACKAGE.with_suffix(".libs").iterdir():
        assert b"build/wheel" not in library.read_bytes(), library
