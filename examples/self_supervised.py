"""Trains an encoder without labels, as SimCLR does: python examples/self_supervised.py

Each picture is decoded once and gives two views, which the encoder learns to match.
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

CONFIG = {"epochs": 5, "temperature": 0.2}


def train(ctx: hr.Context) -> None:
    encoder = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(128, 32)),
    ).to(ctx.device)
    optimizer = torch.optim.AdamW(encoder.parameters(), lr=5e-3)
    ctx.attach(encoder=encoder, optimizer=optimizer)
    for _ in ctx.epochs(ctx.config["epochs"]):
        for batch in ctx.data["train"]:
            codes = F.normalize(encoder(torch.cat([batch["a"], batch["b"]])))
            # A view must find its partner among all other views of this worker's batch.
            scores = (codes @ codes.T / ctx.config["temperature"]).fill_diagonal_(-torch.inf)
            partners = torch.arange(len(codes), device=ctx.device).roll(batch.rows)
            loss = F.cross_entropy(scores, partners)
            loss.backward()
            ctx.log(loss=loss, matched=(scores.argmax(1) == partners).float().mean())
            ctx.step()
        ctx.report()


def loaders(folder: Path) -> dict[str, hr.Loader]:
    steps = [
        image.RandomResizedCrop(32, scale=(0.5, 1)),
        image.RandomHorizontalFlip(),
        image.RandomApply([image.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
        image.RandomGrayscale(p=0.2),
        image.RandomApply([image.GaussianBlur(3)], p=0.5),
        image.Normalize([0.5], [0.25]),
    ]
    # The same steps make different draws in each view.
    pairs = hr.read_images(folder).decode_image("image", views={"a": steps, "b": steps})
    return {"train": hr.Loader(pairs, global_batch_size=32, shuffle=True, output="torch")}


def generate(folder: Path) -> None:
    """Writes a flat folder of pictures with a few coloured discs each."""
    draws = random.Random(0)
    for index in range(640):
        picture = Image.new("RGB", (48, 48), tuple(draws.randbytes(3)))
        for _ in range(4):
            centre = draws.randrange(48), draws.randrange(48)
            ImageDraw.Draw(picture).circle(centre, draws.randint(4, 14), tuple(draws.randbytes(3)))
        picture.save(folder / f"{index}.jpg")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        result = hr.fit(train, config=CONFIG, data=loaders(Path(folder)), workers=2)
    for report in result.history:
        print("epoch {epoch}: loss {loss:.3f}, views matched {matched:.3f}".format_map(report))
