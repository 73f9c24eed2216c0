"""Parquet files and in-memory tables of Hugging Face, Ray, DuckDB, Polars and pandas."""

import datetime
import io
import os
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from cells import cells, columns_of, pixels, types
from sample_files import photo

datasets = pytest.importorskip("datasets")
duckdb = pytest.importorskip("duckdb")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")
ray = pytest.importorskip("ray")
ray_tensors = pytest.importorskip("ray.data._internal.tensor_extensions.arrow")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(ray|pandas)")

COLUMNS = {
    "id": [0, 1, 2, 3],
    "score": [0.5, -1.25, 1e300, 0.0],
    "flag": [True, False, False, True],
    "text": ["", "é", "longer than the twelve bytes that a view holds", "a"],
    "blob": [b"\xff", b"", b"\0" * 40, b"b"],
    "tokens": [[1, 2], [], [3], [4, 5, 6]],
    "words": [["a", ""], [], ["b"], ["c"]],
    "day": [datetime.date(1969, 12, 31), *(datetime.date(2024, 2, day) for day in (1, 2, 29))],
    "moment": [datetime.datetime(2024, 1, 2, 3, 4, 5, micros) for micros in range(4)],
    "city": ["a/b", "New York", "Zürich", "a/b"],
    "year": [2023, 2024, 2024, 2024],
}
TENSORS = np.arange(4 * 2 * 300, dtype="float32").reshape(4, 2, 300)


def connect():
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def write_with_ray(batch, folder, **options):
    """Runs the code of a write task here, which needs no cluster."""
    from ray.data._internal.datasource.parquet_datasink import (
        WRITE_UUID_KWARG_NAME,
        ParquetDatasink,
    )
    from ray.data._internal.execution.interfaces import TaskContext

    block = ray.data.block.BlockAccessor.batch_to_block(batch)
    sink = ParquetDatasink(str(folder), **options)
    sink.on_write_start()
    sink.write([block], TaskContext(0, "Write", kwargs={WRITE_UUID_KWARG_NAME: "0"}))
    assert not ray.is_initialized()
    return block


def write_with_duckdb(table, path, keys=None, **options):
    with connect() as database:
        database.from_arrow(table).write_parquet(str(path), partition_by=keys, **options)


WRITERS = {
    "duckdb": write_with_duckdb,
    "pandas": lambda table, path, keys: table.to_pandas().to_parquet(path, partition_cols=keys),
    "polars": lambda table, path, keys: pl.from_arrow(table).write_parquet(path, partition_by=keys),
    "ray": lambda table, path, keys: write_with_ray(table, path, partition_cols=keys),
}
TABLES = {
    "datasets": datasets.Dataset,
    "duckdb": lambda table: connect().from_arrow(table),
    "pandas": pa.Table.to_pandas,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
}


def by_id(dataset):
    columns = cells(dataset)
    order = np.argsort(columns["id"])
    return {name: [values[row] for row in order] for name, values in columns.items()}


@pytest.fixture(params=["file", "memory"])
def opened(request, tmp_path):
    """Opens a table through the file that `write` makes of it, or as it is."""

    def open_table(table, write):
        if request.param == "memory":
            return hr.from_arrow(table)
        write(table, str(tmp_path / "table.parquet"))
        return hr.read_parquet(tmp_path / "table.parquet")

    return open_table


