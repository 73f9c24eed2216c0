"""from_torch, with datasets that depend on or change some state."""

import importlib
import os
import random
import sys
import threading
import warnings

import h5py
import numpy as np
import pytest
import torch
from torch.utils.data import Subset, TensorDataset

import headrace as hr

OWN_MODULE = """
import argparse, os, torch
SCALE, UNSET = 1, object()
cfg = argparse.Namespace(shift=0)

class Scaled:
    sign = 1
    def __len__(self): return 4
    def __getitem__(self, i, unset=UNSET):
        assert unset is UNSET
        return torch.tensor(0.1), self.sign * i * SCALE + cfg.shift
"""


def samples(make, rows=64, **attributes):
    kind = type("Samples", (), {"__len__": lambda _: rows, "__getitem__": make})
    dataset = kind()
    vars(dataset).update(attributes)
    return dataset


def whole(dataset):
    return next(iter(hr.Loader(dataset, batch_size=len(dataset), threads=1, epochs=1)))


def test_what_the_program_has_set_reaches_the_processes(tmp_path, monkeypatch, capfd):
    (tmp_path / "own_settings.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    own = importlib.import_module("own_settings")
    own.SCALE, own.cfg.shift, own.Scaled.sign = 100, 7, -1
    torch.set_default_dtype(torch.float64)
    try:
        tenths, numbers = whole(own.Scaled())
    finally:
        torch.set_default_dtype(torch.float32)
        del sys.modules["own_settings"]
    assert (tenths.tolist(), numbers.tolist()) == ([0.1] * 4, [7, -93, -193, -293])
    assert "another sample" not in capfd.readouterr().err


@pytest.mark.parametrize(("change", "warned"), [(1e-6, 0), (1.0, 1)])
def test_a_setting_that_does_not_travel_gets_a_warning(monkeypatch, capfd, change, warned):
    monkeypatch.setattr(os, "shift", change, raising=False)
    dataset = samples(lambda _, i: np.float32([1 + i + getattr(os, "shift", 0)]))
    list(hr.Loader(hr.from_torch(dataset, processes=2), batch_size=4))
    assert capfd.readouterr().err.count("another sample 0 in the loader's processes") == warned


def test_a_change_in_place_is_named_and_the_probe_makes_none():
    def halved(self, i):
        x = self.x[i]
        x /= 2
        return x[0]

    dataset = samples(halved, x=np.ones((64, 1)))
    with pytest.warns(UserWarning, match="stored data in place"):
        wrapped = hr.from_torch(dataset, processes=0)
    assert (dataset.x == 1).all()
    assert whole(wrapped).tolist() == [0.5] * 64


@pytest.mark.parametrize(
    ("generator", "draw", "seed"),
    [
        (random.Random(0), lambda it: it.random(), lambda it, i: it.seed(i)),
        (np.random.RandomState(0), lambda it: it.rand(), lambda it, i: it.seed(i)),
        (torch.Generator(), lambda it: torch.rand((), generator=it), torch.Generator.manual_seed),
    ],
)
def test_a_generator_that_seldom_shows_gets_a_warning_unless_it_is_seeded(generator, draw, seed):
    def rare(self, _index):
        return bool(draw(self.steps[0]["rng"]) < 1e-9)

    def seeded(self, index):
        seed(self.steps[0]["rng"], index)
        return rare(self, index)

    with pytest.warns(UserWarning, match="generator of its own"):
        hr.from_torch(samples(rare, steps=[{"rng": generator}]), processes=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hr.from_torch(samples(seeded, steps=[{"rng": generator}]), processes=0)


@pytest.mark.parametrize("draws", [False, True])
def test_the_trainers_draws_go_on_while_samples_are_fetched_here(draws):
    """Another thread draws from torch in the midst of each fetch."""
    drawn = []

    def fetch(_self, index):
        trainer = threading.Thread(target=lambda: drawn.append(torch.rand(2).tolist()))
        if index == 5:
            trainer.start()
            trainer.join()
        return random.random() if draws else index

    dataset = samples(fetch)
    for _ in range(3):
        whole(hr.from_torch(dataset, processes=0))
    assert len(set(map(tuple, drawn))) == len(drawn) >= 3


def test_an_hdf5_file_that_is_open_for_writing(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.arange(4)
        dataset = samples(lambda self, i: self.file["x"][i], rows=4, file=file)
        assert whole(dataset).tolist() == [0, 1, 2, 3]


def test_a_subset_of_a_dataset_without_a_length():
    endless = type("Endless", (), {"__getitem__": lambda _, i: i})()
    assert whole(hr.from_torch(Subset(endless, [9, 2]), processes=0)).tolist() == [9, 2]


def test_a_collate_fn_in_the_place_of_collate_is_named():
    dataset = hr.from_torch(samples(lambda _, i: torch.ones(i)), processes=0)
    with pytest.raises(hr.DataError, match=r"Loader's collate=.*from_torch\(dataset, collate_fn="):
        next(iter(hr.Loader(dataset, batch_size=2, collate=list)))


@pytest.mark.parametrize("fresh", [False, True])
def test_a_loop_of_loaders_gets_a_warning_only_over_the_same_floats(fresh):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for rollout in range(3):
            dataset = TensorDataset(torch.full((8, 2), 0.5 + rollout * fresh))
            list(hr.Loader(hr.from_torch(dataset, processes=0), batch_size=4, shuffle=True))
    assert sum("third new Loader" in str(it.message) for it in caught) == (not fresh)
