"""The bundle of `make gpu-check`: what it asks of a machine, and how it outlives what it runs."""

import platform
import sys
import zipfile

import pytest

from faults import alive
from gpu_check import bounded, bundle, launcher, runner
from paths import ROOT
from processes import wait_until

TESTS = """
import os, time
import pytest

def test_hangs():
    time.sleep(100)

def test_crashes():
    os._exit(0)

def test_fails():
    assert 1 == 2

@pytest.mark.skip(reason="needs 2 GPUs")
def test_is_skipped():
    pass

def test_passes():
    pass
"""

LEAVES_A_CHILD = """
import subprocess, time
print(subprocess.Popen(["sleep", "100"]).pid)
time.sleep(100)
"""


@pytest.fixture(autouse=True)
def as_in_the_bundle(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_the_tests_after_a_hang_or_a_crash_still_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, log = tmp_path / "test_it.py", tmp_path / "log"
    file.write_text(TESTS)
    outcomes = runner.run_tests([file], tmp_path, log, limit_seconds=60, test_seconds=1)
    lost = "crashed, or hung (a test may take 1 s)"
    assert [(it.name.removeprefix("test_it.py::"), it.status, it.detail) for it in outcomes] == [
        ("test_hangs", "failed", lost),
        ("test_crashes", "failed", lost),
        ("test_fails", "failed", "assert 1 == 2"),
        ("test_is_skipped", "skipped", "needs 2 GPUs"),
        ("test_passes", "passed", ""),
    ]
    assert "in test_hangs" in log.read_text()


def test_processes_share_the_tests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "test_it.py"
    file.write_text("".join(f"def test_{n}():\n    open('{n}', 'x').close()\n" for n in range(5)))
    outcomes = runner.run_tests([file], tmp_path, tmp_path / "log", 60, 60, processes=2)
    assert [it.status for it in outcomes] == ["passed"] * 5


def test_a_part_that_cannot_start_is_a_failure(tmp_path):
    (outcome,) = runner.run_part("absent", tmp_path, tmp_path / "log", limit_seconds=60)
    assert outcome.bad
    assert "No module named" in outcome.detail


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    log = tmp_path / "log"
    assert bounded.run([sys.executable, "-c", LEAVES_A_CHILD], log, limit_seconds=1.5) is None
    wait_until(lambda: not alive(int(log.read_text().split()[0])))


def test_the_needs_and_the_dependencies_come_from_the_wheel(tmp_path):
    wheel = tmp_path / "headrace-1.0-cp312-cp312-manylinux_2_35_x86_64.manylinux_2_36_x86_64.whl"
    listed = ["cloudpickle>=3", "numpy>=1.24", "pyarrow>=21", 'torch>=2.8; extra == "torch"']
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = "".join(f"Requires-Dist: {it}\n" for it in listed)
        archive.writestr("headrace-1.0.dist-info/METADATA", metadata)
    needs = {"python": "3.12", "glibc": "2.35", "processor": "x86_64", "pyarrow": "21"}
    assert bundle.needs_of(wheel) == needs
    assert bundle.requirements_of(wheel) == ["cloudpickle>=3"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"python": "3.1"}, "Python 3.1, but"),
        ({"glibc": "2.100"}, "glibc 2.100 or later, but"),
        ({"processor": "vax"}, "Linux on vax, but"),
        ({"pyarrow": "1000"}, "pyarrow 1000 or later, but"),
    ],
)
def test_the_launcher_names_what_does_not_fit(wrong, message):
    python = "{}.{}".format(*sys.version_info)
    needs = {"python": python, "glibc": "2.0", "processor": platform.machine(), "pyarrow": "1.0"}
    assert next(launcher.unmet_needs({**needs, **wrong})).startswith(message)
