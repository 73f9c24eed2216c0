"""`read_mds`, on what Mosaic's own writer makes."""

import io
import json
import pickle
import shutil
from decimal import Decimal

import numpy as np
import pytest
from PIL import Image

import headrace as hr
from cells import cells, columns_of, pixels, types
from headrace import image
from passes import ids
from sample_files import photo
from shard_files import overwrite, write_mds

streaming = pytest.importorskip("streaming")
pytestmark = pytest.mark.filterwarnings("ignore:skipped row")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
COMPRESSIONS = ["br", "bz2", "gz", "snappy", "zstd", "zstd:19"]
HASHES = sorted(streaming.base.hashing.get_hashes())
FIRST_SHARD = "shard.00000.mds"


def one_column(folder, encoding, values):
    return hr.read_mds(write_mds(folder, {"x": encoding}, [{"x": value} for value in values]))


def numbered(folder, rows=range(40), **options):
    samples = [{"id": row, "text": f"row {row:03} " * 5} for row in rows]
    return write_mds(folder, {"id": "int", "text": "str"}, samples, **options)


def ids_in(paths, **options):
    return cells(hr.read_mds(paths, **options))["id"]


def edit_index(folder, change):
    index = json.loads((folder / "index.json").read_text())
    change(index)
    (folder / "index.json").write_text(json.dumps(index))


def as_mosaic_reads(folder):
    dataset = streaming.LocalDataset(str(folder))
    return [dataset[row] for row in range(len(dataset))]


def encoded(picture, kind):
    sink = io.BytesIO()
    picture.save(sink, kind)
    return sink.getvalue()


def test_numbers_keep_their_types_and_extremes(tmp_path):
    limits = {name: np.iinfo(name) for name in INTEGERS} | {name: np.finfo(name) for name in FLOATS}
    samples = [{name: getattr(of, end) for name, of in limits.items()} for end in ("min", "max")]
    encodings = {name: name for name in limits}
    dataset = hr.read_mds(write_mds(tmp_path, encodings, samples))
    assert types(dataset) == encodings
    assert cells(dataset) == columns_of(samples)


@pytest.mark.parametrize(
    ("encoding", "values", "dtype"),
    [
        ("int", [-(2**63), 0, 2**63 - 1], "int64"),
        ("bytes", [b"", b"\0\xff", b"a" * 70_000], "bytes"),
        ("str", ["", "é\0😀", "a"], "string"),
        ("str_int", [-(2**63), 0, 2**63 - 1], "int64"),
        ("str_float", [0.1, -1e300, 5e-324, float("inf"), float("-inf")], "float64"),
        ("str_decimal", [Decimal("1.25"), Decimal("-4E+3"), Decimal(7)], "float64"),
    ],
)
def test_scalars_come_as_they_were_written(tmp_path, encoding, values, dtype):
    dataset = one_column(tmp_path, encoding, values)
    assert (types(dataset), cells(dataset)) == ({"x": dtype}, {"x": values})


def test_json_comes_as_its_text(tmp_path):
    values = [{"a": [1, "é"]}, None, 3]
    assert [json.loads(text) for text in cells(one_column(tmp_path, "json", values))["x"]] == values


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_arrays_are_fixed_if_the_encoding_has_a_shape_and_else_lists(tmp_path, dtype):
    encodings = {"any": "ndarray", "typed": f"ndarray:{dtype}", "fixed": f"ndarray:{dtype}:2,3"}
    samples = [
        {
            "any": (np.arange(length) % 100).astype(dtype),
            "typed": np.full((length, 2), row, dtype),
            "fixed": np.arange(row, row + 6, dtype=dtype).reshape(2, 3),
        }
        for row, length in enumerate([2, 300, 70_000 if dtype == "uint8" else 1])
    ]
    dataset = hr.read_mds(write_mds(tmp_path, encodings, samples))
    assert cells(dataset) == columns_of(samples)
    batch = next(iter(hr.Loader(dataset, batch_size=3)))
    assert batch["fixed"].dtype == batch["any"].values.dtype == batch["typed"].values.dtype == dtype


def test_arrays_of_pixels_are_images_of_any_size(tmp_path):
    pictures = [photo(5, 7), photo(9, 4)]
    dataset = one_column(tmp_path, "ndarray", map(np.asarray, pictures))
    assert types(dataset) == {"x": "image"}
    assert cells(dataset)["x"] == [pixels(picture) for picture in pictures]


