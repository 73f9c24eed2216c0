"""Trains a classifier on Fashion-MNIST with two workers, of which one is killed and replaced.

Fails unless every epoch trains on every image once, and the test accuracy passes 80%.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import headrace as hr
from headrace.demo import fashion_mnist

REQUIRED_ACCURACY = 0.8


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="headrace demo", description=__doc__)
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


def conclude(reports: list[dict[str, Any]]) -> None:
    """Prints the epochs' reports, and exits with an error if they fall short."""
    for report in reports:
        print(
            f"Epoch {report['epoch'] + 1}/{len(reports)}: test accuracy {report['accuracy']:.1%}; "
            f"{report['once']:,} images trained on once, {report['lost']:,} lost, "
            f"{report['repeated']:,} repeated"
        )
    last = reports[-1]
    seconds, wait = last["training_seconds"], last["wait_seconds"]
    print(f"Trained for {last['step']:,} steps in {seconds:.1f} s")
    print(f"Waited {wait:.2f} s for data ({wait / seconds:.1%} of that time)", flush=True)
    if any(report["lost"] or report["repeated"] for report in reports):
        sys.exit("headrace demo: rows were lost or repeated")
    if last["accuracy"] <= REQUIRED_ACCURACY:
        sys.exit(f"headrace demo: the test accuracy did not pass {REQUIRED_ACCURACY:.0%}")


def main() -> None:
    arguments = _parse_arguments()
    try:
        from headrace.demo import driver
    except ModuleNotFoundError as error:
        sys.exit(f"headrace demo: {error.name} is missing; run `pip install torch`")

    try:
        folder = fashion_mnist.locate(arguments.data, arguments.mirror)
        training_set = fashion_mnist.read(folder, "train")
        test_set = fashion_mnist.read(folder, "t10k")
        print(f"{len(training_set):,} training and {len(test_set):,} test images from {folder}")
        result = driver.run(training_set, test_set, arguments.epochs)
    except (hr.Error, OSError) as error:
        sys.exit(f"headrace demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    conclude(result.history)


if __name__ == "__main__":
    main()
