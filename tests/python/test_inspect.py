"""`headrace inspect`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from sample_files import parquet_dataset, photo, write_idx


def inspect(*arguments):
    command = [Path(sys.executable).with_name("headrace"), "inspect", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_it_prints_format_rows_blocks_and_columns(table_folder):
    done = inspect(table_folder, "--verify")
    assert done.returncode == 0
    assert " ".join(done.stdout.split()).startswith(
        "Format parquet Rows 101 Blocks 12 Columns id int64 half float64 name string Least"
    )
    assert "All 101 rows are good" in done.stdout


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("mds/merged-index", "mds"),
        ("mds/merged-index/index.json", "mds"),
        ("webdataset/sample.tgz", "webdataset"),
        ("images", "images"),
    ],
)
def test_it_tells_the_formats_apart(corpus, path, name):
    assert inspect(corpus / path).stdout.startswith(f"Format   {name}\n")


def test_a_file_without_an_ending_is_known_by_its_content(tmp_path):
    assert (
        "image  uint8[2, 2]"
        in inspect(write_idx(tmp_path / "t.gz", np.zeros((3, 2, 2), np.uint8))).stdout
    )
    (tmp_path / "notes").write_text("hello")
    done = inspect(tmp_path / "notes")
    assert (done.returncode, "cannot tell what" in done.stderr) == (1, True)


@pytest.mark.filterwarnings("ignore:streaming .* will be slow")
def test_the_memory_that_it_names_is_enough_and_not_much_more(tmp_path):
    dataset = parquet_dataset(tmp_path, {"x": np.arange(3_000_000)}, row_group_size=500_000)
    lines = re.findall(
        r"^  (\w+|  or) +(\S+iB)  (row store|\w+)", inspect(tmp_path).stdout, re.MULTILINE
    )
    assert [(label, strategy) for label, _, strategy in lines] == [
        *((shuffle, "stream") for shuffle in ("none", "blocks", "window")),
        ("global", "row store"),
        ("  or", "scatter"),
    ]
    for label, size, strategy in lines:

        def strategy_with(share, label=label, size=size):
            shuffle = label.replace("  or", "global")
            memory = int(share * hr._native.parse_bytes(size))
            with hr.Loader(
                dataset, batch_size=256, shuffle=shuffle, memory=memory, threads=1, prefetch=1
            ) as loader:
                try:
                    next(iter(loader))
                except hr.BudgetError:
                    return None
                return loader.stats()["strategy"]

        assert (strategy_with(1), strategy_with(0.8) != strategy) == (strategy, True)


def test_verify_lists_every_bad_image(tmp_path):
    for name in "abcd":
        photo(20, 20).save(tmp_path / f"{name}.jpg")
    (tmp_path / "b.jpg").write_bytes(b"")
    (tmp_path / "d.jpg").write_bytes((tmp_path / "d.jpg").read_bytes()[:-40])
    done = inspect(tmp_path, "--verify")
    assert re.findall(r"^row (\d): .*/(\w.jpg)", done.stdout, re.MULTILINE) == [
        ("1", "b.jpg"),
        ("3", "d.jpg"),
    ]
    assert (done.returncode, done.stderr) == (1, "headrace: 2 of 4 rows are bad\n")
    assert "and 1 more" in inspect(tmp_path, "--verify", "--max-listed=1").stdout


def test_verify_goes_on_past_a_damaged_block_and_names_stay_text(tmp_path):
    columns = {
        "x\x1b[2J": pa.array([1, 2, 3, None]),
        "m": pa.array([[]] * 4, pa.map_(pa.int8(), pa.int8())),
    }
    parquet_dataset(tmp_path, columns, row_group_size=2)
    with (tmp_path / "table.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 8)
    text = inspect(tmp_path, "--verify").stdout
    assert re.search("rows 0 to 1: .* is damaged.*\nrow 3: .* is null", text)
    assert "unsupported (Map)" in text
    assert "\x1b" not in text