def test_pillow_images_of_each_mode_come_as_rgb(tmp_path):
    noise = np.random.default_rng(0).bytes(4 * 11 * 6)
    pictures = [photo(6, 11).convert(mode) for mode in ("1", "I", "F")]
    modes = ("L", "LA", "RGB", "RGBA", "RGBX", "CMYK", "I;16")
    pictures += [Image.frombytes(mode, (11, 6), noise) for mode in modes]
    dataset = one_column(tmp_path, "pil", pictures)
    expected = [pixels(picture) for picture in pictures]
    assert cells(dataset)["x"] == expected
    flipped = dataset.decode_image("x", image.RandomHorizontalFlip(1.0))
    assert cells(flipped)["x"] == np.flip(expected, -1).tolist()


@pytest.mark.parametrize("encoding", ["jpeg", "png"])
def test_image_files_decode_as_with_mosaics_reader(tmp_path, encoding):
    pictures = [photo(20, 31), photo(17, 9).convert("L"), encoded(photo(8, 8), "WEBP")]
    dataset = one_column(tmp_path, encoding, pictures)
    expected = [pixels(sample["x"]) for sample in as_mosaic_reads(tmp_path)]
    assert cells(dataset.decode_image("x"))["x"] == expected


@pytest.mark.parametrize("encoding", ["list[pil]", "list[jpeg]", "list[png]", "jpeg_array"])
def test_lists_of_images_are_lists_of_files(tmp_path, encoding):
    rows = [[photo(8, 9, 1), photo(5, 4, 2).convert("L")], [photo(3, 3, 3)], []]
    if encoding == "jpeg_array":
        rows = [[encoded(picture, "JPEG") for picture in row] for row in rows if row]
    files = cells(one_column(tmp_path, encoding, rows))["x"]
    assert [[pixels(Image.open(io.BytesIO(file))) for file in row] for row in files] == [
        [pixels(picture) for picture in sample["x"]] for sample in as_mosaic_reads(tmp_path)
    ]


def test_a_pickled_column_is_refused_by_name_and_the_others_are_read(tmp_path):
    write_mds(tmp_path, {"id": "int", "thing": "pkl"}, [{"id": 4, "thing": {1, 2}}])
    with pytest.raises(hr.Error, match="'thing'.*Pickle"):
        cells(hr.read_mds(tmp_path))
    assert cells(hr.read_mds(tmp_path).select("id")) == {"id": [4]}


def test_columns_are_chosen_and_ordered_by_name(tmp_path):
    dataset = hr.read_mds(numbered(tmp_path, compression="gz"), columns=["text", "id"])
    assert list(dataset.schema) == ["text", "id"]
    assert cells(dataset)["id"] == list(range(40))
    with pytest.raises(hr.ArgumentError, match="'label'"):
        hr.read_mds(tmp_path, columns=["label"])


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_compressed_shards_are_read_and_left_as_they_are(tmp_path, compression):
    random = np.random.default_rng(0)
    samples = [{"x": random.bytes(row) * 200} for row in range(150)]
    write_mds(tmp_path, {"x": "bytes"}, samples, compression=compression, size_limit=1_500_000)
    files = sorted(tmp_path.iterdir())
    assert cells(hr.read_mds(tmp_path)) == columns_of(samples)
    assert sorted(tmp_path.iterdir()) == files


@pytest.mark.parametrize("name", HASHES)
def test_a_hash_passes_a_whole_shard_and_finds_a_changed_letter(tmp_path, name):
    numbered(tmp_path, hashes=[name])
    assert ids_in(tmp_path, validate_hash=name) == list(range(40))
    overwrite(tmp_path / FIRST_SHARD, -1, b"!")
    assert cells(hr.read_mds(tmp_path))["text"][-1].endswith("!")
    with pytest.raises(hr.DataError, match=f"{FIRST_SHARD}.*{name} hash"):
        ids_in(tmp_path, validate_hash=name)


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_a_pickled_dataset_still_checks_each_shard_with_the_quickest_hash(tmp_path, compression):
    numbered(tmp_path, hashes=["sha1", "xxh64"], compression=compression, size_limit=1000)
    assert ids_in(tmp_path, validate_hash=True) == list(range(40))
    entry = "zip_data" if compression else "raw_data"
    edit_index(tmp_path, lambda index: index["shards"][2][entry]["hashes"].update(xxh64="0" * 16))
    dataset = pickle.loads(pickle.dumps(hr.read_mds(tmp_path, validate_hash=True)))
    with pytest.raises(hr.DataError, match="shard.00002.mds.*xxh64"):
        cells(dataset)


