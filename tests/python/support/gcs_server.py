"""`gcp-storage-emulator` on loopback, behind a front that does what it omits of the JSON API."""

import functools
import json
import threading
from http.server import HTTPServer
from urllib.parse import quote, urlsplit

import pytest

from loopback import Answer, Server, forward
from places import Place

BUCKET = "headrace"
JSON = {"content-type": "application/json"}
OBJECTS = f"/storage/v1/b/{BUCKET}/o"


def gcs_error(status, message="Refused by the front"):
    error = {"code": status, "message": message, "errors": [{"message": message}]}
    return Answer(status, dict(JSON), json.dumps({"error": error}).encode())


def is_listing(request):
    return (request.method, request.path) == ("GET", OBJECTS)


def start_emulator():
    """On a port of the system's choice, which the package's own `create_server` does not tell."""
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    handler = functools.partial(emulator.RequestHandler, emulator.Storage(use_memory_fs=True))
    server = HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


class Gcs(Server, Place):
    """pyarrow's `open_input_file` reads with the GIL held, so call it only in another process."""

    def __init__(self):
        self.emulator = start_emulator()
        self.emulator_lock = threading.RLock()
        """The emulator serves one request at a time, and queues only five."""
        self.page_size = 1000
        self.token = None
        """If set, a request must have it as its bearer token."""
        self.uploads = {}
        """The last answer to each upload that has taken bytes."""
        super().__init__()
        self.url = f"gs://{BUCKET}/data"
        self.servers = (self,)
        self.ask("POST", "/storage/v1/b", JSON, json.dumps({"name": BUCKET}).encode())

    def close(self):
        super().close()
        with self.emulator_lock:
            self.emulator.shutdown()
            self.emulator.server_close()

    def ask(self, method, target, headers=None, body=b""):
        with self.emulator_lock:
            return forward(self.emulator.server_port, method, target, headers or {}, body)

    def put(self, name, content):
        key = quote(f"data/{name}", safe="")
        begun = self.ask("POST", f"/upload{OBJECTS}?uploadType=resumable&name={key}")
        session = urlsplit(begun.headers["location"])
        assert self.ask("PUT", f"{session.path}?{session.query}", body=content).status == 200

    def delete(self, name):
        self.ask("DELETE", f"{OBJECTS}/{quote(f'data/{name}', safe='')}")

    def contents(self):
        with self.emulator_lock:
            keys = [item["name"] for item in json.loads(self.ask("GET", OBJECTS).body)["items"]]
            media = {key: f"{OBJECTS}/{quote(key, safe='')}?alt=media" for key in keys}
            return {key.removeprefix("data/"): self.ask("GET", media[key]).body for key in keys}

    def respond(self, request, body):
        if self.token and request.headers.get("authorization") != f"Bearer {self.token}":
            return gcs_error(401, "Invalid Credentials")
        with self.emulator_lock:
            if "upload_id" in request.parameters:
                answer = self.resume_upload(request, body)
            elif request.parameters.get("alt") == "media":
                answer = self.download(request)
            else:
                answer = self.ask(request.method, request.target, request.headers, body)
        if answer.status == 404:
            return gcs_error(404, "Not Found")
        return self.one_page(request, answer) if is_listing(request) else answer

    def one_page(self, request, answer):
        """The emulator gives a whole listing at once."""
        listing, asked = json.loads(answer.body), request.parameters
        size = min(int(asked.get("maxResults", 1000)), self.page_size)
        names = sorted([*listing["prefixes"], *(item["name"] for item in listing["items"])])
        names = [name for name in names if name > asked.get("pageToken", "")]
        page = {
            "kind": listing["kind"],
            "prefixes": [prefix for prefix in listing["prefixes"] if prefix in names[:size]],
            "items": [item for item in listing["items"] if item["name"] in names[:size]],
            "nextPageToken": names[size - 1] if len(names) > size else None,
        }
        return Answer(200, JSON, json.dumps({k: v for k, v in page.items() if v}).encode())

    def download(self, request):
        """The emulator ignores `generation`, and gives no bytes for a range beyond the end."""
        described = self.ask("GET", request.target.partition("?")[0].removeprefix("/download"))
        if described.status != 200:
            return described
        generation, size = (json.loads(described.body)[key] for key in ("generation", "size"))
        if request.parameters.get("generation", generation) != generation:
            return Answer(404)
        answer = self.ask("GET", request.target, request.headers)
        if answer.status == 206 and not answer.body:
            return gcs_error(416, "The requested range cannot be satisfied.")
        answer.headers |= {"x-goog-generation": generation, "x-goog-stored-content-length": size}
        return answer

    def resume_upload(self, request, body):
        """The emulator misstates an upload's progress before the first byte and after the last."""
        session = request.parameters["upload_id"]
        if request.method == "DELETE":
            self.uploads[session] = Answer(499)
        last = self.uploads.get(session, Answer(308))
        if last.status != 308 or request.headers.get("content-range") == "bytes */*":
            return last
        answer = self.ask(request.method, request.target, request.headers, body)
        if answer.status in (200, 308):
            self.uploads[session] = answer
        return answer
