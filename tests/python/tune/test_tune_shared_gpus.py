"""`gpus_per_worker`, with GPUs that the driver is only told of."""

import pytest
import torch

import headrace as hr


@pytest.fixture(autouse=True)
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def device_type(ctx):
    return ctx.device.type


def test_trials_run_at_once_on_their_shares_of_each_gpu(tmp_path):
    # A worker notes the device that it chooses, waits for three others, and gets no further.
    program = f"""if True:
        import os, time, torch
        def set_device(device):
            gpu = os.environ["CUDA_VISIBLE_DEVICES"].split(",")[device.index]
            open(f"{tmp_path}/{{gpu}} {{os.getpid()}}", "w").close()
            deadline = time.monotonic() + 30
            while len(os.listdir("{tmp_path}")) < 4 and time.monotonic() < deadline:
                time.sleep(0.01)
            raise RuntimeError(f"{{len(os.listdir('{tmp_path}'))}} at once")
        torch.cuda.set_device = set_device
    """

    class NoteDevice:
        def __reduce__(self):
            return exec, (program, {})

    options = {"gpus_per_worker": 0.5, "metric": "loss", "max_failures": 0}
    result = hr.tune(device_type, space={}, config={"note": NoteDevice()}, trials=4, **options)
    assert all("4 at once" in str(trial.error) for trial in result.trials)
    devices = sorted(path.name.split()[0] for path in tmp_path.iterdir())
    assert devices == ["0", "0", "1", "1"]


def test_a_share_of_a_gpu_gives_way_to_an_explicit_use_gpu():
    assert hr.fit(device_type, gpus_per_worker=0.25, use_gpu=False).value == "cpu"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"gpus_per_worker": it}, "from 0.01 to 1") for it in (0, -1, 1e-9, 1.5, 2)),
        *(({"gpus_per_worker": it}, "gpus_per_worker") for it in (float("nan"), "half")),
        (
            {"gpus_per_worker": 0.4, "workers": 5},
            "5 workers need 0.4 of a GPU each, but there are 2",
        ),
        ({"gpus_per_worker": 0.5, "workers": (1, 3), "backend": "nccl"}, "NCCL does not allow"),
    ],
)
def test_a_share_that_cannot_work_is_refused(options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.fit(device_type, **options)
    with pytest.raises(hr.ArgumentError, match=message):
        hr.tune(device_type, space={}, metric="loss", **options)
