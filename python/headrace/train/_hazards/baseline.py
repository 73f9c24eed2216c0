"""Remembers an inventory, in order to tell later what has changed."""

import weakref
from typing import Any

from headrace.train._hazards.fingerprints import SCALARS, fingerprint
from headrace.train._hazards.inventory import Entry
from headrace.train._hazards.loops import Loop
from headrace.train._hazards.user_code import is_a

Changes = dict[Entry, bool]
"""The entries that have changed, and whether each has changed in place."""


class Baseline:
    """It keeps none of the entries' objects alive."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self._seen = {key: (it.fingerprint, _identity(it.value)) for key, it in entries.items()}

    def changes(self, entries: dict[str, Entry], loop: Loop) -> Changes:
        same = {entry for key, entry in entries.items() if self._holds(key, entry.value)}
        anew = loop.frame.flow.set_anew(loop.body)
        changes = {}
        for key, entry in entries.items():
            root = entry.lineage()[0]
            if root.frame is loop.frame and root.path in anew and root not in same:
                continue
            if key in self._seen and self._seen[key][0] != entry.fingerprint:
                changes[entry] = entry in same
            elif key not in self._seen and entry.parent in same:
                changes[entry] = False
        return changes

    def _holds(self, key: str, value: Any) -> bool:
        if key not in self._seen or is_a(value, SCALARS):
            return False
        identity = self._seen[key][1]
        return bool(identity() is value if callable(identity) else identity == id(value))


def changes_from_constants(entries: dict[str, Entry], loop: Loop) -> Changes:
    """For a loop's first look: the variables that no longer hold the constant that they got."""
    statements = loop.frame.flow.statements[: loop.body.start]
    given = {statement.writes: statement.value for statement in statements}
    return {
        entry: False
        for entry in entries.values()
        if entry.frame is loop.frame and entry.path in given and not entry.is_set_anew
        if given[entry.path].kind == "const"
        if entry.fingerprint != fingerprint(given[entry.path].value)
    }


def _identity(value: Any) -> Any:
    return weakref.ref(value) if type(value).__weakrefoffset__ else id(value)
