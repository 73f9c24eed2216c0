"""Hugging Face's Trainer and Accelerate on two processes, compared with plain loops."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose

import trainer_runs as runs
from processes import free_port
from trainer_runs import bert, documents, gpt2, logits_of, padded, plain_gpt2, trained

CLOSE = {"rtol": 0, "atol": 2e-6}  # Transformers computes a language model's loss in float32.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def ranks(folder):
    """Each process's results. One of their runs goes on from a single process's checkpoint."""
    saves = {"save_strategy": "steps", "save_steps": 1, "max_steps": 1}
    trained(folder / "one", gpt2(), padded(17), per_device_train_batch_size=2, **saves)
    variables = {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "HEADRACE_CACHE_DIR": str(folder / "cache"),
    }
    command = [sys.executable, runs.__file__, folder]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in (0, 1)]


@pytest.mark.parametrize(("name", "rows"), [("empty", 17), ("uneven", 13)])
def test_each_token_weighs_the_same_whatever_the_slices(ranks, name, rows):
    for results in ranks:
        assert_allclose(results[name], plain_gpt2(rows, 8), **CLOSE)


def test_each_row_weighs_the_same_for_a_model_that_ignores_the_count_of_items(ranks):
    rows = documents(11)

    def loss(model, batch):
        logits = torch.stack([logits_of(model, rows[i]) for i in batch.ids])
        return F.cross_entropy(logits, torch.as_tensor(batch.ids % 3))

    expected = runs.plain_sgd(bert(), runs.batches_of(runs.classified(11), 8), loss)
    assert_allclose(ranks[0]["classes"], expected, rtol=0, atol=1e-10)


def test_two_processes_resume_the_run_of_one_with_its_global_batch(ranks):
    assert_allclose(ranks[0]["resumed"], plain_gpt2(17, 2), **CLOSE)


@pytest.mark.usefixtures("no_warning")
@pytest.mark.parametrize("step", [1, 3, 5])
@pytest.mark.parametrize("accumulation", [2, 4], ids=["same arguments", "same global batch"])
def test_one_process_resumes_the_run_of_two(ranks, folder, tmp_path, step, accumulation):
    checkpoint = str(folder / "two" / f"checkpoint-{step}")
    resumed = trained(
        tmp_path, gpt2(), padded(17), checkpoint, gradient_accumulation_steps=accumulation
    )
    assert_allclose(resumed, ranks[0]["empty"], **CLOSE)


@pytest.mark.parametrize(("name", "rows"), [("uneven", 7), ("empty", 5), ("one", 1)])
def test_evaluation_counts_each_row_once_and_in_order(ranks, name, rows):
    model, labels = bert(), torch.arange(rows) % 3
    logits = torch.stack([logits_of(model, row) for row in documents(rows)]).detach()
    for results in ranks:
        metrics = results["evaluations"]["metrics"]
        assert metrics[f"eval_{name}_rows"] == rows
        assert metrics[f"eval_{name}_loss"] == pytest.approx(float(F.cross_entropy(logits, labels)))
        predictions, label_ids = results["evaluations"]["predictions"][name]
        assert_allclose(predictions, logits, atol=1e-10)
        assert label_ids.tolist() == labels.tolist()


@torch.no_grad()
def test_a_language_models_validation_loss_is_the_mean_over_all_tokens(ranks):
    model, rows, results = gpt2(), documents(9), ranks[1]["evaluations"]
    assert results["token loss"] == pytest.approx(float(runs.token_loss(model, rows)))
    for row, logits in zip(rows, results["token logits"], strict=True):
        assert_allclose(logits[: len(row)], logits_of(model, row), atol=1e-10)


@pytest.mark.parametrize("name", ["dispatched", "sharded"])
def test_a_wrapper_that_accelerate_divides_again_is_told(ranks, name):
    assert len({row for results in ranks for row in results[name][0]}) == 8
    (text,) = ranks[0][name][1]
    assert "only 1 in 2 rows" in text
    assert "headrace.huggingface.Trainer" in text


def test_a_wrapper_around_a_loader_of_all_rows_is_not_told(ranks):
    assert sorted(row for results in ranks for row in results["whole"][0]) == list(range(16))
    assert [results["whole"][1] for results in ranks] == [[], []]


def test_the_recipe_for_accelerate_resumes_and_gathers_each_row_once(ranks):
    expected = np.concatenate([it.ids for it in runs.batches_of(padded(11), 3, epochs=1, seed=0)])
    assert [results["recipe"] for results in ranks] == [(expected.tolist(), [])] * 2
