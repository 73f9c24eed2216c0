"""Reports how `draft=True` changes the predictions of a pretrained ImageNet classifier.

Most of ImageNet's photos are too small to be decoded at a reduced scale, so they are also measured
enlarged. Those have little fine detail to lose, which makes the photos that are reduced as they
are the harder test. `pip install --group timm` installs what this needs.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from PIL import Image

import headrace as hr
from headrace import image

_ENLARGEMENT, _QUALITY = 4, 92


class Outcome(NamedTuple):
    """One photo's class, and the classes predicted from its two decodes."""

    label: int
    full: int
    draft: int
    difference: float
    """The mean absolute difference between the model's two inputs, in levels out of 255."""


@torch.inference_mode()
def compare(model: Any, paths: Sequence[Path], labels: Sequence[int]) -> Iterator[Outcome]:
    """Uses the model's own evaluation transform. Equal inputs are classified only once."""
    config = timm.data.resolve_model_data_config(model)
    size = config["input_size"][-1]
    steps = (
        image.Resize(int(size / config["crop_pct"]), config["interpolation"]),
        image.CenterCrop(size),
        image.Normalize(config["mean"], config["std"]),
    )
    levels = 255 * torch.tensor(config["std"]).view(3, 1, 1)
    photos = hr.read_images(paths)
    fulls, drafts = (
        hr.Loader(photos.decode_image("image", *steps, draft=draft), batch_size=1, output="torch")
        for draft in (False, True)
    )
    for label, full, draft in zip(labels, fulls, drafts, strict=True):
        difference = float(((full["image"] - draft["image"]).abs() * levels).mean())
        from_full = int(model(full["image"]).argmax())
        from_draft = int(model(draft["image"]).argmax()) if difference else from_full
        yield Outcome(label, from_full, from_draft, difference)


def table_row(name: str, outcomes: Sequence[Outcome]) -> str:
    """A photo counts as reduced if its pixels differ."""
    count = len(outcomes)
    cells = (
        name,
        f"{count:,}",
        f"{sum(it.difference > 0 for it in outcomes):,}",
        f"{sum(it.full == it.label for it in outcomes) / count:.1%}",
        f"{sum(it.draft == it.label for it in outcomes) / count:.1%}",
        f"{sum(it.draft == it.full for it in outcomes) / count:.1%}",
        f"{sum(it.difference for it in outcomes) / count:.2f}",
    )
    return f"| {' | '.join(cells)} |"


def _enlarge(path: Path, folder: str) -> Path:
    with Image.open(path) as photo:
        size = _ENLARGEMENT * photo.width, _ENLARGEMENT * photo.height
        large = photo.convert("RGB").resize(size, Image.Resampling.BICUBIC)
    large.save(Path(folder, path.name), "JPEG", quality=_QUALITY)
    return Path(folder, path.name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.draft_accuracy", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of files like n01440764_tench.JPEG")
    parser.add_argument("--model", default="resnet50.a1_in1k", help="(default: %(default)s)")
    arguments = parser.parse_args()
    classes = {name: label for label, name in enumerate(timm.data.ImageNetInfo().label_names())}
    paths = sorted(it for it in arguments.photos.glob("*_*") if it.name.split("_")[0] in classes)
    if not paths:
        parser.error(f"no name in {arguments.photos} begins with one of ImageNet's classes")
    labels = [classes[path.name.split("_")[0]] for path in paths]
    model = timm.create_model(arguments.model, pretrained=True).eval()

    print("| photos | count | reduced | top-1 | with draft | same prediction | pixel difference |")
    print("|---|---|---|---|---|---|---|")
    outcomes = list(compare(model, paths, labels))
    print(table_row("As they are", outcomes))
    if reduced := [outcome for outcome in outcomes if outcome.difference]:
        print(table_row("Only the reduced ones", reduced))
    with tempfile.TemporaryDirectory() as folder:
        enlarged = [_enlarge(path, folder) for path in paths]
        print(table_row(f"Enlarged {_ENLARGEMENT}x", list(compare(model, enlarged, labels))))


if __name__ == "__main__":
    main()
