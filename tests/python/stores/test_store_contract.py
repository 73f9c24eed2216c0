"""What must hold wherever the files are: on a disk, S3, Google Cloud, a web server or the Hub."""

import io
import json
import pickle
import re
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from command_line import headrace
from loopback import Answer
from passes import read_all, rows_of, steps
from places import on
from processes import wait_until
from sample_files import parquet_of_ids, photo, write_idx
from shard_files import write_mds, write_tar
from stored_rows import bytes_of, files_in, ids_in, named_files
from token_files import random_documents, random_tokens, write_megatron
from web_server import Web

pytest_plugins = ["s3_fixtures"]

on_all = on("local", "s3", "gs", "http", "hf")
on_remote = on("s3", "gs", "http", "hf")
on_listable = on("local", "s3", "gs", "hf")
on_writable = on("local", "s3", "gs")
# A dataset on the Hub stays at the commit that was opened.
on_changeable = on("local", "s3", "gs", "http")


def addresses(place, names):
    """Only in a URL do characters need escapes."""
    return [f"{place.url}/{quote(name) if isinstance(place, Web) else name}" for name in names]


def naming(place, name):
    """A pattern for a file's address. On the Hub that includes the commit."""
    return f"{re.escape(place.url)}(@[0-9a-f]{{40}})?/{re.escape(name)}"


def write_parts(ending, write):
    """Makes a writer of two files from `write(path, ids)`."""

    def write_both(folder):
        for part, ids in enumerate((range(30), range(30, 47))):
            write(folder / f"part-{part}.{ending}", list(ids))

    return write_both


def table_of(ids):
    return pa.table({"id": ids, "name": [f"row {i}" for i in ids]})


def lines(form, header=""):
    return lambda path, ids: path.write_text(header + "".join(f"{form(i)}\n" for i in ids))


def write_arrow(path, ids):
    with pa.ipc.new_file(path, table_of(ids).schema) as writer:
        writer.write_table(table_of(ids), max_chunksize=9)


def write_samples(path, ids):
    write_tar(path, [(f"{i}.{kind}", str(i).encode()) for i in ids for kind in ("cls", "txt")])


PARTS = {
    "parquet": (
        hr.read_parquet,
        write_parts("parquet", lambda it, ids: pq.write_table(table_of(ids), it, row_group_size=9)),
    ),
    "csv": (hr.read_csv, write_parts("csv", lines(lambda i: f"{i},row {i}", "id,name\n"))),
    "json": (hr.read_json, write_parts("jsonl", lines(lambda i: json.dumps({"id": i})))),
    "text": (hr.read_text, write_parts("txt", lines(lambda i: f"line {i}"))),
    "arrow": (hr.read_arrow, write_parts("arrow", write_arrow)),
    "images": (hr.read_images, write_parts("jpg", lambda it, ids: photo(40, 50, ids[0]).save(it))),
    "files": (
        lambda paths: hr.read_files(paths).select(["bytes"]),
        write_parts("bin", lambda it, ids: it.write_bytes(bytes(ids))),
    ),
    "webdataset": (hr.read_webdataset, write_parts("tar", write_samples)),
    "tokens": (
        lambda paths: hr.read_tokens(paths, length=16),
        write_parts("npy", lambda it, ids: np.save(it, random_tokens(500, ids[0]))),
    ),
}


def write_digits(folder):
    images = np.random.default_rng(0).integers(0, 256, (300, 28, 28), dtype=np.uint8)
    write_idx(folder / "images.idx.gz", images)
    write_idx(folder / "labels.idx", images[:, 0, 0])


def write_shards(folder):
    samples = [{"id": i, "text": "x" * 200} for i in range(40)]
    write_mds(folder / "shards", {"id": "int", "text": "str"}, samples, size_limit=4096)


WHOLES = {
    "load_files": (lambda root: named_files(["part-1.bin", "part-0.bin"], root), PARTS["files"][1]),
    "mds": (lambda root: hr.read_mds(f"{root}/shards"), write_shards),
    "megatron": (
        lambda root: hr.read_tokens(f"{root}/code.bin"),
        lambda folder: write_megatron(folder / "code", random_documents(40, 90)),
    ),
    "idx": (lambda root: hr.read_idx(f"{root}/images.idx.gz", f"{root}/labels.idx"), write_digits),
}


def assert_same_rows(remote, local):
    assert rows_of(remote, epochs=1) == rows_of(local) != []
    orders = [steps(hr.Loader(it, batch_size=8, shuffle="global")) for it in (remote, local)]
    assert orders[0] == orders[1]


