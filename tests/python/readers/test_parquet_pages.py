"""However a table is cut into pages, and wherever a reader enters them, it equals pyarrow's."""

import functools
import struct
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import headrace as hr

ROWS = 2501
TINY = {"data_page_size": 100, "write_batch_size": 33}
HUGE = {"data_page_size": 1 << 26, "max_rows_per_page": 1 << 26}
PLAIN = {"use_dictionary": False}
LAYOUTS = {
    "tiny dictionary pages": TINY,
    "tiny plain pages": TINY | PLAIN,
    "one dictionary page": HUGE,
    "one plain page": HUGE | PLAIN,
    "overflow": {"dictionary_pagesize_limit": 2000, "data_page_size": 900, "write_batch_size": 70},
}
ORDERS = [
    {"shuffle": "none", "threads": 1},
    {"shuffle": "none", "lanes": 3, "threads": 1},
    {"shuffle": "window", "lanes": 5, "window_rows": 90, "threads": 4},
]


def lists(items, lengths, mask=None):
    """The first items, in lists of those lengths."""
    lengths = lengths if mask is None else np.where(mask, 0, lengths)
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    mask = None if mask is None else pa.array(mask)
    return pa.ListArray.from_arrays(offsets, items[: offsets[-1]], mask=mask)


@functools.cache
def mixed_table(null_share):
    """Every physical type but INT96, which is an option of the writer."""
    random = np.random.default_rng(0)

    def nulls(count=ROWS):
        mask = random.random(count) < null_share
        # Long runs of levels have another encoding than mixed ones.
        mask[count // 3 : count // 2] = False
        mask[count // 2 : count * 3 // 5] = null_share > 0
        return mask

    def column(values, kind=None):
        return pa.array(values, kind, mask=nulls(len(values)))

    def words(count):
        return column([f"é水{'x' * (n % 19)}{n}"[n % 3 :] for n in random.integers(0, 400, count)])

    few = random.integers(0, 300, ROWS)
    floats = random.normal(size=ROWS)
    floats[::41] = floats[0]
    home = pa.StructArray.from_arrays([column(floats)], ["x"], mask=pa.array(nulls()))
    columns = {
        "bool": column(few % 3 == 0),
        "int8": column((few - 150).astype("int8")),
        "int32": column(random.integers(-(2**31), 2**31, ROWS, "int32")),
        "runs": column(np.arange(ROWS) // 100),
        "fits_32_bits": column(2**32 - 1 - few),
        "late_33rd_bit": column(np.where(np.arange(ROWS) % 997 == 996, 2**32, few)),
        "late_negative": column(np.where(np.arange(ROWS) % 997 == 996, -1, few)),
        "int64": column(random.integers(-(2**63), 2**63, ROWS)),
        "float32": column(floats.astype("float32")),
        "float64": column(floats),
        "time": column((few * 10**15).astype("datetime64[ns]")),
        "decimal": column([Decimal(int(n) - 150) / 4 for n in few], pa.decimal128(25, 2)),
        "text": words(ROWS),
        "blob": column([random.bytes(n % 7) for n in few]),
        "fixed": column([b"\xff%04d" % n for n in few], pa.binary(5)),
        "user": pa.StructArray.from_arrays(
            [column(few), words(ROWS), home], ["id", "name", "home"], mask=pa.array(nulls())
        ),
        "tokens": lists(column(random.integers(0, 900, 9 * ROWS, "int32")), few % 9, nulls()),
        "tags": lists(words(3 * ROWS), few % 3, nulls()),
        "vector": pa.FixedSizeListArray.from_arrays(column(random.random(3 * ROWS, "float32")), 3),
    }
    table = pa.table(columns)
    required = pa.schema(field.with_nullable(False) for field in table.schema)
    return table if null_share else table.cast(required)


def filler(kind):
    if pa.types.is_nested(kind):
        return filler(kind.value_type)
    if pa.types.is_string(kind):
        return "null!"
    if pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return b"null!"
    return True if pa.types.is_boolean(kind) else -7


def filled(column):
    """What `fill_null` is defined to make of a column."""
    kind = column.type
    if pa.types.is_fixed_size_list(kind):
        return pa.FixedSizeListArray.from_arrays(filled(column.flatten()), kind.list_size)
    if pa.types.is_list(kind):
        return lists(filled(column.flatten()), pc.list_value_length(column).fill_null(0).to_numpy())
    if pa.types.is_decimal(kind):
        column = column.cast(pa.string()).cast(pa.float64())
    return column.fill_null(pa.scalar(filler(kind), column.type))


def opened(path):
    """The file with its nulls filled, as a dataset and as pyarrow's columns."""
    table = pq.read_table(path).flatten().flatten()
    dataset = hr.read_parquet(path).fill_null({it.name: filler(it.type) for it in table.schema})
    return dataset, {name: filled(table[name].combine_chunks()) for name in table.column_names}


def assert_same(found, expected, name):
    if isinstance(found, hr.Ragged):
        assert np.array_equal(found.offsets, expected.offsets), name
        assert_same(found.values, expected.flatten(), name)
    elif isinstance(found, list):
        assert found == expected.to_pylist(), name
    elif found.ndim > 1:
        assert_same(found.ravel(), expected.flatten(), name)
    else:
        values = expected.to_numpy(zero_copy_only=False)
        assert found.dtype == values.dtype, name
        assert np.array_equal(found, values), name


def checked_ids(batches, columns):
    ids = []
    for batch in batches:
        assert list(batch) == list(columns)
        for name, column in columns.items():
            assert_same(batch[name], column.take(batch.ids), name)
        ids.append(batch.ids)
    return np.concatenate(ids)


def assert_reads_as_pyarrow(path):
    """Reads it whole, in lanes that begin inside a row group, and from a cursor."""
    dataset, columns = opened(path)
    batch_size = len(dataset) * 2 // 5
    for order in ORDERS:
        with hr.Loader(dataset, batch_size=batch_size, epochs=1, **order) as loader:
            ids = checked_ids(loader, columns)
        assert np.array_equal(np.sort(ids), np.arange(len(dataset)))
    with hr.Loader(dataset, global_batch_size=batch_size, epochs=1, threads=3) as loader:
        loader.load_state_dict(loader.state_dict() | {"position": 2 * batch_size})
        ids = checked_ids(loader, columns)
    assert np.array_equal(ids, np.arange(2 * batch_size, len(dataset)))


@pytest.fixture
def write(tmp_path):
    def write(table, **options):
        pq.write_table(table, tmp_path / "t.parquet", **options)
        return tmp_path / "t.parquet"

    return write


@pytest.fixture(params=["1.0", "2.0"])
def version(request):
    return {"data_page_version": request.param}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("null_share", "version"), [(0, "1.0"), (0, "2.0"), (0.01, "1.0"), (0.5, "2.0"), (0.98, "1.0")]
)
def test_nulls_keep_their_rows_in_every_layout_of_pages(write, version, layout, null_share):
    path = write(mixed_table(null_share), data_page_version=version, **LAYOUTS[layout])
    assert_reads_as_pyarrow(path)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_every_codec_is_entered_in_the_middle_of_pages_with_checksums(write, version, codec):
    options = {"compression": codec, "compression_level": 1 if codec == "brotli" else None}
    options |= {"write_page_checksum": True, "use_deprecated_int96_timestamps": True}
    assert_reads_as_pyarrow(write(mixed_table(0.2), **version, **options, **LAYOUTS["overflow"]))


INTEGERS = ["int8", "int32", "runs", "int64", "user.id", "tokens.list.element"]
CELLS = ["text", "blob", "user.name", "tags.list.element"]
FLOATS = ["float32", "float64", "user.home.x", "vector.list.element"]
ENCODINGS = {
    "delta": dict.fromkeys(INTEGERS, "DELTA_BINARY_PACKED")
    | dict.fromkeys([*CELLS, "fixed", "decimal"], "DELTA_BYTE_ARRAY")
    | {"bool": "RLE"},
    "split": dict.fromkeys([*INTEGERS, *FLOATS, "fixed", "decimal"], "BYTE_STREAM_SPLIT")
    | dict.fromkeys(CELLS, "DELTA_LENGTH_BYTE_ARRAY"),
}


@pytest.mark.parametrize("pages", [TINY, HUGE], ids=["tiny", "huge"])
@pytest.mark.parametrize("encodings", ENCODINGS)
def test_other_encodings_are_entered_in_the_middle_among_nulls(write, version, encodings, pages):
    path = write(
        mixed_table(0.2), column_encoding=ENCODINGS[encodings], **version, **pages, **PLAIN
    )
    chunks = pq.read_metadata(path).row_group(0).to_dict()["columns"]
    written = {chunk["path_in_schema"]: chunk["encodings"] for chunk in chunks}
    assert all(encoding in written[name] for name, encoding in ENCODINGS[encodings].items())
    assert_reads_as_pyarrow(path)


@pytest.mark.parametrize("layout", ["tiny dictionary pages", "one plain page"])
def test_a_column_may_hold_only_nulls(write, version, layout):
    kinds = {"n": pa.int64(), "s": pa.string(), "b": pa.bool_(), "l": pa.list_(pa.float32())}
    table = pa.table({name: pa.nulls(ROWS, kind) for name, kind in kinds.items()})
    assert_reads_as_pyarrow(write(table, **version, **LAYOUTS[layout]))


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_statistics_may_make_a_pages_header_large(write, version, codec):
    texts = [f"{row:04}" * (1000 if row % 50 < 25 else 1) for row in range(300)]
    pages = {"data_page_size": 1, "write_batch_size": 5, "write_page_index": False}
    path = write(pa.table({"text": texts}), compression=codec, **version, **pages, **PLAIN)
    if codec == "zstd":
        assert path.stat().st_size > 30 * 2 * 4000, "30 headers hold a min and a max"
    assert_reads_as_pyarrow(path)


@pytest.mark.parametrize(
    ("codec", "dictionary"),
    [("none", True), ("snappy", False), ("snappy", True), ("zstd", False), ("lz4", False)],
)
def test_lists_are_entered_behind_pages_of_over_32_kib(write, version, codec, dictionary):
    """A reader that passes over such a page decompresses only its levels."""
    random = np.random.default_rng(1)
    items = pa.array(random.integers(0, 50_000, 300_000, "int32"), mask=np.arange(300_000) % 99 < 1)
    tokens = lists(items, random.integers(0, 500, 1000), random.random(1000) < 0.05)
    pages = {"data_page_size": 80_000, "use_dictionary": dictionary, "compression": codec}
    assert_reads_as_pyarrow(write(pa.table({"tokens": tokens}), **version, **pages))


@pytest.mark.parametrize(
    ("codec", "page_rows"), [("snappy", 100_000), ("zstd", 230_000)], ids=["both", "repetitions"]
)
def test_lists_are_entered_behind_levels_of_over_32_kib(write, version, codec, page_rows):
    """A row has 4/3 levels, each of one bit for its repetition and two for its definition."""
    random = np.random.default_rng(2)
    rows = page_rows * 3 // 2
    items = pa.array(
        random.integers(0, 99, 2 * rows, "int8"), mask=random.random(2 * rows, "float32") < 0.3
    )
    short = lists(items, random.integers(0, 3, rows))
    pages = HUGE | {"max_rows_per_page": page_rows, "compression": codec}
    assert_reads_as_pyarrow(write(pa.table({"short": short}), **version, **pages))


def test_a_footer_that_is_parsed_in_parts_keeps_its_row_groups_and_their_statistics(write):
    table = mixed_table(0.2).append_column("id", pa.array(np.arange(ROWS)))
    path = write(table, row_group_size=14)
    assert struct.unpack("<I", path.read_bytes()[-8:-4])[0] > 2 * 128 * 1024
    assert_reads_as_pyarrow(path)
    late = hr.read_parquet(path, columns=["id"], filters=[("id", ">=", 1500), ("id", "<", 2490)])
    assert [row["id"] for row in late] == list(range(1500, 2490))


@pytest.mark.parametrize("nulls", [False, True])
@pytest.mark.parametrize("next_length", [2, 9, 0xA9, 0xA900])
def test_a_text_cut_within_a_letter_is_bad_whatever_follows_it(tmp_path, next_length, nulls):
    """A plain page is checked at once, and 0xA9 as the next text's length would complete an é."""
    cells = [b"ab", "é".encode(), b"a\xc3", b"x" * next_length, None if nulls else b"", b"cd"]
    column = pa.array(cells, pa.binary()).view(pa.string())
    pq.write_table(pa.table({"text": column}), tmp_path / "t.parquet", **PLAIN)
    rows = hr.read_parquet(tmp_path / "t.parquet").fill_null("text", "")
    with pytest.warns(UserWarning, match="not UTF-8"):
        [batch] = hr.Loader(rows, batch_size=6, on_error="skip", max_errors=1)
    assert batch["text"] == ["ab", "é", "x" * next_length, "", "cd"]
