"""Trains a small network to give each pixel a class: python examples/segmentation.py

Each mask gets its image's crop and flip but not its colour jitter, and keeps its class numbers.
"""

import random
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import nn

import headrace as hr
from headrace import image

COLOURS = [(40, 40, 40), (200, 60, 60), (60, 60, 200)]
"""Those of the background and of the two kinds of object."""
IGNORED = 255
CONFIG = {"epochs": 3}


def train(ctx: hr.Context) -> None:
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU()),
        nn.Conv2d(8, len(COLOURS), 3, padding=1),
    ).to(ctx.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    ctx.attach(model=model, optimizer=optimizer)
    for _ in ctx.epochs(ctx.config["epochs"]):
        model.train()
        for batch in ctx.data["train"]:
            loss = F.cross_entropy(model(batch["image"]), batch["mask"], ignore_index=IGNORED)
            # The loss is a mean over the pixels that count, and their number differs by worker.
            ctx.weigh((batch["mask"] != IGNORED).sum())
            loss.backward()
            ctx.log(loss=loss)
            ctx.step()
        ctx.report(iou=mean_iou(ctx, model.eval()))


@torch.no_grad()
def mean_iou(ctx: hr.Context, model: nn.Module) -> float:
    """The intersection over the union on all workers' test rows, as a mean over the classes."""
    classes = len(COLOURS)
    counts = torch.zeros(classes**2, dtype=torch.int64, device=ctx.device)
    for batch in ctx.data["test"]:
        pairs = classes * batch["mask"] + model(batch["image"]).argmax(1)
        counts += pairs[batch["mask"] != IGNORED].bincount(minlength=classes**2)
    confusion = ctx.sum(counts).view(classes, classes)
    hits = confusion.diag()
    return float((hits / (confusion.sum(0) + confusion.sum(1) - hits)).mean())


def loaders(folder: Path) -> dict[str, hr.Loader]:
    def scenes(split: str, *steps: image.Transform) -> hr.Dataset:
        files = hr.read_csv(folder / f"{split}.csv")
        files = files.load_files("image", root=folder).load_files("mask", root=folder)
        return files.decode_image("image", *steps, image.Normalize([0.5], [0.25]), masks=["mask"])

    augmented = scenes(
        "train",
        image.RandomResizedCrop(32, scale=(0.4, 1)),
        image.RandomHorizontalFlip(),
        image.ColorJitter(0.2, 0.2),
    )
    return {
        "train": hr.Loader(augmented, global_batch_size=16, shuffle=True, output="torch"),
        "test": hr.Loader(scenes("test", image.Resize((32, 32))), batch_size=32, output="torch"),
    }


def generate(folder: Path) -> None:
    """Writes JPEG files, masks with a palette and an ignored border, and lists of the pairs."""
    draws = random.Random(0)
    for split, count in (("train", 320), ("test", 64)):
        lines = ["image,mask"]
        for index in range(count):
            picture, mask = Image.new("RGB", (48, 48), COLOURS[0]), Image.new("P", (48, 48))
            mask.putpalette(b"".join(map(bytes, COLOURS)).ljust(3 * 256, b"\xff"))
            for label in (1, 2):
                centre, radius = (draws.randrange(48), draws.randrange(48)), draws.randint(6, 14)
                ImageDraw.Draw(picture).circle(centre, radius, COLOURS[label])
                ImageDraw.Draw(mask).circle(centre, radius, label, outline=IGNORED)
            picture.save(folder / f"{split}-{index}.jpg")
            mask.save(folder / f"{split}-{index}.png")
            lines.append(f"{split}-{index}.jpg,{split}-{index}.png")
        (folder / f"{split}.csv").write_text("\n".join(lines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        result = hr.fit(train, config=CONFIG, data=loaders(Path(folder)), workers=2)
    for report in result.history:
        print("epoch {epoch}: loss {loss:.3f}, mean IoU {iou:.3f}".format_map(report))
