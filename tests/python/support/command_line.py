"""Runs the `headrace` program, and reads what it has written."""

import subprocess
from pathlib import Path

import pyarrow.parquet as pq

from paths import PROGRAM


def headrace(*arguments, **options):
    return subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, check=False, **options
    )


def flags(**values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def generate(kind, folder, **values):
    result = headrace("generate", kind, *flags(data_dir=folder, **values))
    assert result.returncode == 0, result.stderr
    return folder


def table_file(folder, index):
    return folder / f"input_data_{index}.parquet.snappy"


def row_group_sizes(path):
    metadata = pq.read_metadata(path)
    return [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_fails(result, status, cause):
    assert result.returncode == status
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("headrace: ")
    assert cause in line
