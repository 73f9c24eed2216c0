"""Shows whether a dataset gives the same samples in another process as in the user's."""

import socket
import uuid
import warnings

from headrace.samples._codec import Codec
from headrace.samples._fetcher import Fetcher

_DIFFERS = (
    "{} gives another sample {} in the loader's processes than it gave in your program. Unless its "
    "files have changed, it depends on something that the program has set and that those processes "
    "lack, such as a library's setting or a large variable of a module. Keep that in an attribute "
    "of the dataset, set it in __getitem__, or pass hr.from_torch(dataset, processes=0)"
)


class CrossCheck:
    def __init__(self, samples: dict[int, bytes]) -> None:
        """Takes the pickles of samples by index, which was also their seed."""
        self._samples = samples
        self._name = f"\0headrace-check-{uuid.uuid4().hex}"

    def run_once(self, fetcher: Fetcher, codec: Codec) -> None:
        samples, self._samples = self._samples, {}
        if not samples or not self._comes_first():
            return
        for index, pickled in samples.items():
            (sample,), failures = fetcher.fetch([index], [index])
            # A sample that fails is reported when its turn comes.
            if not failures and _differs(codec, pickled, sample):
                title = type(fetcher.dataset).__name__
                warnings.warn(_DIFFERS.format(title, index), stacklevel=1)
                return

    def _comes_first(self) -> bool:
        """An abstract socket's name is a lock for the host that leaves no file behind. It is never
        listened on, and is held until the process ends."""
        with socket.socket(socket.AF_UNIX) as claim:
            try:
                claim.bind(self._name)
            except OSError:
                return False
            claim.detach()
        return True


def _differs(codec: Codec, pickled: bytes, sample: object) -> bool:
    try:
        return codec.differ_beyond_rounding(codec.loads(pickled), codec.loads(codec.dumps(sample)))
    except Exception:
        return False
