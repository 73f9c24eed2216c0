"""Relates the paths in a saved state to anchors, and to their names in a distributed checkpoint.

Those names are the ones of `torch.distributed.checkpoint.state_dict`. An optimiser's state is under
its parameters' names, and a compiled model has the keys of the plain one.
"""

from collections.abc import Mapping
from typing import Any

from headrace.train._sharding.layouts import Layouts
from headrace.train._torch.state_buffers import StatePath
from headrace.train._torch.state_parts import OptimizerPart, Part

_COMPILED = "_orig_mod."


class Names:
    def __init__(
        self, states: Mapping[str, Any], parts: Mapping[str, Part], layouts: Layouts
    ) -> None:
        self._anchors: dict[str | int, dict[str, str]] = {}
        """For each optimiser, its parameters' anchors by their indices in its state."""
        self._names: dict[str | int, dict[str, str]] = {}
        for name, part in parts.items():
            if not isinstance(part, OptimizerPart):
                continue
            keys = map(layouts.key_of, part.parameters_in(states[name]))
            anchors = {str(index): key for index, key in enumerate(keys) if key is not None}
            short = {index: key.partition(".")[2] for index, key in anchors.items()}
            self._anchors[name] = anchors
            # Two models may have parameters of one name.
            self._names[name] = short if len({*short.values()} - {""}) == len(short) else anchors

    def anchor_of(self, path: StatePath) -> str | None:
        if path[0] in self._anchors and path[1] == "state":
            return self._anchors[path[0]].get(str(path[2]))
        return ".".join(map(str, path))

    def listed_path(self, path: StatePath) -> StatePath:
        if path[0] in self._names and path[1] == "state" and len(path) > 2:
            path = (*path[:2], self._names[path[0]].get(str(path[2]), path[2]), *path[3:])
        return tuple(it.replace(_COMPILED, "") if isinstance(it, str) else it for it in path)

    def listed_value(self, path: StatePath, value: Any) -> Any:
        if path[0] in self._names and path[1] == "param_groups" and path[-1] == "params":
            return [self.listed_path((path[0], "state", str(index)))[2] for index in value]
        return value
