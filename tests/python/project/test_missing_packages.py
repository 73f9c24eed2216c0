"""A build that lacks system packages names them all in one command."""

import re
import subprocess
import sys
from pathlib import Path

from paths import ROOT

TOOLS = Path(sys.executable).parent
COMPILER = next(TOOLS.glob("*-conda-linux-gnu-g++"), "c++")


def packages_asked_for(folder, *options):
    command = [
        *(TOOLS / "cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options),
        *(f"-DCMAKE_MAKE_PROGRAM={TOOLS}/ninja", f"-DCMAKE_PREFIX_PATH={sys.prefix}"),
        f"-DPython_EXECUTABLE={sys.executable}",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("CMake Error")) == (1, 1), done.stderr
    return set(re.search("sudo apt-get install (.*)", done.stderr)[1].split())


def test_without_a_compiler_it_asks_for_the_whole_list(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    listed = set((ROOT / "scripts" / "debian-packages.txt").read_text().split())
    assert packages_asked_for(tmp_path) == listed - {"python3-venv"}


def test_it_asks_only_for_what_is_missing_or_too_old(tmp_path, monkeypatch):
    (tmp_path / "libcurl.pc").write_text("Name: libcurl\nDescription: old\nVersion: 7.81.0\n")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
    monkeypatch.setenv("CXX", str(COMPILER))
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("GIF", "simdjson")]
    expected = {"libcurl4-openssl-dev", "libgif-dev", "libsimdjson-dev"}
    assert packages_asked_for(tmp_path / "build", *hidden) == expected
