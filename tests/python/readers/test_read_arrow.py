"""Arrow's IPC formats and Hugging Face's folders. The reference is the same table in Parquet."""

import decimal
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from command_line import headrace
from nested_tables import expected_rows, loaded_rows, nested_table, plain
from passes import ids

pytest_plugins = ["s3_fixtures"]

WRITERS = {
    "stream": (pa.ipc.new_stream, {}),
    "file": (pa.ipc.new_file, {}),
    "lz4": (pa.ipc.new_file, {"compression": "lz4"}),
    "zstd": (pa.ipc.new_stream, {"compression": "zstd"}),
    "legacy": (pa.ipc.new_stream, {"use_legacy_format": True}),
}


def write(path, table, kind="file", batch_rows=None):
    new, options = WRITERS[kind]
    with new(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, batch_rows)
    return path


def every_type():
    numbers = [1, None, 100, 0, 7]
    texts = ["a", None, "", "a text that is longer than a view", "é"]
    kinds = ["int8", "uint16", "uint32", "uint64", "float32", "date32", "timestamp[s]"]
    kinds += ["timestamp[ns]", "time32[s]", "time64[us]", "duration[s]"]
    columns = {kind: pa.array(numbers, kind) for kind in kinds}
    columns |= {kind: pa.array(texts, kind) for kind in ("string", "large_binary", "string_view")}
    pairs = pa.array([[1, 2], [3, None], [5, 6], [7, 8], [9, 0]], pa.list_(pa.int16(), 2))
    cents = [None if n is None else decimal.Decimal(-n) / 100 for n in numbers]
    columns |= {
        "bool": pa.array(numbers).cast("bool"),
        "half": pa.array(numbers, "float32").cast("float16"),
        "date64": pa.array([86_400_000 * day for day in (-3, 0, 1, 2, 20_000)], "date64"),
        "cents": pa.array(cents, pa.decimal128(9, 2)),
        "whole": pa.array(numbers, pa.decimal256(40, 0)),
        "code": pa.array([b"ab", None, b"cd", b"ef", b"gh"], pa.binary(2)),
        "category": pa.array(texts).dictionary_encode(),
        "nothing": pa.nulls(5),
        "pairs": pairs,
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(30.0).reshape(5, 2, 3)),
        "points": pa.LargeListArray.from_arrays([0, 2, 2, 3, 5, 5], pairs),
        "tokens": pa.array([[1, 2], None, [], [None], [3]]),
        "image": pa.array([{"bytes": b"x", "path": "x.png"}, None] * 2 + [{"bytes": None}]),
    }
    return pa.table(columns | dict(zip(nested_table(5).column_names, nested_table(5), strict=True)))


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_types_names_and_nulls_are_those_of_parquet(tmp_path, kind, nested):
    table = every_type()
    pq.write_table(table, tmp_path / "t.parquet")
    expected = hr.read_parquet(tmp_path / "t.parquet", nested=nested)
    dataset = hr.read_arrow(write(tmp_path / "t.arrow", table, kind, 3), nested=nested)
    assert list(dataset.schema.items()) == list(expected.schema.items())
    assert repr(dict(dataset[1:])) == repr(dict(expected[1:]))
    assert repr(list(dataset)) == repr(list(expected))


@pytest.mark.parametrize("kind", ["stream", "lz4"])
def test_every_shuffle_gives_each_row_also_after_pickling(tmp_path, kind, shuffle):
    table = nested_table(90)
    for index, start in enumerate((0, 40, 40)):
        write(tmp_path / f"{index}.arrow", table.slice(start, [40, 0, 50][index]), kind, 16)
    (tmp_path / "README.md").write_text("About the rows.")
    dataset = pickle.loads(pickle.dumps(hr.read_arrow(tmp_path, nested=True)))
    assert loaded_rows(dataset, shuffle=shuffle) == expected_rows(table)


def test_plain_files_are_read_in_place_and_batches_are_copies(tmp_path):
    path = write(tmp_path / "t.arrow", pa.table({"x": range(100)}), batch_rows=30)
    dataset = hr.read_arrow(path)
    with hr.Loader(dataset, batch_size=10, shuffle=True, output="torch") as loader:
        next(iter(loader))["x"].zero_()
        state = loader.state_dict()
        assert loader.stats()["strategy"] == "direct"
    resumed = hr.Loader(hr.read_arrow(path), batch_size=10, shuffle=True)
    resumed.load_state_dict(state)
    assert ids(resumed) == ids(hr.Loader(dataset, batch_size=10, shuffle=True))[10:]
    assert dataset[:]["x"].tolist() == list(range(100))
    path.write_bytes(b"")
    with pytest.raises(hr.IoError, match="t.arrow.*changed"):
        dataset.head()


