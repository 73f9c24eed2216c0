"""A report in a loop's last step keeps its weights, and the run resumes from a later place."""

import json
import shutil

import numpy as np
import pytest
import torch

import headrace as hr
from paths import FIXTURES
from told import warnings_of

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
        if ctx.config["reports_again"]:
            ctx.report(score=10 + ctx.steps)
    return state


def fit(folder, epochs, counts_epochs=True, reports_again=False, **options):
    rows = {"short": 4, "long": 9}
    data = {
        name: hr.Loader(hr.from_numpy(x=np.arange(n)), batch_size=2) for name, n in rows.items()
    }
    config = {"epochs": epochs, "counts_epochs": counts_epochs, "reports_again": reports_again}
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


def test_a_later_report_of_the_same_state_does_not_hide_the_best(tmp_path):
    result = fit(tmp_path, epochs=3, counts_epochs=False, reports_again=True)
    assert state_in(result.best_checkpoint)["steps"] == 4


@pytest.mark.parametrize("published", [0, 1])
def test_a_driver_that_dies_before_a_manifest_to_resume_from_starts_afresh(tmp_path, published):
    fit(tmp_path, epochs=1)
    (journal,) = tmp_path.glob("journal/*")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(it for it in lines if json.loads(it).get("event") != "end"))
    for manifest in sorted(tmp_path.glob("checkpoints/*/*manifest.json"))[published:]:
        manifest.unlink()
    result, told = warnings_of(fit, tmp_path, epochs=2)
    assert result.value == {"steps": 4, "epochs": 2}
    assert sum("a run cannot resume" in it for it in told) == published


def test_stages_of_one_epoch_over_a_foreign_loader_are_checkpointed(tmp_path):
    def function(ctx):
        model = torch.nn.Linear(1, 1)
        loader = torch.utils.data.DataLoader(torch.ones(2, 1))
        ctx.attach(model=model, optimizer=torch.optim.SGD(model.parameters(), 0.1))
        for _ in range(4):
            for _ in ctx.epochs(1):
                for x in loader:
                    (loss := model(x).mean()).backward()
                    ctx.step()
            print(loss.item())
        raise ValueError("an accident")

    with pytest.raises(hr.TrainingError, match="an accident"):
        hr.fit(function, storage=tmp_path, max_failures=0)
    newest = json.loads(max(tmp_path.glob("checkpoints/*/*manifest.json")).read_text())["content"]
    assert (newest["state"]["steps"], "resumable" in newest) == (6, False)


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
