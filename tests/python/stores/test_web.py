"""Files behind http:// URLs: patterns, redirects, queries, and servers without ranges."""

import gzip
import json
import pickle

import numpy as np
import pytest

import headrace as hr
from loopback import Answer, ranged
from passes import ids, read_all
from processes import cache_folder
from sample_files import parquet_of_ids
from shard_files import write_mds
from stored_rows import bytes_of, files_in, ids_in, named_files
from web_server import Web, redirect

HEADERS = {"Authorization": "Bearer for-one-origin", "X-Api-Key": "also-for-one"}


@pytest.fixture
def other(serve):
    """A server of another origin."""
    return serve(Web())


@pytest.fixture(scope="module")
def large_ids():
    return np.random.default_rng(0).integers(0, 2**62, 1_500_000)


def large_file(ids):
    return parquet_of_ids(ids, row_group_size=200_000, use_dictionary=False, compression="none")


def move(server, moves, status=302):
    server.fault = lambda it: redirect(moves[it.path], status) if it.path in moves else None


def test_brace_patterns_name_several_files(web):
    for number in range(13):
        web.put(f"a-{number:03}", parquet_of_ids([number]))
    web.put("b-012", parquet_of_ids([99]))
    assert ids_in(f"{web.url}/a-{{000..012}}") == list(range(13))
    assert ids_in(f"{web.url}/{{a,b}}-012") == [12, 99]
    assert {request.method for request in web.requests} == {"GET"}
    with pytest.raises(hr.NotFoundError, match="a-013"):
        ids_in(f"{web.url}/a-{{011..013}}")


def test_a_wildcard_is_refused_in_favour_of_braces(web):
    with pytest.raises(hr.ArgumentError, match="brace"):
        hr.read_parquet(f"{web.url}/part-*.parquet")
    assert not web.requests


def test_a_password_in_a_url_is_refused_and_not_quoted(web):
    with pytest.raises(hr.ArgumentError, match="headers") as caught:
        hr.read_parquet(f"http://someone:hidden@127.0.0.1:{web.port}/a")
    assert "hidden" not in str(caught.value)
    assert not web.requests


@pytest.mark.parametrize("read", [hr.read_parquet, hr.read_text, hr.read_csv, hr.read_files])
@pytest.mark.parametrize("name", ["folder/", "folder", "rows.csv"])
def test_a_web_page_is_not_taken_for_data(web, read, name):
    page = b"<!DOCTYPE html>\n<html><body><h1>Sign in</h1></body></html>\n"
    web.fault = lambda request: Answer(200, {"Content-Type": "text/html; charset=utf-8"}, page)
    with pytest.raises(hr.Error, match="web page"):
        read_all(read(f"{web.url}/{name}"))


def test_a_page_that_is_named_as_one_is_read(web):
    web.fault = lambda request: ranged(request, b"<html></html>", {"Content-Type": "text/html"})
    assert files_in(f"{web.url}/index.html") == [b"<html></html>"]


@pytest.mark.parametrize(
    ("given", "sent"),
    [("a b", "a%20b"), ("é", "%C3%A9"), ("a%20b", "a%20b"), ("a%2Fb c", "a%2Fb%20c")],
)
def test_a_url_is_escaped_once(web, given, sent):
    for name in ("a b", "é", "a/b c"):
        web.put(name, b"content")
    assert files_in(f"{web.url}/{given}") == [b"content"]
    assert {request.target for request in web.requests} == {f"/{sent}"}


def test_only_the_wanted_range_is_fetched(web, large_ids):
    dataset = hr.read_parquet(web.put("a", large_file(large_ids)))
    assert dataset[5]["id"] == large_ids[5]
    assert all(request.is_read for request in web.requests)
    assert sum(len(request.sent) for request in web.requests) < 4e6


