"""An HTTP server on loopback that records its requests, and fails or delays some."""

import contextlib
import http.client
import re
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote


@dataclass
class Request:
    method: str
    target: str
    """The path and the query, as they were sent."""
    headers: dict
    connection: int
    """The client's port."""
    sent: range = range(0)
    """The bytes of an object that the answer held."""
    arrival: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return unquote(self.target.partition("?")[0])

    @property
    def query(self):
        return self.target.partition("?")[2]

    @property
    def parameters(self):
        return dict(parse_qsl(self.query, keep_blank_values=True))

    @property
    def is_read(self):
        return "range" in self.headers or "alt=media" in self.query


@dataclass
class Answer:
    status: int
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    framing: str = "length"
    """How the body's end is told: by "length", by "chunks", or by the connection's "close"."""


@dataclass
class Late:
    """The usual answer after a pause, or with `answered` false, a hang-up in its place."""

    seconds: float
    answered: bool = True


def ranged(request, content, headers=None):
    """The answer that RFC 9110 asks for, to a request with one range or none."""
    headers, size = {"Accept-Ranges": "bytes", **(headers or {})}, len(content)
    span = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("range", ""))
    if not span:
        return Answer(200, headers, content)
    first = int(span[1]) if span[1] else max(size - int(span[2]), 0)
    end = min(int(span[2]) + 1, size) if span[1] and span[2] else size
    if first >= end:
        return Answer(416, {"Content-Range": f"bytes */{size}"})
    headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
    return Answer(206, headers, content[first:end])


def forward(port, method, target, headers, body=b""):
    """Asks another server on loopback. The answer's header names are in lower case."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
        upstream.request(method, target, body or None, headers)
        response = upstream.getresponse()
        content = response.read()
    dropped = {"transfer-encoding", "connection"} | ({"content-length"} if content else set())
    kept = {name.lower(): value for name, value in response.getheaders()}
    return Answer(response.status, {k: v for k, v in kept.items() if k not in dropped}, content)


def tokens_seen(server):
    return {request.headers.get("authorization") for request in server.requests}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def serve(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        # `self.path` has lost any second slash at its start.
        target = self.requestline.split()[1]
        request = Request(self.command, target, headers, self.client_address[1])
        body = self.read_body()
        if server.closing.is_set():
            raise ConnectionAbortedError
        with server.lock:
            server.requests.append(request)
            fault = server.fault(request)
            server.faults += fault is not None
            server.in_flight += 1
            server.max_in_flight = max(server.max_in_flight, server.in_flight)
        time.sleep(server.delay_seconds)
        with server.lock:
            server.in_flight -= 1
        if isinstance(fault, Late):
            server.closing.wait(fault.seconds)
        elif fault == "stall":
            server.closing.wait()
        if fault == "stall" or (isinstance(fault, Late) and not fault.answered):
            raise ConnectionAbortedError
        answer = fault if isinstance(fault, Answer) else server.respond(request, body)
        self.send(request, answer, reset=fault == "reset")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve  # noqa: N815

    def read_body(self):
        """As it came, since the headers that describe it may be signed."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            size = int(self.headers.get("Content-Length", 0))
            if len(body := self.rfile.read(size)) < size:
                raise ConnectionAbortedError
            return body
        parts = []
        while line := self.rfile.readline():
            parts += [line, self.rfile.read(int(line, 16) + 2)]
            if int(line, 16) == 0:
                return b"".join(parts)
        raise ConnectionAbortedError

    def send(self, request, answer, reset):
        headers = {name.lower(): str(value) for name, value in answer.headers.items()}
        if span := re.match(r"bytes (\d+)-(\d+)", headers.get("content-range", "")):
            request.sent = range(int(span[1]), int(span[2]) + 1)
        body = answer.body
        if answer.framing == "length":
            headers.setdefault("content-length", str(len(body)))
        elif answer.framing == "chunks":
            headers["transfer-encoding"] = "chunked"
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        else:
            headers["connection"] = "close"
        self.send_response_only(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if reset else body)
        if reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True


class Server(ThreadingHTTPServer):
    """A subclass defines `respond(request, body)`, which gives an `Answer`.

    `fault(request)` runs before it, under `lock`. It gives None, an `Answer`, `Late`, "reset" (in
    mid-body) or "stall" (until the server closes).
    """

    request_queue_size = 1024
    host = "127.0.0.1"
    handler = Handler

    def __init__(self, tls=None):
        """`tls` is a server's `ssl.SSLContext`."""
        super().__init__((self.host, 0), self.handler)
        self.tls = tls
        self.port = self.server_address[1]
        self.endpoint = f"{'https' if tls else 'http'}://{self.host}:{self.port}"
        self.fault = lambda request: None
        self.delay_seconds = 0
        self.requests = []
        self.connections = self.faults = 0
        self.in_flight = self.max_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def forget(self):
        self.requests = []
        self.max_in_flight = 0

    def finish_request(self, request, client_address):
        with self.lock:
            self.connections += 1
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
            super().finish_request(stream, client_address)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose, so only the server's own mistakes are printed."""
        if not isinstance(sys.exc_info()[1], OSError | http.client.HTTPException):
            super().handle_error(request, client_address)
