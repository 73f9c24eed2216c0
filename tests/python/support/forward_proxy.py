"""A proxy of the kind that `http_proxy` names. It reaches only servers on loopback."""

import base64
import contextlib
import select
import socket
from urllib.parse import urlsplit

from loopback import Answer, Handler, Request, Server, forward


class Tunnelling(Handler):
    def do_CONNECT(self):  # noqa: N802
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request("CONNECT", self.path, headers, self.client_address[1])
        self.server.requests.append(request)
        address = urlsplit(f"//{self.path}")
        if refusal := self.server.refusal(request, address):
            self.send(request, refusal, reset=False)
            return
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", address.port)) as upstream:
            self.send_response_only(200)
            self.end_headers()
            self.relay({self.connection: upstream, upstream: self.connection})

    def relay(self, peers):
        with contextlib.suppress(OSError):
            while not self.server.closing.is_set():
                for source in select.select(list(peers), [], [], 0.1)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    peers[source].sendall(data)


class ForwardProxy(Server):
    handler = Tunnelling
    login = None
    """If set, the "user:password" that a client must give."""

    def refusal(self, request, address):
        given = request.headers.get("proxy-authorization", "")
        if self.login and given != f"Basic {base64.b64encode(self.login.encode()).decode()}":
            return Answer(407, {"Proxy-Authenticate": 'Basic realm="tests"'})
        return None if address.hostname == "127.0.0.1" else Answer(403)

    def respond(self, request, body):
        address = urlsplit(request.target)
        target = request.target.removeprefix(f"http://{address.netloc}")
        headers = {k: v for k, v in request.headers.items() if not k.startswith("proxy-")}
        refusal = self.refusal(request, address)
        return refusal or forward(address.port, request.method, target, headers, body)
