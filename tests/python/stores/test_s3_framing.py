"""Reads from S3 take a fast path, and must give what libcurl gives for any form of answer."""

import socket

import numpy as np
import pytest

import headrace as hr
from loopback import Answer, Handler
from s3_mock import signer
from stored_rows import bytes_of

OPTIONS = {"retry_timeout": 5}
CONTENTS = [np.random.default_rng(size).bytes(size) for size in (1, 700, 130_000, 400_000)]


@pytest.fixture
def files(s3_mock):
    for number, content in enumerate(CONTENTS):
        s3_mock.put(str(number), content)
    dataset = hr.read_files(s3_mock.url, storage_options=OPTIONS)
    s3_mock.forget()
    return dataset


def rewrite_answers(server, rewrite, close=False):
    """`rewrite(head, body)` gives the pieces that go on the wire."""

    class Raw(Handler):
        def send(self, request, answer, reset):
            lines = [f"{name}: {value}" for name, value in answer.headers.items()]
            start = [f"HTTP/1.1 {answer.status} Fine", f"Content-Length: {len(answer.body)}"]
            for piece in rewrite("\r\n".join([*start, *lines, "", ""]).encode(), answer.body):
                self.wfile.write(piece)
            if close:
                self.connection.shutdown(socket.SHUT_WR)
                self.close_connection = True

    server.RequestHandlerClass = Raw


FORMS = {
    "a byte at a time": lambda head, body: [*(bytes([it]) for it in head + body[:9]), body[9:]],
    "all at once": lambda head, body: [head + body],
    "bare line feeds": lambda head, body: [head.replace(b"\r\n", b"\n"), body],
    "lower case": lambda head, body: [head.replace(b"Content-", b"content-"), body],
    "an interim answer": lambda head, body: [b"HTTP/1.1 103 Early Hints\r\n\r\n", head, body],
    "the older protocol": lambda head, body: [head.replace(b"HTTP/1.1", b"HTTP/1.0"), body],
    "bytes past the end": lambda head, body: [head + body + b"\r\n"],
}


@pytest.mark.parametrize("close", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_answer_gives_the_bytes(s3_mock, files, form, close):
    rewrite_answers(s3_mock, FORMS[form], close)
    assert bytes_of(files.repeat(3)) == CONTENTS * 3


@pytest.mark.parametrize("framing", ["chunks", "close"])
def test_an_answer_without_a_length_gives_the_bytes(s3_mock, files, framing):
    respond = s3_mock.respond

    def unframed(*request):
        answer = respond(*request)
        return Answer(answer.status, answer.headers, answer.body, framing)

    s3_mock.respond = unframed
    for _ in range(10):
        assert [bytes(files[row]["bytes"]) for row in range(4)] == CONTENTS
    assert len(s3_mock.requests) <= 40 + 4


def test_an_error_in_chunks_keeps_its_text(s3_mock, files):
    body = b"<Error><Code>InvalidObjectState</Code><Message>It is archived</Message></Error>"
    s3_mock.fault = lambda request: Answer(409, {}, body, "chunks")
    with pytest.raises(hr.IoError, match="It is archived"):
        files[0]


def test_a_refusal_in_chunks_is_not_followed_by_a_request_at_once(s3_mock, files):
    refusal = Answer(503, {"Retry-After": 1}, b"<Error/>", "chunks")
    s3_mock.fault = lambda request: None if s3_mock.faults else refusal
    assert bytes(files[1]["bytes"]) == CONTENTS[1]
    first, second = s3_mock.requests
    assert second.arrival - first.arrival > 0.99


def test_a_body_that_ends_early_is_never_taken(s3_mock, files):
    cuts = iter([1, 100, 129_999])
    rewrite_answers(s3_mock, lambda head, body: [head, body[: next(cuts, None)]], close=True)
    assert bytes(files[2]["bytes"]) == CONTENTS[2]
    assert len(s3_mock.requests) == 4


def test_reads_in_turn_share_one_connection(s3_mock, files):
    assert [bytes(files[row]["bytes"]) for row in range(4)] == CONTENTS
    assert len({request.connection for request in s3_mock.requests}) == 1


def test_an_answer_that_ends_within_its_headers_is_asked_for_again(s3_mock, files):
    cuts = iter([40, 40])
    rewrite_answers(s3_mock, lambda head, body: [(head + body)[: next(cuts, None)]], close=True)
    assert bytes(files[1]["bytes"]) == CONTENTS[1]


def test_a_read_never_joins_two_versions_of_an_object(s3_mock, files):
    """The first answer holds half of the range, and the object is replaced before the second."""
    half = {"Content-Range": "bytes 0-349/700", "ETag": '"older"'}
    s3_mock.fault = lambda request: None if s3_mock.faults else Answer(206, half, bytes(350))
    assert bytes(files[1]["bytes"]) == CONTENTS[1]


def test_look_ups_between_reads_keep_their_connection_too(s3_mock, files):
    for _ in range(10):
        assert bytes(hr.read_files(f"{s3_mock.url}/0", storage_options=OPTIONS)[0]["bytes"])
    assert len({request.connection for request in s3_mock.requests}) <= 3


def test_a_redirect_to_another_server_is_followed_without_credentials(s3_mock, files, web):
    moved = Answer(307, {"Location": web.put("a", CONTENTS[1])})
    s3_mock.fault = lambda request: moved
    assert bytes(files[1]["bytes"]) == CONTENTS[1]
    assert not [name for name in web.requests[0].headers if name.startswith(("auth", "x-amz"))]


def test_a_bare_400_to_a_look_up_makes_the_bucket_name_its_region(s3_mock):
    def elsewhere(request):
        if signer(request)[1] == "eu-west-3":
            return None
        is_bucket = "/" not in request.path.strip("/")
        return Answer(400, {"x-amz-bucket-region": "eu-west-3"} if is_bucket else {})

    s3_mock.put("a", b"content")
    s3_mock.fault = elsewhere
    assert bytes_of(hr.read_files(f"{s3_mock.url}/a")) == [b"content"]
