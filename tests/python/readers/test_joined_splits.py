"""A folder or glob that gives both training files and held-out files is warned of."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import headrace as hr
from shard_files import write_tar
from told import warnings_of

TABLE = pa.table({"x": [1]})


def write_arrow(path):
    with pa.ipc.new_file(path, TABLE.schema) as writer:
        writer.write_table(TABLE)


READERS = {
    "arrow": (hr.read_arrow, write_arrow),
    "csv": (hr.read_csv, lambda path: path.write_text("x\n1\n")),
    "jsonl": (hr.read_json, lambda path: path.write_text('{"x": 1}\n')),
    "npy": (hr.read_tokens, lambda path: np.save(path, np.ones((1, 4), np.uint16))),
    "parquet": (hr.read_parquet, lambda path: parquet.write_table(TABLE, path)),
    "tar": (hr.read_webdataset, lambda path: write_tar(path, [("0.cls", b"1")])),
    "txt": (hr.read_text, lambda path: path.write_text("a line\n")),
}


def opened(folder, ending, names, paths):
    read, write = READERS[ending]
    for name in names:
        path = folder / f"{name}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
    return warnings_of(read, [folder / path for path in paths])


@pytest.mark.parametrize("path", ["", "*"])
@pytest.mark.parametrize("ending", READERS)
def test_each_reader_warns_once_and_keeps_the_rows(tmp_path, ending, path):
    dataset, (warning,) = opened(tmp_path, ending, ["train", "val"], [path])
    assert f"joins 'train.{ending}' and 'val.{ending}' of '{tmp_path}/'" in warning
    assert len(dataset) == 2
    assert warnings_of(pickle.loads, pickle.dumps(dataset))[1] == []


@pytest.mark.parametrize("ending", READERS)
def test_partition_folders_are_warned_of_unless_they_give_a_column(tmp_path, ending):
    dataset, told = opened(tmp_path, ending, ["split=train/0", "split=test/0"], [""])
    assert len(told) == (0 if "split" in dataset.schema else 1)


@pytest.mark.parametrize(
    ("names", "path"),
    [
        (["fineweb_train_000001", "fineweb_val_000000"], "fineweb_*.npy"),
        (["data/train-00000-of-00001", "data/test-00000-of-00001"], ""),
        (["Train/0", "Validation/0"], "**/*.npy"),
        (["c4-train.00000", "c4-validation.00000", "extra"], ""),
        (["year=2024/train", "year=2024/dev"], ""),
        (["train_test_split/train", "train_test_split/test"], ""),
    ],
)
def test_the_usual_names_of_splits_are_known(tmp_path, names, path):
    _, (warning,) = opened(tmp_path, "npy", names, [path])
    assert f"joins '{names[0]}.npy' and '{names[1]}.npy'" in warning


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        (["train", "val"], ["train.npy"]),
        (["train", "val"], ["train*"]),
        (["train", "val"], ["train.npy", "val.npy"]),
        (["train", "val"], ["{train,val}.npy"]),
        (["a_train_0", "a_val_0"], ["*_train_*", "*_val_*"]),
        (["train/0", "val/0"], ["train", "val"]),
        (["train/0", "train/test_cases"], [""]),
        (["test/0", "test/train"], ["test"]),
        (["val", "test"], [""]),
        (["restraint", "interval"], [""]),
        (["train", "val", "extra_0"], ["train.npy", "val.npy", "extra_*"]),
    ],
)
def test_a_choice_of_splits_and_other_names_give_no_warning(tmp_path, names, paths):
    assert opened(tmp_path, "npy", names, paths)[1] == []
