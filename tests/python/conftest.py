"""Keeps each test apart from the host's cache and launcher, and provides small datasets."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from programs import DEFAULT_PROGRAMS
from sample_files import ROWS, photo

LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")

# A shell starts a background job with SIGINT ignored, and the tests that send it need it handled.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tools that write test files read these when they are imported.
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_AUTO_CONNECT="0",
)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name in LAUNCHER_VARIABLES or name.startswith(("SLURM_", "HEADRACE_CACHE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("HEADRACE_PROGRESS", "0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(params=["none", "blocks", "window", "global"])
def shuffle(request):
    return request.param


@pytest.fixture(scope="session")
def table_folder(tmp_path_factory):
    """Three files of unequal size, in which every value follows from its row's id."""
    folder = tmp_path_factory.mktemp("table")
    for part, ids in enumerate(np.split(np.arange(ROWS), [40, 47])):
        columns = {"id": ids, "half": ids / 2, "name": [f"row {i}" for i in ids]}
        pq.write_table(pa.table(columns), folder / f"part-{part}.parquet", row_group_size=9)
    return folder


@pytest.fixture
def table(table_folder):
    return hr.read_parquet(table_folder)


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    """Seventeen images of differing sizes and formats, in three classes."""
    folder = tmp_path_factory.mktemp("photos")
    for i in range(17):
        path = folder / ("ant", "bee", "cat")[i % 3] / f"{i}.{('jpg', 'jpg', 'png', 'webp')[i % 4]}"
        path.parent.mkdir(exist_ok=True)
        photo(70 + 7 * i, 171 - 5 * i, seed=i).save(path)
    return folder


@pytest.fixture
def photos(photo_folder):
    return hr.read_images(photo_folder)


@pytest.fixture
def corpus():
    folder = os.environ.get("HEADRACE_CORPUS")
    if not folder or not Path(folder).is_dir():
        pytest.skip("HEADRACE_CORPUS does not name a folder of public test files")
    return Path(folder)


@pytest.fixture
def run_python():
    """Runs a program, with `hr` and `sys` imported, and returns its output if it ends cleanly."""

    def run(program, *arguments):
        source = "import sys\nimport headrace as hr\n" + textwrap.dedent(program)
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """The folder with the training and test rows of `recipes`."""
    import recipes

    folder = tmp_path_factory.mktemp("tables")
    recipes.write_tables(folder)
    return folder


@pytest.fixture
def no_warning(recwarn):
    """A run's warnings come on another thread, where an "error" filter would not fail the test."""
    yield
    ours = [it for it in recwarn if Path(it.filename).is_relative_to(Path(hr.__file__).parent)]
    assert [str(it.message) for it in ours] == []


def pytest_ignore_collect(collection_path, config):
    return (
        collection_path.name == "cluster" and not config.pluginmanager.has_plugin("on_ray")
    ) or None


def pytest_addoption(parser):
    parser.addoption("--soak-minutes", type=float, default=0.1, help="the length of test_soak.py")
    parser.addoption(
        "--programs", type=int, default=DEFAULT_PROGRAMS, help="seeds in test_fit_generated.py"
    )
