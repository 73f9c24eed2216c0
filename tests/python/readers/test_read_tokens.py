"""`read_tokens`: its formats, its rows and documents, and the files that it refuses."""

import contextlib
import gzip
import pickle
import shutil
import struct
import time

import numpy as np
import pyarrow as pa
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import headrace as hr
from passes import by_id, ids, read_all
from token_files import random_documents, random_tokens, write_llm_c, write_megatron

# A loader of packs also sees the models that other tests have left in the process.
pytestmark = pytest.mark.filterwarnings("error", "ignore:this headrace Loader gives packed rows")


def flat(path, tokens):
    tokens.tofile(path)
    return path


def tokens_of(dataset, **options):
    return [row["input_ids"] for row in by_id(dataset, 50, **options).values()]


def windows(tokens, length, overlap=0):
    return sliding_window_view(tokens, length)[:: length - overlap].tolist()


@pytest.mark.parametrize("overlap", [0, 1, 15])
def test_each_file_is_cut_by_itself(tmp_path, shuffle, overlap):
    files = [random_tokens(count, seed=count) for count in (1000, 16, 517)]
    for number, tokens in enumerate(files):
        flat(tmp_path / f"{number}.bin", tokens)
    (tmp_path / "1-empty.bin").touch()
    dataset = hr.read_tokens(tmp_path, dtype="uint16", length=16, overlap=overlap)
    expected = [row for tokens in files for row in windows(tokens, 16, overlap)]
    assert dataset.schema == {"input_ids": hr.Field("int64", (16,))}
    assert tokens_of(dataset, shuffle=shuffle) == expected
    tails = sum((len(tokens) - 16) % (16 - overlap) for tokens in files)
    assert dataset.limit(1).packing == hr.TokenCounts(
        len(expected), 1533 - tails, 0, tails, 0, 0, 0
    )


@pytest.mark.parametrize("dtype", [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)])
def test_every_integer_dtype_becomes_int64(tmp_path, dtype):
    limits = np.iinfo(dtype)
    tokens = np.array([limits.min, min(limits.max, 2**63 - 1), 5, 6] * 3, dtype)
    np.save(tmp_path / "a.npy", tokens)
    for dataset in (
        hr.read_tokens(flat(tmp_path / "a.bin", tokens), dtype=np.dtype(dtype), length=4),
        hr.read_tokens(tmp_path / "a.npy", length=4),
    ):
        assert dataset[:]["input_ids"].dtype == np.int64
        assert dataset[:]["input_ids"].tolist() == windows(tokens, 4)


def test_headers_give_each_file_its_own_dtype(tmp_path):
    narrow, wide = random_tokens(600), random_tokens(600, 1, "uint32", 128_000)
    write_llm_c(tmp_path / "a.bin", narrow)
    write_llm_c(tmp_path / "b.bin", wide, magic=20240801, version=7)
    np.save(tmp_path / "c.npy", wide)
    write_megatron(tmp_path / "d", [wide[:100], wide[100:]], "int32")
    expected = windows(np.concatenate([narrow, wide, wide, wide]), 50)
    assert tokens_of(hr.read_tokens(tmp_path, length=50)) == expected
    for name, stated in [("a.bin", "uint16"), ("c.npy", "uint32"), ("d.bin", "int32")]:
        with pytest.raises(hr.ArgumentError, match=f"dtype is int16, but .*{name}' says {stated}"):
            hr.read_tokens(tmp_path / name, dtype="int16", length=50)


@pytest.mark.parametrize("name", ["nanogpt.bin", "olmo.npy"])
def test_a_file_without_a_header_needs_a_dtype_whatever_its_name(tmp_path, name):
    tokens = random_tokens(64)
    path = flat(tmp_path / name, tokens)
    with pytest.raises(hr.ArgumentError, match=f"{name}' has no header.*dtype='uint16'"):
        hr.read_tokens(path, length=8)
    assert tokens_of(hr.read_tokens(path, dtype="uint16", length=8)) == windows(tokens, 8)


def test_an_array_with_two_axes_gives_its_rows(tmp_path):
    rows = random_tokens(120).reshape(10, 12)
    np.save(tmp_path / "a.npy", rows[:4])
    np.save(tmp_path / "b.npy", rows[4:])
    assert tokens_of(hr.read_tokens(tmp_path)) == rows.tolist()
    assert tokens_of(hr.read_tokens(tmp_path, length=12)) == rows.tolist()
    for options in ({"length": 6}, {"length": 12, "overlap": 1}, {"separator": 1}):
        with pytest.raises(hr.ArgumentError, match="a.npy' has two axes"):
            hr.read_tokens(tmp_path, **options)
    np.save(tmp_path / "c.npy", rows.reshape(12, 10))
    with pytest.raises(hr.DataError, match="c.npy' do not have rows of the same length"):
        hr.read_tokens(tmp_path)