@on_remote
@pytest.mark.parametrize("reader", PARTS)
def test_a_reader_of_several_files_gives_the_local_rows(place, tmp_path, reader):
    read, write = PARTS[reader]
    write(tmp_path)
    url, paths = place.upload(tmp_path), sorted(tmp_path.iterdir())
    whole = f"{url}/part-{{0..1}}{paths[0].suffix}" if isinstance(place, Web) else url
    assert_same_rows(read(whole), read(paths))
    assert_same_rows(read([f"{url}/{path.name}" for path in paths]), read(paths))


@on_remote
@pytest.mark.parametrize("reader", WHOLES)
def test_a_reader_of_files_that_belong_together_gives_the_local_rows(place, tmp_path, reader):
    read, write = WHOLES[reader]
    write(tmp_path)
    assert_same_rows(read(place.upload(tmp_path)), read(tmp_path))


@on_listable
def test_class_folders_give_labels(place, photo_folder, photos):
    dataset = hr.read_images(place.upload(photo_folder))
    assert dataset.classes == ["ant", "bee", "cat"]
    assert_same_rows(dataset, photos)


@on_listable
def test_files_folders_globs_and_lists_are_found(place):
    for number, name in enumerate(["a/1.parquet", "a/2.pq", "b/1.parquet", "b/c/1.parquet"]):
        place.put(name, parquet_of_ids([number]))
    for name in ["_SUCCESS", "a/.1.parquet.crc", "_temporary/1.parquet", "b_$folder$"]:
        place.put(name, b"")
    url = place.url
    assert ids_in(url) == ids_in(f"{url}/") == [0, 1, 2, 3]
    assert ids_in(f"{url}/a/2.pq") == [1]
    assert ids_in(f"{url}/*/1.parquet") == [0, 2]
    assert ids_in(f"{url}/**/*.parquet") == [0, 2, 3]
    assert ids_in(f"{url}/[ab]/?.pq") == [1]
    assert ids_in([f"{url}/b", f"{url}/a/1.parquet"]) == [0, 2, 3]


@on_listable
def test_a_folder_is_not_a_prefix_of_its_neighbours(place):
    place.put("day/1", parquet_of_ids([1]))
    place.put("day2/1", parquet_of_ids([2]))
    assert ids_in(f"{place.url}/day") == [1]


@on_all
def test_names_may_hold_any_character(place):
    names = [f"{it}/{it}" for it in ["a b", "c+d", "e%20f", "g=h&i", "j#k", "l?m", "n@o:p", "é"]]
    for number, name in enumerate(names):
        place.put(name, parquet_of_ids([number]))
    assert sorted(ids_in(addresses(place, names))) == list(range(len(names)))
    if not isinstance(place, Web):
        assert ids_in(place.url) == ids_in(addresses(place, names)) == list(range(len(names)))


@on_all
@pytest.mark.parametrize("name", ["nothing", "a/nothing"])
def test_a_missing_file_is_named(place, name):
    place.put("a/1", parquet_of_ids([1]))
    for paths in (f"{place.url}/{name}", addresses(place, ["a/1", name])):
        with pytest.raises(hr.NotFoundError, match=naming(place, name)):
            hr.read_parquet(paths)


@on_listable
def test_a_glob_without_files_is_named(place):
    place.put("a/1", parquet_of_ids([1]))
    with pytest.raises(hr.NotFoundError, match=naming(place, "*.csv")):
        hr.read_parquet(f"{place.url}/*.csv")


@on_all
@pytest.mark.filterwarnings("ignore:skipped row")
def test_a_missing_file_that_a_row_names_is_a_bad_row(place):
    place.put("a", b"first")
    place.put("c", b"")
    dataset = named_files(["a", "b", "c"], place.url)
    assert bytes_of(dataset, on_error="skip") == [b"first", b""]
    with pytest.raises(hr.DataError, match="row 1"):
        dataset[1]


@on_all
def test_files_of_any_length_and_last_byte_are_read_exactly(place):
    random = np.random.default_rng(0)
    contents = [random.bytes(size) for size in (0, 1, 4087, 4095, 4096, 4097, 300_000)]
    contents += [bytes([last]) * 5 for last in (0, 0xA7, 0x9B, 0xFF)]
    names = [f"{number:02}.jpg" for number in range(len(contents))]
    for name, content in zip(names, contents, strict=True):
        place.put(name, content)
    dataset = hr.read_images(addresses(place, names) if isinstance(place, Web) else place.url)
    assert [bytes(cell) for cell in read_all(dataset)["image"]] == contents


@on_all
@pytest.mark.parametrize("ending", ["idx", "idx.gz"])
def test_idx_files_are_known_by_their_content(place, tmp_path, ending):
    images = np.random.default_rng(0).integers(0, 256, (3000, 28, 28), dtype=np.uint8)
    labels = images[:, 0, 0]
    for name, array in (("images", images), ("labels", labels)):
        place.put(name, write_idx(tmp_path / f"{name}.{ending}", array).read_bytes())
    rows = read_all(hr.read_idx(f"{place.url}/images", f"{place.url}/labels"), batch_size=1000)
    np.testing.assert_array_equal(rows["image"], images)
    np.testing.assert_array_equal(rows["label"], labels)


