"""concat, over every reader and over parts that have verbs of their own."""

import pickle
import shutil

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from headrace import image
from passes import by_id, ids, joint_steps, ranks, read_all, rows_of, steps
from sample_files import ROWS, parquet_dataset, write_idx
from shard_files import write_mds, write_tar


def numbers(first, end, dtype="int64"):
    return hr.from_numpy(n=np.arange(first, end, dtype=dtype))


def arrow(**columns):
    return hr.from_arrow(pa.table(columns))


@pytest.fixture
def of_all_readers(tmp_path):
    """Rows 0 to 59, in which "n" is the id."""
    write_idx(tmp_path / "idx", np.arange(10, 20, dtype=np.uint8))
    write_tar(tmp_path / "a.tar", [(f"{i}.cls", b"%d" % i) for i in range(20, 30)])
    write_mds(tmp_path / "mds", {"n": "int"}, [{"n": i} for i in range(30, 40)])
    return hr.concat(
        [
            parquet_dataset(tmp_path, {"n": np.arange(10, dtype="int32")}, row_group_size=4),
            hr.read_idx(tmp_path / "idx").rename({"image": "n"}),
            hr.read_webdataset(tmp_path / "a.tar", columns=["cls"]).rename({"cls": "n"}),
            hr.read_mds(tmp_path / "mds"),
            numbers(0, 5).limit(0),
            hr.concat([arrow(n=range(40, 50)), numbers(50, 60, "int16")]),
        ]
    )


@pytest.mark.parametrize(
    "after", [lambda d: d, hr.Dataset.cache, lambda d: pickle.loads(pickle.dumps(d))]
)
def test_ids_run_on_through_all_readers(of_all_readers, shuffle, after):
    assert rows_of(after(of_all_readers), shuffle=shuffle) == [{"n": i} for i in range(60)]


def test_the_order_is_the_same_on_disk_at_any_world_size_and_after_resuming(
    of_all_readers, shuffle
):
    options = {"global_batch_size": 8, "shuffle": shuffle, "seed": 3}
    expected = steps(hr.Loader(of_all_readers, **options))
    together = joint_steps(ranks(of_all_readers, 3, **options))
    assert list(map(sorted, together)) == list(map(sorted, expected))
    first = hr.Loader(of_all_readers, **options)
    next(iter(first))
    second = hr.Loader(of_all_readers, **options, buckets=3 if shuffle == "global" else None)
    second.load_state_dict(first.state_dict())
    assert steps(second) == expected[1:]


def test_a_cursor_is_refused_for_the_parts_in_another_order(table):
    a, b = table.split(2, shuffle=False)
    state = hr.Loader(hr.concat([a, b]), batch_size=4).state_dict()
    with pytest.raises(hr.CursorError, match="other data"):
        hr.Loader(hr.concat([b, a]), batch_size=4).load_state_dict(state)


def test_columns_are_matched_by_name_and_widened():
    early = arrow(
        x=np.float32([0.5]),
        text=["é"],
        at=pa.array([1], pa.timestamp("ms")),
        items=pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
    )
    late = arrow(items=[[300]], at=pa.array([1], pa.timestamp("us")), text=[b"\xff"], x=[2**40 + 1])
    got = read_all(hr.concat([early, late]))
    assert list(got) == ["x", "text", "at", "items"]
    assert got["x"].tolist() == [0.5, 2**40 + 1]
    assert got["text"] == ["é".encode(), b"\xff"]
    assert got["at"].tolist() == np.array([1000, 1], "datetime64[us]").tolist()
    assert got["items"] == [[1, 2], [300]]


def test_bfloat16_and_float32_become_float32():
    exact = hr.from_numpy(x=np.float32([1.001]))
    assert read_all(hr.concat([exact.cast("x", "bfloat16"), exact]))["x"].tolist() == [
        1,
        np.float32(1.001),
    ]


def test_nulls_pass_through_and_bad_rows_name_their_file(tmp_path, shuffle):
    both = hr.concat(
        [numbers(0, 2), parquet_dataset(tmp_path, {"n": pa.array([2, None], pa.int8())})]
    )
    assert rows_of(both.fill_null("n", -1), shuffle=shuffle) == [{"n": n} for n in (0, 1, 2, -1)]
    with pytest.raises(hr.DataError, match=r"'n' is null in row 1 of '.*table.parquet'"):
        read_all(both, shuffle=shuffle)
    with pytest.warns(UserWarning, match="skipped row 3"):
        assert list(by_id(both, shuffle=shuffle, on_error="skip")) == [0, 1, 2]


def test_parts_keep_their_own_verbs_and_caches(table, shuffle):
    table = table.select(["id", "half"])
    parts = [
        table.cache().limit(30).stack("x", ["id", "half"], "float32"),
        table.filter([("id", ">", 90)]).stack("x", ["half", "id"], "float64").repeat(2),
    ]
    expected = rows_of(parts[0]) + rows_of(parts[1])
    assert rows_of(hr.concat(parts), shuffle=shuffle) == expected