@pytest.mark.filterwarnings("ignore:skipped row")
def test_a_column_may_name_several_hosts_and_stores(web, other, s3_mock, gcs, hub, tmp_path):
    places = [web, other, s3_mock, gcs, hub]
    for number, place in enumerate(places):
        place.put("a", b"%d" % number)
    (tmp_path / "a").write_bytes(b"5")
    names = [f"{web.url}/absent", *(f"{place.url}/a" for place in places), str(tmp_path / "a")]
    assert bytes_of(named_files(names), on_error="skip") == [b"%d" % i for i in range(6)]


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_redirects_are_followed(web, other, status):
    other.put("deep/d", parquet_of_ids([1, 2]))
    move(web, {"/x/a": "../y/b", "/y/b": "/c", "/c": f"{other.url}/deep/c"}, status)
    move(other, {"/deep/c": "d"}, status)
    assert ids_in(f"{web.url}/x/a") == [1, 2]


def test_ten_redirects_are_followed_and_no_more(web):
    web.put("0", b"content")
    move(web, {f"/{number + 1}": f"/{number}" for number in range(11)} | {"/loop": "/loop"})
    assert files_in(f"{web.url}/10") == [b"content"]
    for name in ("11", "loop"):
        with pytest.raises(hr.IoError, match="too many redirects"):
            files_in(f"{web.url}/{name}")


@pytest.mark.parametrize("scheme", ["file", "ftp", "s3"])
def test_a_redirect_to_another_scheme_is_refused(web, other, s3_mock, tmp_path, scheme):
    (tmp_path / "a").write_bytes(b"local")
    s3_mock.put("a", b"private")
    targets = {"file": tmp_path.as_uri(), "ftp": f"ftp://127.0.0.1:{other.port}", "s3": s3_mock.url}
    move(web, {"/a": f"{targets[scheme]}/a"})
    with pytest.raises(hr.IoError, match="redirect"):
        files_in(f"{web.url}/a")
    assert other.connections == s3_mock.connections == 0


def test_a_files_final_address_is_kept_until_it_expires(web, other):
    other.put("a", parquet_of_ids(range(100), row_group_size=10))
    other.signature = "first"
    web.fault = lambda request: redirect(f"{other.url}/a?sig={other.signature}")
    dataset = hr.read_parquet(f"{web.url}/a")
    web.forget()
    assert read_all(dataset, epochs=1)["id"].tolist() == list(range(100))
    assert not web.requests
    other.signature = "second"
    assert read_all(dataset, epochs=1)["id"].tolist() == list(range(100))
    assert web.requests


def test_headers_go_to_the_urls_own_origin_alone(web, other):
    other.put("c", parquet_of_ids([1]))
    move(web, {"/a": "/b", "/b": f"{other.url}/c"})
    assert ids_in(f"{web.url}/a", headers=HEADERS) == [1]
    for name, value in HEADERS.items():
        assert {request.headers.get(name.lower()) for request in web.requests} == {value}
        assert {request.headers.get(name.lower()) for request in other.requests} == {None}


def test_a_header_with_a_line_end_is_refused(web):
    with pytest.raises(hr.ArgumentError) as caught:
        files_in(web.put("a", b"x"), headers={"X-Api-Key": "hidden\r\nX-Other: 1"})
    assert "hidden" not in str(caught.value)
    assert not web.requests


@pytest.mark.parametrize("framing", ["length", "chunks", "close"])
def test_a_server_without_ranges_serves_small_files(web, framing):
    web.ranges, web.framing = False, framing
    contents = [b"", b"x", bytes(range(256)) * 300]
    urls = [web.put(str(number), content) for number, content in enumerate(contents)]
    assert files_in(urls) == bytes_of(named_files(urls)) == contents
    assert ids_in(web.put("a", parquet_of_ids(range(100), row_group_size=10))) == list(range(100))