@pytest.mark.parametrize("keys", [None, ["year", "city"]], ids=["plain", "partitioned"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_writers_files_give_what_it_was_given(tmp_path, writer, keys):
    WRITERS[writer](pa.table(COLUMNS), tmp_path / "data", keys)
    assert by_id(hr.read_parquet(tmp_path / "data")) == COLUMNS
    recent = hr.read_parquet(tmp_path / "data", filters=[("year", ">", 2023), ("city", "=", "a/b")])
    assert cells(recent)["id"] == [3]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_null_partition_is_a_null(tmp_path, writer):
    WRITERS[writer](pa.table({"id": [0, 1], "city": ["a", None]}), tmp_path / "data", ["city"])
    assert by_id(hr.read_parquet(tmp_path / "data").fill_null("city", "?"))["city"] == ["a", "?"]


@pytest.mark.parametrize("library", TABLES)
def test_a_librarys_table_gives_what_it_was_given(library):
    assert cells(hr.from_arrow(TABLES[library](pa.table(COLUMNS)))) == COLUMNS


def test_pandas_categories_nullable_types_and_named_index(opened):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["b", "a", None], categories=["c", "b", "a"]),
            "grade": pd.Categorical([30, 10, 30]),
            "count": pd.array([1, None, 3], "Int16"),
            "wait": pd.to_timedelta([1, 2, 3], "s").as_unit("ms"),
            "moment": pd.date_range("2024-01-01 01:00", periods=3, tz="Europe/Paris", unit="us"),
        },
        index=pd.Index([7, 5, 9], name="key"),
    )
    dataset = opened(frame, pd.DataFrame.to_parquet).fill_null({"kind": "?", "count": -1})
    assert types(dataset)["count"] == "int16"
    assert cells(dataset) == {
        "kind": ["b", "a", "?"],
        "grade": [30, 10, 30],
        "count": [1, -1, 3],
        "wait": [datetime.timedelta(seconds=count) for count in (1, 2, 3)],
        "moment": [datetime.datetime(2024, 1, day) for day in (1, 2, 3)],
        "key": [7, 5, 9],
    }


def test_polars_categories_arrays_structs_and_slices(opened):
    kinds = {
        "kind": pl.Categorical,
        "level": pl.Enum(["y", "x"]),
        "grid": pl.Array(pl.Int8, (2, 2)),
    }
    columns = {
        "kind": ["b", "a", "b", "c"],
        "level": ["x", "y", "x", "x"],
        "grid": np.arange(16).reshape(4, 2, 2).tolist(),
        "text": COLUMNS["text"],
    }
    frame = pl.DataFrame(columns, schema_overrides=kinds).with_columns(pair=pl.struct("text"))
    dataset = opened(pl.concat([frame[1:], frame[:1]], rechunk=False), pl.DataFrame.write_parquet)
    columns["pair.text"] = columns["text"]
    assert types(dataset)["grid"] == "int8[2, 2]"
    assert cells(dataset) == {name: values[1:] + values[:1] for name, values in columns.items()}


def test_duckdbs_enums_decimals_structs_and_sums(opened):
    query = """
        select 'b'::enum('a', 'b') as kind, -1.25::decimal(4, 2) as small,
               12345678901.5::decimal(30, 1) as wide, {'x': 1, 'y': [2.5::float]} as point,
               200::utinyint as tiny, sum(range) as total
        from range(5)
    """
    with connect() as database:
        dataset = opened(database.sql(query), duckdb.DuckDBPyRelation.write_parquet)
    row = {"kind": "b", "small": Decimal("-1.25"), "wide": Decimal("12345678901.5")}
    row |= {"point.x": 1, "point.y": [2.5], "tiny": 200, "total": 10}
    assert cells(dataset) == columns_of([row])


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_both_of_duckdbs_sets_of_encodings_are_read(tmp_path, version):
    query = """
        select range * range as square, range / 7 as share, 'row ' || range as text,
               range % 3 = 0 as flag, range(range % 4) as tokens
        from range(5000)
    """
    path = tmp_path / "a.parquet"
    with connect() as database:
        database.execute(f"copy ({query}) to '{path}' (parquet_version {version})")
    assert cells(hr.read_parquet(path)) == pq.read_table(path).to_pydict()


