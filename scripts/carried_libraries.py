"""Makes the conda-forge libraries in an unpacked wheel fit to pass on."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# These are compiled into our binaries, so no file in the wheel has their name.
_COMPILED_IN = {"cli11", "dlpack", "nlohmann_json", "xxhash"}
# The notices that conda-forge gives for these packages only refer to the licence, which is here.
_LICENCES = {
    "libjpeg-turbo": "share/doc/libjpeg-turbo/README.ijg",
    "pugixml": "include/pugixml.hpp",
}
# The linker's own symbols, and instances of the standard templates, which libstdc++ also defines.
_RUNTIME = re.compile(r"_(init|fini|end|edata|_bss_start)$|_Z(T[ISV])?Z?N?K?(St|9__gnu_cxx)")


def forget_prefix(library: Path, prefix: Path) -> None:
    """Points the paths that conda wrote into a library at a place where no file can be.

    OpenSSL would otherwise take its settings and the certificates that it trusts from whoever makes
    the build's folder on the user's machine.
    """
    old = bytes(prefix)
    library.write_bytes(library.read_bytes().replace(old, b"/dev/null".ljust(len(old), b"/")))


def rename_symbols(libraries: list[Path], users: list[Path]) -> None:
    """Gives the libraries' symbols names that nothing else in a process has.

    pyarrow's libparquet exports parts of its own OpenSSL and simdjson. Once that is loaded with
    RTLD_GLOBAL, our calls would be divided between two versions.
    """
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", *libraries], text=True)
    symbols = {it for it in re.findall(r" [^A] (\w+)", listing) if not _RUNTIME.match(it)}
    with tempfile.NamedTemporaryFile("w") as names:
        names.writelines(f"{it} {it}.carried\n" for it in sorted(symbols))
        names.flush()
        for binary in (*libraries, *users):
            subprocess.run(["patchelf", "--rename-dynamic-symbols", names.name, binary], check=True)


def copy_notices(libraries: list[Path], prefix: Path, notices: Path) -> None:
    # auditwheel has added a hash to each name.
    files = {"lib/" + re.sub(r"-[0-9a-f]{8}\.", ".", it.name) for it in libraries}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in _COMPILED_IN or files.intersection(package["files"]):
            files.difference_update(package["files"])
            texts = Path(package["extracted_package_dir"], "info", "licenses")
            folder = shutil.copytree(texts, notices / f"{package['name']}-{package['version']}")
            if package["name"] in _LICENCES:
                shutil.copy(prefix / _LICENCES[package["name"]], folder)
    if files:
        raise SystemExit(f"the wheel carries {', '.join(sorted(files))} from outside {prefix}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the environment that the libraries came from")
    parser.add_argument("wheel", type=Path, help="the unpacked wheel")
    given = parser.parse_args()
    libraries = list((given.wheel / "headrace.libs").iterdir())
    for library in libraries:
        forget_prefix(library, given.prefix)
    rename_symbols(libraries, [*given.wheel.glob("headrace/*.so"), *given.wheel.glob("*/bin/*")])
    copy_notices(libraries, given.prefix, next(given.wheel.glob("*.dist-info")) / "licenses")


if __name__ == "__main__":
    main()
