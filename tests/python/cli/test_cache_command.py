"""`headrace cache`, checked against the files in the cache's folder."""

import math
import os
import re
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from command_line import assert_fails, headrace


@pytest.fixture
def folder():
    return Path(os.environ["HEADRACE_CACHE_DIR"])


def cache(*arguments):
    result = headrace("cache", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def entries():
    """Each entry's size, age, in-use mark and description."""
    return [line.split(maxsplit=3) for line in cache()[5:]]


def hold(path, rows=1000):
    """Caches a new table, and returns the loader that uses the entry."""
    with open(path, "wb") as file:
        pq.write_table(pa.table({"x": range(rows)}), file)
    loader = hr.Loader(hr.read_parquet(path).cache(), batch_size=rows)
    next(iter(loader))
    return loader


def kib(*paths):
    return f"{math.ceil(sum(path.stat().st_size for path in paths) / 102.4) / 10:g}KiB"


def test_an_empty_cache_shows_its_folder_and_limit(folder, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "1536MiB")
    expected = [f"Folder: {folder}", "Limit:  1.5GiB", "Total:  0B in 0 entries"]
    assert cache() == cache("list") == expected
    assert cache("clear") == ["Removed 0B in 0 entries"]


def test_entries_show_their_size_use_and_content(folder, tmp_path):
    hold(tmp_path / "idle.parquet", rows=1000).close()
    loader = hold(tmp_path / "busy.parquet", rows=5000)
    small, large = sorted(folder.glob("*.hrcache"), key=lambda path: path.stat().st_size)
    assert cache()[2] == f"Total:  {kib(small, large)} in 2 entries"
    idle, busy = sorted(entries(), key=lambda entry: entry[3])
    assert (idle[0], idle[2], busy[0], busy[2]) == (kib(small), "no", kib(large), "yes")
    assert re.fullmatch(r"1000 rows of .*idle\.parquet: x int64", idle[3])
    loader.close()


@pytest.mark.parametrize(
    ("seconds", "age"), [(-500, "0s"), (150, "2m"), (5.5 * 3600, "5h"), (40.5 * 86400, "40d")]
)
def test_the_age_is_the_time_since_the_last_use(folder, tmp_path, run_python, seconds, age):
    # Made by a process that has ended, as a live one may yet mark the entry as on disk.
    pq.write_table(pa.table({"x": [1]}), tmp_path / "table.parquet")
    run_python("list(hr.Loader(hr.read_parquet(sys.argv[1]).cache(), batch_size=1))", tmp_path)
    (path,) = folder.glob("*.hrcache")
    os.utime(path, (time.time() - seconds,) * 2)
    assert entries()[0][1] == age


def test_control_characters_in_names_are_escaped(tmp_path, monkeypatch):
    hold(tmp_path / "a\x1b[2J\n\x9bé日.parquet").close()
    (entry,) = entries()
    assert r"a\x1b[2J\x0a\xc2\x9bé日.parquet" in entry[3]
    monkeypatch.setenv("HEADRACE_CACHE_DIR", os.fsdecode(bytes(tmp_path) + b"/\r\xff\xe6\x97"))
    assert cache()[0] == rf"Folder: {tmp_path}/\x0d\xff\xe6\x97"


def test_clear_keeps_entries_in_use_and_other_files(folder, tmp_path):
    hold(tmp_path / "idle.parquet").close()
    (idle,) = folder.glob("*.hrcache")
    loader = hold(tmp_path / "busy.parquet", rows=5000)
    (busy,) = set(folder.glob("*.hrcache")) - {idle}
    (folder / "mine.txt").write_text("mine")
    expected = [f"Removed {kib(idle)} in 1 entry", f"Kept {kib(busy)} in 1 entry, in use"]
    assert cache("clear") == expected
    assert not idle.exists()
    assert next(iter(loader))["x"].tolist() == list(range(5000))
    loader.close()
    cache("clear")
    assert os.listdir(folder) == ["mine.txt"]


def test_wrong_input_fails_with_one_line(monkeypatch):
    assert_fails(headrace("cache", "purge"), 2, "purge")
    assert_fails(headrace("cache", "list", "clear"), 2, "clear")
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "plenty")
    assert_fails(headrace("cache"), 1, "HEADRACE_CACHE_SIZE")
