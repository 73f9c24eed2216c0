"""The Hugging Face Hub on loopback, with one dataset, as `huggingface_hub` expects it to answer."""

import hashlib
import json
import re
import secrets
from pathlib import PurePosixPath
from urllib.parse import parse_qs, quote, unquote, urlencode

from loopback import Answer, Server, ranged
from places import Place
from web_server import Web, redirect

REPOSITORY = "acme/rows"
LFS_ENDINGS = (".arrow", ".bin", ".gz", ".jpg", ".mds", ".npy", ".parquet", ".png", ".tar")

_REPOSITORY = r"(?P<repository>[^/]+/[^/]+)"
_REVISION = r"(?P<revision>[^/]+)"
ROUTES = {
    "describe": rf"/api/datasets/{_REPOSITORY}(/revision/{_REVISION})?",
    "tree": rf"/api/datasets/{_REPOSITORY}/tree/{_REVISION}(/(?P<path>.*))?",
    "paths_info": rf"/api/datasets/{_REPOSITORY}/paths-info/{_REVISION}",
    "resolve": rf"/datasets/{_REPOSITORY}/resolve/{_REVISION}/(?P<path>.+)",
    "small_file": rf"/api/resolve-cache/datasets/{_REPOSITORY}/{_REVISION}/(?P<path>.+)",
}


def as_json(value, status=200, headers=None):
    headers = {"Content-Type": "application/json; charset=utf-8", **(headers or {})}
    return Answer(status, headers, json.dumps(value).encode())


def hub_error(status, code, message):
    headers = {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})
    return as_json({"error": message}, status, headers)


def is_lfs(path, content):
    return path.endswith(LFS_ENDINGS) and len(content) > 0


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def entry(files, path):
    if path not in files:
        return {"type": "directory", "oid": blob_id(path.encode()), "size": 0, "path": path}
    content = files[path]
    described = {"type": "file", "oid": blob_id(content), "size": len(content), "path": path}
    if is_lfs(path, content):
        oid = hashlib.sha256(content).hexdigest()
        described["lfs"] = {"oid": oid, "size": len(content), "pointerSize": 130}
    return described


def folders_of(files):
    return {str(folder) for path in files for folder in PurePosixPath(path).parents} - {"."}


class Hub(Server, Place):
    def __init__(self, tls=None):
        self.cdn = Web(tls)
        self.cdn.signature = secrets.token_hex(12)
        self.commits, self.refs = {}, {}
        self.page_size = 1000
        self.token = None
        """If set, the dataset is private, or with `gated`, its files are."""
        self.gated = False
        super().__init__(tls)
        self.pages_at = self.endpoint
        self.url = f"hf://datasets/{REPOSITORY}"
        self.servers = (self, self.cdn)
        self.commit({})

    def close(self):
        self.cdn.close()
        super().close()

    def commit(self, files, ref="main"):
        """Makes a commit of just these files, and returns its name."""
        for path, content in files.items():
            if is_lfs(path, content):
                self.cdn.put(hashlib.sha256(content).hexdigest(), content)
        self.refs[ref] = sha = secrets.token_hex(20)
        self.commits[sha] = files
        return sha

    def put(self, name, content):
        self.commit({**self.commits[self.refs["main"]], name: content})

    def delete(self, name):
        self.commit({k: v for k, v in self.commits[self.refs["main"]].items() if k != name})

    def respond(self, request, body):
        address = request.target.partition("?")[0]
        for name, pattern in ROUTES.items():
            if found := re.fullmatch(pattern, address):
                parts = {key: unquote(value or "") for key, value in found.groupdict().items()}
                revision = parts["revision"] or "main"
                sha = self.refs.get(revision, revision)
                if refusal := self.refusal(request, name, parts["repository"]):
                    return refusal
                if sha not in self.commits:
                    return hub_error(404, "RevisionNotFound", "Invalid rev id")
                return getattr(self, name)(request, body, sha, parts.get("path", ""))
        return hub_error(404, None, "Sorry, we can't find the page you are looking for.")

    def refusal(self, request, route, repository):
        given = request.headers.get("authorization")
        admitted = self.token is None or given == f"Bearer {self.token}"
        if repository != REPOSITORY or not (admitted or self.gated):
            if given:
                return hub_error(404, "RepoNotFound", "Repository not found")
            return hub_error(401, None, "Invalid username or password.")
        if not admitted and route in ("resolve", "small_file"):
            return hub_error(403 if given else 401, "GatedRepo", "Access is restricted.")
        return None

    def describe(self, request, body, sha, path):
        siblings = [{"rfilename": name} for name in sorted(self.commits[sha])]
        return as_json({"id": REPOSITORY, "sha": sha, "siblings": siblings})

    def tree(self, request, body, sha, path):
        files, path = self.commits[sha], path.rstrip("/")
        folders = folders_of(files)
        if path and path not in folders:
            return hub_error(404, "EntryNotFound", "The folder does not exist")
        prefix = f"{path}/" if path else ""
        names = [name for name in [*sorted(folders), *sorted(files)] if name.startswith(prefix)]
        if request.parameters.get("recursive", "").lower() not in ("true", "1"):
            names = [name for name in names if "/" not in name.removeprefix(prefix)]
        first = int(request.parameters.get("cursor", 0))
        headers = {}
        if (end := first + self.page_size) < len(names):
            query = urlencode({**request.parameters, "cursor": end})
            address = request.target.partition("?")[0]
            headers["Link"] = f'<{self.pages_at}{address}?{query}>; rel="next"'
        return as_json([entry(files, name) for name in names[first:end]], headers=headers)

    def paths_info(self, request, body, sha, path):
        files = self.commits[sha]
        known = {*files, *folders_of(files)}
        return as_json([entry(files, it) for it in parse_qs(body.decode())["paths"] if it in known])

    def resolve(self, request, body, sha, path):
        if (content := self.commits[sha].get(path)) is None:
            return hub_error(404, "EntryNotFound", "Entry not found")
        if not is_lfs(path, content):
            location = f"/api/resolve-cache/datasets/{REPOSITORY}/{sha}/{quote(path)}?etag=1"
            return redirect(location, 307, **{"X-Repo-Commit": sha})
        oid = hashlib.sha256(content).hexdigest()
        linked = {"X-Repo-Commit": sha, "X-Linked-Size": len(content), "X-Linked-ETag": f'"{oid}"'}
        return redirect(f"{self.cdn.url}/{oid}?sig={self.cdn.signature}", **linked)

    def small_file(self, request, body, sha, path):
        content = self.commits[sha][path]
        headers = {"ETag": f'"{blob_id(content)}"', "X-Repo-Commit": sha}
        return ranged(request, content, {"Content-Type": "text/plain; charset=utf-8", **headers})
