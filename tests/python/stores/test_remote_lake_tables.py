"""Delta and Iceberg tables on S3 and Google Cloud Storage."""

import pickle

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import headrace as hr
from lake_tables import iceberg_catalog, ids_in
from s3_account import ACCESS_KEY, REGION, SECRET_KEY
from told import warnings_of

pytest_plugins = ["s3_fixtures"]

ROWS = pa.table({"id": [0, 1, 2, 3], "part": ["a b", "a b", "c%", "d"]})


@pytest.fixture
def options(proxy, monkeypatch):
    """Keys as s3fs names them. The environment keeps the endpoint, and gets a wrong secret."""
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the secret")
    return {"key": ACCESS_KEY, "secret": SECRET_KEY, "endpoint_url": proxy.endpoint}


def test_a_delta_table(store, proxy, options, tmp_path):
    write_deltalake(tmp_path, ROWS, partition_by=["part"])
    DeltaTable(tmp_path).delete("id = 1")
    url = store.upload(tmp_path)
    theirs = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
    loaded = DeltaTable(url, storage_options={**theirs, "AWS_ALLOW_HTTP": "true"})
    for dataset in hr.read_delta(url, storage_options=options), hr.read_delta(loaded):
        assert ids_in(pickle.loads(pickle.dumps(dataset))) == [0, 2, 3]
    for path in url, f"{url}/part=d", f"{url}/*/*.parquet":
        said = warnings_of(hr.read_parquet, path, storage_options=options)[1]
        assert [f"read_delta('{url}')" in text for text in said] == [True]


def test_an_iceberg_table(store, proxy, options, tmp_path):
    theirs = {
        "s3.endpoint": proxy.endpoint,
        "s3.region": REGION,
        "s3.access-key-id": ACCESS_KEY,
        "s3.secret-access-key": SECRET_KEY,
    }
    table = iceberg_catalog(tmp_path, warehouse=store.url, **theirs).create_table(
        "db.t", ROWS.schema
    )
    table.append(ROWS)
    table.delete("id = 1")
    url = table.location()
    for dataset in hr.read_iceberg(url, storage_options=options), hr.read_iceberg(table):
        assert ids_in(dataset) == [0, 2, 3]
    said = warnings_of(hr.read_parquet, f"{url}/data", storage_options=options)[1]
    assert [f"read_iceberg('{url}')" in text for text in said] == [True]


def test_looking_for_a_log_takes_few_requests(proxy, s3_table):
    assert warnings_of(hr.read_parquet, s3_table)[1] == []
    assert sum("_delta_log" in request.path + request.query for request in proxy.requests) <= 4


def upload_to(place, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            place.put(str(path.relative_to(folder)), path.read_bytes())


def test_a_delta_table_on_google_cloud(gcs, s3_mock, tmp_path):
    """deltalake reads the log by Google's XML API, which is like S3's. The emulator lacks it."""
    write_deltalake(tmp_path, ROWS, partition_by=["part"])
    DeltaTable(tmp_path).delete("id = 1")
    for place in gcs, s3_mock:
        upload_to(place, tmp_path)
    by_json = gcs.respond
    gcs.respond = lambda it, body: (by_json if "/v1/" in it.path else s3_mock.respond)(it, body)
    dataset = hr.read_delta(gcs.url, storage_options={"endpoint": gcs.endpoint, "anon": True})
    assert ids_in(dataset) == [0, 2, 3]
    with pytest.raises(hr.ArgumentError, match="no access token"):
        hr.read_delta(gcs.url, storage_options={"endpoint": gcs.endpoint, "token": "abc"})


def test_an_iceberg_table_on_google_cloud(gcs, tmp_path, run_python):
    """It runs in another process, since pyarrow waits for the emulator with the GIL held."""
    gcs.token = "abc"
    program = """
        import pyarrow as pa
        from pyiceberg.catalog.sql import SqlCatalog

        url, endpoint, database = sys.argv[1:]
        theirs = {
            "gcs.service.host": endpoint,
            "gcs.oauth2.token": "abc",
            "gcs.oauth2.token-expires-at": "4000000000000",
        }
        catalog = SqlCatalog("c", uri=f"sqlite:///{database}", warehouse=url, **theirs)
        catalog.create_namespace("db")
        table = catalog.create_table("db.t", pa.schema({"id": pa.int64()}))
        table.append(pa.table({"id": [0, 1, 2]}))
        table.delete("id = 1")
        by_path = hr.read_iceberg(table.location(), storage_options={"token": "abc"})
        for dataset in hr.read_iceberg(table), by_path:
            print(dataset.head(5)["id"])
    """
    said = run_python(program, gcs.url, gcs.endpoint, tmp_path / "catalog.db")
    assert said.splitlines() == ["[0 2]", "[0 2]"]
