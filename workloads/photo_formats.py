"""Opens each input of image_train.py as a column "image" and, if it has one, an int64 "label"."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import headrace as hr
from workloads import files, photo_packing, photos
from workloads.program import Flags, InputError

_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".ppm", ".pgm", ".tiff", ".tif")


class TrainingSet(ABC):
    root: str
    rows: hr.Dataset
    classes: list[Any]
    """By label. Empty if there are no labels."""

    @abstractmethod
    def size_bytes(self) -> int: ...

    @abstractmethod
    def validation_rows(self, root: str) -> hr.Dataset:
        """Other data of the same format, with this set's labels."""


def training_set(flags: Flags, scratch: Path) -> TrainingSet:
    """Without `--data-root`, the chosen format is generated under `scratch`."""
    root = photos.root(flags, scratch)
    if flags.file_type == "image" and not flags.use_mosaic:
        return _Folders(root)
    if not flags.data_root:
        generated, packed = Path(root), scratch / "packed"
        if flags.use_mosaic:
            photo_packing.as_mds(generated, packed)
        else:
            photo_packing.as_parquet(generated, packed, flags.parquet_layout)
        root = str(packed)
    return (_Mds if flags.use_mosaic else _Parquet)(root, flags.num_classes)


def image_files(root: str, classes: list[str]) -> list[files.File]:
    """The files of `read_images`, class by class."""
    found = [file for file in files.under(root) if file.name.lower().endswith(_ENDINGS)]
    if not classes:
        return found
    labels = {f"{name}/": label for label, name in enumerate(classes)}
    keyed = [(labels.get("".join(file.name.partition("/")[:2])), file) for file in found]
    return [file for _, file in sorted(pair for pair in keyed if pair[0] is not None)]


class _Folders(TrainingSet):
    def __init__(self, root: str) -> None:
        self.root = root
        self.rows = hr.read_images(root)
        self.classes = self.rows.classes

    def size_bytes(self) -> int:
        return sum(file.size_bytes for file in image_files(self.root, self.classes))

    def validation_rows(self, root: str) -> hr.Dataset:
        return hr.read_images(root, classes=self.classes)


class _Table(TrainingSet):
    def __init__(self, root: str, num_classes: int | None) -> None:
        self.root = root
        self.rows = self._open(root)
        self.classes = []
        if "label" in self.rows.schema:
            self.classes = (
                list(range(num_classes)) if num_classes else self.rows.vocabulary("label")
            )
            self.rows = self.rows.lookup("label", self.classes)

    def validation_rows(self, root: str) -> hr.Dataset:
        rows = self._open(root)
        if "label" not in rows.schema:
            raise InputError(f"{root} needs a column 'label' to validate on")
        return rows.lookup("label", self.classes)

    @abstractmethod
    def _read(self, root: str) -> hr.Dataset: ...

    def _open(self, root: str) -> hr.Dataset:
        table = self._read(root)
        if not len(table):
            raise InputError(f"{root} has no rows")
        if "image" not in table.schema:
            raise InputError(f"{root} needs a column 'image', but has {', '.join(table.schema)}")
        if _holds_raw_pixels(table):
            table = table.decode_image("image", height="height", width="width")
        return table.select([name for name in ("image", "label") if name in table.schema])


class _Parquet(_Table):
    def size_bytes(self) -> int:
        return sum(
            file.size_bytes
            for file in files.under(self.root)
            if not any(part.startswith((".", "_")) for part in file.name.split("/"))
        )

    def _read(self, root: str) -> hr.Dataset:
        return hr.read_parquet(root)


class _Mds(_Table):
    def size_bytes(self) -> int:
        """Uncompressed, as a folder may hold each shard in both forms."""
        index = json.loads(files.read(f"{self.root.rstrip('/')}/index.json"))
        return sum(shard["raw_data"]["bytes"] for shard in index["shards"])

    def _read(self, root: str) -> hr.Dataset:
        return hr.read_mds(root)


def _holds_raw_pixels(table: hr.Dataset) -> bool:
    """By the first row, since encoded images often have their sizes beside them too."""
    if table.schema["image"].dtype != "bytes" or not {"height", "width"} <= table.schema.keys():
        return False
    first = table.select(["image", "height", "width"]).limit(1)
    (row,) = hr.Loader(first, batch_size=1, rank=0, world_size=1, epochs=1)
    return len(row["image"][0]) == 3 * int(row["height"][0]) * int(row["width"][0])
