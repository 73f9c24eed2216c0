"""A stored plan keeps the meaning of every image step and option."""

import pickle

import numpy as np
from torchvision.transforms import v2

import headrace as hr
from headrace import image
from paths import ROOT

FIXTURE = ROOT / "tests" / "python" / "fixtures" / "image_recipes_v1.pickle"


def recipes():
    pixels = (np.arange(4 * 3 * 12 * 14) * 37 % 251).astype(np.uint8).reshape(4, 3, 12, 14)
    boxes = np.array([[[2, 3, 6, 5], [1, 1, 1, 1]]] * 4, np.float32)
    columns = {"image": pixels, "twin": pixels[::-1].copy(), "mask": pixels[:, 0] % 5}
    scenes = hr.from_numpy({**columns, "boxes": boxes, "kind": np.array([[7, 8]] * 4)})
    fill = {"image": 9, "mask": 3}
    steps = [
        image.RandomVerticalFlip(0.6),
        image.Pad((1, 2), fill),
        image.ColorJitter(0.1, 0.2, 0.3, 0.4),
        image.RandomGrayscale(0.3),
        image.GaussianBlur((3, 5), (0.3, 0.9)),
        image.RandomSolarize(200, 0.7),
        image.RandomRotation(20, "bilinear", True, (5, 6), fill),
        image.RandomAffine(9, (0.1, 0.05), (0.9, 1.1), (1, 2, 3, 4), "bicubic", fill, (7, 8)),
        image.RandAugment(1, 3, 20, fill=fill),
        image.TrivialAugmentWide(9, fill=fill),
        image.AutoAugment("cifar10", fill=fill),
        image.RandomErasing(0.8, (0.1, 0.2), (0.5, 2), (1, 2, 3)),
        image.ScaleJitter((30, 20), (0.8, 1.2), "bicubic"),
        image.RandomShortestSize([15, 18], 20),
        image.RandomApply([image.RandomCrop(19, pad_if_needed=True, fill=fill)], 0.6),
        image.RandomChoice([image.Resize(12), [image.Resize(14), image.CenterCrop(13)]], [1, 3]),
        v2.SanitizeBoundingBoxes(2, 5),
        v2.ConvertBoundingBoxFormat("CXCYWH"),
    ]
    followers = {"masks": "mask", "paired": "twin", "boxes": "boxes", "box_labels": "kind"}
    views = {"a": image.RandomCrop(5), "b": image.RandomCrop(6)}
    return [
        scenes.decode_image("image", steps, box_format="xywh", **followers),
        scenes.select("image").decode_image("image", views=views, mode="gray16", draft=True),
    ]


def test_pickled_recipes_give_the_rows_of_the_same_calls():
    for stored, fresh in zip(pickle.loads(FIXTURE.read_bytes()), recipes(), strict=True):
        assert stored.schema == fresh.schema
        np.testing.assert_equal(list(stored), list(fresh))