@pytest.mark.parametrize("kind", ["file", "zstd"])
def test_s3_is_scanned_in_less_memory_than_a_batch(tmp_path, store, kind):
    texts = [f"{i:08}" * 512 for i in range(12_000)]
    table = pa.table({"id": range(len(texts)), "text": texts, "pair": [[[1], [2]]] * len(texts)})
    write(tmp_path / "t.arrow", table, kind)
    dataset = hr.read_arrow(store.upload(tmp_path))
    assert plain(dataset[11_000]) == table.slice(11_000, 1).to_pylist()[0]
    with hr.Loader(dataset, batch_size=100, memory="40MiB", threads=1) as loader:
        assert [text for batch in loader for text in batch["text"]] == texts


def test_nested_parquet_on_s3_is_entered_in_the_middle(tmp_path, store):
    table = pa.concat_tables([nested_table(400)] * 40)
    options = {"data_page_size": 4096, "use_dictionary": False, "compression": "none"}
    pq.write_table(table, tmp_path / "t.parquet", **options)
    dataset = hr.read_parquet(store.upload(tmp_path), nested=True)
    for row in (15_000, 9_001, 9_002, 15_999):
        assert dataset[row] == expected_rows(table.slice(row, 1))[0]


@pytest.mark.parametrize("compression", [None, "lz4"])
def test_views_and_dictionaries_may_come_in_any_order(tmp_path, compression):
    words = pa.array([f"{i:05}" * 20 for i in range(3000)], pa.string_view())
    views = np.frombuffer(words.buffers()[1], np.uint8)[: 16 * 3000].reshape(-1, 16)[::-1].copy()
    texts = pa.Array.from_buffers(
        words.type, 3000, [None, pa.py_buffer(views), *words.buffers()[2:]]
    )
    lists = pa.ListViewArray.from_arrays(range(29_990, -1, -10), [20] * 3000, range(30_010))
    batches = [
        pa.record_batch(
            [texts, lists, pa.DictionaryArray.from_arrays(indices * 1000, names)], "abc"
        )
        for indices, names in [([0, 1, 0], "xy"), ([2, 0, 1], "xyz"), ([0, 0, 1], "qx")]
        for names in [list(names)]
    ]
    options = pa.ipc.IpcWriteOptions(compression=compression, emit_dictionary_deltas=True)
    with pa.ipc.new_stream(tmp_path / "t.arrow", batches[0].schema, options=options) as writer:
        for batch in batches:
            writer.write_batch(batch)
    batch = hr.read_arrow(tmp_path)[:]
    expected = pa.Table.from_batches(batches).to_pydict()
    assert (batch["a"], batch["c"]) == (expected["a"], expected["c"])
    assert batch["b"].values.reshape(-1, 20).tolist() == expected["b"]


def test_files_of_polars_and_pandas(tmp_path):
    polars, pandas = pytest.importorskip("polars"), pytest.importorskip("pandas")
    rows = [
        {"name": f"a name of some length, {i}", "turns": [{"n": i}], "k": "ab"[i % 2]}
        for i in range(9)
    ]
    frame = polars.DataFrame(rows, schema_overrides={"k": polars.Categorical})
    frame.write_ipc(tmp_path / "a.ipc")
    frame.write_ipc(tmp_path / "b.ipc", compression="zstd")
    frame.write_ipc_stream(tmp_path / "c.ipc", compression="lz4")
    frame.lazy().sink_ipc(tmp_path / "d.ipc")
    pandas.DataFrame(rows).to_feather(tmp_path / "e.feather")
    for path in tmp_path.iterdir():
        assert list(hr.read_arrow(path, nested=True)) == rows, path


def test_files_are_unified_and_partitioned_as_parquet_files_are(tmp_path):
    for key, columns in {"a": {"x": pa.array([1], "int8"), "y": ["u"]}, "b": {"x": [0.5]}}.items():
        (tmp_path / f"key={key}").mkdir()
        write(tmp_path / f"key={key}" / "t.arrow", pa.table(columns))
    with pytest.raises(hr.DataError, match="lacks the column 'y'.*union_by_name"):
        hr.read_arrow(tmp_path)
    assert list(hr.read_arrow(tmp_path, union_by_name=True)) == [
        {"x": 1.0, "y": "u", "key": "a"},
        {"x": 0.5, "y": None, "key": "b"},
    ]
    assert list(hr.read_arrow(tmp_path, columns=["key", "x"]).schema) == ["key", "x"]


def test_a_column_after_unsupported_ones_is_read(tmp_path):
    union = pa.UnionArray.from_sparse(pa.array([0], "int8"), [pa.array([1]), pa.array(["a"])])
    runs = pa.RunEndEncodedArray.from_arrays([1], pa.array(["r"], pa.string_view()))
    table = pa.table({"union": union, "runs": runs, "x": ["last"]})
    dataset = hr.read_arrow(write(tmp_path / "t.arrow", table))
    assert dataset.schema["union"].dtype.startswith("unsupported (sparse_union")
    assert dataset.select("x")[0] == {"x": "last"}


