"""Batches and values on a real GPU. This file needs only PyTorch, NumPy, pyarrow and pytest."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr

GPUS = torch.cuda.device_count()
pytestmark = pytest.mark.skipif(GPUS == 0, reason="there is no GPU")
needs_two_gpus = pytest.mark.skipif(GPUS < 2, reason="it needs two GPUs")

ROWS = np.arange(256 * 4096, dtype=np.int32).reshape(256, 4096)


def keep_busy():
    """Gives the current stream about a tenth of a second of work."""
    torch.cuda._sleep(200_000_000)


@pytest.mark.parametrize("options", [{"pin_memory": True}, {"device": "cuda"}], ids=str)
def test_batches_are_pinned_without_a_second_copy(monkeypatch, options):
    monkeypatch.setattr(torch.Tensor, "pin_memory", None)
    batches = [it["x"] for it in hr.Loader(hr.from_numpy({"x": ROWS}), batch_size=24, **options)]
    assert all(batch.is_cuda if "device" in options else batch.is_pinned() for batch in batches)
    np.testing.assert_array_equal(torch.cat(batches).cpu(), ROWS)


def test_a_pinned_batch_outlasts_the_users_own_late_copy():
    loader = hr.Loader(hr.from_numpy({"x": ROWS}), batch_size=8, prefetch=1, pin_memory=True)
    for _ in range(2):
        with torch.cuda.stream(torch.cuda.Stream()):
            keep_busy()
            copies = [batch["x"].to("cuda", non_blocking=True) for batch in loader]
        torch.cuda.synchronize()
        np.testing.assert_array_equal(torch.cat(copies).cpu(), ROWS)


def test_a_batch_on_the_gpu_outlasts_the_kernels_that_read_it():
    loader = hr.Loader(hr.from_numpy({"x": ROWS}), batch_size=8, prefetch=1, device="cuda")
    for _ in range(2):
        keep_busy()
        copies = [batch["x"].clone() for batch in loader]
        np.testing.assert_array_equal(torch.cat(copies).cpu(), ROWS)


def test_lists_reach_the_gpu():
    rows = [[1], [], [2, 3], [4, 5, 6]]
    loader = hr.Loader(hr.from_arrow(pa.table({"n": rows})), batch_size=1, device="cuda")
    assert [row.tolist() for batch in loader for row in batch["n"].to_list()] == rows


def test_normalising_on_the_gpu_never_waits_for_it():
    from torchvision.io import encode_png

    pixels = torch.randint(256, (12, 3, 16, 16), dtype=torch.uint8)
    files = pa.table({"image": [encode_png(it).numpy().tobytes() for it in pixels]})
    steps = hr.image.Resize((16, 16)), hr.image.Normalize((0.5, 0.4, 0.3), (0.2, 0.3, 0.4))
    dataset = hr.from_arrow(files).decode_image("image", *steps)
    expected = [batch["image"] for batch in hr.Loader(dataset, batch_size=4, output="torch")]
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = [batch["image"] for batch in hr.Loader(dataset, batch_size=4, device="cuda")]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_device=False)


@needs_two_gpus
@pytest.mark.parametrize(
    ("first", "options"),
    [
        ("torch.cuda.set_device(1)", "device='cuda'"),
        ("torch.cuda.set_device(1)", "pin_memory=True"),
        ("torch.ones(1, device='cuda:1')", "device='cuda:1'"),
    ],
)
def test_a_loader_opens_no_context_on_another_gpu(first, options):
    program = f"""
        import numpy as np, torch, headrace as hr
        {first}
        for _ in hr.Loader(hr.from_numpy({{"x": np.arange(999)}}), batch_size=9, {options}):
            pass
        assert [torch._C._cuda_hasPrimaryContext(gpu) for gpu in (0, 1)] == [False, True]
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=100)


def test_a_model_that_is_returned_from_a_gpu_arrives_on_the_cpu():
    def train(ctx):
        model = torch.nn.Linear(2, 1, device=ctx.device)
        return model, model.state_dict()

    model, state = hr.fit(train, workers=1, use_gpu=True).value
    assert model.weight.device.type == "cpu"
    assert model.weight.data_ptr() == state["weight"].data_ptr()


@needs_two_gpus
def test_gathered_tensors_arrive_on_each_ranks_own_gpu():
    def train(ctx):
        assert ctx.device == torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        parts = ctx.gather(torch.full((2,), ctx.rank, device=ctx.device))
        assert [part.device for part in parts] == [ctx.device] * 2
        assert not torch._C._cuda_hasPrimaryContext(1 - ctx.device.index)
        return [part.tolist() for part in parts]

    assert hr.fit(train, workers=2, use_gpu=True, max_failures=0).value == [[0, 0], [1, 1]]


@needs_two_gpus
def test_trials_on_different_gpus_both_have_local_rank_zero():
    def train(ctx):
        ctx.report(loss=1)
        return os.environ["LOCAL_RANK"], str(torch.cuda.get_device_properties(ctx.device).uuid)

    search = hr.tune(train, space={}, trials=2, metric="loss", use_gpu=True)
    ranks, gpus = zip(*(trial.value for trial in search.trials), strict=True)
    assert (ranks, len(set(gpus))) == (("0", "0"), 2)
