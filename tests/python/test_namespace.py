"""The network namespace that keeps the benchmark and the test cluster to this machine."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import os, socket
vars(os).pop("unshare", None)  # As before Python 3.12.
from bench.network import keep_to_loopback
before = os.readlink("/proc/self/ns/net"), os.geteuid()
assert keep_to_loopback()
assert os.readlink("/proc/self/ns/net") != before[0]
assert os.geteuid() == before[1]
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
"""


def test_a_process_gets_a_loopback_of_its_own_on_any_python():
    if subprocess.run(["unshare", "-rn", "true"], check=False).returncode:
        pytest.skip("the system allows no network namespace")
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
