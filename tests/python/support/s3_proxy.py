"""An HTTP proxy on loopback that records the requests to an S3 server, and fails some."""

from loopback import Answer, Server, forward


class Refusal(Answer):
    """An error as S3 words it."""

    def __init__(self, status, code, message="Refused by the proxy", headers=(), details=""):
        text = f"<Error><Code>{code}</Code><Message>{message}</Message>{details}</Error>"
        super().__init__(status, dict(headers), text.encode())


SLOW_DOWN = Refusal(503, "SlowDown")
FAULTS = {
    "503": SLOW_DOWN,
    "500": Refusal(500, "InternalError"),
    "403": Refusal(403, "AccessDenied"),
    "expired": Refusal(400, "ExpiredToken"),
    "reset": "reset",
    "stall": "stall",
}


class Proxy(Server):
    def __init__(self, server_port, tls=None):
        self.upstream_port = server_port
        super().__init__(tls)

    def respond(self, request, body):
        return forward(self.upstream_port, request.method, request.target, request.headers, body)
