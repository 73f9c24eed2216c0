"""A Lightning `Trainer` on our loaders, beside what the same loaders give in a plain loop."""

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr
from passes import steps

lightning = pytest.importorskip("lightning")
pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "error:the last pass stopped")

ROWS = 22
STEPS = 6


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.trained, self.validated, self.batches = [], [], []

    def training_step(self, batch, index):
        self.trained.append(batch["id"].tolist())
        self.batches.append(batch)
        return (self.weight * batch["x"] - 1).square().mean()

    def validation_step(self, batch, index):
        self.validated.append(batch["id"].tolist())
        self.log("x", batch["x"].mean(), batch_size=len(batch["x"]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def loader(**options):
    rows = np.arange(ROWS)
    dataset = hr.from_numpy(id=rows, x=rows / ROWS, name=rows.astype(str))
    return hr.Loader(dataset, batch_size=4, output="torch", **options)


def plain_epochs(count):
    train = loader(shuffle=True)
    return [steps(train) for _ in range(count)]


def joined(epochs):
    return [step for epoch in epochs for step in epoch]


@pytest.fixture
def fit(tmp_path):
    def run(checkpoint=None, **options):
        model = Model()
        trainer = lightning.Trainer(
            accelerator="cpu",
            default_root_dir=tmp_path,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            **options,
        )
        trainer.fit(model, loader(shuffle=True), loader(), ckpt_path=checkpoint)
        return model

    return run


def every(folder, **period):
    saver = lightning.pytorch.callbacks.ModelCheckpoint
    return [saver(folder, "{step}", save_top_k=-1, auto_insert_metric_name=False, **period)]


def test_a_sanity_check_takes_no_batch_from_validation(fit):
    model = fit(max_epochs=3, num_sanity_val_steps=2)
    validation = steps(loader())
    assert model.trained == joined(plain_epochs(3))
    assert model.validated == validation[:2] + validation * 3
    assert model.trainer.num_training_batches == STEPS
    assert model.trainer.callback_metrics["x"] == pytest.approx(np.mean(np.arange(ROWS) / ROWS))


@pytest.mark.parametrize(("limit", "count"), [(2, 2), (0.5, 3)])
def test_limited_epochs_each_have_their_own_order(fit, limit, count):
    model = fit(max_epochs=4, limit_train_batches=limit, limit_val_batches=limit)
    assert model.trained == joined(epoch[:count] for epoch in plain_epochs(4))
    assert model.validated[2:] == steps(loader())[:count] * 4


def test_validation_within_an_epoch_is_whole_each_time(fit):
    model = fit(max_epochs=2, val_check_interval=2, num_sanity_val_steps=0)
    assert model.trained == joined(plain_epochs(2))
    assert model.validated == steps(loader()) * 6


@pytest.mark.parametrize("limit", [STEPS, 4])
@pytest.mark.parametrize("period", ["every_n_train_steps", "every_n_epochs"])
def test_a_resumed_run_takes_the_remaining_steps_to_the_same_weights(fit, tmp_path, period, limit):
    options = {"max_epochs": 3, "limit_train_batches": limit}
    whole = fit(callbacks=every(tmp_path / "saved", **{period: 1}), **options)
    places = range(1, 2 * limit + 1) if "steps" in period else [limit, 2 * limit]
    resumed = {
        done: fit(checkpoint=tmp_path / f"saved/{done}.ckpt", enable_checkpointing=False, **options)
        for done in places
    }
    assert {done: model.trained for done, model in resumed.items()} == {
        done: whole.trained[done:] for done in places
    }
    assert all(model.weight == whole.weight for model in resumed.values())


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_a_batch_keeps_its_attributes_on_the_way_to_the_step(fit, precision):
    batch = fit(max_steps=2, precision=precision).batches[1]
    assert batch["name"] == [str(row) for row in batch["id"].tolist()]
    assert batch.ids.tolist() == batch["id"].tolist()
    assert (batch.rows, batch.global_rows, batch.step) == (4, 4, 1)


def test_ragged_columns_move_to_a_device_with_their_batch():
    dataset = hr.from_arrow(pa.table({"tokens": [[1, 2], [3]], "x": [0.5, 1.5]}))
    [batch] = hr.Loader(dataset, batch_size=2, output="torch")
    moved = lightning.pytorch.utilities.move_data_to_device(batch, torch.device("meta"))
    assert isinstance(moved["tokens"], hr.Ragged)
    assert [tensor.device.type for tensor in (moved["x"], *moved["tokens"])] == ["meta"] * 3
    assert batch["x"].device.type == "cpu"
