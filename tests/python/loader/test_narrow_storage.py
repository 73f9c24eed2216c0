"""Matrices of small whole numbers are stored narrow, which must never show in the values."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr

ROWS = 3000


def columns(top):
    random = np.random.default_rng(top)
    made = {f"small{i}": random.integers(0, 200, ROWS) for i in range(12)}
    made["edge"] = np.append(random.integers(0, top, ROWS - 1), top)
    made["unsigned"] = np.append(np.zeros(ROWS - 1, "uint32"), 2**32 - 1).astype("uint32")
    made["negative"] = random.integers(-5, 5, ROWS).astype("int8")
    made["real"] = random.normal(size=ROWS)
    return made


@pytest.mark.parametrize("top", [255, 256, 65535, 65536, 2**24 - 1, 2**24 + 1])
@pytest.mark.parametrize(
    "options", [{"shuffle": "window"}, {"shuffle": True, "buckets": 3}, {"shuffle": True}]
)
def test_values_equal_numpys_at_the_edge_of_every_width(tmp_path, top, options):
    made = columns(top)
    pq.write_table(pa.table(made), tmp_path / "a.parquet", row_group_size=700)
    expected = np.stack([values.astype("float32") for values in made.values()], axis=1)
    dataset = hr.read_parquet(tmp_path).stack("x", list(made), dtype="float32")
    for batch in hr.Loader(dataset, batch_size=1001, **options):
        np.testing.assert_array_equal(batch["x"], expected[batch.ids])


def test_a_matrix_among_the_columns_keeps_its_place(tmp_path):
    made = columns(255)
    pq.write_table(pa.table(made), tmp_path / "a.parquet")
    inner = ["real", "edge", "negative"]
    small = [name for name in made if name.startswith("small")]
    dataset = hr.read_parquet(tmp_path).stack("m", inner, dtype="float64")
    dataset = dataset.stack("x", [*small[:5], "m", *small[5:]], dtype="float32")
    expected = np.stack([made[name] for name in small[:5] + inner + small[5:]], axis=1)
    for batch in hr.Loader(dataset, batch_size=1001, shuffle=True):
        np.testing.assert_array_equal(batch["x"], expected[batch.ids].astype("float32"))


def test_statistics_make_the_store_smaller(tmp_path):
    made = {f"c{i}": np.arange(100_000) % 200 for i in range(16)}
    sizes = []
    for statistics in (True, False):
        path = tmp_path / f"{statistics}.parquet"
        pq.write_table(pa.table(made), path, write_statistics=statistics)
        dataset = hr.read_parquet(path).stack("x", list(made), dtype="float32")
        loader = hr.Loader(dataset, batch_size=1, shuffle=True, prefetch=0)
        next(iter(loader))
        sizes.append(loader.stats()["memory_bytes"])
    assert sizes == pytest.approx([1_600_000, 6_400_000], abs=1000)


def test_false_statistics_are_an_error_and_not_a_wrong_value(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({name: [1, 2, 70_000] for name in "abcd"}), path)
    data = path.read_bytes()
    footer = len(data) - 8 - struct.unpack("<I", data[-8:-4])[0]
    lie = data[footer:].replace(struct.pack("<q", 70_000), struct.pack("<q", 7))
    path.write_bytes(data[:footer] + lie)
    dataset = hr.read_parquet(path).stack("x", list("abcd"), dtype="float32")
    with pytest.raises(hr.DataError, match="row 2 of .*a.parquet.*statistics"):
        list(hr.Loader(dataset, batch_size=3))
