"""Headrace on whole recipes."""

import torch
from torchvision.transforms import v2

import headrace as hr
from bench.case import Measurement
from bench.contestants import torchvision_recipes
from bench.contestants.photo_work import BATCH_ROWS, MEAN, STD
from bench.contestants.recipe_work import Batches, Recipe, sustained


def loader(folder: str, recipe: Recipe, seconds: float, draft: bool = False) -> Measurement:
    return sustained(batches(folder, recipe, draft), recipe, seconds)


def batches(folder: str, recipe: Recipe, draft: bool = False) -> Batches:
    normalize = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    steps = torchvision_recipes.views(recipe, normalize)
    if recipe == "segmentation":
        files = hr.read_csv(f"{folder}/scenes.csv")
        files = files.load_files("image", root=folder).load_files("mask", root=folder)
        rows, columns = files.decode_image("image", *steps[0], masks=["mask"]), ["image", "mask"]
    elif len(steps) == 1:
        rows = hr.read_images(folder).decode_image("image", *steps[0], draft=draft)
        columns = ["image", "label"]
    else:
        views = {f"view_{index}": view for index, view in enumerate(steps)}
        rows, columns = hr.read_images(folder).decode_image("image", views=views), [*views, "label"]

    with hr.Loader(
        rows, batch_size=BATCH_ROWS, shuffle="global", drop_last=True, output="torch"
    ) as epochs:
        while True:
            yield from ([batch[name] for name in columns] for batch in epochs)
