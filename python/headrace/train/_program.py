"""What a worker is given: the user's function and data, and the surroundings to run them in."""

import os
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle

from headrace.dataset import Dataset
from headrace.errors import ArgumentError
from headrace.loader import Loader

Data = Mapping[str, Any] | Loader | None


@dataclass(frozen=True)
class Program:
    function: Callable[[Any], Any]
    config: Any
    data: Data | Callable[[Any], Data]

    def pack(self) -> bytes:
        """Functions of the main script or a notebook travel by value, others by name."""
        if not callable(self.function):
            raise ArgumentError(f"the first argument must be a function, not {self.function!r}")
        if not callable(self.data):
            named_data(self.data)
        try:
            content = cloudpickle.dumps(self)
        except Exception as error:
            raise ArgumentError(
                f"{self._culprit()} cannot be sent to the workers ({error}). Make such an object "
                "inside the function instead"
            ) from error
        return pickle.dumps((dict(os.environ), os.getcwd(), sys.path, sys.argv, content))

    @staticmethod
    def unpack(packed: bytes) -> "Program":
        """Also gives this process the driver's environment, folder and import path."""
        environment, folder, sys.path[:], sys.argv[:], content = pickle.loads(packed)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        os.chdir(folder)
        program: Program = pickle.loads(content)
        return program

    def _culprit(self) -> str:
        for name in ("config", "data"):
            try:
                cloudpickle.dumps(getattr(self, name))
            except Exception:
                return name
        return "the function, or something that it refers to,"


def named_data(data: Any) -> dict[str, Any]:
    if data is None:
        return {}
    if isinstance(data, Loader):
        return {"train": data}
    if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
        raise ArgumentError(
            "data must be a dict from names to loaders, or a function of the config that returns "
            f"one, not a {type(data).__qualname__}"
        )
    for name, value in data.items():
        if isinstance(value, Dataset):
            raise ArgumentError(f"data['{name}'] is a Dataset; pass a Loader of it")
    return dict(data)
