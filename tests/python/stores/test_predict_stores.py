"""`predict` and `write_parquet` on each store that can be written."""

import io

import pyarrow.parquet as pq
import pytest

import headrace as hr
from faults import die
from places import on
from predictions import Recorder, assert_doubled, doubling, numbers

pytest_plugins = ["s3_fixtures"]


@on("s3", "gs")
def test_a_kill_and_a_second_run_leave_each_row_once(place, tmp_path):
    folder = f"{place.url}/scores/"
    recorder = Recorder(tmp_path, {50: die, 110: die})
    with pytest.raises(hr.TrainingError, match="max_failures=1"):
        hr.predict(recorder.make, numbers(), folder, max_failures=1)
    result = hr.predict(recorder.make, numbers(), folder, workers=2)
    assert (result.folder, result.new_rows) == (folder[:-1], 100)
    assert recorder.repeated() == [*range(40, 60), *range(100, 120)]
    assert_doubled(folder)
    parts = [f"scores/part-{first:03}.parquet" for first in range(0, 200, 20)]
    assert sorted(place.contents()) == ["scores/_SUCCESS", *parts]


@on("s3", "gs")
def test_other_results_and_other_files_are_refused_and_kept(place):
    numbers().write_parquet(f"{place.url}/copy")
    place.put("mine/notes.txt", b"keep")
    before = place.contents()
    with pytest.raises(hr.ArgumentError, match="another function"):
        hr.predict(doubling, numbers(), f"{place.url}/copy")
    with pytest.raises(hr.ArgumentError, match="holds 'notes.txt'"):
        numbers().write_parquet(f"{place.url}/mine")
    assert place.contents() == before


@on("s3", "gs")
def test_early_parts_get_the_type_of_later_ones(place):
    def make(_ctx):
        return lambda batch: [None if i < 180 else "late" for i in batch.ids]

    hr.predict(make, numbers(), f"{place.url}/out", workers=0)
    first = pq.read_table(io.BytesIO(place.contents()["out/part-000.parquet"]))
    assert (str(first["prediction"].type), first["id"].to_pylist()) == ("string", list(range(20)))


def test_storage_options_reach_the_workers(store, proxy, monkeypatch, deaf_address):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{deaf_address}")
    options = {"endpoint_url": proxy.endpoint}
    hr.predict(doubling, numbers(), f"{store.url}/out", storage_options=options)
    assert len(store.contents()) == 11


def test_a_store_that_cannot_be_written_is_refused(web):
    with pytest.raises(hr.ArgumentError, match="writ"):
        numbers().write_parquet(f"{web.url}/out")
