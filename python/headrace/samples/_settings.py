"""Carries what a program has set outside its dataset, which a DataLoader's forks would inherit."""

import contextlib
import importlib
import io
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from headrace.mapping import _generators
from headrace.mapping._libraries import own_modules_for

_MAX_BYTES = 2**20

Place = tuple[str, str, str]
"""A module, one of its classes or "", and a variable of that."""


@dataclass(frozen=True)
class Settings:
    default_dtype: torch.dtype
    variables: list[tuple[bytes, list[Place]]]
    """The pickle of each value, and all places that hold that object."""

    def apply(self) -> None:
        """A variable to which the import gives the same value keeps its object."""
        for pickled, places in self.variables:
            with contextlib.suppress(Exception):  # Its class may be one of the main script's.
                held = [(_owner(module, kind), name) for module, kind, name in places]
                if any(not _holds(owner, name, pickled) for owner, name in held):
                    value = pickle.loads(pickled)
                    for owner, name in held:
                        setattr(owner, name, value)
        torch.set_default_dtype(self.default_dtype)


def capture(named: list[Any]) -> Settings:
    """Takes the variables of the user's modules that a pickle with these `named` parts needs."""
    found: dict[int, tuple[Any, list[Place]]] = {}
    for module in own_modules_for(named):
        for place, value in _variables(module):
            found.setdefault(id(value), (value, []))[1].append(place)
    pickles = ((_pickled(value), places) for value, places in found.values())
    return Settings(torch.get_default_dtype(), [(it, places) for it, places in pickles if it])


def _variables(module: str, kind: str = "") -> Iterator[tuple[Place, Any]]:
    owner = sys.modules[module]
    for name, value in list(vars(vars(owner)[kind] if kind else owner).items()):
        if name.startswith("__") or issubclass(type(value), ModuleType):
            continue
        yield (module, kind, name), value
        if not kind and issubclass(type(value), type) and value.__module__ == module:
            yield from _variables(module, name)


def _owner(module: str, kind: str) -> Any:
    imported = importlib.import_module(module)
    return getattr(imported, kind) if kind else imported


def _holds(owner: Any, name: str, pickled: bytes) -> bool:
    return name in vars(owner) and _pickled(vars(owner)[name]) == pickled


def _pickled(value: Any) -> bytes | None:
    """Returns None for what is no setting: handles, lambdas, generators, and large data."""
    file = _SmallFile()
    pickler = _SettingPickler(file)
    pickler.fast = True  # So it does not tell equal objects from the same object.
    try:
        pickler.dump(value)
    except Exception:
        return None
    return file.getvalue()


class _SmallFile(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + len(data) > _MAX_BYTES:
            raise pickle.PicklingError
        return super().write(data)


class _SettingPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if (
            _generators.is_generator_type(kind)
            or (hasattr(kind, "nbytes") and value.nbytes > _MAX_BYTES)
            or (issubclass(kind, torch.Tensor) and not value.is_cpu)
        ):
            raise pickle.PicklingError
        return NotImplemented
