"""The package's Arrow and the user's pyarrow work in one process, and share nothing."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from s3_account import ACCESS_KEY, REGION, SECRET_KEY
from s3_mock import S3Mock, signer

PROGRAM = Path(__file__).with_name("both_arrows.py")
OURS, THEIRS = Path(hr.__file__).parent, Path(pa.__file__).parent
# With RTLD_GLOBAL, any two C++ libraries share their instances of the standard templates.
STANDARD = re.compile(r"_Z(T[ISV])?Z?N?K?(St|9__gnu_cxx)")


@pytest.fixture
def s3(monkeypatch):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": range(1000), "name": [f"row {i}" for i in range(1000)]}), sink)
    with S3Mock() as server:
        server.put("part.parquet", sink.getvalue().to_pybytes())
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        monkeypatch.setenv("AWS_REGION", REGION)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
        yield server


def bindings_in(folder):
    """Yields the file that asked, the file that answered and the symbol, from the linker's logs."""
    line = re.compile(r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `(.*?)'")
    for log in folder.glob("bindings.*"):
        for user, owner, symbol in line.findall(log.read_text()):
            yield os.path.normpath(user), os.path.normpath(owner), symbol


@pytest.mark.parametrize("flag", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("order", ["headrace pyarrow.parquet", "pyarrow.parquet headrace"])
def test_both_arrows_work_and_neither_binds_to_the_other(s3, tmp_path, order, flag):
    if flag == "RTLD_GLOBAL" and not OURS.with_suffix(".libs").exists():
        pytest.skip("the OpenSSL in pyarrow's libparquet would mix with the system's")
    traced = {**os.environ, "LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": "bindings"}
    command = [sys.executable, PROGRAM, flag, s3.url, *order.split()]
    done = subprocess.run(command, env=traced, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert {signer(it) for it in s3.requests} == {(ACCESS_KEY, REGION)}

    bindings = list(bindings_in(tmp_path))
    pairs = {(user, owner) for user, owner, _ in bindings}
    assert (hr._native.__file__, str(OURS / "lib" / "libheadrace_arrow.so")) in pairs
    assert any(owner.startswith(f"{THEIRS}/libarrow.so") for _, owner in pairs)
    crossing = [
        (user, owner, symbol)
        for user, owner, symbol in bindings
        if any(
            ours.startswith(str(OURS)) and theirs.startswith(str(THEIRS))
            for ours, theirs in ((user, owner), (owner, user))
        )
        and (flag == "RTLD_LOCAL" or "arrow" in symbol or not STANDARD.match(symbol))
    ]
    assert crossing == []


def test_a_forked_child_and_its_parent_both_exit_after_using_s3(s3):
    program = """if True:
        import os, sys, headrace as hr
        assert len(hr.read_parquet(sys.argv[1])) == 1000
        if os.fork() == 0:
            sys.exit(hr.read_parquet(sys.argv[1])[7]["id"].item())
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) + 1)
    """
    assert subprocess.run([sys.executable, "-c", program, s3.url], check=False).returncode == 8
