"""What is written keeps the types of the files, or a warning says what it loses."""

import datetime as dt
import pickle
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr

pytestmark = pytest.mark.filterwarnings("error")

BERLIN = pa.timestamp("us", "Europe/Berlin")
NOON = dt.datetime(2024, 1, 1, 12, tzinfo=dt.timezone.utc)
WIDE = pa.array([Decimal("1.10"), Decimal("12345678901234567.89")], pa.decimal128(19, 2))
KEPT = {
    "zoned": pa.array([NOON, NOON.replace(month=7)], BERLIN),
    "naive": pa.array([1704067200000000001, -1], pa.timestamp("ns")),
    "day": pa.array([19000, 0], pa.date32()),
    "duration": pa.array([5, -5], pa.duration("ms")),
    "clock": pa.array([dt.time(1, 2), dt.time(23, 59)], pa.time64("us")),
    "coarse_clock": pa.array([dt.time(1, 2), dt.time()], pa.time32("ms")),
    "price": pa.array([Decimal("1.10"), Decimal("-0.07")], pa.decimal128(5, 2)),
    "roomy": pa.array([Decimal("9999999999999.99"), Decimal("0.01")], pa.decimal128(38, 2)),
    "huge": pa.array([Decimal("1.5"), Decimal("0.1")], pa.decimal256(50, 1)),
    "account": pa.array([Decimal(2**60 + 1), Decimal(-3)], pa.decimal128(20, 0)),
    "count": pa.array([Decimal(999), Decimal(0)], pa.decimal128(3, 0)),
    "visits": pa.array([[NOON], []], pa.list_(BERLIN)),
    "days": pa.array([[1, 2], [3]], pa.list_(pa.date32())),
    "prices": pa.array([[Decimal("0.3")], []], pa.list_(pa.decimal128(20, 1))),
    "tags": pa.array([[("a", 1)], [("b", None), ("c", 3)]], pa.map_(pa.string(), pa.int8())),
    "seen": pa.array([[(7, NOON)], []], pa.map_(pa.int32(), BERLIN)),
    "costs": pa.array([[(3, Decimal("0.3"))], []], pa.map_(pa.date32(), pa.decimal128(20, 1))),
}


@pytest.fixture
def copy(tmp_path):
    def written(dataset, **options):
        folder = tmp_path / f"copy-{len(list(tmp_path.iterdir()))}"
        dataset.write_parquet(folder, **options)
        return pq.read_table(folder).drop_columns("id")

    return written


@pytest.fixture
def predict(tmp_path):
    def written(function, dataset, workers=0, **options):
        hr.predict(lambda _: function, dataset, tmp_path / "scores", workers=workers, **options)
        return pq.read_table(tmp_path / "scores").drop_columns("id")

    return written


def write_arrow(table, path):
    with pa.ipc.new_file(path, table.schema) as file:
        file.write(table)


def of(nested=False, **columns):
    return hr.from_arrow(pa.table(columns), nested=nested)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("write", "read"), [(pq.write_table, hr.read_parquet), (write_arrow, hr.read_arrow)]
)
def test_a_copy_has_the_types_of_its_files(tmp_path, copy, write, read, nested):
    table = pa.table(KEPT).take([0, None, 1])
    write(table, tmp_path / "table")
    dataset = pickle.loads(pickle.dumps(read(tmp_path / "table", nested=nested)))
    assert copy(dataset) == table


def test_a_copy_without_rows_has_them_too(copy):
    assert copy(of(**KEPT).limit(0)) == pa.table(KEPT)[:0]


def test_types_last_through_verbs_and_reach_workers(copy):
    dataset = hr.concat([of(**KEPT), of(**KEPT).cache()]).rename({"zoned": "when"}).limit(3)
    expected = pa.table(KEPT).take([0, 1, 0]).rename_columns({"zoned": "when"})
    assert copy(dataset, workers=1) == expected


@pytest.mark.parametrize("types", [{}, {"t": "datetime64[ms]"}])
def test_an_offset_in_text_gives_the_same_instant_in_utc(tmp_path, copy, types):
    (tmp_path / "a.csv").write_text("t,local\n2024-01-01T00:30+02:00,2024-01-01T00:30\n")
    row = {
        "t": dt.datetime.fromisoformat("2024-01-01T00:30+02:00"),
        "local": dt.datetime(2024, 1, 1, 0, 30),
    }
    assert copy(hr.read_csv(tmp_path / "a.csv", types=types)).to_pylist() == [row]


