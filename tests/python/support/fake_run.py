"""Runs a training function in this process, on a real context whose engine is a stand-in."""

import itertools
from unittest import mock

import torch

from headrace.batch import Batch
from headrace.train._managed_loader import ManagedLoader
from headrace.train.context import Context


class Engine:
    ranks_per_slice = 1

    def __init__(self, rank=0, world_size=1, store=None, resumed=False):
        self.rank, self.world_size, self.resumed = rank, world_size, resumed
        self.store = {} if store is None else store
        self.checkpoint, self.steps, self.rows, self.epoch = None, 0, 0, -1
        self.warnings, self.hints, self.optimizers = [], set(), []

    def __getattr__(self, name):
        if name.startswith(("redo_", "recover_")):
            return lambda: self.hints.add(name)
        return lambda *_arguments: None

    def warn(self, text):
        self.warnings.append(text)

    def next_epoch(self, count):
        self.epoch += 1
        return self.epoch if self.epoch < count else None

    def commit(self):
        self.steps += 1
        for optimizer in self.optimizers:
            optimizer.zero_grad()

    def gather(self, value):
        return [value]

    def set(self, key, value):
        self.store[key] = value

    def get(self, key, _wait):
        return self.store.get(key)


class Attachment:
    sharded = False

    def __init__(self, engine, objects, *_):
        self.objects, self.engine = objects, engine
        engine.optimizers = [it for it in objects.values() if isinstance(it, torch.optim.Optimizer)]

    def reduces_in_backward(self):
        return False

    def accumulates(self):
        return False

    def restore(self):
        pass

    def update(self):
        for optimizer in self.engine.optimizers:
            optimizer.step()


class Loader(ManagedLoader):
    _had_no_rows = False

    def __init__(self, engine):
        self._context, self._sites = engine, set()

    def __iter__(self):
        for step in range(6):
            batch = Batch(x=torch.randn(4, 2), y=torch.randn(4, 1))
            batch.step = step
            yield batch

    def __len__(self):
        return 6

    def _until(self, steps):
        batches = itertools.chain.from_iterable(itertools.repeat(self))
        return itertools.takewhile(lambda _: self._context.steps < steps, batches)


def run(function, data=None, **options):
    """Returns the engine, with its warnings and hints."""
    engine = Engine(**options)
    data = data or {"train": Loader(engine), "test": Loader(engine)}
    torch.manual_seed(0)
    with mock.patch("headrace.train._torch.attachment.Attachment", Attachment):
        Context(engine, {}, data, torch.device("cpu"), None)._watch.run(function)
    return engine
