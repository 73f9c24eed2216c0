"""Gives values the Arrow types that their files declared, and that batches do not have.

A `Declared` is one of the JSON objects that src/formats/logical_type.h describes.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

Declared = dict[str, Any]

EXACT_DIGITS = 15
"""Decimals of up to so many digits are told apart by float64."""

_TEXTS = {"string": pa.string(), "bytes": pa.binary(), "null": pa.null()}


def is_tree(declared: Declared) -> bool:
    return not declared.keys().isdisjoint({"list", "map", "fields"})


def parts_of(declared: Declared) -> Iterator[Declared]:
    """Yields the type and all within it."""
    yield declared
    inner = [declared[key] for key in ("list", "map") if key in declared]
    for part in inner + [part for _, part in declared.get("fields", ())]:
        yield from parts_of(part)


def from_plain_values(rows: Any, declared: Declared) -> pa.Array:
    """Makes an array of a nested column, whose leaves have the types of a batch."""
    return pa.array(plain(rows), _type_in_batch(declared))


def plain(value: Any) -> Any:
    """Replaces NumPy's scalars, of which pyarrow refuses the dates."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | np.ndarray) else value


def _type_in_batch(declared: Declared) -> pa.DataType:
    if "fields" in declared:
        return pa.struct([(name, _type_in_batch(part)) for name, part in declared["fields"]])
    if not is_tree(declared):
        dtype = declared["dtype"]
        return _TEXTS[dtype] if dtype in _TEXTS else pa.from_numpy_dtype(np.dtype(dtype))
    item = _type_in_batch(declared.get("list") or declared["map"])
    # Any other map is read as a list of its entries.
    if "map" in declared and item.num_fields == 2 and not pa.types.is_nested(item[0].type):
        return pa.map_(item[0].type, item[1].type)
    return pa.list_(item)


def _with_leaves(
    kind: pa.DataType, declared: Declared, leaf: Callable[[pa.DataType, Declared], pa.DataType]
) -> pa.DataType:
    """Returns `kind` with what `leaf` makes of each type of single values within it."""
    if not pa.types.is_nested(kind):
        return leaf(kind, declared)
    if pa.types.is_struct(kind):
        fields = dict(declared.get("fields", ()))
        return pa.struct(
            [it.with_type(_with_leaves(it.type, fields.get(it.name, {}), leaf)) for it in kind]
        )
    inner = declared.get("list") or declared.get("map") or declared
    if pa.types.is_map(kind):
        (_, key), (_, item) = inner["fields"]
        return pa.map_(
            _with_leaves(kind.key_type, key, leaf), _with_leaves(kind.item_type, item, leaf)
        )
    size = kind.list_size if pa.types.is_fixed_size_list(kind) else -1
    return pa.list_(_with_leaves(kind.value_type, inner, leaf), size)


def restored(array: pa.Array, declared: Declared) -> pa.Array:
    """Takes an array in the types of a batch, which has no `misfits`."""
    first = array.type
    for step in range(3):

        def leaf(kind: pa.DataType, part: Declared, step: int = step) -> pa.DataType:
            return _casts(kind, part)[step]

        array = array.cast(_with_leaves(first, declared, leaf))
    return array


def _casts(kind: pa.DataType, declared: Declared) -> list[pa.DataType]:
    """Arrow has no direct cast to some types, so this gives three that end in the declared one."""
    if "zone" in declared and pa.types.is_timestamp(kind):
        return [pa.timestamp(kind.unit, declared["zone"])] * 3
    if "time_of_day" in declared and pa.types.is_duration(kind):
        if kind.unit in ("s", "ms"):
            return [pa.int64(), pa.int32(), pa.time32(kind.unit)]
        return [pa.int64(), pa.int64(), pa.time64(kind.unit)]
    if "scale" in declared and kind == (pa.float64() if declared["scale"] else pa.int64()):
        decimal = pa.decimal128 if declared["precision"] <= 38 else pa.decimal256
        last = decimal(declared["precision"], declared["scale"])
        return [last if declared["scale"] else pa.decimal128(38), last, last]
    return [kind] * 3


def misfits(array: pa.Array, declared: Declared) -> Iterator[Declared]:
    """Yields the parts of `declared` for which `restored` could not give the exact values."""
    kind = array.type
    if pa.types.is_struct(kind):
        for (_, part), values in zip(declared["fields"], array.flatten(), strict=True):
            yield from misfits(values, part)
    elif pa.types.is_nested(kind):
        items = array.values if pa.types.is_map(kind) else array.flatten()
        yield from misfits(items, declared.get("list") or declared.get("map") or declared)
    elif not _fit(array, declared):
        yield declared


def _fit(array: pa.Array, declared: Declared) -> bool:
    if "zone" in declared or _casts(array.type, declared)[-1] == array.type:
        return True
    values = array.drop_null().to_numpy()
    if "time_of_day" in declared:
        return bool(np.all((values >= np.timedelta64(0, "s")) & (values < np.timedelta64(1, "D"))))
    if not declared["scale"]:
        largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
        return bool(largest < 10 ** declared["precision"])
    power = 10.0 ** declared["scale"]
    with np.errstate(over="ignore"):
        units = np.rint(values * power)
    limit = 10 ** min(declared["precision"], EXACT_DIGITS)
    return bool(np.all((np.abs(units) < limit) & (units / power == values)))