def test_zones_that_differ_give_utc_and_a_lacking_one_a_warning(copy):
    berlin, tokyo, naive = (
        of(t=pa.array([NOON], kind))
        for kind in (BERLIN, pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("us"))
    )
    both = copy(hr.concat([berlin, tokyo]))["t"]
    assert (both.type.tz, both.to_pylist()) == ("UTC", [NOON, NOON])
    with pytest.warns(UserWarning, match="'t' has times with a zone and times without"):
        copy(hr.concat([berlin, naive]))


def test_a_zone_lasts_through_a_map_and_fill_null(copy):
    dataset = of(t=pa.array([NOON, None], BERLIN)).fill_null("t", NOON)
    assert copy(dataset.map(lambda row: row, processes=0))["t"] == pa.chunked_array(
        [[NOON, NOON]], BERLIN
    )


@pytest.mark.parametrize("scale", [1, 2, 7, 15, 18])
def test_decimals_of_15_digits_are_exact(copy, scale):
    draw = random.Random(scale)
    units = [draw.randrange(1 - 10**n, 10**n) for n in range(1, 16) for _ in range(300)]
    values = pa.array([Decimal(it).scaleb(-scale) for it in units], pa.decimal128(38, scale))
    assert copy(of(x=values))["x"].combine_chunks() == values


