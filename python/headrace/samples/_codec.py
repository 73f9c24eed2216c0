"""Pickles a dataset once, and its samples often."""

import contextlib
import io
import pickle
from collections.abc import MutableMapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from headrace._pickling import _Pickler
from headrace.samples import _handles

Classes = MutableMapping[str, type]
"""Classes that cannot be imported, such as those of the main script, by a key that travels with
them. A sample names its class by that key. Pickling the class with each sample would be slow, and
loading that would overwrite the methods of the user's own."""

_PROTOCOL = 5
_ROUNDING = 1e-3
_INTEGERS_BY_SIZE = {1: torch.uint8, 2: torch.int16}


class _DatasetPickler(_Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes: dict[str, type] = {}

    def reducer_override(self, value: Any) -> Any:
        reduction = _handles.reopening(value) or super().reducer_override(value)
        by_value = isinstance(value, type) and reduction is not NotImplemented
        if by_value and not issubclass(value, Dataset):
            self.classes[_key_for(value)] = value
        return reduction


class Dump(NamedTuple):
    pickles: bytes
    """Two, for one unpickler: the dataset, and then `classes`."""

    classes: Classes
    named: list[Any]
    """The code and modules in it. A pickle that holds these too shows which libraries it needs."""


def dump_dataset(dataset: Any) -> Dump:
    file = io.BytesIO()
    pickler = _DatasetPickler(file)
    named: list[Any] = []
    pickler.note = named.append
    pickler.dump(dataset)
    classes = {key: it for key, it in pickler.classes.items() if it is not type(dataset)}
    pickler.dump(classes)
    return Dump(file.getvalue(), classes, named)


def _key_for(kind: type) -> str:
    return f"{kind.__qualname__} at {id(kind):x}"


def is_bare_tensor_type(kind: type) -> bool:
    """Whether such a tensor is only its numbers, its type and its `__dict__`."""
    return kind is torch.Tensor or (
        kind.__module__.startswith("torchvision.tv_tensors") and issubclass(kind, torch.Tensor)
    )


class Codec:
    def __init__(self, classes: Classes, learns: bool = False) -> None:
        """With `learns` it adds the classes that it meets, so its pickles are for this process."""
        self.classes = classes
        self._learns = learns
        self._keys = {id(kind): key for key, kind in classes.items()}

    def reduce_class(self, kind: type, by_value: Any) -> Any:
        """`by_value` gives cloudpickle's reduction, or NotImplemented if it can be imported."""
        if id(kind) not in self._keys:
            reduction = by_value(kind)
            if reduction is NotImplemented or not self._learns:
                return reduction
            self._keys[id(kind)] = _key_for(kind)
            self.classes[_key_for(kind)] = kind
        return _class_with_key, (self._keys[id(kind)],)

    def __reduce__(self) -> tuple[Any, ...]:
        return Codec, (self.classes,)

    def dumps(self, value: Any) -> bytes:
        file = io.BytesIO()
        _SamplePickler(file, self).dump(value)
        return file.getvalue()

    def loads(self, pickled: bytes) -> Any:
        return (
            _SampleUnpickler(pickled, self.classes).load()
            if self.classes
            else pickle.loads(pickled)
        )

    def differ(self, one: Any, other: Any) -> bool:
        """False also for values that cannot be compared."""
        with contextlib.suppress(Exception):
            return self._by_value(one) != self._by_value(other)
        return False

    def differ_beyond_rounding(self, one: Any, other: Any) -> bool:
        """Floats may depend on the machine and on the number of threads."""
        ours: list[Any] = []
        theirs: list[Any] = []
        with contextlib.suppress(Exception):
            return self._by_value(one, ours) != self._by_value(other, theirs) or not all(
                map(_are_close, ours, theirs)
            )
        return False

    def _by_value(self, value: Any, floats: list[Any] | None = None) -> bytes:
        """With `floats`, those go there instead."""
        file = io.BytesIO()
        pickler = _SamplePickler(file, self) if floats is None else _FormPickler(file, self, floats)
        pickler.fast = True  # So it does not tell equal objects from the same object.
        pickler.dump(value)
        return file.getvalue()


class _SamplePickler(_Pickler):
    """PyTorch's own pickle of a tensor is slow, and holds all of the storage that it is part of."""

    def __init__(self, file: io.BytesIO, codec: Codec) -> None:
        super().__init__(file, _PROTOCOL)
        self._codec = codec

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            return self._codec.reduce_class(value, super().reducer_override)
        if not isinstance(value, torch.Tensor):
            return super().reducer_override(value)
        if is_bare_tensor_type(type(value)) and (array := _numbers_of(value)) is not None:
            return _tensor, (array, str(value.dtype), type(value), vars(value))
        if self.fast:
            raise TypeError("the pickle of such a tensor holds its address")
        return NotImplemented


class _FormPickler(_SamplePickler):
    """Leaves out what may differ between processes: the values of floats, and the order of sets."""

    def __init__(self, file: io.BytesIO, codec: Codec, floats: list[Any]) -> None:
        self._floats = floats
        super().__init__(file, codec)

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, set | frozenset):
            return f"set of {len(value)}"
        if isinstance(value, float | np.inexact | np.ndarray):
            array = np.asarray(value)
            if array.dtype.kind in "fc":
                self._floats.append(array)
                return f"{array.dtype}{array.shape}"
        return None


def _are_close(one: Any, other: Any) -> bool:
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return bool(np.allclose(one, other, rtol=0, atol=_ROUNDING * scale, equal_nan=True))


class _SampleUnpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, classes: Classes) -> None:
        super().__init__(io.BytesIO(pickled))
        self._classes = classes

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._classes.__getitem__ if found is _class_with_key else found


def _class_with_key(key: str) -> type:
    """`_SampleUnpickler` takes its place."""
    raise pickle.UnpicklingError(f"the class {key} is not known here")


def _numbers_of(tensor: torch.Tensor) -> Any:
    plain = tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)
    if not plain.is_cpu or plain.layout != torch.strided or plain.is_quantized or plain.is_nested:
        return None
    if plain.is_floating_point() and plain.element_size() in _INTEGERS_BY_SIZE:
        plain = plain.detach().view(_INTEGERS_BY_SIZE[plain.element_size()])  # NumPy lacks most.
    return plain.numpy(force=True)


def _tensor(array: Any, dtype: str, kind: Any, attributes: dict[str, Any]) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    if array.itemsize in _INTEGERS_BY_SIZE:
        tensor = tensor.view(getattr(torch, dtype.removeprefix("torch.")))
    if kind is not torch.Tensor:
        tensor = tensor.as_subclass(kind)
    vars(tensor).update(attributes)
    return tensor
