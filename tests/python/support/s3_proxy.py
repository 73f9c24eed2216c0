"""An HTTP proxy on loopback that records the requests to an S3 server, and fails some."""

import contextlib
import http.client
import re
import socket
import struct
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: dict
    connection: int
    """The client's port."""
    sent: range = range(0)
    """The bytes of an object that the answer held."""

    @property
    def is_read(self):
        return "range" in self.headers


@dataclass
class Refusal:
    status: int
    code: str
    message: str = "Refused by the proxy"
    headers: tuple = ()


SLOW_DOWN = Refusal(503, "SlowDown")
FAULTS = {
    "503": SLOW_DOWN,
    "500": Refusal(500, "InternalError"),
    "403": Refusal(403, "AccessDenied"),
    "expired": Refusal(400, "ExpiredToken"),
    "reset": "reset",
    "stall": "stall",
}


class Proxy(ThreadingHTTPServer):
    """`fault(request)` gives None, a `Refusal`, "reset" (in mid-body) or "stall"."""

    request_queue_size = 512
    host = "127.0.0.1"

    def __init__(self, server_port):
        super().__init__((self.host, 0), Handler)
        self.upstream_port = server_port
        self.endpoint = f"http://{self.host}:{self.server_address[1]}"
        self.fault = lambda request: None
        self.delay_seconds = 0
        self.requests = []
        self.faults = 0
        self.in_flight = self.max_in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def forget(self):
        self.requests = []
        self.max_in_flight = 0

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def relay(self):
        proxy = self.server
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(path), query, headers, self.client_address[1])
        body = self.read_body()
        with proxy.lock:
            proxy.requests.append(request)
            fault = proxy.fault(request)
            proxy.faults += fault is not None
            proxy.in_flight += 1
            proxy.max_in_flight = max(proxy.max_in_flight, proxy.in_flight)
        time.sleep(proxy.delay_seconds)
        with proxy.lock:
            proxy.in_flight -= 1
        if isinstance(fault, Refusal):
            text = f"<Error><Code>{fault.code}</Code><Message>{fault.message}</Message></Error>"
            self.answer(
                fault.status, [*fault.headers, ("Content-Length", len(text))], text.encode()
            )
        elif fault == "stall":
            proxy.closing.wait()
            self.close_connection = True
        else:
            self.forward(request, body, reset=fault == "reset")

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def read_body(self):
        """As it came, since the headers that describe it are signed."""
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while True:
            line = self.rfile.readline()
            parts += [line, self.rfile.read(int(line, 16) + 2)]
            if int(line, 16) == 0:
                return b"".join(parts)

    def forward(self, request, body, reset):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        with contextlib.closing(upstream):
            upstream.request(self.command, self.path, body or None, request.headers)
            response = upstream.getresponse()
            content = response.read()
        if span := re.match(r"bytes (\d+)-(\d+)", response.getheader("Content-Range", "")):
            request.sent = range(int(span[1]), int(span[2]) + 1)
        dropped = ("transfer-encoding", "connection")
        headers = [pair for pair in response.getheaders() if pair[0].lower() not in dropped]
        if response.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(content)))
        self.answer(response.status, headers, content[: len(content) // 2] if reset else content)
        if reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
