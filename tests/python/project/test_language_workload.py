"""workloads/language_train.py: as a program, and against a plain loop over single documents."""

import json
import math
import runpy
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import headrace as hr
from faults import die, first_time
from paths import ROOT
from processes import wait_until
from told import warnings_of

pytest.importorskip("transformers")
pytest_plugins = ["s3_fixtures"]

from workloads import language_inputs, language_train  # noqa: E402

PROGRAM = ROOT / "workloads" / "language_train.py"
END = 256
"""The end of text in the tokenizer "bytes"."""


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Runs a smoke test within this process, and gives its JSON."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*flags):
        output = tmp_path / "result.json"
        given = ["--smoke-test", "--output", output, *flags]
        monkeypatch.setattr(sys, "argv", ["language_train", *map(str, given)])
        runpy.run_path(str(PROGRAM), run_name="__main__")
        return json.loads(output.read_text())

    return run


@pytest.fixture
def corpus(tmp_path):
    """Ten texts of 20 letters, and a flat file of 30 documents of 9 tokens and an end."""
    root = tmp_path / "corpus"
    for name in ("books", "web"):
        (root / name).mkdir(parents=True)
    (root / "books" / "0.jsonl").write_text(10 * (json.dumps({"body": 20 * "a"}) + "\n"))
    np.tile(np.array([*range(9), END], np.uint16), 30).tofile(root / "web" / "0.bin")
    return root


def test_the_smoke_test_learns_with_no_download_and_no_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_OUTPUT_JSON", str(tmp_path / "result.json"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, PROGRAM, "--smoke-test"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr.lower()
    assert all(line.startswith("headrace: ") for line in done.stderr.splitlines()), done.stderr
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["success"], result["rows"], result["failures"]) == (True, 40 * 16, 0)
    assert [report["step"] for report in result["reports"]] == [10, 20, 30, 40]
    assert result["reports"][-1]["loss"] < math.log(END + 1) / 2
    assert result["token_throughput"] == pytest.approx(40 * 16 * 64 / result["seconds"])
    assert {name: it["documents"] for name, it in result["sources"].items()} == {
        "counting": 400,
        "sums": 400,
    }


def test_sources_on_s3_lose_no_token_and_a_resumed_run_counts_its_own_rows(
    call, store, corpus, tmp_path
):
    flags = "--data-root", store.upload(corpus), "--text-column", "body", "--token-dtype", "uint16"
    flags += "--storage", tmp_path / "run", "--weights", "books=1,web=3", "--precision", "bfloat16"
    result = call(*flags, "--num-steps", 3)
    tokens = {name: it["tokens"] for name, it in result["sources"].items()}
    assert tokens == {"books": 10 * 21, "web": 30 * 10}
    with pytest.warns(UserWarning, match="num_steps"):
        result = call(*flags, "--num-steps", 5)
    assert result["rows"] == 2 * 16
    assert [report["step"] for report in result["reports"]] == [3, 5]


def test_a_sharded_run_with_empty_slices_resumes_in_replicas_with_the_unsharded_losses(
    call, tmp_path
):
    flags = "--precision", "float64", "--num-documents", 30, "--checkpoint-every-n-steps", 1
    # A batch has one row, and so only one of the workers gets any.
    flags += "--global-batch-size", 2, "--accumulation", 2
    expected = call(*flags, "--num-steps", 3, "--num-workers", 1)
    flags += "--shard", "--storage", tmp_path / "run"
    # The rate of the first step does not depend on --num-steps.
    call(*flags, "--num-steps", 1, "--shard-copies", 0)
    with pytest.warns(UserWarning, match="num_steps"):
        result = call(*flags, "--num-steps", 3, "--num-workers", 4, "--shard-size", 2)
    assert list(tmp_path.glob("run/checkpoints/*/**/.metadata"))
    assert (result["rows"], result["model_parameters"]) == (4, expected["model_parameters"])
    losses = [[report["loss"] for report in it["reports"]] for it in (result, expected)]
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-10)


def test_sharding_works_under_autocast(call):
    result = call("--shard", "--precision", "bfloat16", "--num-steps", 1)
    assert result["reports"][0]["loss"] == pytest.approx(math.log(END + 1), abs=0.2)


def test_token_files_alone_can_be_cut_into_rows(call, corpus):
    (corpus / "books" / "0.jsonl").unlink()
    flags = "--data-root", corpus, "--token-dtype", "uint16", "--num-workers", 1, "--num-steps", 1
    result = call(*flags, "--cut-token-files")
    web = result["sources"]["web"]
    assert (web["rows"], web["dropped_tokens"]) == divmod(300, 64)
    assert result["reports"][0]["loss"] == pytest.approx(math.log(END + 1), abs=0.2)


