"""The pod network of a ControlPlane. Its API server asks for an address by HTTP CONNECT, as it does of K3s' tunnel.

Each address leads to a function in this process, and any other is refused. Nothing is ever dialled.
"""

import ipaddress
import itertools
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler

_PODS = ipaddress.ip_network("10.42.0.0/16")


class PodNetwork:
    """`closed` is set at the end, so a handler that waits on it holds nothing up."""

    def __init__(self, plane):
        self.plane = plane
        self.closed = threading.Event()
        self._routes = {}
        self._numbers = itertools.count(2)

    def __enter__(self):
        self._server = _Server(str(self.plane.pod_socket), _Tunnel)
        self._server.routes = self._routes
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        self.plane.pod_socket.unlink()

    def new_address(self):
        return str(_PODS[next(self._numbers)])

    def listen(self, address, port, handler, tls=None):
        """`handler(path, headers)` gives the status, the headers, and the body as bytes or as pieces of it."""
        self._routes[f"{address}:{port}"] = handler, tls

    def stop_listening(self, address, port):
        self._routes.pop(f"{address}:{port}", None)


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, *arguments):
        # A caller that gives up is no fault of the network's.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*arguments)


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _Tunnel(_Quiet):
    def do_CONNECT(self):
        if self.path not in self.server.routes:
            self.send_error(502, "connection refused")
            return
        handler, tls = self.server.routes[self.path]
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        if tls:
            with tls.wrap_socket(self.connection.dup(), server_side=True) as secured:
                _Pod(secured, "", handler)
        else:
            _Pod(self.connection, "", handler)


class _Pod(_Quiet):
    """One request a connection. Its `server` is the handler."""

    def do_GET(self):
        status, headers, body = self.server(self.path, self.headers)
        self.send_response(status)
        for name, value in (headers | ({"Content-Length": len(body)} if isinstance(body, bytes) else {})).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)
