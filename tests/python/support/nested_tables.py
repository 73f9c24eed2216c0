"""Tables of nested values, and what pyarrow says that their rows are."""

import datetime
import decimal
import random

import numpy as np
import pyarrow as pa

import headrace as hr

TURN = pa.struct({"role": pa.string(), "scores": pa.list_(pa.float32())})
TYPES = {
    "boxes": pa.list_(pa.list_(pa.float32())),
    "cubes": pa.large_list(pa.list_(pa.list_(pa.int16()))),
    "words": pa.list_(pa.list_(pa.string())),
    "blobs": pa.list_(pa.list_(pa.binary())),
    "tags": pa.map_(pa.string(), pa.list_(pa.uint64())),
    "turns": pa.list_(TURN),
    "deep": pa.struct({"id": pa.int32(), "by": pa.list_(pa.map_(pa.int8(), TURN))}),
}


def draw(kind, rng):
    if rng.random() < 0.1:
        return None
    if pa.types.is_struct(kind):
        return {field.name: draw(field.type, rng) for field in kind}
    count = rng.choice([0, 1, 2, 2, 2, 3])
    if pa.types.is_map(kind):
        keys = [f"k{i}" if kind.key_type == pa.string() else i for i in range(count)]
        return [(key, draw(kind.item_type, rng)) for key in keys]
    if pa.types.is_nested(kind):
        return [draw(kind.value_type, rng) for _ in range(count)]
    number = rng.randrange(1000)
    return {pa.string(): f"é{number}", pa.binary(): b"\xff%d" % number}.get(kind, number)


def nested_table(rows):
    rng = random.Random(rows)
    return pa.table(
        {
            name: pa.array([draw(kind, rng) for _ in range(rows)], kind)
            for name, kind in TYPES.items()
        }
    )


def plain(value):
    """Makes lists of arrays, so that values can be compared."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, list) or getattr(value, "ndim", 0) > 0:
        return [plain(item) for item in value]
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None)
    return value.item() if isinstance(value, np.generic) else value


def expected_rows(table):
    return plain(table.to_pylist(maps_as_pydicts="strict"))


def loaded_rows(dataset, batch_size=16, **options):
    """The rows of one pass, in the order of their ids."""
    rows = {}
    with hr.Loader(dataset, batch_size=batch_size, **options) as loader:
        for batch in loader:
            columns = {
                name: values.to_list() if isinstance(values, hr.Ragged) else values
                for name, values in batch.items()
            }
            for place, row in enumerate(batch.ids.tolist()):
                assert row not in rows
                rows[row] = {name: plain(values[place]) for name, values in columns.items()}
    return [rows[row] for row in sorted(rows)]
