"""All unattached state that the user's frames can reach, at one moment."""

import argparse
import functools
import io
import re
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

from headrace.train._hazards import user_code
from headrace.train._hazards.call_stack import Frame
from headrace.train._hazards.fingerprints import CONTAINERS, SCALARS, fingerprint
from headrace.train._hazards.saved_state import unsaved_attributes
from headrace.train._hazards.shards import unsharded_class
from headrace.train._hazards.user_code import attributes_of, is_a, is_users, words_of

Place = tuple[Any, Any]
"""Where a value is held: its owner's id and a name or key. The key None means the contents."""

_MAX_ENTRIES = 4000
_MAX_KEYS = 32
_CACHE = re.compile(r"cache|memo(?!ry)", re.IGNORECASE)
_OUTPUT_PACKAGES = {
    *("aim", "clearml", "comet_ml", "csv", "logging", "loguru", "matplotlib", "mlflow", "neptune"),
    *("rich", "tensorboard", "tensorboardX", "tqdm", "trackio", "wandb", "warnings"),
}
_NO_STATE = (
    *("headrace.", "torch.utils.data", "torch.utils.tensorboard", "torch.profiler", "torch.cuda"),
    *("torch.distributed", "threading", "queue", "concurrent", "multiprocessing", "tokenizers"),
    "transformers.tokenization",
)
_RECORDS = (SimpleNamespace, argparse.Namespace)
_CODE = (type, FunctionType, MethodType, functools.partial, ModuleType)
_WHOLE = (torch.Tensor, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)


@dataclass(eq=False)
class Entry:
    path: str
    """As the user would write it."""
    place: Place
    value: Any
    parent: "Entry | None"
    frame: Frame
    is_set_anew: bool = False
    """Whether it is a variable that a running loop assigns before it reads it."""
    fingerprint: Any = None
    """None for an object whose parts have entries of their own."""

    @property
    def is_layer(self) -> bool:
        return self.parent is not None and is_a(self.parent.value, torch.nn.Module)

    def is_attached(self, attached: Collection[int]) -> bool:
        """Whether it is attached, or is held by something that is."""
        return any(id(entry.value) in attached for entry in self.lineage())

    def lineage(self) -> list["Entry"]:
        return [*(self.parent.lineage() if self.parent else ()), self]


def variable_place(frame: Frame, name: str) -> Place:
    code = frame.flow.code
    if name in code.co_cellvars or name in code.co_freevars:
        return cell_place(name, frame.variables)
    if name in code.co_varnames or name.startswith("."):
        return id(frame), name
    return id(frame.globals), name


def cell_place(name: str, variables: dict[str, Any]) -> Place:
    """A frame does not show its cells, so one is known by its name and its value."""
    return ("cell", id(variables.get(name))), name


def take_inventory(stack: list[Frame], attached: Collection[int]) -> dict[str, Entry]:
    """The entries, by names that stay the same from one moment to the next."""
    roots = [entry for frame in stack for entry in _variables_of(frame)]
    # An object is named by the first path to it, and a loop's variables only borrow their objects.
    lasting = [
        deque(it for it in roots if it.frame is frame and not it.is_set_anew) for frame in stack
    ]
    entries: dict[str, Entry] = {}
    seen: set[Any] = set()
    for work in (*lasting, deque(it for it in roots if it.is_set_anew)):
        _walk(work, entries, seen, attached)
    return entries


def _variables_of(frame: Frame) -> list[Entry]:
    named = (words_of(frame.flow.code) & frame.globals.keys()) - frame.variables.keys()
    variables = {**frame.variables, **{name: frame.globals[name] for name in sorted(named)}}
    anew = {n for it in frame.flow.loops if frame.index in it for n in frame.flow.set_anew(it)}
    return [
        Entry(name, variable_place(frame, name), value, None, frame, name in anew)
        for name, value in variables.items()
    ]


def _walk(
    work: deque[Entry], entries: dict[str, Entry], seen: set[Any], attached: Collection[int]
) -> None:
    while work and len(entries) < _MAX_ENTRIES:
        entry = work.popleft()
        value = entry.value
        if entry.place in seen or _CACHE.search(entry.path) or has_no_state(value):
            continue
        seen.add(entry.place)
        entries[f"{entry.frame.flow.code.co_name} {entry.path}"] = entry
        if is_a(value, SCALARS):
            entry.fingerprint = fingerprint(value)
        elif not _is_open(value) and id(value) not in attached:
            entry.fingerprint = fingerprint(value, attached)
        elif id(value) not in seen:
            seen.add(id(value))
            entry.fingerprint = _own_fingerprint(entry, attached)
            work += _parts_of(entry, id(value) in attached)
            if is_a(value, _CODE) or type(value) not in seen:
                seen.add(type(value))
                work += [Entry(*it, None, entry.frame) for it in _referred_to(value)]


