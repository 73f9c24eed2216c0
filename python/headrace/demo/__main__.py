"""Trains a classifier on Fashion-MNIST, and fails unless it passes 80% test accuracy."""

import argparse
import sys
from pathlib import Path

import headrace as hr
from headrace.demo import fashion_mnist

REQUIRED_ACCURACY = 0.8


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m headrace.demo", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds the four IDX files, gzipped or not (default: Debian's copy, else a download)",
    )
    parser.add_argument(
        "--mirror",
        default=fashion_mnist.PUBLISHER,
        metavar="URL",
        help="where to download from (default: the publisher)",
    )
    parser.add_argument("--epochs", type=int, default=3, help="(default: %(default)s)")
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    try:
        from headrace.demo.training import train
    except ModuleNotFoundError as error:
        sys.exit(f"headrace.demo: {error.name} is missing; run `pip install torch tqdm`")

    try:
        folder = fashion_mnist.locate(arguments.data, arguments.mirror)
        training_set = fashion_mnist.read(folder, "train")
        test_set = fashion_mnist.read(folder, "t10k")
        print(f"{len(training_set):,} training and {len(test_set):,} test images from {folder}")
        outcome = train(training_set, test_set, arguments.epochs)
    except (hr.Error, OSError) as error:
        sys.exit(f"headrace.demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

    seconds, wait = outcome.training_seconds, outcome.wait_seconds
    print(f"Trained on {outcome.images:,} images in {seconds:.1f} s")
    print(f"Waited {wait:.2f} s for data ({wait / seconds:.1%} of that time)", flush=True)
    if outcome.accuracy <= REQUIRED_ACCURACY:
        sys.exit(f"headrace.demo: the test accuracy did not pass {REQUIRED_ACCURACY:.0%}")


if __name__ == "__main__":
    main()
