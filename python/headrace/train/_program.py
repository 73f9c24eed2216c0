"""What a worker is given: the user's function and data, and the environment to run them in."""

import os
import pickle
import sys
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from headrace import _native, _pickling
from headrace._environment import WorkerEnvironment
from headrace.dataset import Dataset
from headrace.errors import ArgumentError, NotFoundError
from headrace.loader import Loader
from headrace.train import _config, _metrics

Data = Mapping[str, Any] | Loader | None


@dataclass(frozen=True)
class Program:
    function: Callable[[Any], Any]
    data: Data | Callable[[Any], Data]
    config: Any
    trial: int | None
    flat_config: _metrics.Native
    """The config as the caller described it, before any function could change it."""

    @staticmethod
    def unpack(packed: bytes) -> "Program":
        """Also gives this process the driver's environment."""
        environment, run, *parts, trial, flat_config = pickle.loads(packed)
        environment = pickle.loads(environment)
        environment.apply()
        # These datasets are the same in all workers and trials, and so share warm processes.
        _native.set_map_scope(run)
        try:
            function, data, config = map(pickle.loads, parts)
        except NotFoundError as error:
            if not isinstance(environment, WorkerEnvironment):
                raise
            raise ArgumentError(
                f"{error} on one of the nodes. Put the data on S3, or in a folder that every node "
                "has mounted at the same path"
            ) from None
        finally:
            _native.set_map_scope("")
        return Program(function, data, config, trial, flat_config)


@dataclass(frozen=True)
class _LocalEnvironment:
    """Workers on the driver's machine take its whole environment."""

    environment: dict[str, str]
    folder: str
    path: list[str]
    arguments: list[str]
    kept: tuple[str, ...]
    """The variables that the driver sets for each worker, which keep the worker's value."""

    @staticmethod
    def capture(kept: tuple[str, ...]) -> "_LocalEnvironment":
        return _LocalEnvironment(dict(os.environ), os.getcwd(), sys.path, sys.argv, kept)

    def apply(self) -> None:
        wanted = self.environment | {name: os.environ[name] for name in self.kept}
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted.items() - os.environ.items())
        os.chdir(self.folder)
        sys.path[:], sys.argv[:] = self.path, self.arguments


class Packer:
    """Functions of the main script or a notebook travel by value, and others by name.

    With `orders_gpus`, the driver gives each worker its own CUDA_VISIBLE_DEVICES.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        data: Data | Callable[[Any], Data],
        on_cluster: bool,
        orders_gpus: bool = False,
    ) -> None:
        check_parts(function, data)
        self._leases: list[object] | None = None if on_cluster else []
        kept = ("CUDA_VISIBLE_DEVICES",) if orders_gpus else ()
        environment = WorkerEnvironment.capture() if on_cluster else _LocalEnvironment.capture(kept)
        self._parts = (
            pickle.dumps(environment),
            uuid.uuid4().hex,
            self._dump("the function, or something that it refers to,", function),
            self._dump("data", data),
        )

    def pack(self, config: Any, trial: int | None = None) -> bytes:
        pickled = self._dump("config", config)
        return pickle.dumps((*self._parts, pickled, trial, _config.flatten(config)))

    def close(self) -> None:
        """Lets go of the files of memory-mapped arrays, once no further worker will start."""
        if self._leases is not None:
            self._leases.clear()

    def _dump(self, name: str, value: Any) -> bytes:
        try:
            return _pickling.dumps(value, self._leases)
        except Exception as error:
            raise ArgumentError(
                f"{name} cannot be sent to the workers ({error}). Make such an object inside the "
                "function instead"
            ) from error


def check_parts(function: Any, data: Any) -> None:
    if not callable(function):
        raise ArgumentError(f"the first argument must be a function, not {function!r}")
    if not callable(data):
        named_data(data)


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
