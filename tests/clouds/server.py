"""The HTTP server on loopback that every fake cloud is built on."""

import json
import math
import re
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Reply:
    """A body that is not bytes or text goes as JSON. With `cut_short`, the connection ends halfway through it."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_short: bool = False


class FakeServer:
    """Subclasses define `answer(request)`. It returns a Reply, or None to hang up without one."""

    def __init__(self, tls=None):
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class RoutedServer(FakeServer):
    """Its calls have names, by which a test counts them and makes them fail. `routes` has each one's path."""

    def __init__(self, routes, tls=None):
        super().__init__(tls)
        self._routes, self._faults = routes, {}

    def spoil(self, call, change, times=math.inf, after=0):
        """Once `after` replies to the call have gone well, pass the next `times` through `change`."""
        self._faults[call] = (change, self.count(call) + after, times)

    def cut_short(self, call, **when):
        self.spoil(call, lambda reply: replace(reply, cut_short=True), **when)

    def mend(self):
        self._faults.clear()

    def count(self, call):
        return sum(bool(re.fullmatch(self._routes[call], request.path)) for request in self.requests)

    def _spoiled(self, call, reply):
        change, after, times = self._faults.get(call, (None, 0, 0))
        return change(reply) if after < self.count(call) <= after + times else reply


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        self.server.fake.requests.append(request)
        reply = self.server.fake.answer(request)
        if reply is None:
            return
        content, headers = reply.body, reply.headers
        if not isinstance(content, bytes | str):
            content, headers = json.dumps(content), {"Content-Type": "application/json", **headers}
        content = content.encode() if isinstance(content, str) else content
        try:
            self.send_response(reply.status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if reply.cut_short else content)
        except ConnectionError:
            pass  # The test has killed the client.

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
