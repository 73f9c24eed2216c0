"""What version 1 wrote must go on meaning the same. These fixtures are never made again.

The data is written byte by byte, so that its fingerprint depends on no library.
"""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch

import headrace as hr
from headrace import image
from passes import ids, read_all, steps
from paths import FIXTURES
from sample_files import parquet_dataset, write_idx

DRAWS = {
    "RandomCrop": image.RandomCrop(8),
    "RandomResizedCrop": image.RandomResizedCrop(32, interpolation="nearest-exact"),
    "RandomHorizontalFlip": image.RandomHorizontalFlip(),
}


def fixture(name):
    return json.loads((FIXTURES / name).read_text())


def small_files(folder):
    for row in range(23):
        path = folder / "ab"[row // 12] / f"{row:02}.jpg"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(row + 1))
    return hr.read_images(folder)


def grids(folder):
    """Eight images in which each pixel holds its own row and column."""
    rows, columns = np.indices((24, 32), dtype="u1")
    return hr.read_idx(write_idx(folder / "grids", np.array([[rows, columns, rows]] * 8)))


def corners(dataset, epoch):
    loader = hr.Loader(dataset, batch_size=8, seed=7)
    loader.set_epoch(epoch)
    [batch] = loader
    return np.c_[batch["image"][:, :2, 0, 0], batch["image"][:, :2, -1, -1]].tolist()


def test_a_version_1_cursor_is_followed_by_the_same_steps(tmp_path, shuffle):
    saved = fixture(f"cursor_v1_{shuffle}.json")
    loader = hr.Loader(small_files(tmp_path), **saved["options"])
    loader.load_state_dict(saved["cursor"])
    assert [steps(loader), steps(loader)] == saved["passes"]


@pytest.mark.parametrize(
    "case", fixture("row_group_orders_v1.json"), ids=lambda c: str(c["options"])
)
def test_orders_over_row_groups_are_those_of_version_1(tmp_path, case):
    dataset = parquet_dataset(tmp_path, {"a": np.arange(45)}, row_group_size=7)
    assert ids(hr.Loader(dataset, **case["options"])) == case["ids"]


@pytest.mark.parametrize("name", DRAWS)
def test_augmentations_draw_as_in_version_1(tmp_path, name):
    dataset = grids(tmp_path).decode_image("image", DRAWS[name])
    assert [corners(dataset, epoch) for epoch in (0, 3)] == fixture("draws_v1.json")[name]


def every_verb(dataset):
    steps = [image.Resize(28, max_size=40), image.RandomCrop(24, padding=2), image.CenterCrop(20)]
    steps += [image.RandomResizedCrop(6), image.RandomHorizontalFlip(), image.Normalize(0.5, 0.2)]
    dataset = dataset.cache().decode_image("image", *steps)
    return dataset.cast("image", "float64").stack("x", ["image"]).select("x")


def test_a_version_1_pickle_gives_the_same_dataset(tmp_path, monkeypatch):
    # A plan holds absolute paths. This one's lie under /proc/self/cwd, so they hold anywhere.
    monkeypatch.chdir(tmp_path)
    expected = every_verb(grids(tmp_path))
    stored = pickle.loads((FIXTURES / "dataset_v1.pickle").read_bytes())
    np.testing.assert_equal(read_all(stored), read_all(expected))


def composed(images, pixels):
    """The readers' files are pinned, and the filter's bits travel with the plan."""
    labels = images.select("label").rename({"label": "n"}).filter([("n", "==", 1)])
    counts = pixels.select("image").limit(3).cast("image", "int64").rename({"image": "n"})
    return hr.concat([labels, counts]).split([0.75, 0.25])[0]


def files_of_composed(folder):
    (folder / "photos").mkdir()
    counts = write_idx(folder / "counts", np.arange(5, 9, dtype="u1"))
    return small_files(folder / "photos"), hr.read_idx(counts)


def test_a_pickle_with_pinned_files_gives_the_same_dataset_and_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fresh = composed(*files_of_composed(tmp_path))
    (tmp_path / "photos" / "b" / "later.jpg").touch()
    stored = pickle.loads((FIXTURES / "composed_v1.pickle").read_bytes())
    saved = fixture("composed_cursor_v1.json")
    for dataset in stored, fresh:
        loader = hr.Loader(dataset, global_batch_size=3, shuffle="window")
        loader.load_state_dict(saved["cursor"])
        assert [[batch.ids.tolist(), batch["n"].tolist()] for batch in loader] == saved["steps"]


def test_a_stored_list_of_files_restricts_a_run(tmp_path):
    images = small_files(tmp_path)

    def train(ctx):
        ctx.attach(model=torch.nn.Linear(1, 1))
        for _ in ctx.epochs(ctx.config):
            ctx.report(rows=sum(batch.rows for batch in ctx.data["train"]))

    hr.fit(train, config=1, data=hr.Loader(images, batch_size=4), storage=tmp_path / ".run")
    shutil.rmtree(tmp_path / ".run" / "datasets")
    shutil.copytree(FIXTURES / "datasets_v1", tmp_path / ".run" / "datasets")
    (tmp_path / "a" / "later.jpg").touch()
    more = hr.Loader(hr.read_images(tmp_path), batch_size=4)
    result = hr.fit(train, config=2, data=more, storage=tmp_path / ".run")
    assert [report["rows"] for report in result.history] == [23, 23]