@on("s3", "gs", "http")
@pytest.mark.parametrize("change", [-5000, -1, 1, 5000])
def test_a_remote_image_that_changed_size_is_an_error(place, change):
    place.put("a.jpg", b"x" * 5000)
    dataset = hr.read_images([f"{place.url}/a.jpg"])
    place.put("a.jpg", b"x" * (5000 + change))
    with pytest.raises(hr.IoError, match="a.jpg' has changed"):
        read_all(dataset)


@on_changeable
@pytest.mark.parametrize(("before", "after"), [(9, 10), (10, 9), (200_000, 300_000), (300_000, 9)])
def test_a_parquet_file_that_changed_size_gives_no_row(place, before, after):
    place.put("a", parquet_of_ids(np.arange(before), row_group_size=100_000))
    dataset = hr.read_parquet(f"{place.url}/a")
    place.put("a", parquet_of_ids(np.arange(after), row_group_size=100_000))
    with pytest.raises(hr.IoError, match="/a' has changed"):
        next(iter(hr.Loader(dataset, batch_size=1)))


@on("s3", "gs", "http")
def test_a_read_from_the_middle_of_a_file_notices_that_it_has_grown(place):
    place.put("a.bin", random_tokens(2**19).tobytes())
    dataset = hr.read_tokens(f"{place.url}/a.bin", dtype="uint16", length=64)
    place.put("a.bin", random_tokens(2**19 + 1, seed=1).tobytes())
    with pytest.raises(hr.IoError, match="a.bin' has changed"):
        dataset[4000]


@on_changeable
def test_a_file_that_was_removed_is_named(place):
    place.put("a", parquet_of_ids([1]))
    dataset = hr.read_parquet(f"{place.url}/a")
    place.delete("a")
    with pytest.raises(hr.IoError, match=f"{place.url}/a'"):
        read_all(dataset)


@on_all
def test_a_pickled_dataset_works_in_another_process(place, run_python):
    place.put("a", parquet_of_ids([4, 5]))
    program = """
        import pickle
        dataset = pickle.loads(bytes.fromhex(sys.argv[1]))
        print(next(iter(hr.Loader(dataset, batch_size=2)))["id"])
    """
    assert run_python(program, pickle.dumps(hr.read_parquet(f"{place.url}/a")).hex()) == "[4 5]"


def numbered_files(place, count, **options):
    names = [f"{number}.bin" for number in range(count)]
    for name in names:
        place.put(name, name.encode() * 100)
    dataset = hr.read_files(addresses(place, names), storage_options=options)
    return dataset, [name.encode() * 100 for name in names]


@on_remote
@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    "faults",
    [[Answer(status) for status in (408, 429, 500, 502, 503, 504)], ["reset"], ["stall"]],
    ids=["statuses", "reset", "stall"],
)
def test_a_read_that_fails_once_is_repeated(place, faults):
    dataset, contents = numbered_files(place, len(faults), request_timeout=1)
    waiting, seen = list(faults), set()

    def first_attempts(request):
        if not (waiting and request.is_read) or request.path in seen:
            return None
        seen.add(request.path)
        return waiting.pop()

    place.servers[-1].fault = first_attempts
    assert bytes_of(dataset) == contents
    assert not waiting


@on_remote
def test_opening_rides_out_a_refusal_of_each_request(place):
    place.put("a.parquet", parquet_of_ids([1, 2]))
    attempts = Counter()

    def once_each(request):
        attempts[key := (request.method, request.target)] += 1
        return Answer(503) if attempts[key] == 1 else None

    place.inject(once_each)
    assert ids_in(f"{place.url}/a.parquet") == [1, 2]


@on_remote
@pytest.mark.timeout(20)
def test_retries_end_at_their_time_limit(place):
    dataset, _ = numbered_files(place, 1, retry_timeout=0.2)
    place.inject(lambda request: Answer(503))
    with pytest.raises(hr.IoError, match="0.bin.*Gave up after.*retry_timeout"):
        bytes_of(dataset)


# Arrow does not tell Google's 501 from its other server errors.
@pytest.mark.parametrize("place", ["s3", "http", "hf"], indirect=True)
def test_what_a_server_does_not_implement_is_not_asked_for_again(place):
    dataset, _ = numbered_files(place, 1, retry_timeout=3)
    place.inject(lambda request: Answer(501))
    with pytest.raises(hr.IoError, match="0.bin") as caught:
        dataset[0]
    assert "Gave up" not in str(caught.value)
    assert all(server.faults <= 1 for server in place.servers)