def test_hugging_faces_features(opened):
    features = {
        "image": datasets.Image(),
        "label": datasets.ClassLabel(names=["cat", "dog"]),
        "grid": datasets.Array2D((2, 300), "float32"),
        "frames": datasets.Array2D((None, 2), "int16"),
        "tokens": datasets.Sequence(datasets.Value("int32")),
        "pair": datasets.Sequence(datasets.Value("float64"), length=2),
        "answers": datasets.Sequence({"start": datasets.Value("int64")}),
    }
    pictures = [photo(5 + row, 9, row) for row in range(4)]
    columns = {
        "label": [1, 0, 0, 1],
        "grid": TENSORS.tolist(),
        "frames": [[[row, 1]] * (row + 1) for row in range(4)],
        "tokens": COLUMNS["tokens"],
        "pair": [[row, 0.5] for row in range(4)],
    }
    answers = [{"start": tokens} for tokens in COLUMNS["tokens"]]
    table = datasets.Dataset.from_dict(
        {"image": pictures, **columns, "answers": answers}, datasets.Features(features)
    )
    order = [3, 0, 2]
    dataset = opened(table.select(order, keep_in_memory=True), datasets.Dataset.to_parquet)
    columns |= {"image": list(map(pixels, pictures)), "answers.start": COLUMNS["tokens"]}
    assert [types(dataset)[name] for name in ("grid", "pair")] == ["float32[2, 300]", "float64[2]"]
    assert cells(dataset.decode_image("image")) == {
        name: [values[row] for row in order] for name, values in columns.items()
    }


@pytest.mark.parametrize("metadata", ["JSON", "CLOUDPICKLE"])
@pytest.mark.parametrize("layout", ["V1", "V2", "ARROW_NATIVE"])
def test_rays_tensors_keep_their_shape(tmp_path, monkeypatch, layout, metadata):
    serialization = ray_tensors._SerializationFormat[metadata]
    monkeypatch.setattr(ray_tensors, "ARROW_EXTENSION_SERIALIZATION_FORMAT", serialization)
    monkeypatch.setattr(ray_tensors, "_AUTOLOAD_CLOUDPICKLE_TENSOR_METADATA", True)
    monkeypatch.setattr(
        ray.data.DataContext.get_current(),
        "arrow_fixed_shape_tensor_format",
        ray_tensors.FixedShapeTensorFormat[layout],
    )
    block = write_with_ray({"x": TENSORS}, tmp_path)
    if layout != "ARROW_NATIVE":
        written = block.schema.field("x").type.__arrow_ext_serialize__()
        assert written.startswith(b"[" if metadata == "JSON" else b"\x80")
    for dataset in (hr.read_parquet(tmp_path), hr.from_arrow(block)):
        assert (types(dataset), cells(dataset)) == (
            {"x": "float32[2, 300]"},
            {"x": TENSORS.tolist()},
        )


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [0, 5])
@pytest.mark.parametrize("name", ["ray.data.arrow_tensor", "ray.data.arrow_tensor_v2"])
def test_a_pickle_in_a_tensors_metadata_is_never_run(opened, tmp_path, monkeypatch, name, protocol):
    monkeypatch.setattr(ray_tensors, "_AUTOLOAD_CLOUDPICKLE_TENSOR_METADATA", True)
    marker = tmp_path / "marker"
    metadata = {
        "ARROW:extension:name": name,
        "ARROW:extension:metadata": pickle.dumps(MakesFolder(marker), protocol),
    }
    fields = [pa.field("id", pa.int64()), pa.field("x", pa.large_list(pa.int64()), True, metadata)]
    table = pa.table({"id": [7], "x": [[1, 2]]}, pa.schema(fields))

    dataset = opened(table, pq.write_table)
    assert cells(pickle.loads(pickle.dumps(dataset)).select("id")) == {"id": [7]}
    with pytest.raises(hr.Error, match="'x'"):
        cells(dataset)
    assert not marker.exists()

    # Arrow's own reader does run it, so Ray's types are registered and the trap is live.
    file = io.BytesIO()
    pq.write_table(table, file)
    with pytest.raises(TypeError):
        pq.read_schema(file)
    assert marker.exists()
