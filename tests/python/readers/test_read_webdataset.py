"""`read_webdataset`, on what the `webdataset` package and `tarfile` make."""

import bz2
import gzip
import io
import json
import subprocess
import tarfile

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from cells import cells, columns_of, pixels, types
from passes import ids
from sample_files import photo
from shard_files import overwrite, write_tar, write_webdataset

webdataset = pytest.importorskip("webdataset")
pytestmark = pytest.mark.filterwarnings("ignore:skipped row")

FORMATS = {"gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT, "ustar": tarfile.USTAR_FORMAT}
COMPRESSORS = {
    "tar": bytes,
    "tgz": gzip.compress,
    "tar.gz": gzip.compress,
    "tar.bz2": bz2.compress,
    "tar.zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def numbered(path, rows=range(10)):
    samples = [{"__key__": f"{row:03}", "cls": row, "txt": f"row {row}"} for row in rows]
    return write_webdataset(path, samples)


def compressed(path, ending):
    content = COMPRESSORS[ending](path.read_bytes())
    path.unlink()
    path = path.with_suffix(f".{ending}")
    path.write_bytes(content)
    return path


def labels(paths):
    return cells(hr.read_webdataset(paths))["cls"]


def as_webdataset_reads(path):
    columns = columns_of(webdataset.WebDataset(str(path), shardshuffle=False).decode("pil"))
    return {name: columns[name] for name in columns.keys() - {"__url__", "__local_path__"}}


def entry(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def npy(array):
    sink = io.BytesIO()
    np.save(sink, array)
    return sink.getvalue()


def test_endings_give_the_columns_and_their_types(tmp_path):
    samples = [
        {"__key__": f"a/{row}", "cls": -row, "txt": "é" * row, "bin": bytes(row), "left.id": row}
        for row in range(4)
    ]
    dataset = hr.read_webdataset(write_webdataset(tmp_path / "a.tar", samples))
    assert list(types(dataset).items()) == [
        *(("__key__", "string"), ("bin", "bytes"), ("cls", "int64")),
        *(("left.id", "int64"), ("txt", "string")),
    ]
    assert cells(dataset) == columns_of(samples)


def test_json_comes_as_text_and_pickles_as_bytes(tmp_path):
    path = write_webdataset(tmp_path / "a.tar", [{"__key__": "a", "json": {"b": [1]}, "pyd": {2}}])
    dataset = hr.read_webdataset(path)
    assert json.loads(cells(dataset)["json"][0]) == {"b": [1]}
    assert types(dataset)["pyd"] == "bytes"


def test_images_decode_as_with_webdatasets_reader(tmp_path):
    samples = [{"__key__": str(i), "jpg": photo(9 + i, 20), "png": photo(7, 5 + i)} for i in (0, 1)]
    path = write_webdataset(tmp_path / "a.tar", samples)
    ours = cells(hr.read_webdataset(path).decode_image("jpg").decode_image("png"))
    for name in ("jpg", "png"):
        assert ours[name] == [pixels(picture) for picture in as_webdataset_reads(path)[name]]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_npy_members_are_fixed_if_their_sizes_agree_and_else_lists(tmp_path, dtype):
    samples = [
        {
            "__key__": str(row),
            "fixed.npy": np.arange(row, row + 6).reshape(2, 3).astype(dtype),
            "list.npy": np.arange(2 * row).reshape(row, 2).astype(dtype),
            "scalar.npy": np.array(row, dtype),
        }
        for row in (0, 3, 1)
    ]
    dataset = hr.read_webdataset(write_webdataset(tmp_path / "a.tar", samples))
    assert cells(dataset) == columns_of(samples)
    batch = next(iter(hr.Loader(dataset, batch_size=3)))
    assert batch["fixed.npy"].dtype == batch["list.npy"].values.dtype == dtype


def test_npy_pixels_of_differing_sizes_are_images(tmp_path):
    pictures = [photo(5, 7), photo(9, 4)]
    members = [(f"{row}.npy", npy(picture)) for row, picture in enumerate(pictures)]
    dataset = hr.read_webdataset(write_tar(tmp_path / "a.tar", members))
    assert cells(dataset)["npy"] == [pixels(picture) for picture in pictures]


@pytest.mark.parametrize("array", [np.array([{}]), np.ones(2, ">i4"), np.ones((2, 3), order="F")])
def test_npy_files_that_are_no_plain_arrays_come_as_bytes(tmp_path, array):
    path = write_tar(tmp_path / "a.tar", [("a.npy", npy(array))])
    assert cells(hr.read_webdataset(path))["npy"] == [npy(array)]


def test_gzipped_members_are_inflated(tmp_path):
    contents = {"a.txt.gz": b"text", "a.cls.gz": b"7\n", "a.npy.gz": npy(np.arange(3))}
    path = write_tar(tmp_path / "a.tar", [(n, gzip.compress(c)) for n, c in contents.items()])
    assert cells(hr.read_webdataset(path)) == as_webdataset_reads(path)


def test_alternatives_take_the_first_that_a_sample_has(tmp_path):
    members = [("a.jpg", b"1"), ("b.PNG", b"2"), ("c.png", b"no"), ("c.jpg", b"3"), ("c.cls", b"0")]
    path = write_tar(tmp_path / "a.tar", members)
    name = "webp;jpg;png"
    assert cells(hr.read_webdataset(path, columns=[name])) == {name: [b"1", b"2", b"3"]}
    for wrong in ("webp;gif", "jpg;cls", "label"):
        with pytest.raises(hr.ArgumentError, match=wrong):
            hr.read_webdataset(path, columns=[wrong])


def test_a_missing_member_is_a_null(tmp_path):
    members = [("a.cls", b"1"), ("a.txt", b"A"), ("b.txt", b"B"), ("c.cls", b"3"), ("c.txt", b"C")]
    dataset = hr.read_webdataset(write_tar(tmp_path / "a.tar", members))
    with pytest.raises(hr.DataError, match="'cls' is null in sample 'b' of .*a.tar"):
        cells(dataset)
    assert cells(dataset.fill_null("cls", -1))["cls"] == [1, -1, 3]
    assert cells(dataset, on_error="skip")["txt"] == ["A", "C"]
    assert cells(dataset.select("txt"))["txt"] == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ("cls", b"1", b"cat"),
        ("cls", b"1", b""),
        ("txt", b"a", b"\xff"),
        ("txt.gz", gzip.compress(b"a"), gzip.compress(b"a")[:-3]),
        ("npy", npy(np.ones(2)), npy(np.ones(2))[:-1]),
        ("npy", npy(np.ones(2, "f4")), npy(np.ones(2, "i4"))),
    ],
    ids=["no number", "empty number", "no UTF-8", "cut gzip", "cut array", "another dtype"],
)
def test_a_bad_member_is_named_or_skipped(tmp_path, field, good, bad):
    members = [(f"a.{field}", good), (f"b.{field}", bad), (f"c.{field}", good)]
    dataset = hr.read_webdataset(write_tar(tmp_path / "a.tar", members))
    with pytest.raises(hr.DataError, match=f"column '{field}' in sample 'b' of .*a.tar"):
        cells(dataset)
    assert ids(hr.Loader(dataset, batch_size=2, on_error="skip")) == [0, 2]


def test_a_cut_first_array_does_not_spoil_its_column(tmp_path):
    members = [("a.npy", npy(np.ones(2))[:-1]), ("b.npy", npy(np.ones(2)))]
    dataset = hr.read_webdataset(write_tar(tmp_path / "a.tar", members))
    assert cells(dataset, on_error="skip")["npy"] == [[1, 1]]


@pytest.mark.parametrize("name", FORMATS)
def test_long_and_unusual_names_are_kept(tmp_path, name):
    keys = ["k" * 96, "d" * 120 + "/" + "k" * 90, "v1.2/é 😀", "./a"]
    keys += [] if name == "ustar" else ["k" * 600]
    members = [(f"{key}.cls", b"%d" % row) for row, key in enumerate(keys)]
    path = write_tar(tmp_path / "a.tar", members, format=FORMATS[name])
    assert cells(hr.read_webdataset(path)) == {"__key__": keys, "cls": list(range(len(keys)))}


@pytest.mark.parametrize("ending", ["tar", "tgz"])
@pytest.mark.parametrize("name", ["gnu", "pax"])
def test_a_hard_link_has_the_content_of_its_target(tmp_path, name, ending):
    first = "a" * 150 + ".cls"
    members = [(first, b"5"), ("b.cls", b"6"), entry("c.cls", tarfile.LNKTYPE, first)]
    path = write_tar(tmp_path / "a.tar", members, format=FORMATS[name])
    assert labels(compressed(path, ending)) == [5, 6, 5]


def test_members_that_are_no_part_of_a_sample_are_passed_over(tmp_path):
    members = [entry("v1.0", tarfile.DIRTYPE), entry("link.cls", tarfile.SYMTYPE, "a.cls")]
    members += [(name, b"?") for name in ("README", "._a.cls", "v1.0/.DS_Store", "__meta__/a.txt")]
    path = write_tar(tmp_path / "a.tar", [*members, ("a.cls", b"1")], pax_headers={"comment": "c"})
    with pytest.warns(UserWarning, match="passed over: 'link.cls'"):
        assert cells(hr.read_webdataset(path)) == {"__key__": ["a"], "cls": [1]}


def test_what_the_tar_program_packs_is_read(tmp_path):
    (tmp_path / "data").mkdir()
    for row in range(5):
        for ending in ("cls", "txt"):
            (tmp_path / "data" / f"{row}.{ending}").write_text(f"{row}\n")
    subprocess.run(["tar", "-czf", "a.tgz", "data"], cwd=tmp_path, check=True)
    rows = zip(*cells(hr.read_webdataset(tmp_path / "a.tgz")).values(), strict=True)
    assert sorted(rows) == [(f"data/{row}", row, f"{row}\n") for row in range(5)]


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_members_of_a_sample_need_not_be_adjacent(tmp_path, ending):
    contents = [bytes([row]) * 100_000 for row in range(30)]
    members = [(f"{row}.cls", b"%d" % row) for row in range(30)]
    members += [(f"{row}.bin", contents[row]) for row in reversed(range(30))]
    path = compressed(write_tar(tmp_path / "a.tar", members), ending)
    rows = cells(hr.read_webdataset(path))
    assert (rows["cls"], rows["bin"]) == (list(range(30)), contents)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("ending", COMPRESSORS)
def test_joined_archives_give_all_their_samples_though_keys_repeat(tmp_path, ending):
    path = compressed(numbered(tmp_path / "a.tar"), ending)
    path.write_bytes(path.read_bytes() * 2)
    assert labels(path) == list(range(10)) * 2


def test_a_folder_gives_its_shards_and_not_the_files_beside_them(tmp_path):
    for row, ending in enumerate(COMPRESSORS):
        compressed(numbered(tmp_path / f"{row}.tar", [row]), ending)
    write_tar(tmp_path / "empty.tar", [])
    (tmp_path / "0_stats.json").write_text("{}")
    assert labels(tmp_path) == list(range(len(COMPRESSORS)))


def test_compression_is_told_by_content_and_not_by_name(tmp_path):
    path = compressed(numbered(tmp_path / "a.tar"), "tgz").rename(tmp_path / "shard")
    assert labels(path) == list(range(10))


@pytest.mark.parametrize(
    "pattern",
    ["{008..011}", "0{08..11}", "{008..012..2}", "{011..009}", "{008,01{0,2}}", "0{0,1}{8..9}"],
)
def test_brace_patterns_name_the_shards_that_webdataset_takes(tmp_path, pattern):
    for row in (8, 9, 10, 11, 12, 18, 19):
        numbered(tmp_path / f"s-{row:03}.tar", [row])
    pattern = f"{tmp_path}/s-{pattern}.tar"
    names = webdataset.shardlists.expand_urls(pattern)
    assert labels(pattern) == sorted(int(name[-7:-4]) for name in names)


def test_a_shard_that_a_pattern_names_must_exist(tmp_path):
    numbered(tmp_path / "0.tar")
    with pytest.raises(hr.NotFoundError, match="/1.tar"):
        hr.read_webdataset(f"{tmp_path}/{{0..1}}.tar")
    with pytest.raises(hr.ArgumentError, match="brace pattern"):
        hr.read_webdataset(f"{tmp_path}/{{0..999999999}}.tar")


@pytest.mark.parametrize("length", [0, 100, 512, 700, 1536, 2048, 2100])
def test_a_cut_shard_is_named_at_once(tmp_path, length):
    path = write_tar(tmp_path / "a.tar", [("a.bin", b"x" * 1500), ("b.bin", b"y")])
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(hr.DataError, match="a.tar"):
        hr.read_webdataset(path)


@pytest.mark.parametrize("ending", ["tgz", "tar.bz2", "tar.zst"])
def test_a_compressed_shard_without_its_last_bytes_is_named_at_once(tmp_path, ending):
    path = compressed(numbered(tmp_path / "a.tar"), ending)
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(hr.DataError, match=path.name):
        hr.read_webdataset(path)


def test_a_damaged_header_is_named_with_its_place(tmp_path):
    path = write_tar(tmp_path / "a.tar", [("a.cls", b"1"), ("b.cls", b"2")])
    overwrite(path, 1024, b"c")
    with pytest.raises(hr.DataError, match="a.tar.*byte 1024"):
        hr.read_webdataset(path)


def test_a_large_shard_that_was_rewritten_is_indexed_again(tmp_path):
    for keys in (["a", "b"], ["c", "d"]):
        path = write_tar(tmp_path / "a.tar", [(f"{key}.bin", bytes(17 << 20)) for key in keys])
        assert cells(hr.read_webdataset(path, columns=["__key__"])) == {"__key__": keys}


@pytest.mark.parametrize("name", ["compressed.tar", "sample.tgz", "testgz.tar"])
def test_the_corpus_reads_as_with_webdatasets_reader(corpus, name):
    dataset = hr.read_webdataset(corpus / "webdataset" / name)
    expected = as_webdataset_reads(corpus / "webdataset" / name)
    if "png" in expected:
        dataset = dataset.decode_image("png")
        expected["png"] = [pixels(picture) for picture in expected["png"]]
    assert cells(dataset) == expected
