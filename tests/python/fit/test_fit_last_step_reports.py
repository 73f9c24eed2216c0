"""A report in a loop's last step keeps its weights, and the run resumes from a later place."""

import shutil

import numpy as np
import pytest
import torch

import headrace as hr
from paths import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore:the config")


def count(ctx):
    state = {"steps": 0, "epochs": 0}
    ctx.attach(state=state)
    for _ in ctx.epochs(ctx.config["epochs"]):
        for _ in zip(ctx.data["short"], ctx.data["long"], strict=False):
            ctx.step()
            state["steps"] += 1
            if ctx.steps % 2 == 0:
                ctx.report(score=abs(ctx.steps - 4))
        state["epochs"] += ctx.config["counts_epochs"]
    return state


def fit(folder, epochs, counts_epochs=True, **options):
    rows = {"short": 4, "long": 9}
    data = {
        name: hr.Loader(hr.from_numpy(x=np.arange(n)), batch_size=2) for name, n in rows.items()
    }
    config = {"epochs": epochs, "counts_epochs": counts_epochs}
    return hr.fit(count, config=config, data=data, storage=folder, metric="score", **options)


def state_in(checkpoint):
    return torch.load(checkpoint / "state.pt")["state"]


def test_the_best_checkpoint_is_as_reported_and_the_latest_is_later(tmp_path):
    result = fit(tmp_path, epochs=2)
    assert state_in(result.best_checkpoint) == {"steps": 4, "epochs": 1}
    assert state_in(result.checkpoint) == {"steps": 4, "epochs": 2}


def test_one_checkpoint_serves_both_if_nothing_changes_after_the_loop(tmp_path):
    result = fit(tmp_path, epochs=3, counts_epochs=False, keep_last=9)
    folders = sorted(tmp_path.glob("checkpoints/*"))
    assert [state_in(it)["steps"] for it in folders] == [2, 4, 6]
    assert result.best_checkpoint == folders[1]


@pytest.mark.parametrize("stored", [False, True])
def test_a_damaged_checkpoint_falls_back_past_the_one_of_the_report(tmp_path, stored):
    """The fixture holds `fit(folder, epochs=2)`."""
    if stored:
        shutil.copytree(FIXTURES / "run_with_last_step_reports_v1", tmp_path, dirs_exist_ok=True)
    else:
        fit(tmp_path, epochs=2)
    max(tmp_path.glob("checkpoints/*/state.pt")).write_bytes(b"damage")
    with pytest.warns(UserWarning, match="is damaged"):
        result = fit(tmp_path, epochs=3)
    assert result.value == {"steps": 6, "epochs": 3}
    assert [it["score"] for it in result.history] == [2, 0, 2]