@pytest.mark.parametrize("name", ["sha1", "crc7", True])
def test_a_hash_that_cannot_be_checked_is_an_error(tmp_path, name):
    with pytest.raises(hr.ArgumentError, match="hash"):
        ids_in(numbered(tmp_path), validate_hash=name)


def test_a_merged_index_a_list_and_a_glob_give_the_same_rows(tmp_path):
    parts = [
        numbered(tmp_path / "a", range(30), size_limit=1000),
        numbered(tmp_path / "b", []),
        numbered(tmp_path / "c", range(30, 40), compression="zstd"),
    ]
    assert ids_in(parts) == ids_in(tmp_path / "*") == list(range(40))
    with pytest.raises(hr.NotFoundError, match="index.json.*glob"):
        hr.read_mds(tmp_path)
    streaming.base.util.merge_index([str(part / "index.json") for part in parts], str(tmp_path))
    assert ids_in(tmp_path) == ids_in(tmp_path / "index.json") == list(range(40))
    with pytest.raises(hr.DataError, match="listed twice"):
        hr.read_mds([tmp_path, parts[0]])


def test_parts_must_agree_only_on_the_columns_that_are_read(tmp_path):
    numbered(tmp_path / "a", [0])
    write_mds(tmp_path / "b", {"a": "str", "id": "int"}, [{"a": "first", "id": 1}])
    with pytest.raises(hr.DataError, match="'text' is missing in .*/b/"):
        hr.read_mds(tmp_path / "*")
    assert ids_in(tmp_path / "*", columns=["id"]) == [0, 1]


def test_a_cursor_still_fits_after_the_shards_are_unpacked_elsewhere(tmp_path):
    packed = numbered(tmp_path / "packed", compression="zstd", size_limit=1000)
    unpacked = shutil.copytree(packed, tmp_path / "unpacked")
    for path in list(unpacked.glob("*.zstd")):
        content = streaming.base.compression.decompress("zstd", path.read_bytes())
        path.with_suffix("").write_bytes(content)
        path.unlink()
    first, second = (
        hr.Loader(hr.read_mds(folder), batch_size=7, shuffle="window")
        for folder in (packed, unpacked)
    )
    batches = iter(first)
    next(batches)
    second.load_state_dict(first.state_dict())
    assert ids(second) == ids(batches)


INDEX_DAMAGE = {
    "another version": lambda index: index.update(version=1),
    "no shards": lambda index: index.pop("shards"),
    "another format": lambda index: index["shards"][0].update(format="csv"),
    "negative count": lambda index: index["shards"][0].update(samples=-1),
    "huge count": lambda index: index["shards"][0].update(samples=2**31),
    "too few encodings": lambda index: index["shards"][0]["column_encodings"].pop(),
    "unknown compression": lambda index: index["shards"][0].update(compression="lz77"),
}


@pytest.mark.parametrize("damage", INDEX_DAMAGE)
def test_a_wrong_index_is_named(tmp_path, damage):
    edit_index(numbered(tmp_path, compression="gz"), INDEX_DAMAGE[damage])
    with pytest.raises(hr.DataError, match="index.json"):
        hr.read_mds(tmp_path)


@pytest.mark.parametrize("text", ["", '{"shards": [{"column', "[]", "<html>"])
def test_an_index_that_is_cut_or_something_else_is_named(tmp_path, text):
    (tmp_path / "index.json").write_text(text)
    with pytest.raises(hr.DataError, match="index.json"):
        hr.read_mds(tmp_path)


@pytest.mark.parametrize("name", ["../other/{shard}", "a/../../other/{shard}", "{other}/{shard}"])
def test_an_index_cannot_name_a_shard_outside_its_folder(tmp_path, name):
    other, folder = numbered(tmp_path / "other"), numbered(tmp_path / "data")
    name = name.format(other=other, shard=FIRST_SHARD)
    edit_index(folder, lambda index: index["shards"][0]["raw_data"].update(basename=name))
    with pytest.raises(hr.DataError, match="not within its folder"):
        hr.read_mds(folder)


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_a_cut_or_missing_shard_is_named_at_once(tmp_path, compression):
    [shard] = numbered(tmp_path, compression=compression, size_limit=1000).glob("shard.00002.*")
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(hr.DataError, match=shard.name):
        hr.read_mds(tmp_path)
    shard.unlink()
    with pytest.raises(hr.NotFoundError, match=shard.name):
        hr.read_mds(tmp_path)


