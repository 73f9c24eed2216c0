"""A pickled dataset opens the files that it had, with what was worked out about them."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from headrace import _pickling
from passes import read_all, rows_of
from sample_files import photo
from shard_files import write_mds, write_tar


def add_parquet(folder, n):
    pq.write_table(pa.table({"n": [n, n + 10]}), folder / f"{n}.parquet")


def add_image(folder, n):
    (folder / f"class {n}").mkdir()
    for i, name in enumerate("caebd"):
        photo(8, 8 + i, n).save(folder / f"class {n}" / f"{name}.png")


READERS = {
    "parquet": (add_parquet, lambda folder: hr.read_parquet(folder, filters=[("n", "<", 12)])),
    "images": (add_image, hr.read_images),
    "tar": (
        lambda folder, n: write_tar(folder / f"{n}.tar", [(f"{n}.cls", b"1")]),
        hr.read_webdataset,
    ),
    "mds": (
        lambda folder, n: write_mds(folder / str(n), {"n": "int"}, [{"n": n}]),
        lambda folder: hr.read_mds(folder / "*"),
    ),
}


@pytest.fixture(params=READERS)
def pinned(request, tmp_path):
    add, read = READERS[request.param]
    for n in 1, 2:
        add(tmp_path, n)
    return read(tmp_path), add


def test_files_that_are_added_later_are_not_read(pinned, tmp_path):
    dataset, add = pinned
    stored = pickle.dumps(hr.concat([dataset, dataset]))
    add(tmp_path, 0)
    opened = pickle.loads(stored)
    assert (rows_of(opened), opened.classes) == (rows_of(dataset) * 2, dataset.classes)


def test_a_file_that_is_gone_is_refused(pinned, tmp_path):
    stored = pickle.dumps(pinned[0])
    last = max(tmp_path.iterdir())
    (shutil.rmtree if last.is_dir() else os.remove)(last)
    with pytest.raises(hr.DataError, match="have changed"):
        pickle.loads(stored)


def test_files_with_new_times_are_the_same_data(pinned, tmp_path):
    stored, expected = pickle.dumps(pinned[0]), rows_of(pinned[0])
    for path in tmp_path.rglob("*"):
        os.utime(path, (1, 1))
    assert rows_of(pickle.loads(stored)) == expected


def on_another_node(stored):
    """Opens a pickle under another host name, pickles it again, and returns its rows' count."""
    program = (
        "import pickle, socket, sys; socket.sethostname('another-node'); import headrace;"
        "print(len(pickle.loads(pickle.dumps(pickle.load(sys.stdin.buffer)))))"
    )
    command = ["unshare", "--map-root-user", "--uts"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("the system allows no namespace for the host name")
    command += [sys.executable, "-c", program]
    return int(subprocess.run(command, input=stored, stdout=subprocess.PIPE, check=True).stdout)


def replace_keeping_times(path, write):
    before = path.stat()
    # A ctime moves in ticks of some milliseconds.
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        write()
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_opening_a_pickle_on_a_node_with_copies_reads_no_file(tmp_path):
    parts = []
    for reader in "parquet", "tar":
        add, read = READERS[reader]
        (tmp_path / reader).mkdir()
        add(tmp_path / reader, 2)
        dataset = read(tmp_path / reader).filter(lambda _: True, processes=0)
        parts.append(dataset.select("n") if reader == "parquet" else dataset.select("cls"))
    stored = pickle.dumps(hr.concat([parts[0], parts[1].rename({"cls": "n"})]))
    for path in tmp_path.glob("*/*"):
        replace_keeping_times(path, lambda p=path: p.write_bytes(b"?" * p.stat().st_size))
    assert on_another_node(stored) == 2


def write_values(folder, reader, values):
    """Writes one file whose size does not depend on the order of `values`."""
    if reader == "parquet":
        table = pa.table({"n": values})
        pq.write_table(table, folder / "a.parquet", use_dictionary=False, compression="none")
    elif reader == "tar":
        write_tar(folder / "a.tar", [(f"{i}.cls", b"%d" % n) for i, n in enumerate(values)])
    elif reader == "mds":
        write_mds(folder / "a", {"n": "int"}, [{"n": n} for n in values])
    else:
        for i, n in enumerate(values):
            (folder / f"{i}.png").write_bytes(b"%d" % n)


@pytest.mark.parametrize(
    ("reader", "column", "one"),
    [("parquet", "n", 1), ("tar", "cls", 1), ("mds", "n", 1), ("images", "image", b"1")],
)
def test_files_replaced_with_the_same_size_and_time_are_read_anew(tmp_path, reader, column, one):
    def cached():
        return [row[column] == one for row in rows_of(READERS[reader][1](old).cache())]

    old, new = tmp_path / "old", tmp_path / "new"
    for folder, values in (old, [1, 2, 3]), (new, [3, 2, 1]):
        folder.mkdir()
        write_values(folder, reader, values)
    assert cached() == [True, False, False]
    stored = pickle.dumps(hr.concat([READERS[reader][1](old)] * 2).filter([(column, "==", one)]))
    for path in filter(os.path.isfile, old.rglob("*")):
        replace_keeping_times(path, partial(shutil.copyfile, new / path.relative_to(old), path))
    assert cached() == [False, False, True]
    with pytest.raises(hr.DataError, match="have changed"):
        pickle.loads(stored)


def test_a_file_that_is_written_again_in_the_same_size_is_filtered_again(tmp_path):
    def write(values, time):
        pq.write_table(
            pa.table({"n": values}),
            tmp_path / "a.parquet",
            use_dictionary=False,
            compression="none",
        )
        os.utime(tmp_path / "a.parquet", (time, time))

    write([1, 2, 3], 1)
    stored = pickle.dumps(hr.read_parquet(tmp_path).filter([("n", "==", 1)]))
    write([3, 2, 1], 2)
    with pytest.raises(hr.DataError, match="have changed"):
        pickle.loads(stored)


def test_a_damaged_index_is_refused(table):
    stored = bytearray(pickle.dumps(table))
    stored[stored.index(b"half")] ^= 1
    with pytest.raises(hr.DataError, match="does not match its checksum"):
        pickle.loads(stored)


def names_a_copy(stored):
    return os.readlink(re.search(rb"/proc/\d+/fd/\d+", stored)[0]).startswith(b"/memfd:")


@pytest.mark.parametrize("make", [hr.from_numpy, lambda columns: hr.from_arrow(pa.table(columns))])
def test_rows_in_memory_reach_this_hosts_workers_as_one_shared_copy(make):
    random = np.random.default_rng(0)
    columns = {"a": random.integers(0, 256, 2**20 + 1, np.uint8), "b": random.random(2**20 + 1)}
    leases = []
    stored = _pickling.dumps(make(columns), leases)
    assert len(stored) < 100_000
    opened = pickle.loads(stored)
    leases.clear()
    for dataset in (opened, pickle.loads(pickle.dumps(opened))):
        np.testing.assert_equal(dict(read_all(dataset, 500_000)), columns)


@pytest.mark.parametrize(("mode", "copied"), [("r", False), ("r+", False), ("c", True)])
def test_a_memory_map_is_copied_for_this_hosts_workers_only_if_private(tmp_path, mode, copied):
    np.save(tmp_path / "x y.npy", np.arange(300_000))
    mapped = np.load(tmp_path / "x y.npy", mmap_mode=mode)[1001:]
    dataset = hr.concat([hr.from_numpy(n=mapped), hr.from_numpy(n=np.arange(2))])
    leases = []
    stored = _pickling.dumps(dataset, leases)
    assert len(stored) < mapped.nbytes
    assert names_a_copy(stored) == copied
    assert len(pickle.dumps(dataset)) > mapped.nbytes
    (tmp_path / "x y.npy").unlink()
    np.testing.assert_array_equal(read_all(pickle.loads(stored), 50_000)["n"], [*mapped, 0, 1])


def test_images_that_are_written_again_in_the_same_size_are_filtered_again(tmp_path):
    def write(contents, time):
        for name, content in zip("ab", contents, strict=True):
            (tmp_path / f"{name}.png").write_bytes(content)
            os.utime(tmp_path / f"{name}.png", (time, time))

    write([b"0", b"1"], 1)
    stored = pickle.dumps(hr.read_images(tmp_path).filter([("image", "==", b"1")]))
    write([b"1", b"0"], 2)
    with pytest.raises(hr.DataError, match="have changed"):
        pickle.loads(stored)
