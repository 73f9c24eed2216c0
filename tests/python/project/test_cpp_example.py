"""The LibTorch example, built against the installed package as docs/cpp.md describes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from paths import ROOT
from sample_files import write_idx

BUILD = ROOT / os.environ.get("HEADRACE_BUILD", "build")
ROWS = 6000


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_stripes(folder):
    """Noise, in which each class has a bright row of its own."""
    random = np.random.default_rng(0)
    for part in ("train", "t10k"):
        labels = random.integers(0, 10, ROWS, dtype=np.uint8)
        images = random.integers(0, 200, (ROWS, 28, 28), dtype=np.uint8)
        images[np.arange(ROWS), labels] += 40
        write_idx(folder / f"{part}-images-idx3-ubyte.gz", images)
        write_idx(folder / f"{part}-labels-idx1-ubyte.gz", labels)


@pytest.mark.timeout(400)
@pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="there is no CMake build")
@pytest.mark.skipif(sys.prefix != sys.base_prefix, reason="needs conda-forge's LibTorch")
def test_a_program_without_python_trains_through_a_kill_and_tunes(tmp_path):
    tools, prefix, folder = Path(sys.prefix), BUILD / "installed", BUILD / "libtorch-example"
    cmake = tools / "bin" / "cmake"
    run(cmake, "--install", BUILD, "--prefix", prefix)
    run(
        *(cmake, "-S", ROOT / "examples" / "libtorch", "-B", folder),
        f"-DCMAKE_PREFIX_PATH={prefix};{tools}",
        f"-DCMAKE_CXX_COMPILER={tools}/bin/x86_64-conda-linux-gnu-g++",
    )
    run(cmake, "--build", folder)
    program = folder / "train_and_tune"
    assert "python" not in run("ldd", program)

    write_stripes(tmp_path)
    calm, killed, best = run(program, tmp_path, str(ROWS)).splitlines()
    assert calm.startswith(f"failures 0, rows {3 * ROWS}, ")
    assert killed == calm.replace("failures 0", "failures 1")
    for line in (calm, best):
        assert float(re.search("accuracy (.*)", line)[1]) > 0.8
