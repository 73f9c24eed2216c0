"""Trains a timm model with Mixup and a moving average of its weights: python examples/finetune.py

The model is tiny and starts from random weights, so that nothing is downloaded. To fine-tune, set
"model" to a name such as "resnet18.a1_in1k", and "pretrained" to True.
"""

import random
import tempfile
from pathlib import Path

import timm
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torchvision.transforms import v2

import headrace as hr
from headrace import image

CLASSES = ("disc", "ring", "stripes")
CONFIG = {"model": "test_resnet", "pretrained": False, "epochs": 3}


def train(ctx: hr.Context) -> None:
    model = timm.create_model(
        ctx.config["model"], pretrained=ctx.config["pretrained"], num_classes=len(CLASSES)
    ).to(ctx.device)
    average = timm.utils.ModelEmaV3(model, decay=0.8)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    # Mixup draws from PyTorch's global generator, which Headrace seeds for each batch.
    mixup = v2.MixUp(alpha=0.2, num_classes=len(CLASSES))
    ctx.attach(model=model, average=average, optimizer=optimizer)
    for _ in ctx.epochs(ctx.config["epochs"]):
        for batch in ctx.data["train"]:
            images, targets = mixup(batch["image"], batch["label"])
            loss = F.cross_entropy(model(images), targets)
            loss.backward()
            ctx.log(loss=loss)
            ctx.step()
            average.update(model)
        correct, rows = 0, 0
        with torch.no_grad():
            for batch in ctx.data["test"]:
                correct += int((average(batch["image"]).argmax(1) == batch["label"]).sum())
                rows += batch.rows
        ctx.report(accuracy=ctx.sum(correct) / ctx.sum(rows))


def loaders(folder: Path) -> dict[str, hr.Loader]:
    normalize = image.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    augmented = hr.read_images(folder / "train").decode_image(
        "image",
        image.RandomResizedCrop(32, scale=(0.6, 1), interpolation="bicubic"),
        image.RandomHorizontalFlip(),
        image.RandAugment(2, 9),
        normalize,
        image.RandomErasing(p=0.25),
    )
    plain = hr.read_images(folder / "test").decode_image("image", image.Resize((32, 32)), normalize)
    return {
        "train": hr.Loader(augmented, global_batch_size=32, shuffle=True, output="torch"),
        "test": hr.Loader(plain, batch_size=64, output="torch"),
    }


def generate(folder: Path) -> None:
    """Writes class folders of bright shapes on dark backgrounds."""
    draws = random.Random(0)
    for index in range(768):
        name = CLASSES[index % len(CLASSES)]
        dark, bright = (tuple(draws.choices(range(low, low + 90), k=3)) for low in (0, 160))
        picture = Image.new("RGB", (48, 48), dark)
        pen, x, y = ImageDraw.Draw(picture), draws.randint(4, 16), draws.randint(4, 16)
        if name == "stripes":
            for top in range(y, y + 28, 8):
                pen.rectangle((x, top, x + 28, top + 3), bright)
        else:
            pen.ellipse((x, y, x + 28, y + 28), bright if name == "disc" else None, bright, 3)
        path = folder / ("train" if index < 640 else "test") / name / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        result = hr.fit(train, config=CONFIG, data=loaders(Path(folder)), workers=2)
    for report in result.history:
        print("epoch {epoch}: loss {loss:.3f}, accuracy {accuracy:.3f}".format_map(report))
