"""Peers with folders of their own, as their dependencies would replace NumPy or PyTorch.

`python -m bench.peers [NAME]...` installs those that it can, and records why the others failed.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

_ROOT = Path(sys.prefix, "peers")
_LIBRARIES = _ROOT / "libraries"
_LIBRARY_PACKAGES = ("ffmpeg=8.1", "libopencv=4.13=headless*", "libjpeg-turbo")
_GPT2 = _ROOT / "gpt2"
_GPT2_FILE = "openai-community/gpt2 tokenizer.json"
_STAMP = ".installed"
_TIME_LIMIT_SECONDS = 600


class PeerError(Exception):
    """A peer is not installed, or cannot be."""


@dataclass(frozen=True)
class _Peer:
    requirements: str
    """The peer's own package, and then only the dependencies that the environment lacks."""
    needs_libraries: bool = False


_PEERS = {
    "dali": _Peer(
        "nvidia-dali-cuda130==2.4.0 nvidia-nvimgcodec-cu13==0.9.0.20 "
        "nvidia-libnvcomp-cu13==5.3.0.16 astunparse==1.6.3 gast==0.7.0 libcst==1.10.0 "
        "makefun==1.16.0 nvtx==0.2.17 six==1.17.0"
    ),
    "albumentations": _Peer(
        "albumentations==2.0.8 albucore==0.0.24 opencv-python-headless==4.14.0.94 scipy==1.18.1 "
        "simsimd==6.5.16 stringzilla==5.3.2"
    ),
    "spdl": _Peer("spdl==0.8.0 spdl-core==0.8.0 spdl-io==0.8.0", needs_libraries=True),
    "litdata": _Peer(
        "litdata==0.2.76 boto3==1.45.8 botocore==1.45.8 jmespath==1.1.0 s3transfer==0.19.5 "
        "lightning-utilities==0.15.3 obstore==0.12.1 tifffile==2026.12.12"
    ),
    "ffcv": _Peer(
        "ffcv==1.0.2 numba==0.68.1 llvmlite==0.50.0 opencv-python-headless==4.14.0.94 "
        "terminaltables==3.1.10",
        needs_libraries=True,
    ),
    "grain": _Peer(
        "grain==0.2.19 absl-py==2.5.1 array-record==0.10.0 etils==1.15.0 portpicker==1.6.0"
    ),
    "s3torchconnector": _Peer("s3torchconnector==1.5.0 s3torchconnectorclient==1.5.0"),
    "trl": _Peer("trl==1.21.0"),
    "gigatoken": _Peer("gigatoken==0.10.0 awkward==2.16.0 awkward-cpp==60"),
    "fastokens": _Peer("fastokens==0.3.5"),
}


def activate(name: str) -> None:
    """Makes a peer importable by this process and its forks."""
    _require(_ROOT / name, _PEERS[name].requirements)
    if str(_ROOT / name) not in sys.path:
        sys.path.insert(0, str(_ROOT / name))


def gpt2_tokenizer() -> Path:
    """It is fetched with the peers, as the benchmark itself has no network."""
    _require(_GPT2, _GPT2_FILE)
    return _GPT2 / "tokenizer.json"


def load_library(name: str) -> None:
    """Loads one of the peers' native libraries, without putting all of them before PyTorch's."""
    ctypes.CDLL(str(_LIBRARIES / "lib" / f"lib{name}.so"))


def versions() -> list[str]:
    """Of the peers that are installed."""
    return [
        f"{package.name} {package.version}"
        for name, peer in _PEERS.items()
        for package in metadata.distributions(
            name=peer.requirements.partition("==")[0], path=[str(_ROOT / name)]
        )
    ]


def _is_installed(folder: Path, contents: str) -> bool:
    return (folder / _STAMP).is_file() and (folder / _STAMP).read_text() == contents


def _require(folder: Path, contents: str) -> None:
    if not _is_installed(folder, contents):
        failure = _failure_file(folder.name)
        reason = failure.read_text() if failure.exists() else "`make bench` installs it"
        raise PeerError(f"not installed: {reason}")


def _failure_file(name: str) -> Path:
    return _ROOT / f"{name}.failure"


def _fill(folder: Path, contents: str, command: list[str], **environment: str) -> None:
    """Runs an installer on a fresh folder, unless the folder already has those contents."""
    if _is_installed(folder, contents):
        return
    print(f"Installing {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    done = subprocess.run(
        command,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_TIME_LIMIT_SECONDS,
        check=False,
    )
    if done.returncode != 0:
        last_words = " ".join(" ".join(done.stderr.splitlines()[-3:]).split())
        raise PeerError(f"installing {folder.name} failed: {last_words}")
    (folder / _STAMP).write_text(contents)


def _install_libraries() -> None:
    names = "micromamba", "mamba", os.environ.get("MAMBA_EXE"), "conda", os.environ.get("CONDA_EXE")
    manager = next(filter(None, map(shutil.which, filter(None, names))), "micromamba")
    flags = "--yes", "--quiet", "--override-channels", "--channel=conda-forge"
    command = [manager, "create", *flags, "--prefix", str(_LIBRARIES), *_LIBRARY_PACKAGES]
    _fill(_LIBRARIES, " ".join(_LIBRARY_PACKAGES), command)


def _install(name: str, peer: _Peer) -> None:
    if peer.needs_libraries:
        _install_libraries()
    command = [
        *(sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"),
        *("--no-deps", f"--target={_ROOT / name}"),
        # Two peers have no wheel. DALI's source package would fetch one from its maker's own index.
        *("--only-binary=:all:", "--no-binary=ffcv,s3torchconnector"),
        *("--no-build-isolation", "--no-cache-dir"),
        *peer.requirements.split(),
    ]
    compilers = Path(sys.prefix, "bin", "x86_64-conda-linux-gnu")
    _fill(
        _ROOT / name,
        peer.requirements,
        command,
        CC=f"{compilers}-gcc",
        CXX=f"{compilers}-g++",
        LDFLAGS=f"-Wl,-rpath,{_LIBRARIES / 'lib'}",
        PKG_CONFIG_PATH=str(_LIBRARIES / "lib" / "pkgconfig"),
    )


def _fetch_gpt2_tokenizer() -> None:
    client = str(Path(sys.prefix, "bin", "hf"))
    _fill(_GPT2, _GPT2_FILE, [client, "download", *_GPT2_FILE.split(), f"--local-dir={_GPT2}"])


def _install_all(names: list[str]) -> None:
    _ROOT.mkdir(exist_ok=True)
    installers: dict[str, Callable[[], None]] = {
        **{name: partial(_install, name, peer) for name, peer in _PEERS.items()},
        _GPT2.name: _fetch_gpt2_tokenizer,
    }
    if unknown := set(names) - set(installers):
        sys.exit(f"no peer is named {min(unknown)}; there are {', '.join(installers)}")
    for name in names or installers:
        _failure_file(name).unlink(missing_ok=True)
        try:
            installers[name]()
        except (PeerError, OSError, subprocess.TimeoutExpired) as error:
            _failure_file(name).write_text(str(error))
            print(f"Going on without {name}: {error}", file=sys.stderr)


if __name__ == "__main__":
    _install_all(sys.argv[1:])
