"""A web server on loopback, with its files in memory."""

import hashlib
import itertools
from email.utils import formatdate

from loopback import Answer, Server, ranged
from places import Place


def redirect(location, status=302, **headers):
    return Answer(status, {"Location": location, **headers}, b"Redirecting")


class Web(Server, Place):
    """It refuses every method but GET, as a signed link does."""

    def __init__(self, tls=None):
        self.files = {}
        self.ranges = True
        self.framing = "length"
        self.validators = ("ETag", "Last-Modified")
        self.signature = None
        """If set, a request must have it in its query as `sig`."""
        self.clock = itertools.count(1_700_000_000, 60)
        super().__init__(tls)
        self.url = self.endpoint
        self.servers = (self,)

    def put(self, name, content):
        """A name that ends in a query is served for that query alone. Returns the file's URL."""
        headers = {
            "ETag": f'"{hashlib.sha1(content).hexdigest()}"',
            "Last-Modified": formatdate(next(self.clock), usegmt=True),
        }
        self.files[f"/{name}"] = (content, headers)
        return f"{self.url}/{name}"

    def delete(self, name):
        del self.files[f"/{name}"]

    def respond(self, request, body):
        if request.method != "GET" or self.signature not in (None, request.parameters.get("sig")):
            return Answer(403, body=b"The signature does not match.")
        found = self.files.get(f"{request.path}?{request.query}") or self.files.get(request.path)
        if not found:
            return Answer(404, {"Content-Type": "text/html"}, b"<html>Not found</html>")
        content, validators = found
        headers = {name: validators[name] for name in self.validators}
        headers["Content-Type"] = "application/octet-stream"
        if self.ranges:
            return ranged(request, content, headers)
        return Answer(200, headers, content, self.framing)
