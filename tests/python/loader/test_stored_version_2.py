"""What version 2 of the cursor stands for must stay the same. The fixtures are never made again."""

import json
import pickle

import numpy as np
import pytest

import headrace as hr
from mixes import numbers
from paths import FIXTURES


def datasets():
    labelled = hr.from_numpy(x=np.arange(40) ** 2 % 7)
    stages = [(0, {"a": 0.7, "b": 0.2, "c": 0.1}), (30, {"a": 1, "b": 1, "c": 1})]
    mixed = hr.mix({"a": numbers(23), "b": numbers(5), "c": numbers(9)}, stages, rows=25)
    return {"mix": mixed, "balance": labelled.balance("x"), "plain": labelled}


def drawn(row):
    return {"x": row["x"], "u": np.random.randint(1000)}


def two_passes(case):
    dataset = datasets()[case["dataset"]].map(drawn, processes=0)
    loader = hr.Loader(dataset, **case["options"])
    loader.load_state_dict(case["cursor"])
    batches = [*loader, *loader]
    return [[it.step, it.ids.tolist(), it["x"].tolist(), it["u"].tolist()] for it in batches]


@pytest.mark.parametrize("case", json.loads((FIXTURES / "cursors_v2.json").read_text()))
def test_a_version_2_cursor_is_followed_by_the_same_steps_and_draws(case):
    assert case["cursor"]["version"] == 2
    assert two_passes(case) == case["steps"]


def test_pickled_mixes_give_the_same_rows():
    stored = pickle.loads((FIXTURES / "mixes_v1.pickle").read_bytes())
    for name, dataset in datasets().items():
        assert list(stored[name]) == list(dataset)
