"""Makes a worker's CPU tensors take the paths of a GPU's, and counts the waits for that device."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from headrace.train._torch import all_reduce, readback


def pretend():
    torch.Tensor.is_cpu = property(lambda _: False)


class Waits(TorchDispatchMode):
    """Operations queue up as on a device. Reading a value waits unless all the work before it is
    known to be done."""

    def __init__(self):
        super().__init__()
        self.count = 0
        self._queued = self._done = 0
        for name in ("tolist", "cpu"):
            self._before(torch.Tensor, name, lambda *_: self._wait(self._queued))
        self._before(all_reduce._ProcessGroupAllReducer, "wait", self._wait_for_all_reduces)
        self._before(readback._Transfer, "__init__", self._start_transfer)
        self._before(readback._Transfer, "wait", lambda transfer: self._wait(transfer.place))

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self._queued += 1
        result = operation(*args, **(kwargs or {}))
        if isinstance(result, int | float):
            self._wait(self._queued)
        return result

    def _wait(self, place):
        self.count += place > self._done
        self._done = max(self._done, place)

    def _start_transfer(self, transfer, _data):
        transfer.place = self._queued

    def _wait_for_all_reduces(self, reducer):
        if reducer._started:
            self._wait(self._queued)

    @staticmethod
    def _before(owner, name, note):
        plain = getattr(owner, name)

        def noted(*arguments):
            note(*arguments)
            return plain(*arguments)

        setattr(owner, name, noted)
