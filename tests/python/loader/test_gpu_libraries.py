"""Other libraries' trainers and datasets on a GPU, beside the same work on the CPU."""

import numpy as np
import pytest
import torch

import headrace as hr
from gpu_layouts import needs_a_gpu

pytestmark = needs_a_gpu


@pytest.mark.parametrize("options", [{}, {"pin_memory": True}, {"device": "cuda"}], ids=str)
def test_lightning_gets_every_batch_on_the_gpu(tmp_path, options):
    lightning = pytest.importorskip("lightning")
    seen = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def training_step(self, batch, index):
            seen.append((batch["x"].device.type, batch["x"].tolist()))
            return (self.weight * batch["x"]).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    def loader(**more):
        rows = hr.from_numpy(x=np.arange(22.0), name=np.arange(22).astype(str))
        return hr.Loader(rows, batch_size=4, shuffle=True, output="torch", **more)

    trainer = lightning.Trainer(
        accelerator="gpu", devices=1, max_epochs=2, default_root_dir=tmp_path, logger=False
    )
    trainer.fit(Model(), loader(**options))
    plain = loader()
    assert seen == [("cuda", batch["x"].tolist()) for _ in range(2) for batch in plain]


@pytest.fixture
def runs():
    pytest.importorskip("transformers", minversion="5.27")
    import trainer_runs

    return trainer_runs


@pytest.mark.skipif(torch.cuda.device_count() > 1, reason="the Trainer would use DataParallel")
def test_the_trainer_trains_and_resumes_as_on_the_cpu(tmp_path, runs):
    options = {"use_cpu": False, "gradient_accumulation_steps": 2, "save_strategy": "steps"}
    options |= {"save_steps": 2}
    expected = runs.plain_gpt2(17, 4)
    for resume in (None, str(tmp_path / "checkpoint-2")):
        model = runs.gpt2()
        trainer = runs.Trainer(
            model, runs.arguments(tmp_path, **options), train_dataset=runs.padded(17)
        )
        trainer.train(resume)
        assert model.device.type == "cuda"
        assert trainer.predict(runs.padded(5)).predictions.shape[0] == 5
        # Transformers computes the loss in float32.
        np.testing.assert_allclose(runs.weights(model.cpu()), expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"pin_memory": True}, {"device": "cuda"}], ids=str)
def test_a_pytorch_dataset_gives_what_a_dataloader_does(options):
    class Samples(torch.utils.data.Dataset):
        def __len__(self):
            return 21

        def __getitem__(self, index):
            return torch.full((2, 3), index), {"half": index / 2, "name": f"row {index}"}

    pairs = zip(
        hr.Loader(Samples(), batch_size=4, **options),
        torch.utils.data.DataLoader(Samples(), batch_size=4),
        strict=True,
    )
    for (values, more), (expected, expected_more) in pairs:
        for tensor in (values, more["half"]):
            assert tensor.is_cuda if "device" in options else tensor.is_pinned()
        assert (values.tolist(), more["name"]) == (expected.tolist(), expected_more["name"])
        assert more["half"].tolist() == expected_more["half"].tolist()
