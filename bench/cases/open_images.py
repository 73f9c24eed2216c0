"""The wait for the first batch of a very large image folder."""

from bench.case import Case, Contestant, OverheadLimit
from bench.contestants.listing import BATCH_ROWS
from bench.inputs import Inputs


def against_find(inputs: Inputs) -> Case:
    count, classes = (10_000, 10) if inputs.quick else (1_000_000, 1000)
    # Not "folder", which would have every file read before each run.
    arguments = {"root": str(inputs.many_images(count, classes)), "count": count}
    headrace = Contestant("Headrace, to the first batch", "listing.first_batch", arguments)
    find = Contestant("find", "listing.find", arguments)
    return Case(
        work=f"{count:,} hard links to small JPEG files in {classes:,} class folders, with a warm "
        f"cache. Headrace opens them, makes a shuffled Loader and decodes a first batch of "
        f"{BATCH_ROWS}. A bare find prints the names to /dev/null.",
        unit="opening",
        rows_per_epoch=1,
        contestants=[headrace, find],
        targets=[OverheadLimit(headrace, find, 1)],
        as_time=True,
    )