@pytest.mark.parametrize("offset", [0, 4, 12])
def test_a_damaged_header_is_an_error_even_when_rows_may_be_skipped(tmp_path, offset):
    overwrite(numbered(tmp_path, size_limit=1000) / "shard.00001.mds", offset, b"\xff" * 4)
    with pytest.raises(hr.DataError, match="shard.00001.mds' is damaged"):
        cells(hr.read_mds(tmp_path), on_error="skip")


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_compressed_shard_whose_end_is_zeros_is_named(tmp_path, compression):
    [shard] = numbered(tmp_path, compression=compression, size_limit=1000).glob("shard.00001.*")
    overwrite(shard, -40, bytes(40))
    with pytest.raises(hr.DataError, match=shard.name):
        cells(hr.read_mds(tmp_path))


def test_a_wrong_gzip_checksum_is_found(tmp_path):
    overwrite(numbered(tmp_path, compression="gz") / f"{FIRST_SHARD}.gz", -8, bytes(4))
    with pytest.raises(hr.DataError, match=FIRST_SHARD):
        cells(hr.read_mds(tmp_path))


def test_a_sample_with_a_wrong_length_is_named_or_skipped(tmp_path, shuffle):
    shard = numbered(tmp_path) / FIRST_SHARD
    overwrite(shard, int(np.fromfile(shard, "<u4", 5)[4]), b"\xff" * 4)
    dataset = hr.read_mds(tmp_path)
    with pytest.raises(hr.DataError, match=f"sample 3 of .*{FIRST_SHARD}"):
        cells(dataset, shuffle=shuffle)
    assert {*range(40)} ^ {*cells(dataset, shuffle=shuffle, on_error="skip")["id"]} == {3}


BAD_VALUES = {
    "no UTF-8": ("str", "a", b"\xff"),
    "no number": ("str_int", 1, b"one"),
    "beyond int64": ("str_int", 1, 2**63),
    "another dtype": ("ndarray", np.ones(2, "f4"), np.ones(2, "i4")),
    "another rank": ("ndarray", np.ones((2, 2)), np.ones((2, 2, 1))),
    "cut array": ("ndarray:uint8", np.ones(2, "u1"), b"\x04\x09\x01"),
    "cut pixels": ("pil", photo(4, 4), np.array([9, 9, 1], "<u4").tobytes() + b"L."),
    "palette": ("pil", photo(4, 4), photo(4, 4).convert("P")),
    "cut list": ("list[png]", [photo(4, 4)], np.array([0, 1, 99], "<u4").tobytes()),
}


@pytest.mark.parametrize("case", BAD_VALUES)
def test_a_bad_value_is_named_or_skipped(tmp_path, case):
    encoding, good, bad = BAD_VALUES[case]
    dataset = one_column(tmp_path, encoding, [good, bad, good])
    with pytest.raises(hr.DataError, match=f"column 'x' in sample 1 of .*{FIRST_SHARD}"):
        cells(dataset)
    assert ids(hr.Loader(dataset, batch_size=2, on_error="skip")) == [0, 2]


def test_a_damaged_first_array_does_not_spoil_its_column(tmp_path):
    dataset = one_column(tmp_path, "ndarray:uint8", [b"\x04\x09\x01", np.ones(2, "u1")])
    assert cells(dataset, on_error="skip") == {"x": [[1, 1]]}


@pytest.mark.parametrize(
    "name",
    [
        *(f"joining/{part}" for part in ("color", "pet", "x", "y")),
        *("merged-index", "mosaic-mix-64-shards"),
    ],
)
def test_the_corpus_reads_as_with_mosaics_reader(corpus, name):
    folder = corpus / "mds" / name
    assert cells(hr.read_mds(folder)) == columns_of(as_mosaic_reads(folder))


def test_the_corpus_reads_from_its_compressed_shards_alone(corpus, tmp_path):
    without_raw = shutil.ignore_patterns("*.mds")
    shutil.copytree(corpus / "mds/mosaic-mix-64-shards", tmp_path / "data", ignore=without_raw)
    assert sorted(ids_in(tmp_path / "data")) == list(range(1, 10_000))
