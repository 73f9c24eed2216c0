"""The files that cases read, each made once per run of the benchmark."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

PHOTOS_VARIABLE = "HEADRACE_PHOTOS"


@dataclass(frozen=True)
class Photos:
    folder: Path
    count: int
    origin: str


@dataclass(frozen=True)
class Inputs:
    """What a case is made from. `quick` asks for sizes that only show that everything runs."""

    work_dir: Path
    build_dir: Path
    cores: int
    quick: bool

    def program(self, name: str) -> str:
        """A program of bench/CMakeLists.txt."""
        return str(self.build_dir / "bench" / name)

    def table(self, rows: int, files: int) -> Path:
        """A folder with the table of `headrace generate table`."""
        folder = self.work_dir / f"table-{rows}-{files}"
        if not folder.exists():
            self._generate("table", folder, f"--num-rows={rows}", f"--num-files={files}")
        return folder

    def photos(self, count: int) -> Photos:
        """Class folders of JPEG files: those under $HEADRACE_PHOTOS, else generated ones."""
        folder = self.work_dir / f"photos-{count}"
        source = os.environ.get(PHOTOS_VARIABLE)
        if not source:
            if not folder.exists():
                self._generate("photos", folder, f"--num-photos={count}")
            return Photos(folder, count, f"generated photos, as {PHOTOS_VARIABLE} is not set")
        originals = _jpeg_files(Path(source).resolve())
        if not folder.exists():
            _link_into_classes(originals, folder, count)
        return Photos(folder, count, f"{min(len(originals), count):,} different real photos")

    def _generate(self, kind: str, folder: Path, *flags: str) -> None:
        program = self.build_dir / "src" / "cli" / "headrace"
        subprocess.run(
            [program, "generate", kind, "--data-dir", folder, *flags],
            stdout=subprocess.DEVNULL,
            check=True,
        )


def warm_page_cache(folder: Path) -> None:
    """Reads every file under `folder`, and leaves no write pending that could disturb a run."""
    os.sync()
    buffer = bytearray(1 << 20)
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _jpeg_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        raise FileNotFoundError(f"{PHOTOS_VARIABLE} is {folder}, which holds no JPEG file")
    return paths


def _link_into_classes(originals: list[Path], folder: Path, count: int) -> None:
    """Takes evenly spaced photos, some more than once if they are few. Labels mean nothing."""
    for index in range(count):
        link = folder / f"class_{index % 10}" / f"{index:07}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(originals[index * len(originals) // count])
