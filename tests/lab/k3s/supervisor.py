"""The server's one port. It admits nodes, and relays everything else to the API server."""

import json
import socket
import ssl
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler

from . import bootstrap, encryption, snapshots, tokens
from .etcd_client import EtcdError
from .journal import Fatal, log
from .peer import SERVER_NAME, Refused
from .relay import Listener, relay


class Supervisor(Listener):
    def __init__(self, cluster, certificate, key):
        self.cluster = cluster
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        super().__init__("0.0.0.0", cluster.port, Dispatcher)


class Dispatcher(BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            hello = self.request.recv(4096, socket.MSG_PEEK)
            if SERVER_NAME.encode() in hello:
                with self.server.tls.wrap_socket(self.request, server_side=True) as connection:
                    Endpoints(connection, self.client_address, self.server)
            elif hello:
                with socket.create_connection(("127.0.0.1", self.server.cluster.api_port)) as upstream:
                    relay(self.request, upstream)


class Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(HTTPStatus.OK, self.server.cluster.server_ca.text)

    def do_POST(self):
        cluster = self.server.cluster
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            if request["password"] != cluster.passwords.get(request["user"]):
                raise Refused("not authorized", HTTPStatus.UNAUTHORIZED)
            if self.path in _FOR_SERVERS and request["user"] != "server":
                raise Refused("forbidden", HTTPStatus.FORBIDDEN)
            if self.path in _OF_ETCD and not cluster.member:
                raise Refused("etcd datastore disabled", HTTPStatus.BAD_REQUEST)
            self._answer(HTTPStatus.OK, json.dumps((_FOR_NODES | _FOR_SERVERS)[self.path](cluster, request)))
        except Refused as refusal:
            self._answer(refusal.status, str(refusal))
        except (EtcdError, Fatal) as error:
            log("error", str(error))
            self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))

    def log_message(self, *_):
        pass

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _join(cluster, request):
    name = request["name"]
    if not cluster.nodes or (owned := cluster.nodes.claim_name(name, request["node_password"])) is None:
        raise Refused("runtime core not ready", HTTPStatus.SERVICE_UNAVAILABLE)
    if not owned:
        log("error", f"unable to verify password for node {name}: hash does not match")
        raise Refused("hash does not match", HTTPStatus.FORBIDDEN)
    return cluster.node_files(name, request["address"]), cluster.settings


def _api_servers(cluster, _):
    if not cluster.nodes or not cluster.datastore.revision():
        raise Refused("runtime core not ready", HTTPStatus.SERVICE_UNAVAILABLE)
    return cluster.nodes.server_addresses()


_FOR_NODES = {
    "/v1-k3s/join": _join,
    "/v1-k3s/apiservers": _api_servers,
    "/v1-k3s/config": lambda cluster, _: cluster.settings,
}
_OF_ETCD = {
    "/v1-k3s/server-bootstrap": lambda cluster, _: bootstrap.stored(cluster.datastore, cluster.seal),
    "/db/info": lambda cluster, _: cluster.datastore.members(),
    "/db/snapshot": lambda cluster, request: snapshots.serve(cluster.config, request),
}
_FOR_SERVERS = {**_OF_ETCD, "/v1-k3s/token": tokens.rotate, "/v1-k3s/encrypt": encryption.serve}
