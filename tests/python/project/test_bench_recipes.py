"""The benchmark of whole recipes: its inputs, its clock, and the work of its contestants."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from bench import derived_photos
from bench.contestants import headrace_recipes, recipe_work, torch_recipes
from bench.contestants.photo_work import BATCH_ROWS, MEAN, SIZE, STD
from bench.draft_accuracy import Outcome, table_row

CONTESTANTS = {
    "headrace": headrace_recipes.batches,
    "tensor": lambda *given: torch_recipes.batches(*given, "tensor", workers=0),
    "pillow": lambda *given: torch_recipes.batches(*given, "pillow", workers=0),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Photos that are dark on the left and bright on the right, and the same with masks."""
    root = tmp_path_factory.mktemp("recipes")
    (root / "photos" / "class").mkdir(parents=True)
    paths = [root / "photos" / "class" / f"{index}.jpg" for index in range(BATCH_ROWS)]
    for path in paths:
        Image.linear_gradient("L").rotate(90).convert("RGB").save(path)
    derived_photos.write_scenes(paths, root / "scenes")
    return SimpleNamespace(photos=str(root / "photos"), scenes=str(root / "scenes"))


@pytest.fixture(autouse=True)
def threads_restored():
    """A contestant leaves PyTorch with one thread."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("contestant", CONTESTANTS)
@pytest.mark.parametrize("recipe", ["randaugment", "two-views", "plain"])
def test_a_contestant_gives_the_agreed_batches_across_epochs(folders, contestant, recipe):
    batches = CONTESTANTS[contestant](folders.photos, recipe)
    assert recipe_work.sustained(batches, recipe, seconds=0).rows == BATCH_ROWS


@pytest.mark.parametrize("contestant", CONTESTANTS)
def test_a_contestants_masks_keep_their_classes_and_follow_the_image(folders, contestant):
    images, masks = next(CONTESTANTS[contestant](folders.scenes, "segmentation"))
    shades = 255 * (images[:, 0] * STD[0] + MEAN[0])
    assert set(masks.unique().tolist()) <= {*range(21), 255}
    assert 60 < shades[masks == 0].min() < shades[masks == 0].max() < 175


def test_the_clock_leaves_out_the_warm_up_and_stops_after_a_whole_round(monkeypatch):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(recipe_work, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    batch = np.empty((BATCH_ROWS, 3, SIZE, SIZE), np.float32), np.empty(BATCH_ROWS)

    def three_workers():
        for seconds in itertools.chain([100], itertools.repeat(2)):
            clock.seconds += seconds
            yield from 3 * [batch]

    measured = recipe_work.sustained(three_workers(), "plain", seconds=5, at_once=3)
    assert (measured.rows, measured.seconds) == (9 * BATCH_ROWS, 6)


@pytest.mark.parametrize(
    ("width", "height", "by"), [(100, 100, 1), (4000, 447, 1), (448, 448, 2), (4000, 3000, 8)]
)
def test_the_peers_reduced_decode_never_leaves_a_crop_smaller_than_the_output(width, height, by):
    assert recipe_work.reduction(width, height) == by


def test_the_accuracy_table_counts_each_decode_and_their_agreement():
    outcomes = [Outcome(1, 1, 1, 0), Outcome(2, 2, 3, 1), Outcome(3, 4, 4, 1), Outcome(4, 4, 4, 0)]
    assert table_row("all", outcomes) == "| all | 4 | 2 | 75.0% | 50.0% | 75.0% | 0.50 |"
