"""A sharded checkpoint is one of torch.distributed.checkpoint's, and resumes on any workers."""

import json
import shutil

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard

import headrace as hr
import sharded_runs
from faults import Once, Pace
from paths import ROOT
from sharded_runs import STEPS, Commits, Plan, assert_close, fit, plain_loop

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")

FIXTURE = ROOT / "tests/python/fixtures/sharded_run_v2"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded") / "run"
    return fit(Plan(epochs=2, averages=True), workers=3, storage=folder)[0]


@pytest.fixture
def run(stored, tmp_path):
    return shutil.copytree(stored.storage, tmp_path / "run")


def test_pytorch_makes_one_plain_state_dict_of_it(stored, tmp_path):
    dcp_to_torch_save(stored.checkpoint, tmp_path / "whole.pt")
    state = torch.load(tmp_path / "whole.pt")
    model, optimizer, average, _ = plain_loop(Plan(epochs=2, averages=True))
    assert_close(state["model"], model.state_dict())
    assert_close(state["average"], average)
    loaded = torch.optim.AdamW(model.parameters())
    loaded.load_state_dict(state["optimizer"])
    assert_close(loaded.state_dict()["state"], optimizer.state_dict()["state"])
    assert loaded.state_dict()["param_groups"] == optimizer.state_dict()["param_groups"]
    assert state["scheduler"]["last_epoch"] == 2 * STEPS


def test_each_rank_writes_only_its_own_shards(stored):
    metadata = dcp.FileSystemReader(stored.checkpoint).read_metadata()
    places = {
        key.offset[0]: it.relative_path
        for key, it in metadata.storage_data.items()
        if key.fqn == "model.embed.weight"
    }
    assert places == {0: "__0_0.distcp", 5: "__1_0.distcp", 10: "__2_0.distcp"}


def test_plain_fsdp_loads_it_on_other_workers(stored):
    checkpoint = stored.checkpoint

    def load(ctx):
        model = fully_shard(sharded_runs.Net().double(), mesh=ctx.mesh)
        weights, optimizer = get_state_dict(model, torch.optim.AdamW(model.parameters()))
        dcp.load({"model": weights, "optimizer": optimizer}, checkpoint_id=checkpoint)
        return weights, optimizer["state"]

    weights, moments = hr.fit(load, workers=2).value
    model, optimizer, *_ = plain_loop(Plan(epochs=2))
    assert_close(weights, model.state_dict())
    assert_close(moments, {name: optimizer.state[it] for name, it in model.named_parameters()})


@pytest.mark.parametrize(
    ("plan", "options"),
    [
        ({}, {"workers": 1}),
        ({"by_columns": True}, {"workers": 4}),
        ({}, {"workers": 4, "shard_size": 2}),
        ({"fsdp_from": 9}, {"workers": 2}),
    ],
)
@pytest.mark.filterwarnings("ignore:the config of the run")
def test_a_run_resumes_however_it_is_sharded_now(run, tmp_path, plan, options):
    commits = Commits(tmp_path / "commits")
    fit(Plan(averages=True, **plan), commits, storage=run, **options)
    assert commits.lines()[0][1] == 2 * STEPS


def test_a_run_can_gain_sharding_and_then_tensor_parallelism(tmp_path):
    commits = Commits(tmp_path / "commits")
    for epochs, workers, width in [(1, 1, 1), (2, 2, 1), (3, 4, 2)]:
        plan = Plan(epochs=epochs, clips=False, averages=True, fsdp_from=2)
        fit(plan, commits, storage=tmp_path / "run", workers=workers, ranks_per_slice=width)
    assert commits.redone() == []


@pytest.mark.parametrize("damage", [lambda it: it.unlink(), lambda it: it.write_bytes(b"x" * 99)])
def test_a_damaged_shard_is_named_and_the_checkpoint_before_serves(stored, run, damage):
    damage(run / "checkpoints" / stored.checkpoint.name / "__2_0.distcp")
    _, told = fit(Plan(averages=True), workers=2, storage=run)
    assert sum("is damaged" in it and "__2_0.distcp" in it for it in told) == 1


def test_a_run_never_unpickles_the_metadata(stored, run):
    (run / "checkpoints" / stored.checkpoint.name / ".metadata").write_bytes(b"not a pickle")
    _, told = fit(Plan(averages=True), workers=2, storage=run)
    assert not any("damaged" in it for it in told)


def test_old_checkpoints_go_with_all_their_files(tmp_path):
    result, _ = fit(Plan(by_steps=True), workers=2, storage=tmp_path, keep_last=1)
    assert list((tmp_path / "checkpoints").iterdir()) == [result.checkpoint]
    assert {it.name for it in result.checkpoint.iterdir()} == {
        *("__0_0.distcp", "__1_0.distcp", ".metadata", "headrace-manifest.json")
    }


def test_periodic_checkpoints_bound_what_a_run_without_copies_repeats(tmp_path):
    commits = Commits(tmp_path / "commits")
    fault, pace = Once(tmp_path / "fault", "forward", 6), Pace(tmp_path / "no", seconds=0.1)
    options = {"workers": 2, "shard_copies": 0, "checkpoint_interval": 0.01}
    fit(Plan(epochs=1), commits, pace, fault, **options)
    assert set(commits.redone()) <= {5, 6}


def test_a_run_in_a_bucket_resumes(store, tmp_path):
    commits = Commits(tmp_path / "commits")
    for epochs, workers in [(1, 2), (2, 3)]:
        fit(Plan(epochs=epochs), commits, workers=workers, storage=store.url)
    assert commits.redone() == []


def test_tensors_of_any_kind_come_back(tmp_path):
    def make():
        torch.manual_seed(0)
        return {
            "half": torch.randn(3, 2).bfloat16(),
            "strided": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
            "flags": [torch.tensor(True), torch.zeros(0, 3), torch.eye(2).to_sparse()],
        }

    def train(ctx):
        extra = {} if ctx.config["resumes"] else make()
        ctx.attach(model=fully_shard(nn.Linear(2, 3), mesh=ctx.mesh), extra=extra)
        ctx.report()
        return extra

    hr.fit(train, config={"resumes": False}, workers=2, storage=tmp_path)
    with pytest.warns(UserWarning, match="config"):
        result = hr.fit(train, config={"resumes": True}, workers=3, storage=tmp_path)
    torch.testing.assert_close(result.value, make(), rtol=0, atol=0)


def test_a_stored_run_of_format_2_goes_on(tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    (manifest,) = run.glob("checkpoints/*/headrace-manifest.json")
    assert json.loads(manifest.read_text())["version"] == 2
    commits = Commits(tmp_path / "commits")
    fit(Plan(epochs=2), commits, workers=3, storage=run)
    assert commits.lines()[0][1] == STEPS
