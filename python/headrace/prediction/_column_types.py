"""Decides, before any row is written, which of their files' types a dataset's columns keep."""

import collections
import json
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from headrace import _native, _rows
from headrace.batch import Batch
from headrace.dataset import Dataset
from headrace.loader import Loader
from headrace.prediction import _arrow_types as types
from headrace.prediction._arrow_types import Declared
from headrace.prediction._columns import to_array

NULLS = "\0nulls"

_BATCH_BYTES = 8 << 20
_MAX_BATCH_ROWS = 65536
_DECIMAL = "precision", "scale"
_RESTORED = frozenset({"zone", "time_of_day", "scale", "map"})


@dataclass
class ColumnType:
    declared: Declared

    changes: list[str] = field(default_factory=list)
    """Warnings of values that are not written as their files have them."""

    omissions: list[str] = field(default_factory=list)
    """Warnings of what the files say beyond the values, and a copy does not."""

    @property
    def differs_in_batches(self) -> bool:
        return any(_RESTORED & part.keys() for part in types.parts_of(self.declared))

    def array_of(self, values: Any, nulls: Any = ()) -> pa.Array:
        """Gives the types of a batch. `nulls` has, for each row, the int64 places of its nulls."""
        tree = types.is_tree(self.declared)
        array = types.from_plain_values(values, self.declared) if tree else to_array(values)
        if not any(nulls):
            return array
        if not pa.types.is_nested(array.type):
            missing = np.fromiter(map(bool, nulls), bool, len(nulls))
            return array.take(pa.array(np.arange(len(nulls)), mask=missing))
        places = [
            (row, int(place))
            for row, cell in enumerate(nulls)
            for place in np.frombuffer(cell, np.int64)
        ]
        return pa.array(types.plain(_rows.with_nulls(values, places)), array.type)

    def restored(self, array: pa.Array) -> pa.Array:
        return types.restored(array, self.declared) if self.differs_in_batches else array