@pytest.mark.parametrize("name", ["a.v1", "a.v1.bin", "a.v1.idx", "*.bin", "*.idx", "a*", ""])
def test_megatrons_documents_are_found_by_any_name(tmp_path, name):
    documents = random_documents(200, 30, shortest=0)
    write_megatron(tmp_path / "a.v1", documents)
    dataset = hr.read_tokens(tmp_path / name)
    assert str(dataset.schema["input_ids"]) == "list<int64>"
    assert dataset.packing is None
    assert tokens_of(dataset, shuffle=True) == documents


@pytest.mark.parametrize(
    ("bounds", "documents"),
    [([0, 2, 2, 3], [[2, 3, 4], [], [5, 6]]), ([0], [[2], [3, 4], [5, 6]])],
)
def test_a_megatron_document_is_all_of_its_sequences(tmp_path, bounds, documents):
    prefix = write_megatron(tmp_path / "a", [[2], [3, 4], [5, 6]], "int32", bounds)
    assert tokens_of(hr.read_tokens(prefix)) == documents


def test_damage_to_a_megatron_pair_is_named(tmp_path):
    prefix = write_megatron(tmp_path / "a", [[2], [3, 4], [5, 6]])
    index = (tmp_path / "a.idx").read_bytes()
    for damaged, message in [
        (index[:-1], "a.idx' is truncated or damaged"),
        (index[:20], "a.idx' is truncated or damaged"),
        (index[:34] + b"\2" + index[35:], "a.idx' is truncated or damaged"),
        (index[:-8] + (9).to_bytes(8, "little"), "a.idx' is truncated or damaged"),
        (index[:17] + b"\7" + index[18:], "a.idx' has the dtype code 7"),
    ]:
        (tmp_path / "a.idx").write_bytes(damaged)
        with pytest.raises(hr.DataError, match=message):
            hr.read_tokens(prefix)
    (tmp_path / "a.idx").write_bytes(index)
    (tmp_path / "a.bin").write_bytes(bytes(8))
    with pytest.raises(hr.DataError, match="a.bin' has 8 bytes, but .*a.idx' says 10"):
        hr.read_tokens(prefix, length=2)
    (tmp_path / "a.bin").unlink()
    with pytest.raises(hr.NotFoundError, match="a.bin' does not exist"):
        hr.read_tokens(prefix)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "options"), [("a.idx", {}), ("b.npy", {"length": 3})])
def test_any_damaged_byte_of_a_header_gives_an_error_or_rows_within_the_file(
    tmp_path, name, options
):
    write_megatron(tmp_path / "a", [[2], [3, 4], [5, 6, 7]])
    np.save(tmp_path / "b.npy", np.arange(2, 8, dtype="uint16"))
    intact = (tmp_path / name).read_bytes()
    for at in range(min(len(intact), 128)):
        for value in (b"\0", b"\x7f", b"\xff", b"9", b"-"):
            (tmp_path / name).write_bytes(intact[:at] + value + intact[at + 1 :])
            with contextlib.suppress(hr.Error):
                rows = hr.read_tokens(tmp_path / name, **options)
                assert [it for row in rows for it in row["input_ids"]] == [2, 3, 4, 5, 6, 7]


def test_a_separator_ends_each_document_and_stays_in_it(tmp_path, shuffle):
    documents = [[*document, 1] for document in random_documents(300, 200, shortest=0)]
    flat(tmp_path / "a.bin", np.concatenate(documents).astype("uint16"))
    flat(tmp_path / "b.bin", np.array([7, 1, 8, 9], "uint16"))
    flat(tmp_path / "c.bin", np.array([6], "uint16"))
    dataset = hr.read_tokens(tmp_path, dtype="uint16", separator=1)
    assert tokens_of(dataset, shuffle=shuffle) == [*documents, [7, 1], [8, 9], [6]]
    with pytest.raises(hr.DataError, match="no token of .* is the separator 0"):
        hr.read_tokens(tmp_path, dtype="uint16", separator=0)
    with pytest.raises(hr.ArgumentError, match="separator is 65537, which the uint16 tokens"):
        hr.read_tokens(tmp_path, dtype="uint16", separator=65537)


