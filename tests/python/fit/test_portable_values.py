"""Values with tensors of a GPU open without one. Their storages are only tagged as a GPU's."""

import pickle

import cloudpickle
import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import headrace as hr
from headrace.train import _portable


def tag_as_gpu(patch, restore=lambda _storage, _location: None):
    registry = [(0, lambda _: "cuda:3", restore), *torch.serialization._package_registry]
    patch.setattr(torch.serialization, "_package_registry", registry)


def sent_from_gpu(value, dumps=_portable.dumps):
    with pytest.MonkeyPatch.context() as patch:
        tag_as_gpu(patch)
        return dumps(value)


@pytest.mark.parametrize("dumps", [_portable.dumps, cloudpickle.dumps], ids=["own", "plain"])
def test_a_model_and_its_optimiser_arrive_on_the_cpu(dumps):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).square().sum().backward()
    optimizer.step()
    sent = sent_from_gpu({"parts": [model, optimizer]}, dumps)
    if not torch.cuda.is_available():
        with pytest.raises(RuntimeError, match="CUDA"):
            pickle.loads(sent)
    new_model, new_optimizer = _portable.loads(sent)["parts"]
    torch.testing.assert_close(new_model.state_dict(), model.state_dict())
    torch.testing.assert_close(new_optimizer.state_dict()["state"], optimizer.state_dict()["state"])
    assert new_optimizer.param_groups[0]["params"][0] is new_model[0].weight
    assert new_model[0].weight.requires_grad


def test_views_still_share_their_storage():
    base = torch.arange(40_000.0)
    sent = sent_from_gpu([base, base[2:8].view(2, 3).T, base.view(torch.int32)])
    assert len(sent) < 1.1 * base.nbytes
    whole, part, bits = _portable.loads(sent)
    whole[3] = 0
    assert (part.tolist(), bits[3].item()) == ([[2, 5], [0, 6], [4, 7]], 0)


def test_tensors_of_every_kind_keep_their_values():
    marked = torch.ones(2, requires_grad=True)
    marked.note = "kept"
    kinds = [
        *(marked, torch.empty(0, 3), torch.tensor(True), torch.ones(3, dtype=torch.bfloat16)),
        *(torch.ones(2, dtype=torch.uint16), torch.tensor([1j]).conj(), torch.eye(2).to_sparse()),
        torch.ones(1).expand(4),
    ]
    *found, meta, pair = _portable.loads(
        sent_from_gpu([*kinds, torch.ones(2, device="meta"), TwoTensor(kinds[3], -kinds[3])])
    )
    torch.testing.assert_close(found, kinds)
    assert (found[0].note, found[0].requires_grad, meta.is_meta) == ("kept", True, True)
    assert pair.b.tolist() == [-1] * 3


def test_a_wrapper_subclass_moves_too():
    class OnGpu:
        def __reduce__(self):
            layout = TwoTensor, torch.float32, (2,), (1,), 0, torch.strided
            return torch._utils._rebuild_wrapper_subclass, (*layout, torch.device("cuda:3"), False)

    wrapper, named = _portable.loads(_portable.dumps([OnGpu(), torch.device("cuda:3")]))
    assert (wrapper.device.type, named.index) == ("cpu", 3)


def test_gather_opens_only_the_receivers_gpu(monkeypatch):
    opened = []
    parts = [sent_from_gpu(torch.ones(2)), _portable.dumps(torch.zeros(2))]
    tag_as_gpu(monkeypatch, lambda storage, location: opened.append(location) or storage)
    context = hr.Context.__new__(hr.Context)
    context.device = torch.device("cuda:1")
    context._native = type("Peers", (), {"gather": lambda _self, _own: parts})()
    assert [part.tolist() for part in context.gather(None)] == [[1, 1], [0, 0]]
    assert opened == ["cuda:1"]


def test_results_trials_and_exceptions_open_in_a_driver_without_a_gpu():
    def train(ctx):
        torch.serialization.register_package(1, lambda _: "cuda:3", lambda *_: None)
        if ctx.config.get("fails"):
            raise hr.DataError("a bad loss", torch.ones(1))
        ctx.report(loss=1)
        return ctx.gather(torch.ones(2))

    assert hr.fit(train, config={}).value[0].tolist() == [1, 1]
    assert hr.tune(train, space={}, trials=1, metric="loss").best.value[0].tolist() == [1, 1]
    with pytest.raises(hr.TrainingError) as raised:
        hr.fit(train, config={"fails": True})
    assert raised.value.__cause__.args[1].tolist() == [1]
