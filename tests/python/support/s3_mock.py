"""A read-only S3 in memory. Unlike MinIO it takes any key, and checks no signature."""

import re
from urllib.parse import quote_plus
from xml.sax.saxutils import escape

from loopback import Answer, Server, ranged
from places import Place
from s3_account import BUCKET
from s3_proxy import Refusal

MODIFIED = {"Last-Modified": "Tue, 14 Nov 2023 22:13:20 GMT", "ETag": '"1"'}


def signer(request):
    """The access key and the region that a request is signed with."""
    return re.search(r"Credential=([^/]+)/\d+/([^/]+)/", request.headers["authorization"]).groups()


class S3Mock(Server, Place):
    def __init__(self):
        self.objects = {}
        super().__init__()
        self.url = f"s3://{BUCKET}/data"
        self.servers = (self,)

    def put(self, name, content):
        self.objects[f"data/{name}"] = content

    def delete(self, name):
        del self.objects[f"data/{name}"]

    def respond(self, request, body):
        bucket, _, key = request.path[1:].partition("/")
        if request.method not in ("GET", "HEAD"):
            return Refusal(501, "NotImplemented")
        if bucket != BUCKET:
            return Refusal(404, "NoSuchBucket")
        if not key:
            return self.listing(request.parameters)
        if key not in self.objects:
            return Refusal(404, "NoSuchKey")
        answer = ranged(request, self.objects[key], MODIFIED)
        return Refusal(416, "InvalidRange") if answer.status == 416 else answer

    def listing(self, asked):
        prefix, delimiter = asked.get("prefix", ""), asked.get("delimiter")
        encoded = asked.get("encoding-type") == "url"
        spell = (lambda name: quote_plus(name, safe="/")) if encoded else escape
        entries = {}
        for key in sorted(key for key in self.objects if key.startswith(prefix)):
            if delimiter and (end := key.find(delimiter, len(prefix))) >= 0:
                folder = key[: end + len(delimiter)]
                entries[folder] = (
                    f"<CommonPrefixes><Prefix>{spell(folder)}</Prefix></CommonPrefixes>"
                )
            else:
                entries[key] = (
                    f"<Contents><Key>{spell(key)}</Key><Size>{len(self.objects[key])}</Size>"
                    "<LastModified>2023-11-14T22:13:20.000Z</LastModified></Contents>"
                )
        first = int(asked.get("continuation-token", 0))
        end = first + min(int(asked.get("max-keys", 1000)), 1000)
        parts = list(entries.values())[first:end]
        parts.append(f"<KeyCount>{len(parts)}</KeyCount>")
        parts.append(f"<IsTruncated>{str(end < len(entries)).lower()}</IsTruncated>")
        if end < len(entries):
            parts.append(f"<NextContinuationToken>{end}</NextContinuationToken>")
        if encoded:
            parts.append("<EncodingType>url</EncodingType>")
        return Answer(200, body=f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())
