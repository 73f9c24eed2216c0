"""`write_parquet` writes a dataset's own columns, with their nulls."""

import datetime
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from headrace import image
from predictions import doubling, numbers, parts_of, read_by_all, state_of

ROWS = 60


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def table_of_all_types(nulls):
    def column(value_of, kind):
        return pa.array([None if nulls(i) else value_of(i) for i in range(ROWS)], kind)

    return pa.table(
        {
            "small": column(int, pa.int8()),
            "large": column(lambda i: 2**64 - 1 - i, pa.uint64()),
            "real": column(lambda i: i / 2, pa.float32()),
            "flag": column(lambda i: i % 2 == 0, pa.bool_()),
            "text": column(lambda i: "é" * i, pa.string()),
            "bytes": column(bytes, pa.binary()),
            "day": column(lambda i: datetime.date(2000 + i, 1, 1), pa.date32()),
            "time": column(lambda i: datetime.datetime(2000 + i, 1, 1), pa.timestamp("us")),
            "list": column(
                lambda i: [i, None if nulls(i + 1) else 0][: i % 3], pa.list_(pa.int32())
            ),
            "days": column(lambda i: [i, None if nulls(i + 1) else 0], pa.list_(pa.date32())),
            "words": column(lambda i: ["a"] * (i // 40), pa.list_(pa.string())),
        }
    )


@pytest.mark.parametrize(
    "nulls", [lambda _: False, lambda i: i % 7 == 0 or i < 12], ids=["full", "with nulls"]
)
@pytest.mark.parametrize("workers", [None, 2])
def test_a_table_comes_back_with_its_types_and_nulls(tmp_path, out, nulls, workers):
    table = table_of_all_types(nulls)
    pq.write_table(table, tmp_path / "all.parquet", row_group_size=6)
    result = hr.read_parquet(tmp_path / "all.parquet").write_parquet(out, workers=workers)
    assert (result.rows, len(parts_of(out))) == (ROWS, 10)
    assert read_by_all(out) == table.add_column(0, "id", pa.array(range(ROWS)))


def test_the_nulls_of_text_files_and_of_casts_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("n,name\n1,a\n,b\n3,c\n")
    hr.read_csv(tmp_path / "a.csv").cast("n", "float32").write_parquet(tmp_path / "csv")
    assert read_by_all(tmp_path / "csv")["n"].to_pylist() == [1, None, 3]
    rows = [{"n": None, "chat": [{"role": "user"}]}, {"n": 2, "chat": None}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    hr.read_json(tmp_path / "a.jsonl").write_parquet(tmp_path / "json")
    assert read_by_all(tmp_path / "json", headrace=False).drop_columns("id").to_pylist() == rows


def test_a_matrix_with_nulls_becomes_lists(tmp_path, out):
    values = [[1.0, None], [3.0, 4.0]]
    data = hr.from_arrow(pa.table({"x": pa.array(values, pa.list_(pa.float32(), 2))}))
    data.write_parquet(out)
    assert read_by_all(out)["x"].to_pylist() == values


def test_a_copy_of_photos_decodes_as_they_do(photos, out):
    photos.write_parquet(out)
    copied, original = (
        it.decode_image("image", image.Resize((9, 9)))[:] for it in (hr.read_parquet(out), photos)
    )
    assert np.array_equal(copied["image"], original["image"])
    assert np.array_equal(copied["label"], original["label"])


def test_decoded_photos_of_any_size_and_bfloat16_are_written(photos, out):
    decoded = photos.limit(3).decode_image("image", image.Resize(5)).cast("label", "bfloat16")
    decoded.write_parquet(out)
    assert read_by_all(out, headrace=False).to_pylist() == [
        {"id": i, "image": row["image"].tolist(), "label": row["label"]}
        for i, row in enumerate(decoded)
    ]


def test_an_empty_dataset_keeps_its_columns(out):
    table = table_of_all_types(lambda _: False)
    hr.from_arrow(table).limit(0).write_parquet(out)
    assert read_by_all(out).drop_columns("id") == table[:0]


def test_a_column_named_id_needs_another_id_column(table, out):
    with pytest.raises(hr.ArgumentError, match="a column 'id' to write"):
        table.write_parquet(out)
    assert not out.exists()
    table.write_parquet(out, id_column="row")
    assert read_by_all(out).column_names == ["row", "id", "half", "name"]


def test_it_goes_on_in_its_own_folder_and_refuses_a_predictions(tmp_path, out):
    numbers().write_parquet(out)
    parts_of(out)[4].unlink()
    assert numbers().write_parquet(out).new_rows == 20
    hr.predict(doubling, numbers(), tmp_path / "scores", workers=0)
    before = state_of(tmp_path / "scores")
    with pytest.raises(hr.ArgumentError, match="another function"):
        numbers().write_parquet(tmp_path / "scores")
    assert state_of(tmp_path / "scores") == before


def test_samples_of_pytorch_need_columns_first(out):
    with pytest.raises(hr.ArgumentError, match="have no columns; make some with"):
        hr.from_torch([1, 2], processes=0).write_parquet(out)


def test_it_needs_no_pytorch(run_python, out):
    program = """
        sys.modules["torch"] = None
        print(hr.from_numpy({"x": __import__("numpy").arange(5)}).write_parquet(sys.argv[1]).rows)
    """
    assert run_python(program, out) == "5"