def test_a_large_file_is_indexed_once_and_the_index_travels(tmp_path, monkeypatch):
    tokens = np.full(5_000_000, 70_000, "int64")
    ends = [2**20, 2**20 + 1, 3_000_000, len(tokens)]
    tokens[np.array(ends) - 1] = 1
    path = flat(tmp_path / "a.bin", tokens)
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    for _ in range(2):
        dataset = hr.read_tokens(path, dtype="int64", separator=1)
        assert dataset[:]["input_ids"].offsets.tolist() == [0, *ends]
    assert len([it for it in (tmp_path / "cache").iterdir() if it.stat().st_size > 4096]) == 1
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "unused"))
    assert pickle.loads(pickle.dumps(dataset))[1]["input_ids"].tolist() == [1]
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.arange(8, dtype=">u2"), "little-endian integers.*>u2"),
        (np.arange(8, dtype="float32"), "little-endian integers.*<f4"),
        (np.asfortranarray(np.ones((2, 4), "int32")), "C order.*fortran_order': True"),
        (np.ones((2, 2, 2), "int32"), r"one or two axes.*\(2, 2, 2\)"),
        (np.array([[1], [2, 3]], object), "integers.*O"),
    ],
)
def test_an_array_that_is_no_tokens_is_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(hr.DataError, match=f"a.npy' must hold .*{message}"):
        hr.read_tokens(tmp_path, dtype="uint16", length=2)


def test_a_file_of_the_wrong_size_or_kind_is_refused(tmp_path):
    tokens = random_tokens(601)
    np.save(tmp_path / "cut.npy", tokens)
    np.savez(tmp_path / "a.npz", tokens)
    for path in (tmp_path / "cut.npy", write_llm_c(tmp_path / "cut.bin", tokens)):
        path.write_bytes(path.read_bytes()[:-2])
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(tokens.tobytes()))
    flat(tmp_path / "odd.bin", tokens)
    for name, dtype, message in [
        ("cut.npy", None, "has 1328 bytes, but its header says 1330"),
        ("cut.bin", "uint16", "has 2224 bytes, but its llm.c header says 2226"),
        ("odd.bin", "uint32", "has 1202 bytes, which is no whole number of uint32"),
        ("a.npz", "uint8", "is .* no plain array"),
        ("a.bin.gz", "uint8", "is .* no plain array"),
    ]:
        with pytest.raises(hr.DataError, match=f"{name}' {message}"):
            hr.read_tokens(tmp_path / name, dtype=dtype, length=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has no Megatron index.*length=.*separator="),
        ({"length": 0}, "length must be from 1"),
        ({"length": 4, "overlap": 4}, "overlap must be less than the length"),
        ({"length": 4, "overlap": -1}, "overlap must be at least 0"),
        ({"separator": 1, "overlap": 1}, "overlap needs a length"),
        ({"length": 4, "separator": 1}, "a length or a separator, not both"),
        ({"length": 4, "dtype": "float32"}, "tokens are integers"),
        ({"length": 4, "dtype": ">u2"}, "only little-endian"),
        ({"length": 4, "dtype": np.dtype(">u2")}, "only little-endian"),
    ],
)
def test_wrong_arguments_are_named(tmp_path, options, message):
    path = flat(tmp_path / "a.bin", random_tokens(8))
    with pytest.raises(hr.ArgumentError, match=message):
        hr.read_tokens(path, **{"dtype": "uint16", **options})


@pytest.mark.parametrize(("written", "read"), [("uint32", "uint16"), ("int64", "int32")])
def test_too_narrow_a_dtype_is_warned_of(tmp_path, written, read):
    path = flat(tmp_path / "a.bin", random_tokens(1000, 0, written, 200_000))
    with pytest.warns(UserWarning, match="a.bin' is zero or nearly so.*check the dtype"):
        hr.read_tokens(path, dtype=read, length=10)
    assert len(hr.read_tokens(path, dtype=written, length=10)) == 100


@pytest.mark.parametrize("read", ["uint32", "int32", "int64"])
def test_too_wide_a_dtype_is_warned_of(tmp_path, read):
    path = flat(tmp_path / "a.bin", random_tokens(1000, 0, "uint16", 50_000))
    with pytest.warns(UserWarning, match="a.bin' are above 16 million.*check the dtype"):
        hr.read_tokens(path, dtype=read, length=10)


def test_files_that_fill_no_row_are_warned_of(tmp_path):
    flat(tmp_path / "a.bin", random_tokens(100))
    flat(tmp_path / "b.bin", random_tokens(49))
    with pytest.warns(UserWarning, match="49 of 149 tokens are left out, since .*b.bin'"):
        dataset = hr.read_tokens(tmp_path, dtype="uint16", length=50)
    assert (len(dataset), dataset.packing.dropped_tokens) == (2, 49)