@pytest.mark.parametrize("kind", ["stream", "file"])
def test_damage_is_an_error_that_names_the_file(tmp_path, kind):
    path = write(tmp_path / "t.arrow", pa.table({"text": ["a" * 77, "b"]}), kind)
    whole = path.read_bytes()
    for cut in (0, 5, 40, len(whole) - 30):
        path.write_bytes(whole[:cut])
        with pytest.raises(hr.DataError, match="t.arrow' is truncated"):
            hr.read_arrow(path)
    offsets = np.array([0, 77, 78], "<i4").tobytes()
    for wrong in ([0, 77, 10**9], [0, 77, 5], [-9, 77, 78]):
        path.write_bytes(whole.replace(offsets, np.array(wrong, "<i4").tobytes()))
        with pytest.raises(hr.DataError, match="t.arrow' is damaged in column 'text'"):
            hr.read_arrow(path).head()


@pytest.fixture(scope="module")
def labelled():
    datasets = pytest.importorskip("datasets")
    features = {
        "fine": datasets.ClassLabel(names=["ant", "bee", "cat"]),
        "coarse": datasets.ClassLabel(names=["insect", "mammal"]),
        "objects": {"kind": datasets.List(datasets.ClassLabel(names=["leg"]))},
        "grid": datasets.Array2D((None, 2), "float32"),
    }
    rows = [
        {"fine": i % 3, "coarse": i % 3 // 2, "objects": {"kind": [0]}, "grid": [[i, i]] * (i + 1)}
        for i in range(12)
    ]
    return datasets.Dataset.from_list(rows, datasets.Features(features))


def test_a_saved_folder_gives_the_files_of_its_state_in_their_order(tmp_path, labelled):
    labelled.save_to_disk(tmp_path, num_shards=3)
    write(tmp_path / "cache-1234.arrow", pa.table({"other": [1]}))
    state = json.loads((tmp_path / "state.json").read_text())
    state["_data_files"].reverse()
    (tmp_path / "state.json").write_text(json.dumps(state))
    dataset = pickle.loads(pickle.dumps(hr.read_arrow(tmp_path, nested=True)))
    assert loaded_rows(dataset) == labelled.load_from_disk(tmp_path).to_list()
    assert "Format   arrow\nRows     12\n" in headrace("inspect", tmp_path).stdout
    (tmp_path / state["_data_files"][1]["filename"]).unlink()
    with pytest.raises(hr.DataError, match="state.json' lists 'data-00001"):
        hr.read_arrow(tmp_path)


def test_a_folder_of_several_splits_names_them(tmp_path, labelled):
    datasets = pytest.importorskip("datasets")
    datasets.DatasetDict(train=labelled, test=labelled).save_to_disk(tmp_path / "saved")
    with pytest.raises(hr.ArgumentError, match="splits train, test; .*saved/train'"):
        hr.read_arrow(tmp_path / "saved")
    labelled.to_parquet(file := str(tmp_path / "t.parquet"))
    files = {"train": file, "test": file}
    cached = datasets.Dataset.from_parquet(files, cache_dir=tmp_path / "cache")
    path = cached["test"].cache_files[0]["filename"]
    assert len(hr.read_arrow(path)) == 12
    with pytest.raises(hr.ArgumentError, match="splits test, train"):
        hr.read_arrow(path.rpartition("/")[0])


@pytest.mark.parametrize("reader", ["read_parquet", "read_arrow", "from_arrow", "info file"])
def test_class_names_follow_their_columns(tmp_path, labelled, reader):
    if reader == "read_parquet":
        labelled.to_parquet(tmp_path / "t.parquet")
    elif reader == "read_arrow":
        labelled.save_to_disk(tmp_path)
    elif reader == "info file":
        labelled.info.write_to_directory(tmp_path)
        write(tmp_path / "t.arrow", labelled.data.table.replace_schema_metadata())
    read = getattr(hr, reader, hr.read_arrow)
    dataset = read(labelled if reader == "from_arrow" else tmp_path)
    fine = labelled.features["fine"].names
    by_column = [field.classes for field in dataset.schema.values()]
    assert (by_column, dataset.classes) == ([fine, ["insect", "mammal"], ["leg"], []], [])
    assert dataset.select("coarse").classes == ["insect", "mammal"]
    later = dataset.rename({"fine": "label"}).filter([("coarse", "==", 0)]).cast("label", "int8")
    later = pickle.loads(pickle.dumps(hr.concat(later.split(2)).cache()))
    assert later.classes == later.schema["label"].classes == fine
    assert later.hash("label", 2).schema["label"].classes == []


def test_files_or_datasets_with_different_class_names_warn(tmp_path):
    for name in "ab":
        features = {"label": {"_type": "ClassLabel", "names": [name]}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        pq.write_table(pa.table({"label": [0]}, metadata=metadata), tmp_path / name)
    with pytest.warns(UserWarning, match="'label' has other class names in .*/b'"):
        assert hr.read_parquet(tmp_path).classes == []
    with pytest.warns(UserWarning, match="'label' of datasets with different class names"):
        assert hr.concat([hr.read_parquet(tmp_path / name) for name in "ab"]).classes == []
