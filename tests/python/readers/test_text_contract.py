"""What holds for CSV, JSON and plain text alike, on files of several blocks."""

import gzip
import json
import os
import pickle
from pathlib import Path

import pyarrow as pa
import pytest

import headrace as hr
from cells import cells, types
from command_line import headrace
from passes import read_all, steps

pytest_plugins = ["s3_fixtures"]

ROWS = 9000
TEXTS = [f"{i} é " + "x" * (i * 7 % 2100) for i in range(ROWS)]
LATE = [*[1] * (ROWS - 1), 0.5]
OBJECTS = [json.dumps({"text": text, "late": late}) for text, late in zip(TEXTS, LATE, strict=True)]
CSV = "text,late\r\n" + "".join(f'"{t}",{late}\r\n' for t, late in zip(TEXTS, LATE, strict=True))
FILES = {
    "a.csv": (hr.read_csv, CSV),
    "a.jsonl": (hr.read_json, "\n".join(OBJECTS)),
    "a.json": (hr.read_json, "[" + ",".join(OBJECTS) + "]"),
    "a.txt": (hr.read_text, "\n".join(TEXTS) + "\n"),
    "A.CSV.GZ": (hr.read_csv, CSV),
    "a.jsonl.zst": (hr.read_json, "\n".join(OBJECTS)),
}


@pytest.fixture(scope="module", params=FILES)
def saved(request, tmp_path_factory):
    """A reader, and a folder with one file for it."""
    read, text = FILES[request.param]
    folder = tmp_path_factory.mktemp("text")
    content = text.encode()
    if request.param.endswith("GZ"):
        content = gzip.compress(content, 1)
    elif request.param.endswith("zst"):
        content = pa.compress(content, "zstd", asbytes=True)
    (folder / request.param).write_bytes(content)
    (folder / "README.md").write_text("About the data.\n")
    return read, folder


def assert_each_row_comes_once(rows, **options):
    seen = {}
    with hr.Loader(rows, batch_size=500, **options) as loader:
        for batch in loader:
            assert batch["text"] == [TEXTS[i] for i in batch.ids]
            seen.update(dict.fromkeys(batch.ids.tolist()))
        assert len(seen) == ROWS
        return loader.stats()["strategy"]


@pytest.mark.usefixtures("no_warning")
def test_every_shuffle_gives_each_row_once(saved, shuffle):
    read, folder = saved
    assert_each_row_comes_once(read(folder), shuffle=shuffle)


def test_types_are_settled_over_all_rows(saved):
    read, folder = saved
    if read is hr.read_text:
        assert types(read(folder)) == {"text": "string"}
    else:
        assert read_all(read(folder, columns=["late"]), 5000)["late"].tolist() == LATE


def test_a_small_budget_shuffles_on_disk_and_resumes_elsewhere(saved):
    read, folder = saved
    options = {"batch_size": 100, "shuffle": "global", "threads": 1}
    with hr.Loader(read(folder), memory="11MiB", **options) as loader:
        first = next(iter(loader)).ids.tolist()
        assert loader.stats()["strategy"] == "scatter"
        resumed = hr.Loader(pickle.loads(pickle.dumps(read(folder))).cache(), **options)
        resumed.load_state_dict(loader.state_dict())
    assert [first, *steps(resumed)] == steps(hr.Loader(read(folder), **options))


def test_rows_are_found_in_any_order(saved):
    read, folder = saved
    rows = read(folder)
    wanted = [8000, 8001, 8500, 3, ROWS - 1, 4500]
    assert [rows[i]["text"] for i in wanted] == [TEXTS[i] for i in wanted]
    assert [row["text"] for row in rows] == TEXTS


def test_s3_gives_the_same_rows(saved, store):
    read, folder = saved
    assert_each_row_comes_once(read(store.upload(folder)), shuffle="window", lanes=2)


def test_inspect_knows_the_format(saved):
    read, folder = saved
    shown = headrace("inspect", folder)
    assert read.__name__.removeprefix("read_") in shown.stdout.split()
    assert str(ROWS) in shown.stdout


def test_a_second_opening_reads_no_row(saved):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    read, folder = saved
    size = max(path.stat().st_size for path in folder.iterdir())
    start = bytes_read()
    read(folder)
    between = bytes_read()
    assert len(read(folder)) == ROWS
    assert between - start >= size
    if size > 2**20:
        assert bytes_read() - between < size / 100


def test_the_blocks_of_a_text_file_are_part_of_the_cursors_format(tmp_path):
    line = b"x" * 999 + b"\n"
    (tmp_path / "a.txt").write_bytes(line * 9000)
    rows = hr.read_text(tmp_path)
    options = {"batch_size": 1, "shuffle": "blocks", "lanes": 1}
    starts = {int(next(iter(hr.Loader(rows, seed=seed, **options))).ids[0]) for seed in range(12)}
    assert starts == {-(-n * 4 * 2**20 // len(line)) for n in range(3)}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_has_a_row_for_each_line(tmp_path, end):
    lines = ["first", "", ' "quoted ', "é" * 200_000, "last"]
    for number, text in enumerate([end.join(lines), "\ufeff" + end.join(lines) + end, ""]):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
    assert cells(hr.read_text(tmp_path)) == {"text": lines * 2}


def test_text_in_another_encoding_is_entered_anywhere(tmp_path):
    (tmp_path / "a.txt").write_bytes("\n".join(TEXTS).encode("utf-16"))
    assert_each_row_comes_once(hr.read_text(tmp_path, encoding="utf-16"), shuffle="window", lanes=3)
    (tmp_path / "a.txt").write_bytes(b"fine\n\x81\n")
    with pytest.raises(hr.DataError, match=r"byte 5 of .* is not cp1252"):
        hr.read_text(tmp_path, encoding="cp1252")


def test_a_line_over_the_limit_is_refused(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("short\n")
    os.truncate(path, 2**40)
    with pytest.raises(hr.DataError, match=r"line 2 of .* over 128MiB"):
        hr.read_text(path)


def test_a_truncated_compressed_file_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CSV[:100_000].encode())[:-30])
    with pytest.raises(hr.DataError, match="truncated"):
        hr.read_csv(tmp_path)


def test_a_file_that_might_be_data_is_not_passed_over_silently(tmp_path):
    for name in ("a.csv", "b.csv.xz", "photo.jpg"):
        (tmp_path / name).write_text("n\n1\n")
    with pytest.warns(UserWarning, match=r"'.*b.csv.xz' will not be read"):
        assert len(hr.read_csv(tmp_path)) == 1