def test_longer_decimals_are_told_of_before_anything_is_written(tmp_path, copy):
    with pytest.raises(UserWarning, match=r"'x' is decimal\(19, 2\).*cast\('x', 'float64'\)"):
        of(x=WIDE).write_parquet(tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.warns(UserWarning, match="'x' has decimals"):
        copy(of(x=WIDE).map(lambda row: row, processes=0))
    assert copy(of(x=WIDE).cast("x", "float64"))["x"].to_pylist() == [1.1, 12345678901234567.89]


def test_a_filler_that_is_no_such_decimal_is_not_rounded(copy):
    dataset = of(x=KEPT["price"].take([0, None]))
    assert copy(dataset.fill_null("x", 0))["x"].to_pylist() == [Decimal("1.10"), 0]
    with pytest.warns(UserWarning, match="'x' is decimal"):
        assert copy(dataset.fill_null("x", 0.005))["x"].to_pylist() == [1.1, 0.005]


def test_only_ordered_categories_are_told_of(copy):
    def sizes(ordered):
        return of(size=pa.DictionaryArray.from_arrays([1, 0], ["lo", "hi"], ordered=ordered))

    assert copy(sizes(False))["size"].to_pylist() == ["hi", "lo"]
    with pytest.warns(UserWarning, match=r"'size' has ordered categories.*lookup"):
        copy(sizes(True))
    assert copy(sizes(True).lookup("size", ["lo", "hi"]))["size"].to_pylist() == [1, 0]


@pytest.mark.parametrize(
    ("write", "read"), [(pq.write_table, hr.read_parquet), (write_arrow, hr.read_arrow)]
)
def test_what_only_pandas_metadata_holds_is_told_of(tmp_path, copy, write, read):
    def saved(frame):
        path = tmp_path / f"frame-{len(list(tmp_path.iterdir()))}"
        write(pa.table(frame), path)
        return read(path)

    frame = pd.DataFrame({"x": [1, 2, 3]}, pd.RangeIndex(100, 103, name="customer"))
    with pytest.warns(UserWarning, match="the index 'customer' is not written.*reset_index"):
        assert copy(saved(frame)).column_names == ["x"]
    for whole in (frame.reset_index(), frame.assign(customer=frame.index)):
        assert copy(saved(whole))["customer"].to_pylist() == [100, 101, 102]

    months = saved(pd.DataFrame({"month": pd.period_range("1970-02", periods=2, freq="M")}))
    with pytest.warns(UserWarning, match="'month' has pandas' periods"):
        copy(months)
    assert copy(months.cast("month", "int64"))["month"].to_pylist() == [1, 2]


def test_periods_that_a_function_passes_on_are_told_of(tmp_path, predict):
    months = pd.period_range("1970-02", periods=2, freq="M")
    pd.DataFrame({"month": months}).to_parquet(tmp_path / "frame")
    with pytest.warns(UserWarning, match="'month' has pandas' periods"):
        written = predict(dict, hr.read_parquet(tmp_path / "frame"))
    assert written["month"].to_pylist() == [1, 2]


@pytest.mark.parametrize(
    "text", ["{", "[]", "{}", '{"index_columns": 3, "columns": [null, {"numpy_type": 1}]}']
)
def test_malformed_pandas_metadata_says_nothing(tmp_path, copy, text):
    pq.write_table(pa.table({"x": [1]}, metadata={"pandas": text}), tmp_path / "table")
    assert copy(hr.read_parquet(tmp_path / "table")).to_pydict() == {"x": [1]}


def test_a_struct_is_kept_whole_or_told_of(copy):
    kind = pa.struct({"age": pa.int8(), "since": BERLIN, "owes": pa.decimal128(20, 2)})
    users = pa.array([{"age": 1, "since": NOON, "owes": Decimal("0.10")}, None, {}], kind)
    with pytest.warns(UserWarning, match="struct 'user'.*nested=True"):
        assert copy(of(user=users))["user.since"].type == BERLIN
    assert copy(of(user=users, nested=True))["user"].combine_chunks() == users
    assert copy(of(user=users).select("user.age")).column_names == ["user.age"]


@pytest.mark.parametrize(("output", "workers"), [("torch", 0), ("numpy", 0), ("torch", 1)])
def test_columns_that_are_passed_through_keep_their_types(predict, output, workers):
    def function(batch):
        return {f"my {name}": values for name, values in batch.items()}

    written = predict(function, of(**KEPT), output=output, workers=workers)
    assert written == pa.table({f"my {name}": values for name, values in KEPT.items()})


def test_copies_of_times_keep_their_type_and_other_numbers_do_not(predict):
    def function(batch):
        copies = {"when": batch["zoned"].clone(), "day": batch["day"].tolist()}
        batch["naive"] //= 10**9
        return {**copies, "naive": batch["naive"], "number": batch["day"] + 0}

    written = predict(function, of(**KEPT), batch_size=1)
    assert written.schema.types == [BERLIN, pa.date32(), pa.int64(), pa.int64()]
    assert written["naive"].to_pylist() == [1704067200, -1]


def test_units_that_arrow_lacks_are_written_as_seconds(predict):
    hours = np.array(["2024-01-01T05", "NaT"], "datetime64[h]")
    written = predict(lambda batch: batch, hr.from_numpy({"t": hours}))
    assert written["t"].to_pylist() == hours.tolist()


def test_times_that_only_later_batches_change_are_an_error(predict):
    with pytest.raises(hr.DataError, match=r"'naive' in one batch.*output='numpy'"):
        predict(lambda batch: {"naive": batch["naive"].clamp(min=0)}, of(**KEPT), batch_size=1)


def test_times_that_numpy_computes_keep_their_zone_under_their_name(predict):
    def function(batch):
        return {"zoned": batch["zoned"] + np.timedelta64(1, "h")}

    written = predict(function, of(zoned=KEPT["zoned"]), output="numpy")["zoned"]
    assert (written.type, written[0].as_py()) == (BERLIN, NOON.replace(hour=13))


@pytest.mark.parametrize(
    ("source", "name"),
    [("day", "day"), ("duration", "duration"), ("clock", "clock"), ("naive", "t"), ("zoned", "t")],
)
def test_times_that_numpy_computes_may_equal_a_column_at_first(predict, source, name):
    dataset = of(**{source: KEPT[source]})
    first = dataset.head(1)[source]
    written = predict(lambda _batch: {name: first}, dataset, output="numpy")
    assert written == pa.table({name: KEPT[source].take([0, 0])})


def test_parts_with_decimals_are_not_kept_after_a_cast(tmp_path):
    dataset = of(x=KEPT["price"])
    assert [dataset.write_parquet(tmp_path).new_rows for _ in range(2)] == [2, 0]
    with pytest.raises(hr.ArgumentError, match="other columns, verbs"):
        dataset.cast("x", "float64").write_parquet(tmp_path)


def test_long_decimals_that_a_function_only_reads_are_not_told_of(predict):
    assert predict(lambda batch: batch["x"] > 2, of(x=WIDE))[0].to_pylist() == [False, True]


def test_long_decimals_that_are_passed_through_are_told_of(predict):
    with pytest.warns(UserWarning, match=r"'x' is decimal\(19, 2\)"):
        predict(lambda batch: batch, of(x=WIDE))


def test_a_null_in_an_unused_column_names_select(predict):
    dataset = of(x=[1, 2], unused=[None, 1])
    with pytest.raises(hr.DataError, match=r"'unused' is null.*leave it out with select\(\)"):
        predict(lambda batch: batch["x"], dataset)
    assert predict(lambda batch: batch["x"], dataset.select("x"))[0].to_pylist() == [1, 2]
