"""The server's one port. It admits agents, and relays everything else to the API server."""

import hashlib
import json
import select
import socket
import ssl
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer

from .journal import Fatal, log

# Agents ask for this TLS server name. Telling them apart by it leaves the API's own TLS untouched.
SERVER_NAME = "supervisor.k3s.invalid"
SECRETS = "/api/v1/namespaces/kube-system/secrets"


class Supervisor(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster):
        self.cluster = cluster
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*cluster.server_ca.issue_files("supervisor", "k3s", names=[SERVER_NAME]))
        try:
            super().__init__(("0.0.0.0", cluster.port), Dispatcher)
        except OSError as error:
            raise Fatal(f"starting kubernetes: listen tcp :{cluster.port}: bind: {error.strerror.lower()}") from None

    def start(self):
        threading.Thread(target=self.serve_forever, args=[60], daemon=True).start()


class Dispatcher(BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            if SERVER_NAME.encode() in self.request.recv(4096, socket.MSG_PEEK):
                with self.server.tls.wrap_socket(self.request, server_side=True) as connection:
                    Admission(connection, self.client_address, self.server)
            else:
                with socket.create_connection(("127.0.0.1", self.server.cluster.api_port)) as upstream:
                    _relay(self.request, upstream)


class Admission(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(HTTPStatus.OK, self.server.cluster.server_ca.text)

    def do_POST(self):
        cluster = self.server.cluster
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = request["name"]
        if request["password"] != cluster.passwords.get(request["user"]):
            self._answer(HTTPStatus.UNAUTHORIZED, "not authorized")
        elif not cluster.ready or not cluster.api.call("GET", "/readyz"):
            self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "runtime core not ready")
        elif not _claim_name(cluster.api, name, request["node_password"]):
            log("error", f"unable to verify password for node {name}: hash does not match")
            self._answer(HTTPStatus.FORBIDDEN, "hash does not match")
        else:
            self._answer(HTTPStatus.OK, json.dumps(cluster.node_files(name, request["address"])))

    def log_message(self, *_):
        pass

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def _claim_name(api, name, password):
    """A name belongs to the first password seen with it, for as long as its Node exists."""
    digest = hashlib.sha256(password.encode()).hexdigest()
    secret_name = f"{name}.node-password.k3s"
    secret = {"metadata": {"name": secret_name, "annotations": {"hash": digest}}}
    known = api.ensure(SECRETS, secret)
    if known and known["metadata"]["annotations"]["hash"] == digest:
        return True
    return not api.call("GET", f"/api/v1/nodes/{name}") and api.call("PUT", f"{SECRETS}/{secret_name}", secret)


def _relay(one, other):
    peers = {one: other, other: one}
    for end in peers:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for source in select.select(list(peers), [], [])[0]:
            if not (data := source.recv(65536)):
                return
            peers[source].sendall(data)
