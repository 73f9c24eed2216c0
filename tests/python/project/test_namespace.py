"""The network namespace that keeps the benchmark and the test cluster to this machine."""

import subprocess
import sys
from unittest.mock import Mock

import pytest

from bench.network import keep_to_loopback
from paths import ROOT
from processes import network_namespaces_work
from testbed import namespace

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
    if not network_namespaces_work():
        pytest.skip("the system allows no network namespace")
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


def test_only_a_refusal_lets_the_benchmark_go_on_without_one(monkeypatch):
    monkeypatch.setattr(namespace, "enter", Mock(side_effect=namespace.RefusedError))
    assert not keep_to_loopback()
    # Mapping the user fails after the move, when there is no way back.
    monkeypatch.setattr(namespace, "enter", Mock(side_effect=PermissionError))
    with pytest.raises(PermissionError):
        keep_to_loopback()
