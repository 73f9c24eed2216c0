"""Batches in pinned memory, and their way to a GPU. Stand-ins take the place of CUDA."""

import contextlib
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr
from processes import wait_until


class PinnedAllocator:
    """Like PyTorch's, it reuses a block once no tensor has its storage and its copies are done."""

    def __init__(self):
        self.blocks = []
        self.copying = set()
        self.threads = set()
        self.second_copies = 0
        self.refuses = False

    def allocate(self, size):
        if self.refuses:
            raise torch.OutOfMemoryError("no pinned memory is left")
        self.threads.add(threading.current_thread().name)
        free = (it for it in self.blocks if it.storage() is None and len(it.memory) == size)
        block = next((it for it in free if it.memory.ctypes.data not in self.copying), None)
        if block is None:
            self.blocks.append(block := SimpleNamespace(memory=np.empty(size, np.uint8)))
        block.memory.fill(0xAB)
        tensor = torch.from_numpy(block.memory)
        block.storage = weakref.ref(tensor.untyped_storage())
        return tensor

    def memory_of(self, tensor):
        [block] = (it for it in self.blocks if it.storage() is tensor.untyped_storage())
        return block.memory


@pytest.fixture
def pinned(monkeypatch):
    allocator, empty = PinnedAllocator(), torch.empty

    def allocate(*size, pin_memory=False, **options):
        return allocator.allocate(*size) if pin_memory else empty(*size, **options)

    def pin_memory(tensor):
        allocator.second_copies += 1
        block = allocator.allocate(tensor.nbytes)
        return block.view(tensor.dtype).view(tensor.shape).copy_(tensor)

    monkeypatch.setattr(torch, "empty", allocate)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin_memory)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    return allocator


@pytest.fixture
def cuda(monkeypatch, pinned):
    """Its streams and events have no way to wait on the host. The caller is on GPU 2."""
    current = threading.local()
    current.index = 2
    seen = SimpleNamespace(contexts=set(), copies=[], awaited=[], recorded=[])

    def current_device():
        return getattr(current, "index", 0)

    def set_device(device):
        current.index = device.index
        seen.contexts.add(device.index)

    def stream_on(gpu):
        device = torch.device("meta", gpu.index)
        return SimpleNamespace(device=device, record_event=object, wait_event=seen.awaited.append)

    @contextlib.contextmanager
    def on_device(device):
        before, current.index = current_device(), device.index
        yield
        current.index = before

    @contextlib.contextmanager
    def on_stream(stream):
        before = torch.device("cuda", current_device())
        set_device(stream.device)
        yield
        set_device(before)

    def to(tensor, device, non_blocking=False, plain=torch.Tensor.to):
        assert non_blocking
        pinned.memory_of(tensor)
        seen.copies.append(threading.current_thread().name)
        return plain(tensor, "meta")

    stand_ins = {"current_device": current_device, "set_device": set_device, "device": on_device}
    stand_ins |= {"Stream": stream_on, "current_stream": stream_on, "stream": on_stream}
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda it, _: seen.recorded.append(it))
    return seen


@pytest.mark.parametrize("prefetch", [0, 3])
def test_every_batch_is_made_in_the_allocators_memory(pinned, table, shuffle, prefetch):
    options = {"batch_size": 7, "shuffle": shuffle, "prefetch": prefetch}
    plain, loader = hr.Loader(table, **options), hr.Loader(table, pin_memory=True, **options)
    for _ in range(3):
        for expected, batch in zip(plain, loader, strict=True):
            assert pinned.memory_of(batch["half"]).tobytes() == expected["half"].tobytes()
            assert batch["half"].tolist() == expected["half"].tolist()
            assert batch["name"] == expected["name"]
    assert (pinned.second_copies, pinned.threads) == (0, {"MainThread"})
    # There are two columns, and an epoch's short last batch has blocks of its own.
    assert len(pinned.blocks) <= 2 * (prefetch + 4)
    del batch
    loader.close()
    assert sum(block.storage() is not None for block in pinned.blocks) <= 2


def test_a_dropped_batch_stays_intact_until_its_copy_has_finished(pinned, table):
    batches = iter(hr.Loader(table.select("id"), batch_size=2, prefetch=1, pin_memory=True))
    memory = pinned.memory_of(next(batches)["id"])
    pinned.copying.add(memory.ctypes.data)
    held = next(batches)["id"][1:]
    assert sum(1 for _ in batches) > 10
    assert (memory.view(np.int64).tolist(), held.tolist()) == ([0, 1], [3])


def test_images_keep_their_memory_format(pinned, photos):
    dataset = photos.decode_image("image", hr.image.Resize((6, 4)))
    options = {"batch_size": 5, "channels_last": True, "output": "torch"}
    expected = next(iter(hr.Loader(dataset, **options)))["image"]
    found = next(iter(hr.Loader(dataset, pin_memory=True, **options)))["image"]
    pinned.memory_of(found)
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_stride=True)


def test_lists_are_pinned_by_a_copy(pinned, cuda):
    rows = [[1], [2, 3], [4, 5, 6], [7]]
    dataset = hr.from_arrow(pa.table({"tokens": rows}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "to", torch._C.TensorBase.to)
        batches = [it["tokens"] for it in hr.Loader(dataset, batch_size=2, pin_memory=True)]
    assert [row.tolist() for batch in batches for row in batch.to_list()] == rows
    assert all(len(pinned.memory_of(part)) for batch in batches for part in batch)
    assert cuda.contexts <= {2}


def test_an_allocators_error_moves_no_cursor(pinned, table):
    batches = iter(hr.Loader(table.select("id"), batch_size=2, prefetch=2, pin_memory=True))
    next(batches)
    pinned.refuses = True
    with pytest.raises(torch.OutOfMemoryError):
        next(batches)
    pinned.refuses = False
    assert [next(batches)["id"].tolist() for _ in range(4)] == [[2, 3], [4, 5], [6, 7], [8, 9]]


def test_the_budget_counts_the_allocators_rounding(pinned):
    """A batch is a little over 1 MiB, which the allocator rounds up to 2."""
    dataset = hr.from_numpy({"x": np.ones((2050, 1024), np.uint8)})

    def first_batch(memory):
        loader = hr.Loader(dataset, batch_size=1025, threads=1, memory=memory, pin_memory=True)
        pinned.memory_of(next(iter(loader))["x"])
        return loader.stats()["prefetch"], pinned.second_copies

    assert first_batch("50MiB") == (4, 0)
    assert first_batch("5MiB") == (1, 1)


@pytest.mark.parametrize(("device", "gpu"), [("cuda", 2), ("cuda:1", 1)])
def test_batches_reach_their_gpu_with_no_wait_and_no_other_context(
    pinned, cuda, table, device, gpu
):
    batches = iter(hr.Loader(table.select("id"), batch_size=2, device=device))
    for taken in range(1, 4):
        assert next(batches)["id"] is cuda.recorded[-1]
        wait_until(lambda taken=taken: len(cuda.copies) == taken + 1)
    assert cuda.copies == ["MainThread", "hr-copy", "hr-copy", "hr-copy"]
    assert (cuda.contexts, len(cuda.awaited), pinned.second_copies) == ({gpu}, 3, 0)