def test_the_tails_of_many_small_files_are_warned_of(tmp_path):
    for number in range(3):
        flat(tmp_path / f"{number}.bin", random_tokens(90))
    assert len(hr.read_tokens(tmp_path / "0.bin", dtype="uint16", length=50)) == 1
    with pytest.warns(UserWarning, match="120 of 270 tokens are left out, since the tail of each"):
        hr.read_tokens(tmp_path, dtype="uint16", length=50)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gzip.bin", gzip.compress(bytes(100), mtime=0)),
        ("zstd.bin", pa.compress(bytes(100), "zstd", asbytes=True)),
        ("litgpt.bin", b"LITPKDS" + struct.pack("<QBQ", 1, 8, 50) + bytes(100)),
        ("tokens.csv", b"1,2,3\n"),
        ("tokens.pkl", pickle.dumps([1, 2, 3])),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_another_format_is_not_read_as_tokens(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hr.DataError, match=f"{name}' is .* no plain array"):
        hr.read_tokens(tmp_path / name, dtype="uint8", length=2)


def test_other_files_in_a_folder_are_never_read_as_tokens(tmp_path):
    flat(tmp_path / "part.ds", random_tokens(8))
    (tmp_path / "README.md").write_text("Eight tokens.\n")
    assert len(hr.read_tokens(tmp_path, dtype="uint16", length=2)) == 4
    flat(tmp_path / "part.ds.index", np.array([8], "uint64"))
    with pytest.raises(hr.ArgumentError, match="part.ds.index' have different endings"):
        hr.read_tokens(tmp_path, dtype="uint16", length=2)
    flat(tmp_path / "a.npy", random_tokens(6))
    assert len(hr.read_tokens(tmp_path, dtype="uint16", length=2)) == 3
    (tmp_path / "b.npy.gz").touch()
    with pytest.warns(UserWarning, match="b.npy.gz' will not be read"):
        hr.read_tokens(tmp_path, dtype="uint16", length=2)


@pytest.mark.parametrize("shuffle", ["blocks", "window"])
def test_shuffles_of_blocks_mix_one_large_file(tmp_path, shuffle):
    path = flat(tmp_path / "a.bin", random_tokens(2**23))
    dataset = hr.read_tokens(path, dtype="uint16", length=2048)
    order = ids(hr.Loader(dataset, batch_size=256, shuffle=shuffle))
    assert sorted(order) == list(range(4096))
    assert len({row // 512 for row in order[:1024]}) == 8


def test_a_cursor_follows_moved_files_but_not_another_cut(tmp_path):
    (tmp_path / "old").mkdir()
    flat(tmp_path / "old" / "a.bin", random_tokens(100))

    def loader(folder, length):
        dataset = hr.read_tokens(tmp_path / folder, dtype="uint16", length=length)
        return hr.Loader(dataset, batch_size=1, shuffle=True)

    first = loader("old", 19)
    steps = iter(first)
    next(steps)
    state = first.state_dict()
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    second = loader("new", 19)
    second.load_state_dict(state)
    assert ids(second) == [batch.ids[0] for batch in steps]
    with pytest.raises(hr.CursorError):
        loader("new", 20).load_state_dict(state)


def test_a_file_that_shrinks_is_an_error_and_no_crash(tmp_path):
    path = flat(tmp_path / "a.bin", random_tokens(100_000))
    dataset = hr.read_tokens(path, dtype="uint16", length=100)
    assert len(read_all(dataset)["input_ids"]) == 1000
    path.write_bytes(b"")
    time.sleep(0.05)
    with pytest.raises(hr.IoError, match="a.bin' has changed"):
        read_all(dataset)


def test_many_datasets_stay_within_the_limits_on_descriptors_and_mappings(tmp_path, run_python):
    for number in range(500):
        flat(tmp_path / f"{number:03}.bin", np.full(2, number, "uint16"))
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        parts = [hr.read_tokens(sys.argv[1], dtype="uint16", length=2) for _ in range(35)]
        loader = hr.Loader(hr.concat(parts), batch_size=500, shuffle=True)
        print(all((it["input_ids"] == it.ids[:, None] % 500).all() for it in loader))
        print(open("/proc/self/maps").read().count(sys.argv[1]))
    """
    assert run_python(program, str(tmp_path)).split() == ["True", "16384"]
