"""Rebuilds a config from the values by path that a run's folder records."""

import re
from typing import Any

from headrace.train import _metrics

_OWN = None
"""The key under which a node of the tree holds the value of its own path."""

_MAX_DEPTH = 100
"""The rest of a deeper path stays one key, since Python cannot print or copy very deep dicts."""

_EMPTY = {"[]": list, "{}": dict, "()": tuple}


def nested(recorded: _metrics.Native) -> Any:
    """Objects become dicts of their attributes, and tuples become lists."""
    values = _metrics.from_native(recorded)
    if values.keys() == {""}:
        return values[""]
    tree: dict[Any, Any] = {}
    for path, value in values.items():
        node = tree
        for key in path.split("/", _MAX_DEPTH):
            node = node.setdefault(key, {})
        node[_OWN] = value
    return _container(tree)


def _container(node: dict[Any, Any]) -> Any:
    items: dict[str, Any] = {}
    for key, child in node.items():
        if key is _OWN:
            continue
        if _OWN not in child or (len(child) > 1 and _names_a_class(child[_OWN])):
            items[key] = _container(child)
        else:
            # A value with paths below it, such as an option that holds domains, stands beside them.
            items |= _flat(key, child)
    positions = [str(position) for position in range(len(items))]
    return [items[it] for it in positions] if items and items.keys() == {*positions} else items


def _flat(path: str, node: dict[Any, Any]) -> dict[str, Any]:
    items: dict[str, Any] = {}
    for key, child in node.items():
        if key is not _OWN:
            items |= _flat(f"{path}/{key}", child)
        else:
            items[path] = _EMPTY[child]() if isinstance(child, str) and child in _EMPTY else child
    return items


def _names_a_class(value: Any) -> bool:
    return isinstance(value, str) and re.fullmatch(r"<\w+>", value) is not None
