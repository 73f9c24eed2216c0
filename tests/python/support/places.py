"""Where a test puts files. Each store has a subclass, so that one test can run on all of them."""

from pathlib import Path

import pytest


def on(*kinds):
    """Runs a test once for each kind of store, which it gets as `place`."""
    return pytest.mark.parametrize("place", kinds, indirect=True)


class Place:
    """A subclass has `url`, `put(name, content)` and `delete(name)`.

    One that Headrace can write to also has `contents()`, which gives each file's bytes by name.
    """

    servers = ()
    """The `loopback.Server`s that Headrace's requests reach."""

    def upload(self, folder):
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            self.put(str(path.relative_to(folder)), path.read_bytes())
        return self.url

    def inject(self, fault):
        for server in self.servers:
            server.fault = fault


class Folder(Place):
    def __init__(self, path):
        self.path = path
        self.url = str(path)

    def put(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)

    def delete(self, name):
        (self.path / name).unlink()

    def contents(self):
        paths = filter(Path.is_file, self.path.rglob("*"))
        return {str(path.relative_to(self.path)): path.read_bytes() for path in paths}