# The Hub's 401 means that a dataset is private or missing.
@pytest.mark.parametrize(
    ("place", "status"),
    [("hf", 403), *((kind, status) for kind in ("s3", "gs", "http") for status in (401, 403))],
    indirect=["place"],
)
def test_a_denial_is_not_taken_for_a_missing_file(place, status):
    place.put("a", b"x")
    place.inject(lambda request: Answer(status))
    with pytest.raises(hr.IoError, match="access is denied") as caught:
        files_in(f"{place.url}/a")
    assert not isinstance(caught.value, hr.NotFoundError)


@on_writable
def test_a_generated_table_replaces_the_one_before(place):
    for rows, files in ((300, 3), (250_000, 1)):  # The second is uploaded in parts.
        sizes = [f"--num-rows={rows}", f"--num-files={files}"]
        done = headrace("generate", "table", f"--data-dir={place.url}", *sizes)
        assert (done.returncode, done.stderr) == (0, "")
        stored = [it for name, it in sorted(place.contents().items()) if ".parquet" in name]
        keys = [pq.read_table(io.BytesIO(it), columns=["key"])["key"] for it in stored]
        np.testing.assert_array_equal(np.concatenate(keys), np.arange(rows))


@on_writable
def test_generated_photos_are_read_back(place):
    command = ["generate", "photos", f"--data-dir={place.url}", "--num-photos=4", "--num-classes=2"]
    assert headrace(*command).returncode == 0
    assert read_all(hr.read_images(place.url))["label"].tolist() == [0, 0, 1, 1]
    assert "not an empty folder" in headrace(*command).stderr


@on_writable
def test_a_stopped_run_resumes_and_has_a_report(place, tmp_path):
    hurry = tmp_path / "hurry"

    def train(ctx):
        import time

        seen = {"ids": []}
        ctx.attach(seen=seen)
        for _ in ctx.epochs(3):
            for batch in ctx.data["train"]:
                seen["ids"] += batch["id"].tolist()
                ctx.step()
                time.sleep(0 if hurry.exists() or ctx.epoch == 0 else 0.5)
            ctx.report(rows_seen=len(seen["ids"]))
        return seen["ids"]

    place.put("rows.parquet", parquet_of_ids(range(60)))
    data = {"train": hr.Loader(hr.read_parquet(f"{place.url}/rows.parquet"), global_batch_size=2)}
    job = hr.start(train, data=data, storage=f"{place.url}/run")
    try:
        wait_until(lambda: job.status()["steps"] > 30, seconds=90)
    finally:
        job.stop()
    assert job.wait().status["state"] == "stopped"
    hurry.touch()
    result = hr.fit(train, data=data, storage=f"{place.url}/run")
    assert result.value == list(range(60)) * 3
    assert [report["rows_seen"] for report in result.history] == [60, 120, 180]
    stored = place.contents()
    assert f"{str(result.checkpoint).removeprefix(f'{place.url}/')}/state.pt" in stored
    assert any(re.search(b'"event": ?"resume"', it) for it in stored.values())
    done = headrace("report", f"{place.url}/run", "-o", tmp_path / "page.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert "rows_seen" in (tmp_path / "page.html").read_text()


@on("http", "hf")
def test_a_read_only_store_is_not_written(place):
    with pytest.raises(hr.ArgumentError, match="read-only"):
        hr.fit(lambda ctx: None, storage=f"{place.url}/run")
    done = headrace("generate", "table", f"--data-dir={place.url}/new", "--num-rows=300")
    assert done.returncode != 0
    assert "read-only" in done.stderr
    assert {request.method for request in place.requests} <= {"GET"}


@pytest.mark.parametrize("scheme", ["az", "abfs", "ftp", "hdfs"])
def test_another_scheme_is_refused_with_a_way_round(scheme, deaf_address):
    with pytest.raises(hr.ArgumentError, match=f"cannot read '{scheme}://'.*mount") as caught:
        hr.read_parquet(f"{scheme}://user:hidden@{deaf_address}/hidden")
    assert "hidden" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["s3", "gs", "https", "hf"])
def test_an_address_that_went_through_pathlib_is_refused(scheme, deaf_address):
    with pytest.raises(hr.ArgumentError, match="pathlib"):
        hr.read_parquet(Path(f"{scheme}://{deaf_address}/a"))


@pytest.mark.parametrize(("place", "alias"), [("s3", "s3a"), ("gs", "gcs")], indirect=["place"])
def test_a_scheme_has_its_other_spelling(place, alias):
    place.put("a", parquet_of_ids([1]))
    assert ids_in(alias + place.url[2:]) == [1]


@on("local", "s3", "gs", "hf")
def test_one_reader_takes_one_store(place, web):
    place.put("a", parquet_of_ids([1]))
    with pytest.raises(hr.ArgumentError, match="cannot mix"):
        hr.read_parquet([f"{place.url}/a", web.put("b", parquet_of_ids([2]))])
