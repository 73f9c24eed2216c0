"""`headrace generate`, checked with pyarrow and Pillow."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from command_line import (
    assert_fails,
    contents,
    flags,
    generate,
    headrace,
    row_group_sizes,
    table_file,
)
from paths import PROGRAM

EMBEDDINGS = [2385, 201, 201, 6, 19, 1441, 201, 22, 156, 1216, 9216, 88999, 941792, 9405, 83332]
EMBEDDINGS += [828767, 945195]
CATEGORIES = {f"embeddings_name{i}": bound for i, bound in enumerate(EMBEDDINGS)}
CATEGORIES |= {"one_hot0": 3, "one_hot1": 50}


def read_table(folder, files):
    return pa.concat_tables(pq.read_table(table_file(folder, index)) for index in range(files))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return read_table(generate("table", tmp_path_factory.mktemp("t"), num_rows=60_001), 8)


def test_table_has_the_documented_columns(table):
    integers = [(name, pa.int64()) for name in ["key", *CATEGORIES]]
    assert table.schema == pa.schema([*integers, ("labels", pa.float64())])
    assert table["key"].to_pylist() == list(range(60_001))
    assert all(column.null_count == 0 for column in table.columns)


@pytest.mark.parametrize("name", [*CATEGORIES, "labels"])
def test_values_are_uniform_below_their_bound(table, name):
    values, bound = table[name].to_numpy(), CATEGORIES.get(name, 1)
    assert 0 <= values.min() <= values.max() < bound
    if 1 < bound < 3000:
        assert len(np.unique(values)) == bound
    mean = (bound - 1) / 2 if name in CATEGORIES else 0.5
    assert values.mean() == pytest.approx(mean, abs=0.006 * bound)


def test_columns_are_uncorrelated(table):
    correlations = np.corrcoef([column.to_numpy() for column in table.columns])
    assert np.abs(correlations - np.eye(table.num_columns)).max() < 0.02


def test_values_do_not_depend_on_how_the_table_is_cut(table, tmp_path):
    options = {"num_files": 3, "num_row_groups_per_file": 2, "max_row_group_skew": 0.7}
    assert read_table(generate("table", tmp_path, num_rows=60_001, **options), 3) == table


def test_files_are_snappy_and_evenly_cut(tmp_path):
    generate("table", tmp_path, num_rows="1e2", num_files=3, num_row_groups_per_file=2)
    assert len(contents(tmp_path)) == 3
    sizes = [row_group_sizes(table_file(tmp_path, index)) for index in range(3)]
    assert sizes == [[17, 17], [17, 16], [17, 16]]
    assert pq.read_metadata(table_file(tmp_path, 0)).row_group(0).column(1).compression == "SNAPPY"


@pytest.mark.parametrize(("mean", "skew"), [(100, 0.3), (100, 1), (3, 1), (1, 1)])
def test_row_groups_stray_from_the_mean_by_at_most_the_skew(tmp_path, mean, skew):
    options = {"num_files": 1, "num_row_groups_per_file": 100, "max_row_group_skew": skew}
    generate("table", tmp_path, num_rows=100 * mean, **options)
    sizes = np.array(row_group_sizes(table_file(tmp_path, 0)))
    assert (len(sizes), sizes.sum()) == (100, 100 * mean)
    assert sizes.min() >= 1
    assert skew * mean / 2 - 2 < np.abs(sizes - mean).max() <= skew * mean


@pytest.mark.parametrize(
    ("kind", "size"), [("table", {"num_rows": 1000}), ("photos", {"num_photos": 10})]
)
def test_the_seed_alone_decides_the_bytes(tmp_path, kind, size):
    first = contents(generate(kind, tmp_path / "first", seed=7, threads=1, **size))
    again = contents(generate(kind, tmp_path / "again", seed=7, threads=3, **size))
    other = contents(generate(kind, tmp_path / "other", seed=8, **size))
    assert first == again
    assert all(first[name] != other[name] for name in first)


def test_a_large_row_group_is_not_held_in_memory(tmp_path):
    # The shell is in between because a child's peak starts at its parent's size.
    script = '"$@" & while grep VmHWM /proc/$!/status; do sleep 0.05; done; wait $!'
    options = flags(data_dir=tmp_path, num_rows="3e6", num_files=1, num_row_groups_per_file=1)
    output = subprocess.check_output(
        ["sh", "-c", script, "sh", PROGRAM, "generate", "table", *options], text=True
    )
    peak_kib = max(int(line.split()[1]) for line in output.splitlines() if "VmHWM" in line)
    assert peak_kib * 1024 < table_file(tmp_path, 0).stat().st_size


def test_a_new_table_replaces_generated_files_and_no_others(tmp_path):
    generate("table", tmp_path, num_rows=100, num_files=4)
    table_file(tmp_path, 3).rename(tmp_path / "kept.parquet")
    pq.write_table(pa.table({"mine": [1]}), table_file(tmp_path, 9))
    generate("table", tmp_path, num_rows=50, num_files=2)
    names = {table_file(tmp_path, index).name for index in (0, 1, 9)}
    assert set(contents(tmp_path)) == names | {"kept.parquet"}
    assert read_table(tmp_path, 2).num_rows == 50


@pytest.mark.parametrize("content", [None, b"", b"not Parquet at all", b"PAR1????\4\0\0\0PAR1"])
def test_a_users_file_of_the_same_name_is_left_alone(tmp_path, content):
    generate("table", tmp_path, num_rows=100, num_files=2)
    if content is None:
        pq.write_table(pa.table({"mine": [1]}), table_file(tmp_path, 1))
    else:
        table_file(tmp_path, 1).write_bytes(content)
    before = contents(tmp_path)
    result = headrace("generate", "table", *flags(data_dir=tmp_path, num_rows=200))
    assert_fails(result, 1, f"{table_file(tmp_path, 1)} was not generated")
    assert contents(tmp_path) == before


def test_a_failed_write_names_the_file_and_leaves_no_part_of_it(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = flags(data_dir=tmp_path, num_rows="4e11", num_files=100)
    result = headrace("generate", "table", *options, preexec_fn=limit_file_size)
    assert_fails(result, 1, str(tmp_path / "input_data_"))
    assert os.listdir(tmp_path) == []


def test_photos_are_jpeg_files_shared_evenly_among_classes(tmp_path):
    generate("photos", tmp_path, num_photos=25, num_classes=12, longer_side=64)
    classes = sorted(tmp_path.iterdir())
    assert [folder.name for folder in classes] == [f"class_{label:02}" for label in range(12)]
    assert [len(os.listdir(folder)) for folder in classes] == [3] + [2] * 11
    for path in tmp_path.glob("*/*"):
        with Image.open(path) as photo:
            photo.load()
            assert (photo.format, photo.mode, max(photo.size)) == ("JPEG", "RGB", 64)


def test_photos_are_not_mixed_with_other_files(tmp_path):
    (tmp_path / "mine.jpg").write_bytes(b"mine")
    assert_fails(headrace("generate", "photos", "--data-dir", tmp_path), 1, "not an empty folder")
    assert contents(tmp_path) == {"mine.jpg": b"mine"}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("table --num-rows 10", 1, "10 rows cannot fill 8 files"),
        ("table --num-files 0", 1, "at least 1 file"),
        ("table --max-row-group-skew 1.5", 1, "from 0 to 1, not 1.5"),
        ("table --max-row-group-skew nan", 1, "from 0 to 1, not nan"),
        ("table --num-rows 1e19", 2, "--num-rows: 1e19 is not a whole number"),
        ("table --num-rows -1", 2, "--num-rows: -1 is not a whole number"),
        ("table --num-rows 2.5", 2, "--num-rows: 2.5 is not a whole number"),
        ("table --rows 5", 2, "--rows"),
        ("photos --num-photos 3", 1, "3 photos cannot fill 10 classes"),
        ("photos --num-classes 0", 1, "at least 1 class"),
        ("photos --longer-side 0", 1, "side"),
        ("videos", 2, "videos"),
    ],
)
def test_wrong_arguments_fail_with_one_line_and_write_nothing(tmp_path, arguments, status, cause):
    result = headrace("generate", *arguments.split(), "--data-dir", tmp_path)
    assert_fails(result, status, cause)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("kind", ["table", "photos"])
def test_a_file_is_not_taken_for_a_folder(tmp_path, kind):
    path = tmp_path / "file"
    path.touch()
    assert_fails(headrace("generate", kind, "--data-dir", path), 1, str(path))


def test_help_shows_defaults_and_a_bare_command_shows_what_it_takes():
    assert "8000000" in headrace("generate", "table", "--help").stdout
    for command, offers in [([], "generate"), (["generate"], "photos")]:
        result = headrace(*command)
        assert result.returncode == 2
        assert offers in result.stderr


def test_the_python_module_runs_the_same_program():
    version = subprocess.check_output([sys.executable, "-m", "headrace", "--version"], text=True)
    assert version.startswith("headrace ")
    assert version == headrace("--version").stdout