def test_each_part_runs_its_own_steps_after_the_shuffle(photos, shuffle):
    parts = [
        photos.decode_image("image", image.CenterCrop(8)),
        hr.from_numpy(image=np.full((3, 3, 8, 8), 7, np.uint8), label=np.arange(3)),
        photos.limit(5).decode_image("image", image.Resize((8, 8))),
        numbers(0, 4).map(
            lambda row: {"label": row["n"], "image": np.full((3, 8, 8), row["n"], np.uint8)},
            processes=0,
        ),
    ]
    expected = [row for part in parts for row in rows_of(part)]
    assert rows_of(hr.concat(parts), shuffle=shuffle) == expected
    assert hr.concat(parts)[-1]["label"] == 3


def test_a_parts_random_steps_draw_anew_for_each_epoch_and_copy(photos):
    crops = photos.decode_image("image", image.RandomCrop(16))
    loader = hr.Loader(hr.concat([crops, crops]), batch_size=34)
    first, second = (next(iter(loader))["image"] for _ in range(2))
    assert not np.array_equal(first, second)
    assert not np.array_equal(first[:17], first[17:])


def test_an_image_that_one_part_cannot_decode_is_a_bad_row(photos, shuffle):
    broken = arrow(image=[b"no image"], label=[0])
    both = hr.concat([d.decode_image("image", image.CenterCrop(4)) for d in (photos, broken)])
    with pytest.warns(UserWarning, match="skipped row 17: cannot decode column 'image'"):
        got = ids(hr.Loader(both, batch_size=5, shuffle=shuffle, on_error="skip"))
    assert sorted(got) == list(range(17))


def test_labels_of_other_classes_or_vocabularies_are_refused(photos, photo_folder, table, tmp_path):
    shutil.copytree(photo_folder / "bee", tmp_path / "bee")
    with pytest.raises(hr.ArgumentError, match="'label': dataset 1 numbers it by other classes"):
        hr.concat([photos, hr.read_images(tmp_path).cast("label", "int32").cache()])
    with pytest.warns(UserWarning, match="no folder"):
        bees = hr.read_images(tmp_path, classes=photos.classes)
    assert hr.concat([photos, bees]).classes == ["ant", "bee", "cat"]
    a, b = table.split(2)
    with pytest.raises(hr.ArgumentError, match="another vocabulary"):
        hr.concat([a.lookup("name"), b.lookup("name")])
    assert len(hr.concat([a, b]).lookup("name").vocabulary("name")) == ROWS


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (list, "at least one"),
        (lambda: numbers(0, 1), "a list of datasets"),
        (lambda: [numbers(0, 1), [1]], "not a list"),
        (lambda: [arrow(n=[1], m=[1]), arrow(n=[1])], "dataset 0 has 'm' and dataset 1 does not"),
        (lambda: [arrow(n=[1]), arrow(n=[1], m=[1])], "dataset 1 has 'm' and dataset 0 does not"),
        (lambda: [arrow(n=[1]), arrow(n=["a"])], "'n', which is string in dataset 1 and int64"),
    ],
)
def test_parts_that_do_not_go_together_are_refused(parts, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.concat(parts())


def test_labels_of_other_classes_that_a_map_passes_on_give_a_warning(photo_folder):
    parts = [
        hr.read_images(photo_folder, classes=order)
        for order in (["ant", "bee", "cat"], ["cat", "bee", "ant"])
    ]
    with pytest.warns(UserWarning, match="Unless your maps have renumbered it"):
        hr.concat([part.map(dict, processes=0) for part in parts])


def test_filters_of_arrays_of_one_shape_are_pickled_apart():
    both = hr.concat([numbers(n, n + 4).filter([("n", "in", [1, 4, 5])]) for n in (0, 4)])
    assert read_all(pickle.loads(pickle.dumps(both)))["n"].tolist() == [1, 4, 5]


def test_a_pickle_of_folds_holds_their_rows_once():
    whole = numbers(0, 10_000)
    folds = hr.concat(whole.cast("n", "int32").split(10)[1:])
    twice = pickle.dumps(pickle.loads(pickle.dumps(folds)))
    assert len(twice) < 1.1 * len(pickle.dumps(whole))
    np.testing.assert_equal(read_all(pickle.loads(twice), 1000), read_all(folds, 1000))


@pytest.mark.parametrize("value", ["text", 2**53 + 1])
def test_a_column_of_only_nulls_takes_the_type_of_the_others(value, shuffle):
    nulls = arrow(n=[None])
    both = hr.concat([hr.concat([nulls, nulls]), arrow(n=[value])])
    assert list(both) == [{"n": None}, {"n": None}, {"n": value}]
    assert rows_of(both.fill_null("n", value), shuffle=shuffle) == [{"n": value}] * 3