@pytest.mark.parametrize(
    ("folder", "flags", "message"),
    [
        ("web", "", "must hold a folder of JSON Lines or token files"),
        (".", "--text-column body", "dtype"),
        (".", "--text-column body --token-dtype uint32 --cut-token-files", "has only 257 tokens"),
        (".", "--text-column body --token-dtype uint16 --weights web=1,code=1", "code"),
    ],
)
def test_unsuitable_data_is_a_failure_with_its_cause(call, corpus, folder, flags, message):
    with pytest.raises(SystemExit, match=message):
        call("--data-root", corpus / folder, *flags.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--accumulation 3", "must be a multiple of --accumulation"),
        ("--min-workers 3", "at most --num-workers"),
        ("--shard-size 2", "need --shard"),
        ("--shard-copies 0", "need --shard"),
        ("--shard --shard-size 3", "must be a multiple of --shard-size"),
        ("--weights 0.7,0.3", "must be like web=0.7,code=0.3"),
    ],
)
def test_bad_flags_are_refused(call, capsys, flags, message):
    with pytest.raises(SystemExit) as refusal:
        call(*flags.split())
    assert refusal.value.code == 2
    assert message in capsys.readouterr().err


def plain_loop(flags, batches):
    """Gives the model each document by itself, so that it needs no positions and no mask."""
    model = language_train.new_model(flags, END + 1)
    optimizer = language_train.new_optimizer(model, flags)
    losses = []
    for step in range(flags.num_steps):
        documents = [
            ids[segments == segment]
            for batch in (next(batches) for _ in range(flags.accumulation))
            for ids, segments in zip(batch["input_ids"], batch["segment_ids"], strict=True)
            for segment in range(1, segments.max() + 1)
        ]
        assert all(END not in ids[:-1] for ids in documents)
        logits = torch.cat([model(ids[None]).logits[0, :-1] for ids in documents])
        loss = F.cross_entropy(logits, torch.cat([ids[1:] for ids in documents]))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = flags.learning_rate * language_train.rate_factor(step, flags)
        optimizer.step()
        losses.append(loss.item())
    return model.state_dict(), losses


def disturbed(markers):
    """The workload's function, with a hook on its model. It kills rank 1 in the middle of step 2,
    and the only worker in step 7. It holds steps 4 and 9 until the test has set the capacity."""

    def function(ctx):
        def before_forward(module, _inputs):
            if type(module).__name__ != "GPT2Model":
                return
            (markers / f"size-{ctx.world_size}-{ctx.steps}").touch()
            due = (ctx.steps, ctx.rank) in ((2, 1), (7, 0)) and ctx.batch_step % 2 == 1
            if due and first_time(markers / f"killed-{ctx.steps}"):
                die()
            if ctx.steps in (4, 9):
                wait_until((markers / f"resized-{ctx.steps}").exists, 60)
            if ctx.steps >= 9 and ctx.world_size < 3:
                time.sleep(0.5)

        with torch.nn.modules.module.register_module_forward_pre_hook(before_forward):
            return language_train.train(ctx, vocabulary=END + 1, launch=0)

    return function


@pytest.mark.parametrize("choice", ["--pack-method join", "--pack-method best_fit", "--shard"])
def test_through_kills_and_resizes_the_weights_are_those_of_a_plain_loop(
    tmp_path, monkeypatch, choice
):
    given = (
        "--smoke-test --precision float64 --num-documents 30 --global-batch-size 8 --num-steps 24 "
        f"--checkpoint-every-n-steps 3 --weights sums=0.7,counting=0.3 {choice}"
    )
    monkeypatch.setattr(sys, "argv", ["language_train", *given.split()])
    flags = language_train.parse_flags()
    sources = language_inputs.sources(flags, language_inputs.load_tokenizer("bytes"), tmp_path)

    def run():
        data = {"train": language_train.loader(flags, sources)}
        options = {"workers": (1, 3), "capacity": 2, "cpus_per_worker": 0.3}
        job = hr.start(disturbed(tmp_path), config=flags, data=data, **options)
        for step, capacity in ((4, 1), (9, 3)):
            wait_until(lambda step=step: list(tmp_path.glob(f"size-*-{step}")), 60)
            job.set_capacity(capacity)
            (tmp_path / f"resized-{step}").touch()
        return job.wait()

    result, told = warnings_of(run)
    assert result.status["failures"] == 2
    assert [text for text in told if "killed" not in text] == []
    assert {path.name.split("-")[1] for path in tmp_path.glob("size-*")} == {"1", "2", "3"}
    weights, losses = plain_loop(flags, iter(language_train.loader(flags, sources)))
    torch.testing.assert_close(result.value[0], weights, rtol=0, atol=1e-10)
    assert [report["step"] for report in result.history] == list(range(3, 25, 3))
    for report in result.history:
        period = losses[report["step"] - 3 : report["step"]]
        assert min(period) < report["loss"] < max(period)
