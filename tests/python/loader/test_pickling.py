"""Datasets, loaders, batches and errors cross process boundaries."""

import pickle

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import read_all, steps
from sample_files import parquet_dataset


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


def test_a_table_keeps_its_verbs(table):
    dataset = table.stack("x", ["id", "half"], "float32").cast("id", "int8").select(["x", "id"])
    assert round_trip(dataset).schema == dataset.schema
    np.testing.assert_equal(read_all(round_trip(dataset)), read_all(dataset))


def test_images_keep_their_classes_and_draws(photos):
    dataset = (
        photos.decode_image("image", image.Resize(30, "bicubic", max_size=50))
        .cache()
        .decode_image(
            "image",
            image.RandomCrop(20, padding=(1, 2), fill=7),
            image.RandomResizedCrop(16, scale=(0.3, 0.9)),
            image.RandomHorizontalFlip(0.7),
            image.CenterCrop(9),
            image.Normalize((0.1, 0.2, 0.3), 2),
        )
    )
    assert round_trip(dataset).classes == photos.classes
    np.testing.assert_equal(read_all(round_trip(dataset)), read_all(dataset))


def test_a_relative_path_survives_a_change_of_folder(table_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(table_folder)
    pickled = pickle.dumps(hr.read_parquet("part-1.parquet"))
    monkeypatch.chdir(tmp_path)
    assert read_all(pickle.loads(pickled))["id"].tolist() == list(range(40, 47))


def test_a_dataset_whose_files_have_changed_is_refused(tmp_path):
    pickled = pickle.dumps(parquet_dataset(tmp_path, {"a": [1, 2]}))
    parquet_dataset(tmp_path, {"a": [1, 2, 3]})
    with pytest.raises(hr.DataError, match="table.parquet.*changed"):
        pickle.loads(pickled)


def test_a_loader_keeps_its_options_and_epoch(table):
    loader = hr.Loader(table, batch_size=8, shuffle=True, seed=-4, rank=1, world_size=2)
    steps(loader)
    assert steps(round_trip(loader)) == steps(loader)


def test_a_batch_keeps_its_ids(table):
    batch = round_trip(next(iter(hr.Loader(table, batch_size=2))))
    assert (batch.ids.tolist(), batch.rows, batch["half"].tolist()) == ([0, 1], 2, [0, 0.5])


def test_an_error_keeps_its_type_and_message(tmp_path):
    with pytest.raises(hr.NotFoundError) as caught:
        hr.read_parquet(tmp_path / "absent")
    assert repr(round_trip(caught.value)) == repr(caught.value)
