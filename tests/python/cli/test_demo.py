"""The demo, and how it gets its data. Downloads come from a server on loopback."""

import gzip
import http.server
import re
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest

from headrace.demo import fashion_mnist
from headrace.demo.__main__ import conclude
from headrace.demo.ledger import Ledger

REAL_DATA = fashion_mnist.DEBIAN_FOLDER
NAMES = [f"{name}.gz" for name in fashion_mnist.SHA256]
needs_real_data = pytest.mark.skipif(
    not REAL_DATA.exists(), reason="needs Debian's dataset-fashion-mnist"
)


def demo(folder, *arguments):
    command = [sys.executable, "-m", "headrace", "demo", "--data", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def write_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(header + array.astype(np.uint8).tobytes())


class Mirror(http.server.HTTPServer):
    """Serves `files`, and notes the names that were asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.removeprefix("/")
            self.server.requests.append(name)
            if name not in self.server.files:
                self.send_error(404)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.files[name])

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fashion_mnist, "DEBIAN_FOLDER", tmp_path / "debian")
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@needs_real_data
def test_the_demo_learns_fashion_mnist_through_a_kill_and_trains_on_each_row_once(monkeypatch):
    monkeypatch.delenv("HEADRACE_PROGRESS")
    result = demo(REAL_DATA, "--epochs", "1")
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"test accuracy ([\d.]+)%", result.stdout)[1]) > 80
    assert 0 < int(re.search(r"Killed rank 0 near step (\d+) of 469", result.stdout)[1]) < 469
    assert re.search(r"committed [\d.]+ s later, on 2 workers", result.stdout)
    assert "60,000 images trained on once, 0 lost, 0 repeated" in result.stdout
    assert "Trained for 469 steps" in result.stdout
    assert re.search(r"Waited [\d.]+ s for data", result.stdout)
    assert "finished at step 469" in result.stderr


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([[[0], [1]], [[2], []]], "3 images trained on once, 1 lost, 0 repeated"),
        ([[[0], [1]], [[2, 3], [1]]], "3 images trained on once, 0 lost, 1 repeated"),
        ([[[0, 0], [1, 2]]], "2 images trained on once, 1 lost, 1 repeated"),
    ],
)
def test_the_demo_fails_when_a_row_is_lost_or_repeated(steps, verdict, capsys):
    ledger = Ledger(4)
    for slices in steps:
        ledger.record(np.array(ids, np.int64) for ids in slices)
    report = {"epoch": 0, "step": 2, "accuracy": 1, "training_seconds": 1, "wait_seconds": 0}
    with pytest.raises(SystemExit, match="rows were lost or repeated"):
        conclude([{**report, **ledger.close_epoch()}])
    assert verdict in capsys.readouterr().out


def test_the_demo_fails_when_the_model_learns_nothing(tmp_path):
    random = np.random.default_rng(0)
    for split in ("train", "t10k"):
        write_idx(tmp_path / f"{split}-images-idx3-ubyte", random.integers(256, size=(200, 28, 28)))
        write_idx(tmp_path / f"{split}-labels-idx1-ubyte", random.integers(10, size=200))
    result = demo(tmp_path)
    assert result.returncode == 1
    assert "did not pass 80%" in result.stderr


def test_a_given_folder_without_the_files_is_an_error_of_one_line(tmp_path):
    result = demo(tmp_path)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert f"{tmp_path} holds neither train-images-idx3-ubyte" in line


def test_a_given_folder_comes_before_debians_and_that_before_a_download(tmp_path, mirror):
    fashion_mnist.DEBIAN_FOLDER.mkdir()
    for name in NAMES:
        (fashion_mnist.DEBIAN_FOLDER / name).touch()
    assert fashion_mnist.locate(tmp_path / "given", mirror.url) == tmp_path / "given"
    assert fashion_mnist.locate(None, mirror.url) == fashion_mnist.DEBIAN_FOLDER
    assert mirror.requests == []


@needs_real_data
def test_a_file_is_downloaded_once_and_again_only_if_it_was_damaged(tmp_path, mirror):
    mirror.files = {name: (REAL_DATA / name).read_bytes() for name in NAMES}
    folder = fashion_mnist.locate(None, mirror.url)
    assert folder.is_relative_to(tmp_path)
    assert mirror.requests == NAMES

    (folder / NAMES[2]).write_bytes(mirror.files[NAMES[2]][:1000])
    assert fashion_mnist.locate(None, mirror.url) == folder
    assert mirror.requests == [*NAMES, NAMES[2]]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == mirror.files


@pytest.mark.parametrize(
    "body",
    [gzip.compress(b"other data"), gzip.compress(b"cut short")[:-6], b"<html>Log in</html>", b""],
    ids=["other", "truncated", "not gzip", "empty"],
)
def test_a_wrong_download_is_refused_and_not_kept(tmp_path, mirror, body):
    mirror.files = dict.fromkeys(NAMES, body)
    with pytest.raises(OSError, match=f"{NAMES[0]} does not match its checksum"):
        fashion_mnist.locate(None, mirror.url)
    assert list(tmp_path.rglob("*.gz")) == []


def test_a_failed_download_names_the_address_and_the_remedy(mirror):
    with pytest.raises(OSError, match=f"{mirror.url}/{NAMES[0]}.*404.*--data"):
        fashion_mnist.locate(None, mirror.url)