@pytest.mark.parametrize("framing", ["length", "chunks"])
def test_a_large_file_without_ranges_is_downloaded_once(web, large_ids, framing):
    web.ranges, web.framing = False, framing
    content = large_file(large_ids)
    dataset = hr.read_parquet(web.put("a", content))
    np.testing.assert_array_equal(read_all(dataset, 100_000, epochs=1)["id"], large_ids)
    assert len(web.requests) <= 3
    assert any(path.stat().st_size >= len(content) for path in cache_folder().rglob("*"))
    web.forget()
    np.testing.assert_array_equal(read_all(dataset, 100_000, epochs=1)["id"], large_ids)
    assert not web.requests


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_a_download_is_renewed_when_the_file_has_changed(web, large_ids, validator):
    web.ranges, web.validators = False, [validator]
    for values in (large_ids, large_ids[::-1]):
        assert ids_in(web.put("a", large_file(values))) == values.tolist()


def test_a_download_that_breaks_off_is_repeated(web, large_ids):
    web.ranges = False
    web.fault = lambda request: "reset" if len(web.requests) <= 2 else None
    assert ids_in(web.put("a", large_file(large_ids))) == large_ids.tolist()


@pytest.mark.parametrize(("early", "short"), [(2, 2), (0, 2), (2, 0)])
def test_another_range_than_was_asked_never_gives_wrong_bytes(web, early, short):
    tokens = np.arange(2**18, dtype=np.uint32)
    content = tokens.tobytes()
    options = {"dtype": "uint32", "length": 64, "storage_options": {"retry_timeout": 0.2}}
    dataset = hr.read_tokens(web.put("a.bin", content), **options)

    def shifted(request):
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        first, last = max(first - early, 0), last - short
        span = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return Answer(206, span, content[first : last + 1])

    web.fault = shifted
    try:
        row = dataset[2000]["input_ids"]
    except hr.IoError:
        return
    np.testing.assert_array_equal(row, tokens.reshape(-1, 64)[2000])


def test_a_query_is_sent_as_given_and_the_ending_before_it_counts(web):
    query = "download=1&name=a%2Fb.txt&sig=x+y/z*=="
    url = web.put("rows.csv.gz", gzip.compress(b"id,name\n1,a\n2,b\n"))
    assert read_all(hr.read_csv(f"{url}?{query}"))["id"].tolist() == [1, 2]
    assert {request.query for request in web.requests} == {query}
    assert len(hr.read_images([web.put("a.jpg?download=1", b"x")])) == 1


def test_an_mds_folders_query_goes_with_each_of_its_files(web, tmp_path):
    write_mds(tmp_path / "shards", {"id": "int"}, [{"id": 7}])
    web.signature = "valid"
    dataset = hr.read_mds(f"{web.upload(tmp_path)}/shards?sig=valid")
    assert read_all(dataset)["id"].tolist() == [7]


def test_urls_that_differ_only_by_query_are_different_files_in_the_given_order(web):
    urls = [web.put(f"get?id={number}", parquet_of_ids([number])) for number in (3, 1, 2)]
    assert ids_in(urls) == [3, 1, 2]
    lines = [web.put(f"get?text={word}", word.encode()) for word in ("one", "two")]
    for cached in (hr.read_text(url).cache() for url in lines):
        assert read_all(cached)["text"] == [web.requests[-1].parameters["text"]]


def test_a_cursor_loads_on_newly_signed_links(web):
    urls = [web.put(f"{i}.parquet", parquet_of_ids(range(10 * i, 10 * i + 10))) for i in range(3)]

    def loader(signature):
        web.signature = signature
        dataset = hr.read_parquet([f"{url}?sig={signature}" for url in urls])
        return hr.Loader(pickle.loads(pickle.dumps(dataset)), batch_size=4, shuffle="global")

    order = ids(loader("first"))
    with loader("first") as first:
        next(iter(first))
        cursor = json.dumps(first.state_dict())
    with loader("second") as second:
        second.load_state_dict(json.loads(cursor))
        assert ids(second) == order[4:]


def test_a_server_may_deny_the_files_that_a_reader_only_guesses(web, tmp_path):
    """So does a bucket that cannot be listed, for every name that it lacks."""
    web.fault = lambda request: None if request.path in web.files else Answer(403)
    url = web.put("a.bin", np.arange(8, dtype=np.uint16).tobytes())
    assert hr.read_tokens(url, dtype="uint16", length=4)[1]["input_ids"].tolist() == [4, 5, 6, 7]
    write_mds(tmp_path / "mds", {"n": "int"}, [{"n": 5}], compression="zstd")
    assert hr.read_mds(web.upload(tmp_path / "mds"))[0]["n"] == 5
    with pytest.raises(hr.IoError, match="access is denied"):
        hr.read_tokens(f"{web.url}/b.bin", dtype="uint16", length=4)


