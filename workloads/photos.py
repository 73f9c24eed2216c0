"""The image workloads' data: class folders, and ImageNet's two transforms."""

import argparse
import subprocess
import sys
from pathlib import Path

import headrace as hr
from headrace import image
from workloads.program import Flags, InputError, whole

SCALE = (0.05, 1.0)
RATIO = (0.75, 1.33)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-root", help="the training images, local or s3://; else photos are generated")
    add("--val-root", help="images to validate on; else the training files")
    add("--num-photos", type=whole(1), default=1000, help="to generate")
    add("--image-size", type=whole(8), default=224, help="the side of a crop, in pixels")


def root(flags: Flags, scratch: Path) -> str:
    """The training folder, which is generated under `scratch` if none is given."""
    if flags.data_root:
        return str(flags.data_root)
    folder = str(scratch / "photos")
    command = [sys.executable, "-m", "headrace", "generate", "photos", "--data-dir", folder]
    command += [f"--num-photos={flags.num_photos}", f"--num-classes={min(flags.num_photos, 10)}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise InputError(f"cannot generate photos: {done.stderr.strip()}")
    return folder


def validation_files(flags: Flags, training_files: hr.Dataset) -> hr.Dataset:
    if not flags.val_root:
        return training_files
    return hr.read_images(flags.val_root, classes=training_files.classes)


def resized_side(image_size: int) -> int:
    """The shorter side before validation's centre crop: 256 for a crop of 224."""
    return image_size * 256 // 224


def for_training(photos: hr.Dataset, image_size: int) -> hr.Dataset:
    crop = image.RandomResizedCrop(image_size, scale=SCALE, ratio=RATIO)
    steps = crop, image.RandomHorizontalFlip(), image.Normalize(MEAN, STD)
    return photos.decode_image("image", *steps)


def for_validation(photos: hr.Dataset, image_size: int) -> hr.Dataset:
    steps = image.Resize(resized_side(image_size)), image.CenterCrop(image_size)
    return photos.decode_image("image", *steps, image.Normalize(MEAN, STD))
