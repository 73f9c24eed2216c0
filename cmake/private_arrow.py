"""Makes the package's private Arrow from the libraries in pyarrow's wheel.

The dynamic linker matches libraries and symbols by name. Every name that the copies define is
changed, so neither they nor the user's pyarrow can bind to the other, whatever its version, the
order of loading or the flags of `dlopen`.
"""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

# A demangler reads this as a clone's suffix, so profiles and backtraces stay readable.
_SUFFIX = ".headrace"
_LIBRARIES = {"libarrow": "libheadrace_arrow.so", "libparquet": "libheadrace_parquet.so"}


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _rename(symbols: Iterable[str], binary: Path, patchelf: str) -> None:
    with tempfile.NamedTemporaryFile("w") as names:
        names.writelines(f"{it} {it}{_SUFFIX}\n" for it in sorted(symbols))
        names.flush()
        _run(patchelf, "--rename-dynamic-symbols", names.name, binary)


def copy_arrow(folder: Path, nm: str, strip: str, patchelf: str) -> None:
    """Fills `folder`. Its lib/ is for the package, and its link/ is for the linker.

    In link/, Arrow's own symbols still have the names that its headers declare. The others are
    renamed even there, or the OpenSSL inside libparquet would take the place of ours.
    """
    pyarrow = metadata.distribution("pyarrow")
    package = Path(str(pyarrow.locate_file("pyarrow")))
    shutil.copytree(package / "include", folder / "include", dirs_exist_ok=True)
    for name in ("licenses", "link", "lib"):
        (folder / name).mkdir(exist_ok=True)
    for name in ("LICENSE.txt", "NOTICE.txt"):
        (notice,) = (it for it in pyarrow.files or () if it.match(f"*.dist-info/licenses/{name}"))
        shutil.copy(notice.locate(), folder / "licenses")

    originals = {next(package.glob(f"{old}.so.*")): new for old, new in _LIBRARIES.items()}
    listing = _run(nm, "--dynamic", "--defined-only", "--portability", *originals)
    defined = {line.split()[0] for line in listing.splitlines() if line and line[-1] != ":"}
    interface = {it for it in defined if "arrow" in it or "parquet" in it}
    for original, name in originals.items():
        linked, shipped = folder / "link" / name, folder / "lib" / name
        _run(strip, "--strip-unneeded", "-o", linked, original)
        _run(patchelf, "--set-soname", name, linked)
        for old, new in originals.items():
            _run(patchelf, "--replace-needed", old.name, new, linked)
        shutil.copy(linked, shipped)
        _rename(defined - interface, linked, patchelf)
        _rename(defined, shipped, patchelf)
    # Written last, as its presence tells CMake that the folder is complete.
    (folder / "symbols.txt").write_text("\n".join(sorted(interface)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bind", type=Path, help="a linked binary, which gets the new names")
    for tool in ("nm", "strip", "patchelf"):
        parser.add_argument(f"--{tool}", default=tool)
    given = parser.parse_args()
    if given.bind:
        _rename((given.folder / "symbols.txt").read_text().split(), given.bind, given.patchelf)
    else:
        copy_arrow(given.folder, given.nm, given.strip, given.patchelf)


if __name__ == "__main__":
    main()
