"""The committed stub of the native module is what the bindings generate."""

import subprocess
import sys

import pytest

from paths import ROOT


def test_the_stub_is_up_to_date() -> None:
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "stubs.py"], text=True)
    committed = (ROOT / "python" / "headrace" / "_native.pyi").read_text()
    generated_by, *generated_lines = generated.splitlines()
    committed_by, *committed_lines = committed.splitlines()
    if generated_lines != committed_lines and generated_by != committed_by:
        pytest.skip("another version of nanobind or Python made the stub; run `make stubs`")
    assert committed_lines == generated_lines, "run `make stubs`"
