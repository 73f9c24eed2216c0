"""Changes conda-forge's Highway so that it loads beside a libgcc older than GCC 12's.

Highway needs the newer one only to print a 16-bit float, which Headrace never asks of it. The
reference to that conversion becomes weak, and loses its version.
"""

import argparse
from pathlib import Path

import lief

_VERSION = "GCC_12.0.0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    path = parser.parse_args().library.resolve()
    library = lief.ELF.parse(str(path))
    needed = [it for it in library.imported_symbols if _VERSION in str(it.symbol_version)]
    if not needed:
        return
    if (names := [it.name for it in needed]) != ["__extendhfdf2"]:
        raise SystemExit(f"this Highway takes {names} from {_VERSION}; see whether we reach them")
    needed[0].binding = lief.ELF.Symbol.BINDING.WEAK
    needed[0].symbol_version.as_global()
    library.find_version_requirement("libgcc_s.so.1").remove_aux_requirement(_VERSION)
    path.unlink()  # It is a hard link into the cache of packages.
    library.write(str(path))


if __name__ == "__main__":
    main()