def is_record(value: Any) -> bool:
    return is_a(value, dict) and len(value) <= _MAX_KEYS and all(type(it) is str for it in value)


def is_metric(value: Any) -> bool:
    """Whether this is a module that sums over batches, as those of torchmetrics do."""
    return (
        is_a(value, torch.nn.Module)
        and hasattr(type(value), "compute")
        and hasattr(type(value), "reset")
    )


def has_no_state(value: Any) -> bool:
    """Whether this is a logger, a progress bar, a file, a loader or the like."""
    kind: type = type(value)
    return _is_stateless(unsharded_class(kind))


@functools.lru_cache(maxsize=1024)
def _is_stateless(kind: type) -> bool:
    if issubclass(kind, torch.amp.GradScaler | dict | torch.Tensor):
        return False
    modules = [str(base.__module__) for base in kind.__mro__ if not is_users(base)]
    return issubclass(kind, io.IOBase) or any(
        module.partition(".")[0] in _OUTPUT_PACKAGES or module.startswith(_NO_STATE)
        for module in modules
    )


def _is_open(value: Any) -> bool:
    """Whether the parts get entries of their own."""
    if is_a(value, CONTAINERS):
        return is_record(value) or (is_a(value, list | tuple) and len(value) <= _MAX_KEYS)
    if is_a(value, _WHOLE):
        return False
    return is_a(value, (*_CODE, *_RECORDS, torch.nn.Module)) or is_users(type(value))


def _own_fingerprint(entry: Entry, attached: Collection[int]) -> Any:
    value = entry.value
    if is_metric(value) and not is_users(type(value)):
        return None if entry.is_attached(attached) and value.state_dict() else fingerprint(value)
    if is_a(value, torch.nn.Module) and not entry.is_layer and id(value) not in attached:
        return fingerprint(value, attached)
    if is_a(value, list | tuple) and id(value) not in attached:
        return [fingerprint(item) if is_a(item, SCALARS) else None for item in value]
    return None


def _parts_of(entry: Entry, attached: bool) -> Iterator[Entry]:
    value = entry.value
    parts: list[tuple[str, Any, Any]] = [
        (f".{name}", name, held) for name, held in _attributes(value, attached).items()
    ]
    if is_a(value, dict) and not attached:
        parts += [(f"[{key!r}]", key, held) for key, held in dict.items(value)]
    elif is_a(value, list | tuple) and not attached:
        parts += [(f"[{n}]", n, held) for n, held in enumerate(value) if not is_a(held, SCALARS)]
    elif is_a(value, torch.nn.Module) and not entry.is_layer:
        layers = [it for it in value.named_modules() if is_users(type(it[1])) or is_metric(it[1])]
        parts += [(f".{name}", name, layer) for name, layer in layers if name]
    for suffix, key, held in parts:
        yield Entry(entry.path + suffix, (id(value), key), held, entry, entry.frame)


def _attributes(owner: Any, attached: bool) -> dict[str, Any]:
    if is_a(owner, ModuleType):
        own = vars(owner) if user_code.is_users_module(vars(owner)) else {}
        return {k: v for k, v in own.items() if is_a(v, SCALARS + CONTAINERS) and k[:2] != "__"}
    if is_a(owner, _CODE) or not (is_users(type(owner)) or is_a(owner, _RECORDS)):
        return {}
    if attached or is_a(owner, torch.nn.Module):
        unsaved = unsaved_attributes(owner)
        keeps_floats = attached and is_a(owner, torch.nn.Module)
        return {k: it for k, it in unsaved.items() if not (keeps_floats and type(it) is float)}
    return attributes_of(owner)


def _referred_to(value: Any) -> Iterator[tuple[str, Place, Any]]:
    """The variables outside the stack that the user's function, or an object's methods, can use."""
    if is_a(value, MethodType):
        yield "self", (id(value), "__self__"), value.__self__
    elif is_a(value, functools.partial):
        for key, held in (*enumerate(value.args), *value.keywords.items(), ("func", value.func)):
            yield f"partial.{key}", (id(value), key), held
    functions = [value] if is_a(value, FunctionType) else methods_of(type(value))
    for function in filter(None, map(user_code.users_function, functions)):
        closure, names = user_code.closure_of(function[0]), function[0].__globals__
        yield from ((name, cell_place(name, closure), held) for name, held in closure.items())
        for name in sorted(words_of(function[0].__code__) & names.keys()):
            yield name, (id(names), name), names[name]


def methods_of(kind: type) -> list[FunctionType]:
    members = [it for base in kind.__mro__ if is_users(base) for it in vars(base).values()]
    return [member for member in members if isinstance(member, FunctionType)]
