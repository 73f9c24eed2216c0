"""What workers on other machines take from the driver: the user's code and the stores' settings.

Workers and the processes of `map` use this module, so it must not import Ray.
"""

import hashlib
import io
import os
import shutil
import site
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from headrace import _native
from headrace.errors import ArgumentError

CODE_VARIABLE = "HEADRACE_CODE_DIR"
"""Names the folder in which a node's agent keeps the code of all its runs."""

_OWN_CODE_VARIABLE = "HEADRACE_SHIPPED_CODE"

_KEYS = frozenset({"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"})
FORWARDED = frozenset({*_native.storage_variables(), "HEADRACE_PROGRESS", "HEADRACE_CACHE_SIZE"})
_MAX_CODE_BYTES = 64 * 2**20


def forwarded_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in FORWARDED & os.environ.keys()}


def variables_to_set(variables: dict[str, str], own: Container[str]) -> dict[str, str]:
    """Returns those of the driver's `variables` that a node should set, given its `own`.

    A node's own settings take precedence, and its AWS keys are never mixed with the driver's.
    """
    has_keys = "AWS_ACCESS_KEY_ID" in own
    return {
        name: value
        for name, value in variables.items()
        if name not in own and not (has_keys and name in _KEYS)
    }


@dataclass(frozen=True)
class WorkerEnvironment:
    """The driver's code, variables, working folder and arguments, for a worker on a cluster."""

    code: bytes
    variables: dict[str, str]
    folder: str
    arguments: list[str]

    @staticmethod
    def capture() -> "WorkerEnvironment":
        return WorkerEnvironment(_zipped_code(), forwarded_variables(), os.getcwd(), sys.argv)

    def apply(self) -> None:
        os.environ.update(variables_to_set(self.variables, set(os.environ)))
        sys.argv[:] = self.arguments
        if os.path.isdir(self.folder):
            os.chdir(self.folder)
        code = Path(os.environ[CODE_VARIABLE], hashlib.sha256(self.code).hexdigest()[:16])
        if not code.exists():
            _unzip(self.code, code)
        os.environ[_OWN_CODE_VARIABLE] = str(code)
        if str(code) not in sys.path:
            sys.path.insert(0, str(code))


def shipped_path() -> list[str]:
    """Returns the folder with the driver's code, for processes that a worker starts."""
    return [os.environ[_OWN_CODE_VARIABLE]] if _OWN_CODE_VARIABLE in os.environ else []


def _unzip(archive: bytes, folder: Path) -> None:
    """Creates the folder atomically, since several workers of a node may try at once."""
    staged = tempfile.mkdtemp(dir=folder.parent)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(staged)
    try:
        os.rename(staged, folder)
    except OSError:
        shutil.rmtree(staged)


def _zipped_code() -> bytes:
    """Zips the modules and packages on the import path, except installed ones."""
    archive = io.BytesIO()
    taken = {"headrace", "__main__"}
    with zipfile.ZipFile(archive, "w") as zipped:
        for root in _own_roots():
            for top in sorted(root.iterdir()):
                name = top.name.removesuffix(".py")
                if name in taken or not name.isidentifier() or not _is_code(top):
                    continue
                taken.add(name)
                for file in _sources(top):
                    # Without a date, the same code gives the same bytes.
                    zipped.writestr(zipfile.ZipInfo(str(file.relative_to(root))), file.read_bytes())
                if archive.tell() > _MAX_CODE_BYTES:
                    raise ArgumentError(
                        f"the Python files under '{root}' come to over 64 MiB, too much to send to "
                        "the nodes; move the program to a folder of its own, or install the rest"
                    )
    return archive.getvalue()


def _own_roots() -> list[Path]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    roots = dict.fromkeys(Path(os.fsdecode(entry)).resolve() for entry in sys.path)
    return [
        root
        for root in roots
        if root.is_dir()
        and not {"site-packages", "dist-packages"} & set(root.parts)
        and not any(root.is_relative_to(Path(folder).resolve()) for folder in installed)
    ]


def _is_code(path: Path) -> bool:
    """A folder without __init__.py is a package only if it has been imported as one."""
    if not path.is_dir():
        return path.suffix == ".py" and os.access(path, os.R_OK)
    places = getattr(sys.modules.get(path.name), "__path__", ())
    if path.name in sys.modules and not any(
        Path(place).resolve() == path.resolve() for place in places
    ):
        return False
    # A package with compiled parts is not sent. It must be installed on the nodes.
    return (bool(places) or os.path.exists(path / "__init__.py")) and not any(path.glob("*.so"))


def _sources(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name.isidentifier())
        paths = (Path(folder, name) for name in sorted(files) if name.endswith(".py"))
        yield from (path for path in paths if os.access(path, os.R_OK))
