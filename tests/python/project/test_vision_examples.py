"""The vision examples run as programs, learn, and give no warning."""

import runpy

import pytest

from paths import ROOT


@pytest.mark.usefixtures("no_warning")
@pytest.mark.parametrize(
    ("name", "metric", "at_least"),
    [
        ("finetune", "accuracy", 0.8),  # Chance is a third.
        ("self_supervised", "matched", 0.3),  # Chance is one in 31.
        ("segmentation", "iou", 0.9),
    ],
)
def test_an_example_learns(name, metric, at_least):
    names = runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    first, *_, last = names["result"].history
    assert last["loss"] < first["loss"]
    assert last[metric] > at_least