def test_a_server_that_refuses_a_range_past_the_end_still_gives_a_small_file(web):
    too_far = Answer(416, {"Content-Range": "bytes */7"})
    web.fault = lambda request: too_far if request.headers.get("range") == "bytes=0-511" else None
    assert files_in(web.put("a", b"content")) == [b"content"]


@pytest.mark.parametrize(("status", "body"), [(202, b'{"status": "preparing"}'), (204, b"")])
def test_a_success_without_the_file_is_an_error(web, status, body):
    web.fault = lambda request: Answer(status, {}, body)
    with pytest.raises(hr.IoError, match=f"status {status}"):
        hr.read_json(f"{web.url}/rows.jsonl")


def test_a_closing_slash_is_sent(web):
    assert files_in(web.put("export/", b"content")) == [b"content"]


@pytest.mark.parametrize("read", [hr.read_files, hr.read_text])
def test_a_cursor_tells_apart_files_that_differ_only_in_their_query(web, read):
    a, b, c = (web.put(f"get?id={name}", name.encode() * 9) for name in "abc")
    for first, second in ([a, b], [b, a]), ([a], [c]):
        cursor = hr.Loader(read(first), batch_size=1).state_dict()
        with pytest.raises(hr.CursorError):
            hr.Loader(read(second), batch_size=1).load_state_dict(cursor)


def test_names_below_a_root_are_names_and_no_urls(web):
    names = ["a b", "a%20b", "x", "x?.jpg", "x#1"]
    for name in names:
        web.put(f"d/{name}", name.encode())
    assert bytes_of(named_files(names, root=f"{web.url}/d")) == [name.encode() for name in names]
    with pytest.raises(hr.DataError, match="outside root"):
        bytes_of(named_files([f"{web.url}/d/%2e%2e/e"], root=f"{web.url}/d"))


def test_dead_links_in_a_table_are_bad_rows(web, other, deaf_address):
    other.fault = lambda request: Answer(500)
    web.fault = lambda request: Answer(403) if request.path == "/denied" else None
    dead = [f"{web.url}/denied", f"{other.url}/a", f"http://{deaf_address}/a"]
    rows = named_files([web.put("a", b"a"), *dead, web.put("b", b"b")], retry_timeout=0.2)
    with pytest.warns(UserWarning, match="skipped row"):
        assert bytes_of(rows, on_error="skip") == [b"a", b"b"]
    with pytest.raises(hr.DataError, match="access is denied"):
        rows[1]
    with pytest.raises(hr.IoError, match="access is denied"):
        bytes_of(named_files(["denied"], root=web.url), on_error="skip")


def test_a_file_without_a_version_is_downloaded_once_for_a_dataset(web):
    web.ranges, web.framing, web.validators = False, "chunks", ()
    rows = named_files([web.put("a", bytes(1_200_000))])
    for _ in range(3):
        assert bytes_of(rows) == [bytes(1_200_000)]
    assert len(list(cache_folder().glob("*.hrcache"))) == 1


def test_an_outage_of_a_host_that_gave_files_at_first_makes_no_bad_rows(web):
    rows = named_files([web.put("a", b"a")], retry_timeout=0.2)
    web.fault = lambda request: Answer(503)
    with pytest.raises(hr.IoError, match="busy or failing"):
        bytes_of(pickle.loads(pickle.dumps(rows)), on_error="skip")


def test_a_redirect_that_expires_on_the_way_is_asked_for_again(web, other):
    move(web, {"/a": other.put("a", b"content")})
    other.fault = lambda request: None if other.faults else Answer(403)
    assert files_in(f"{web.url}/a") == [b"content"]
