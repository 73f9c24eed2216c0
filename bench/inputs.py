"""The files that cases read, each made only if the work folder lacks it."""

import hashlib
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from bench import derived_photos, fashion_files, photo_shards
from workloads import learnable_table

PHOTOS_VARIABLE = "HEADRACE_PHOTOS"

_THUMBNAIL_SIDE = 224
_THUMBNAIL_QUALITY = 85


@dataclass(frozen=True)
class Photos:
    folder: Path
    count: int
    origin: str

    def describe(self) -> str:
        total_bytes = sum(path.stat().st_size for path in _jpeg_files(self.folder))
        return (
            f"{self.count:,} JPEG files of {total_bytes / self.count / 1e3:,.0f} KB on average "
            f"({self.origin})"
        )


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
        flags = f"--num-rows={rows}", f"--num-files={files}"
        return self._kept(f"table-{rows}-{files}", lambda to: self._generate("table", to, *flags))

    def learnable_table(self, rows: int, files: int, features: int) -> Path:
        """A folder with the table that workloads/tabular_train.py generates."""
        return self._kept(
            f"learnable-{rows}-{files}-{features}",
            lambda to: learnable_table.write(str(to), rows, files, features),
        )

    def photos(self, count: int) -> Photos:
        """Class folders of JPEG files: those under $HEADRACE_PHOTOS, else generated ones."""
        source = os.environ.get(PHOTOS_VARIABLE)
        if not source:
            folder = self._kept(
                f"photos-{count}", lambda to: self._generate("photos", to, f"--num-photos={count}")
            )
            return Photos(folder, count, f"generated photos, as {PHOTOS_VARIABLE} is not set")
        originals = _jpeg_files(Path(source).resolve())
        folder = self._kept(
            f"photos-{count}-{_fingerprint(originals)}",
            lambda to: _link_into_classes(originals, to, count),
        )
        return Photos(folder, count, f"{min(len(originals), count):,} different real photos")

    def thumbnails(self, photos: Photos) -> Photos:
        folder = self._kept(
            f"thumbnails-{_THUMBNAIL_SIDE}-{_THUMBNAIL_QUALITY}-of-{photos.folder.name}",
            lambda to: _shrink(photos.folder, to),
        )
        return Photos(folder, photos.count, f"thumbnails of {photos.origin}")

    def scenes(self, photos: Photos) -> Photos:
        """The photos with a mask for each, as `derived_photos.write_scenes` lays them out."""
        folder = self._kept(
            f"scenes-of-{photos.folder.name}",
            lambda to: derived_photos.write_scenes(_jpeg_files(photos.folder), to),
        )
        return Photos(folder, photos.count, photos.origin)

    def camera_sized(self, photos: Photos, count: int) -> Photos:
        """Class folders of `count` links to a few mosaics of the photos, of 12 megapixels each."""
        different = 2 if self.quick else 16
        mosaics = self._kept(
            f"mosaics-{different}-of-{photos.folder.name}",
            lambda to: derived_photos.write_mosaics(_jpeg_files(photos.folder), to, different),
        )
        folder = self._kept(
            f"links-{count}-to-{mosaics.name}",
            lambda to: _link_into_classes(_jpeg_files(mosaics), to, count),
        )
        width, height = derived_photos.CAMERA_SIZE
        made = f"{width} by {height} pixels at quality {derived_photos.CAMERA_QUALITY}"
        return Photos(folder, count, f"{different} mosaics of {made}, tiled from {photos.origin}")

    def shards(self, photos: Photos, kind: str, count: int) -> Path:
        """The photos in about `count` files of a kind that `photo_shards.WRITERS` names."""
        return self._kept(
            f"{kind}-{count}-of-{photos.folder.name}",
            lambda to: photo_shards.write(kind, _jpeg_files(photos.folder), to, count),
        )

    def many_images(self, count: int, classes: int) -> Path:
        """Class folders of hard links to small JPEG files, named like ImageNet's."""
        return self._kept(f"images-{count}-{classes}", lambda to: _link_many(to, count, classes))

    def fashion_mnist(self, rows: int) -> Path:
        """A folder with the first training images and a sixth as many test images, as IDX files."""
        test_rows = rows // 6
        name = f"fashion-{rows}-{test_rows}-{'real' if fashion_files.is_installed() else 'noise'}"
        return self._kept(name, lambda to: fashion_files.write(to, rows, test_rows))

    def _kept(self, name: str, write: Callable[[Path], None]) -> Path:
        return kept(self.work_dir / name, write)

    def _generate(self, kind: str, folder: Path, *flags: str) -> None:
        program = self.build_dir / "src" / "cli" / "headrace"
        subprocess.run(
            [program, "generate", kind, "--data-dir", folder, *flags],
            stdout=subprocess.DEVNULL,
            check=True,
        )


def kept(folder: Path, write: Callable[[Path], None]) -> Path:
    """Writes a folder that is missing. It gets its name only once it is whole and on disk."""
    partial = folder.with_name(f"{folder.name}.partial")
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        if partial.exists():
            shutil.rmtree(partial)
        write(partial)
        os.sync()
        partial.rename(folder)
    return folder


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


def _fingerprint(paths: list[Path]) -> str:
    files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    return hashlib.sha256(ascii(files).encode()).hexdigest()[:12]


def _shrink(source: Path, folder: Path) -> None:
    for path in _jpeg_files(source):
        target = folder / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        with Image.open(path) as picture:
            picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), reducing_gap=1)
            picture.convert("RGB").save(target, quality=_THUMBNAIL_QUALITY)


def _link_into_classes(originals: list[Path], folder: Path, count: int) -> None:
    """Takes evenly spaced photos, some more than once if they are few. Labels mean nothing."""
    for index in range(count):
        link = folder / f"class_{index % 10}" / f"{index:07}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(originals[index * len(originals) // count])


def _link_many(folder: Path, count: int, classes: int) -> None:
    """Each class has a file of its own, as file systems limit the links to one."""
    picture = Image.radial_gradient("L").convert("RGB")
    numbers = random.Random(0)
    for label in range(classes):
        name = f"n{label:08}"
        (folder / name).mkdir(parents=True)
        first, *others = (
            f"{folder}/{name}/{name}_{number}.JPEG"
            for number in numbers.sample(range(100_000), count // classes)
        )
        picture.save(first)
        for path in others:
            os.link(first, path)
