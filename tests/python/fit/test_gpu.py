"""Batches that are copied ahead, and training on GPUs. The `meta` device stands in without one."""

import pytest
import torch

import headrace as hr
import recipes
from faults import Once
from processes import wait_until
from recipes import in_one_process, loaders

GPUS = torch.cuda.device_count()
needs_a_gpu = pytest.mark.skipif(GPUS == 0, reason="there is no GPU")


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_a_gpu)])
def test_copying_ahead_changes_neither_the_batches_nor_the_cursor(table, shuffle, device):
    options = {"batch_size": 9, "shuffle": shuffle}
    plain, moved = hr.Loader(table, **options), hr.Loader(table, device=device, **options)
    next(iter(moved))
    for _ in range(2):
        for expected, batch in zip(plain, moved, strict=True):
            assert (batch.ids.tolist(), batch["name"]) == (expected.ids.tolist(), expected["name"])
            assert (batch["half"].device.type, len(batch["half"])) == (device, expected.rows)
            assert device == "meta" or batch["half"].tolist() == expected["half"].tolist()
            assert moved.state_dict() == plain.state_dict()


def test_the_next_batch_is_copied_before_it_is_asked_for(table, monkeypatch):
    copies = []
    to = torch.Tensor.to
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *a, **k: copies.append(x) or to(x, *a, **k))
    batches = iter(hr.Loader(table.select("id"), batch_size=2, device="meta"))
    next(batches)
    wait_until(lambda: len(copies) == 2)
    next(batches)
    wait_until(lambda: len(copies) == 3)
    assert [copy.tolist() for copy in copies] == [[0, 1], [2, 3], [4, 5]]


@needs_a_gpu
@pytest.mark.parametrize("workers", sorted({1, min(max(GPUS, 1), 2)}))
def test_training_on_gpus_recovers_exactly(tables, tmp_path, workers):
    class OnGpu(recipes.Plain):
        def make_model(self):
            return super().make_model().cuda()

    config = {"recipe": OnGpu, "at": Once(tmp_path / "fault", "reduce", 9)}
    result = hr.fit(
        recipes.train, config=config, data=loaders(tables), workers=workers, use_gpu=True
    )
    expected = in_one_process(recipes.Plain, tables)[0]
    torch.testing.assert_close(result.value, expected, rtol=0, atol=1e-10, check_device=False)


@needs_a_gpu
def test_more_workers_than_gpus_are_refused():
    with pytest.raises(hr.ArgumentError, match="need a GPU each"):
        hr.fit(lambda ctx: None, workers=GPUS + 1, use_gpu=True)
