"""What the places of a program may hold, and which suspects have influenced those values."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from types import MethodType
from typing import Any, NamedTuple

import torch

from headrace.train._hazards import user_code
from headrace.train._hazards.fingerprints import SCALARS, sample
from headrace.train._hazards.inventory import Entry, Place, is_record
from headrace.train._hazards.user_code import MISSING, is_a

Labels = frozenset[Any]
"""Entries of the inventory, and the two marks below."""

TRAINED = "depends on attached state"
CLOCK = "depends on the time"


class Value(NamedTuple):
    objects: frozenset[int] = frozenset([id(MISSING)])
    """The ids of the live objects that it may be. `MISSING` stands for any other."""
    within: frozenset[int] = frozenset()
    """The ids of the objects that it may be a part or a view of."""
    labels: Labels = frozenset()

    def join(self, other: "Value") -> "Value":
        return Value(
            self.objects | other.objects, self.within | other.within, self.labels | other.labels
        )

    def marked(self, labels: Labels) -> "Value":
        return Value(self.objects, self.within, self.labels | labels)


class Fields(NamedTuple):
    """A tuple that the program builds, or with `zipped`, an iterator over such tuples."""

    values: tuple[Value, ...]
    zipped: bool = False


State = dict[Place, Value]


def either(values: Iterable[Value]) -> Value:
    result = None
    for value in values:
        result = value if result is None else result.join(value)
    return result or Value()


class Memory:
    """A place that `state` lacks still holds its live value. Nothing here changes a live object."""

    def __init__(self, entries: Collection[Entry], attached: Collection[int]) -> None:
        self.state: State = {}
        self.attached = set(attached)
        self._objects: dict[int, Any] = {id(MISSING): MISSING}
        self._interned: dict[Any, Any] = {}
        self._live: State = {}
        self._entries = {entry.place: entry for entry in entries}
        self._held: defaultdict[Any, set[Place]] = defaultdict(set)
        """By owner: the places that lead to a suspect, or that the program has written."""

    def suspect(self, entry: Entry, in_place: bool) -> None:
        for ancestor in entry.lineage():
            self._held[ancestor.place[0]].add(ancestor.place)
        place = (id(entry.value), None) if in_place else entry.place
        self.write(place, self.read(place).marked(frozenset([entry])))

    def of(self, live: Any) -> Value:
        self._objects[id(live)] = live
        return Value(frozenset([id(live)]))

    def interned(self, made: Any) -> Value:
        """For an object that the analysis makes again and again, and must recognise."""
        return self.of(self._interned.setdefault(made, made))

    def objects(self, ids: Iterable[int]) -> list[Any]:
        return [self._objects[it] for it in ids if it != id(MISSING)]

    def constant(self, value: Value) -> Any:
        """The one object that the value is, whatever the suspects hold, or `MISSING`."""
        if len(value.objects) != 1 or value.labels:
            return MISSING
        return self._objects[next(iter(value.objects))]

    def read(self, place: Place, live: Any = MISSING) -> Value:
        if place not in self._live:
            entry = self._entries.get(place)
            self._live[place] = self.of(entry.value if entry else live)
        return self.state.get(place) or self._live[place]

    def write(self, place: Place, value: Value, live: Any = MISSING) -> None:
        self.read(place, live)
        self._held[place[0]].add(place)
        self.state[place] = value

    def merged(self, first: State, second: State) -> State:
        result = dict(first)
        for place in first.keys() | second.keys():
            one, other = first.get(place), second.get(place)
            if one is not other:
                result[place] = (one or self._live[place]).join(other or self._live[place])
        return result

    def is_listed(self, place: Place) -> bool:
        return place in self._entries

    def places_in(self, owner: Any) -> list[Place]:
        return [
            (id(owner), None),
            *(it for it in self._held.get(id(owner), ()) if it[1] is not None),
        ]

    def labels(self, *values: Value) -> Labels:
        """Those of the values and of all that they hold."""
        found: set[Any] = set()
        seen: set[int] = set()
        work = list(values)
        for value in work:
            found |= value.labels
            for owner in self.objects((value.objects | value.within) - seen):
                seen.add(id(owner))
                if id(owner) in self.attached:
                    found.add(TRAINED)
                if type(owner) is Fields:
                    work += owner.values
                elif id(owner) in self.attached or is_a(owner, torch.nn.Module):
                    # Such an object's unsaved attributes count only where they are read by name.
                    work.append(self.read((id(owner), None)))
                elif not is_a(owner, SCALARS):
                    work += map(self.read, self.places_in(owner))
        return frozenset(found)

    def attribute(self, owner: Any, name: str) -> Value:
        live = user_code.attribute(owner, name)
        if is_a(live, MethodType):
            return self.interned(live)
        if is_a(owner, torch.nn.Module) and name == "training":
            return self.of(True)
        return self._part(owner, name, MISSING if is_a(live, property) else live)

    def item(self, owner: Any, key: Any) -> Value:
        """With the key `MISSING`, any item."""
        if type(owner) is Fields:
            if owner.zipped:
                return self.interned(Fields(tuple(map(self.element, owner.values))))
            known = is_a(key, int) and key in range(len(owner.values))
            return owner.values[key] if known else either(owner.values)
        if is_a(owner, dict) and is_a(key, str) and (key in owner or is_record(owner)):
            return self._part(owner, key, dict.get(owner, key, MISSING))
        if not is_a(owner, dict | list | tuple) or id(owner) in self.attached:
            return Value(within=self.of(owner).objects)
        items = (
            dict(owner)
            if is_record(owner)
            else {}
            if is_a(owner, dict)
            else dict(enumerate(sample(owner)))
        )
        parts = [self._part(owner, k, v) for k, v in items.items() if not is_a(v, SCALARS)]
        if parts and len(parts) == len(owner):
            return either(parts).marked(self.read((id(owner), None)).labels)
        return Value(within=self.of(owner).objects)

    def element(self, value: Value, key: Any = MISSING) -> Value:
        items = [self.item(owner, key) for owner in self.objects(value.objects)]
        unknown = [Value(within=value.within)] if id(MISSING) in value.objects else []
        return either(items + unknown).marked(value.labels)

    def _part(self, owner: Any, key: Any, live: Any) -> Value:
        place = id(owner), key
        if place in self._entries or place in self.state:
            return self.read(place, live).marked(
                self.read((id(owner), None)).labels if is_a(owner, dict) else frozenset()
            )
        whole = self.read((id(owner), None)).labels
        if id(owner) in self.attached and not is_a(live, SCALARS) and not callable(live):
            return self._attached_part(owner, live)
        if live is MISSING or (is_a(live, SCALARS) and id(owner) in self.attached):
            return Value(within=self.of(owner).objects)
        if whole and not callable(live):
            return Value(within=self.of(owner).objects)
        if is_a(live, torch.nn.Module) and is_a(owner, torch.nn.Module):
            if id(owner) in self.attached:
                self.attached.add(id(live))
            return self.of(live)._replace(within=self.of(owner).objects)
        return self.read(place, live)

    def _attached_part(self, owner: Any, live: Any) -> Value:
        if live is MISSING:
            return Value(within=self.of(owner).objects)
        self.attached.add(id(live))
        return self.of(live)
