"""`headrace inspect`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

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
        "m": pa.nulls(4, pa.fixed_shape_tensor(pa.int8(), [1, 2], permutation=[1, 0])),
    }
    parquet_dataset(tmp_path, columns, row_group_size=2)
    with (tmp_path / "table.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 8)
    text = inspect(tmp_path, "--verify").stdout
    assert re.search("rows 0 to 1: .* is damaged.*\nrow 3: .* is null", text)
    assert "unsupported (Tensor with a permuted" in text
    assert "\x1b" not in text


def pictures_of(sheet, side):
    pixels = np.asarray(Image.open(sheet))
    starts = [range(4, extent, side + 4) for extent in pixels.shape[:2]]
    return [[pixels[y : y + side, x : x + side] for x in starts[1]] for y in starts[0]]


def test_a_preview_has_each_images_centre_and_then_different_crops(tmp_path):
    (tmp_path / "a").mkdir()
    originals = [photo(32, 48, seed) for seed in range(3)]
    for i, original in enumerate(originals):
        original.save(tmp_path / "a" / f"{i}.png")
    (tmp_path / "a" / "1b.png").write_bytes(b"no image")
    done = inspect(tmp_path / "a", "--preview", "-o", tmp_path / "sheet.png", "--preview-size", 32)
    assert (done.returncode, "1b.png" in done.stderr) == (0, True)
    for original, row in zip(originals, pictures_of(tmp_path / "sheet.png", 32), strict=True):
        np.testing.assert_array_equal(row[0], np.asarray(original)[:, 8:40])
        assert len({picture.tobytes() for picture in row}) == 6
    done = inspect(tmp_path / "a", "--preview", "-o", tmp_path / "a" / "sheet.png")
    assert (done.returncode, "a part of the dataset" in done.stderr) == (1, True)


def test_a_preview_finds_grey_pixel_arrays_and_writes_jpeg_too(tmp_path):
    images = write_idx(tmp_path / "images", np.full((9, 5, 5), 100, np.uint8))
    assert inspect(images, "--preview", "-o", tmp_path / "s.JPG").returncode == 0
    assert Image.open(tmp_path / "s.JPG").format == "JPEG"
    pictures = pictures_of(tmp_path / "s.JPG", 224)
    assert len(pictures) == 6
    np.testing.assert_allclose(pictures[5][5][100, 100], [100] * 3, atol=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no column seems to hold images"),
        (["--preview-column", "nope"], "no column 'nope'"),
        (["-o", "sheet.gif"], ".png or .jpg"),
        (["--preview-column", "name", "--preview-size", "1e9"], "fewer or smaller"),
    ],
)
def test_a_preview_that_cannot_be_made_says_why(table_folder, flags, message):
    done = inspect(table_folder, "--preview", *flags)
    assert done.returncode == 1
    assert message in done.stderr


def test_flags_give_what_the_text_readers_ask_for(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes('A title\nZoë\t1,5\t7\n"Al\t2,5\t8\n'.encode("cp1252"))
    assert "on the command line: --" in inspect(path).stderr
    flags = r"--encoding cp1252 --skip-rows 1 --separator \t --decimal , --header False"
    shown = inspect(*flags.split(), "--quoting=false", path).stdout
    assert "Rows     2\n" in shown
    columns = re.findall(r"^  (\S+) +(\w+)$", shown, re.MULTILINE)
    assert [kind for _, kind in columns] == ["string", "float64", "int64"]
    (tmp_path / "t.jsonl").write_text('{"zoë": 1}', encoding="cp1252")
    typed = inspect("--encoding=cp1252", "--types", "zoë=int8", tmp_path / "t.jsonl")
    assert re.search("zoë +int8", typed.stdout)
    refused = inspect(tmp_path / "t.jsonl", "--decimal=,")
    assert (refused.returncode, "--decimal is for csv" in refused.stderr) == (1, True)


def test_the_help_lists_every_format():
    names = "parquet, images, mds, webdataset, idx, arrow, csv, json, text, files, delta, iceberg"
    assert names in " ".join(inspect("--help").stdout.split())