def batch_rows(dataset: Dataset) -> int:
    """How many rows to read at once, where no user's function sets that."""
    return min(_BATCH_BYTES // (dataset._plan.row_bytes() + 1) + 1, _MAX_BATCH_ROWS)


def column_types(dataset: Dataset) -> dict[str, ColumnType]:
    """Reads the columns whose values alone show whether they are exact, such as wide decimals."""
    columns = {}
    doubtful = {}
    declarations = {}
    for native in _native.declared_columns(dataset._plan):
        name = native.name
        given = declarations[name] = list(map(json.loads, native.types))
        column = columns[name] = _agreed(name, given)
        if native.mapped:
            _keep_only_zone(name, column)
        elif any(_may_misfit(part, native.filled) for part in types.parts_of(column.declared)):
            doubtful[name] = column
        if any("ordered" in part for part in types.parts_of(column.declared)):
            column.omissions.append(
                f"column '{name}' has ordered categories, and is written as their values without "
                f"the order. To write their ranks, call lookup({name!r}, [lowest, ..., highest])"
            )
    for batch in _batches(dataset, list(doubtful)) if doubtful else ():
        for name, column in doubtful.items():
            array = column.array_of(batch[name], batch.get(name + NULLS, ()))
            for part in list(types.misfits(array, column.declared)):
                column.changes.append(_misfit(name, part))
                for key in (*_DECIMAL, "time_of_day"):
                    part.pop(key, None)
    _note_structs(columns)
    _note_pandas_metadata(columns, declarations)
    return columns


def _agreed(name: str, given: list[Declared]) -> ColumnType:
    """Returns the type that holds the values of all files."""
    if len(given) <= 1:
        return ColumnType(given[0] if given else {})
    if any(map(types.is_tree, given)):
        differs = any(ColumnType(it).differs_in_batches for it in given)
        return ColumnType({}, [_plain_values(name, "differs in type between files")] * differs)
    column = ColumnType({})
    for key in ("struct", "siblings", "ordered"):
        column.declared |= next(({key: it[key]} for it in given if key in it), {})
    if all("time_of_day" in it for it in given):
        column.declared["time_of_day"] = True
    zones = {it.get("zone") for it in given}
    if None not in zones:
        column.declared["zone"] = zones.pop() if len(zones) == 1 else "UTC"
    elif len(zones) > 1:
        column.changes.append(
            f"column '{name}' has times with a zone and times without one. All are written "
            "without, the former in UTC. To keep the zone, write the two sorts to separate folders"
        )
    decimals = [it for it in given if "scale" in it]
    if len(decimals) == len(given):
        scale = max(it["scale"] for it in given)
        whole = max(it["precision"] - it["scale"] for it in given)
        column.declared |= {"precision": min(whole + scale, 76), "scale": scale}
    else:
        column.changes += [_may_round(name) for it in decimals if _may_misfit(it)][:1]
    return column


def _keep_only_zone(name: str, column: ColumnType) -> None:
    """A mapped function may have given the column any values, and any nested type."""
    if types.is_tree(column.declared):
        if column.differs_in_batches:
            column.changes.append(_plain_values(name, "has been through map()"))
    elif _may_misfit(column.declared):
        column.changes.append(_may_round(name))
    column.declared = {key: it for key, it in column.declared.items() if key in ("zone", "ordered")}


def _may_misfit(declared: Declared, filled: bool = False) -> bool:
    if filled:
        return "scale" in declared or "time_of_day" in declared
    return bool(declared.get("scale")) and declared["precision"] > types.EXACT_DIGITS


def _batches(dataset: Dataset, names: list[str]) -> Iterator[Batch]:
    """Bad rows are left for the pass that writes to report."""
    rows = Dataset(_native.with_null_columns(dataset.select(names)._plan, NULLS))
    options: dict[str, Any] = {"on_error": "skip", "max_errors": len(rows) + 1, "output": "numpy"}
    options |= {"batch_size": batch_rows(rows), "rank": 0, "world_size": 1, "epochs": 1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Loader(rows, **options) as loader:
            yield from (batch for batch in loader if batch.rows > 0)


def _note_structs(columns: dict[str, ColumnType]) -> None:
    """Whoever has selected or renamed fields means them to be columns."""
    fields = collections.defaultdict(list)
    for name, column in columns.items():
        if (struct := column.declared.get("struct")) and name.startswith(struct + "."):
            fields[struct].append(name)
    for struct, names in fields.items():
        if len(names) >= columns[names[0]].declared["siblings"]:
            columns[names[0]].omissions.append(
                f"the struct '{struct}' is written as a column for each field, such as "
                f"'{names[0]}', so a null struct looks like one of nulls. To keep it whole, read "
                "with nested=True; if you want the columns, rename() them"
            )


def _note_pandas_metadata(
    columns: dict[str, ColumnType], declarations: dict[str, list[Declared]]
) -> None:
    """Each of a table's columns names its index, and only one of them tells of it."""
    indexes: dict[str, ColumnType] = {}
    for name, given in declarations.items():
        indexes |= {it["range_index"]: columns[name] for it in given if "range_index" in it}
        if any("period" in it for it in given):
            columns[name].changes.append(_bare_periods(name))
    for name in sorted(indexes.keys() - columns.keys()):
        indexes[name].omissions.append(_lost_index(name))


def _misfit(name: str, declared: Declared) -> str:
    if "time_of_day" in declared:
        return (
            f"column '{name}' is written as durations, as it has values that are no times of day. "
            "Give fill_null() or pad() a value within a day"
        )
    return (
        f"column '{name}' is decimal({declared['precision']}, {declared['scale']}), but is written "
        f"as {'float64' if declared['scale'] else 'int64'}, as some values have more digits than "
        f"that type or than the {types.EXACT_DIGITS} that float64 keeps. {_for_all_digits(name)}"
    )


def _bare_periods(name: str) -> str:
    return (
        f"column '{name}' has pandas' periods, and is written as the integers that count them. To "
        "write times, save it from pandas after to_timestamp(); to accept the integers, call "
        f"cast({name!r}, 'int64')"
    )


def _lost_index(name: str) -> str:
    return (
        f"the index '{name}' is not written, as pandas has stored it as a range, and in no column. "
        "To keep it, save the DataFrame after reset_index()"
    )


def _may_round(name: str) -> str:
    return (
        f"column '{name}' has decimals, and is written as float64, which rounds beyond "
        f"{types.EXACT_DIGITS} digits. {_for_all_digits(name)}"
    )


def _for_all_digits(name: str) -> str:
    return (
        "To keep all digits, cast it to strings with pyarrow before Headrace reads it; to accept "
        f"the rounding, call cast({name!r}, 'float64')"
    )


def _plain_values(name: str, reason: str) -> str:
    return (
        f"column '{name}' {reason}, so the maps within it are written as structs, decimals as "
        "floats, and times without a zone, in UTC. To keep them, write that column by itself, "
        "with select() and straight from files of one type"
    )
