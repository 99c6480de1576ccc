"""Debian's real docker-registry on loopback, and a stand-in for a token service. Neither needs root."""

import base64
import gzip
import hashlib
import io
import json
import re
import secrets
import shutil
import socket
import ssl
import subprocess
import tarfile
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from urllib.parse import parse_qs, urlsplit

import jwt
import urllib3

from tests.lab import tools
from tests.lab.k3s import pki
from tests.lab.machine import SYSTEM_PATH, LabError, able_to_download, run, sole_builder, write

PULL = {"username": "puller", "password": "pull-Pa55-one"}
OTHER_PULL = {"username": "reader", "password": "pull-Pa55-two"}
PUSH = {"username": "pusher", "password": "push-Pa55-word"}
# The registry takes only bcrypt, which Python's own library lacks.
_HTPASSWD = """\
puller:$2b$04$JFYv18yqCJ6RCEpdRLwSbOLmUcqbrnngV2mDAWEUEijTYQ2POW116
reader:$2b$04$PCHxZKdOSdb3AqPUerAemOYYdeN9eE/96.YABe3Mr1sml/q6SPEka
pusher:$2b$04$ecXEaqNWHOXqvJ3ZgtrJoulsV2zHnqEKr6HgAFimPthqXnlHO9oz6
"""
_SERVICE, _ISSUER = "lab registry", "lab-tokens"


def binary():
    """Unpacked, not installed: the package would start a service on every address. conda-forge has no build."""
    program = tools.CACHE / "docker-registry"
    if not program.exists() and not shutil.which("apt-get", path=SYSTEM_PATH):
        raise LabError(f"Without apt, put the program of the distribution project's registry at {program}.")
    with sole_builder(tools.CACHE):
        if not program.exists():
            with able_to_download(), tempfile.TemporaryDirectory(dir=tools.CACHE) as folder:
                # With package lists of its own, apt needs no root.
                Path(folder, "partial").mkdir()
                apt = ["apt-get", "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"]
                run([*apt, "update"], check=False)  # One broken third-party source should not stop us.
                run([*apt, "download", "docker-registry"], cwd=folder)
                run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), f"{folder}/root"])
                Path(folder, "root/usr/bin/docker-registry").rename(program)
    return program


def layer_with(root_file_system, program):
    """A tar archive of one program and its libraries. It needs root."""
    libraries = re.findall(r"(/\S+) \(0x", run(["chroot", root_file_system, "ldd", program]).stdout)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in (program, *libraries):
            # Resolved inside, since a link may name an absolute path.
            real = run(["chroot", root_file_system, "realpath", path]).stdout.strip()
            tar.add(f"{root_file_system}{real}", path.lstrip("/"))
    return archive.getvalue()


def basic(account):
    return "Basic " + base64.b64encode("{username}:{password}".format(**account).encode()).decode()


@contextmanager
def web_server(answer, certificate=None):
    """`answer(request)` gives the status, headers and body. The server has a `url`, and its `requests` so far."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            server.requests.append(self)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command in ("GET", "POST") else b"")

        do_GET = do_POST = do_HEAD = do_CONNECT = respond

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        server_bind = TCPServer.server_bind  # HTTPServer's own looks up its name.

    with Server(("127.0.0.1", 0), Handler) as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.host = [], f"127.0.0.1:{server.server_address[1]}"
        server.url = f"{'https' if certificate else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _unused_port():
    """Below those that the kernel hands out, since it must be free in the hosts' namespaces too."""
    while True:
        port = 20_000 + secrets.randbelow(10_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Registry:
    """`auth` is htpasswd, token or None. `host` has the port."""

    def __init__(self, folder, auth="htpasswd", *, tls=False, token_tls=True):
        self._folder, self._auth, self._tls, self._token_tls = folder, auth, tls, token_tls
        self._logs = []

    def __enter__(self):
        with ExitStack() as self._stack:
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def serve(self, enter=()):
        """With `enter`, a command that enters a network namespace, the same images are on that loopback too."""
        output = self._stack.enter_context(tempfile.NamedTemporaryFile(dir=self._folder))  # noqa: SIM115
        self._logs.append(Path(output.name))
        # It ends with this process, however that ends.
        command = [*enter, "setpriv", "--pdeathsig=KILL", binary(), "serve", self._folder / "config.yml"]
        process = subprocess.Popen(command, env={"PATH": SYSTEM_PATH}, stdout=output, stderr=output)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        while "listening on" not in (log := Path(output.name).read_text()):
            if process.poll() is not None:
                raise LabError(f"The registry did not start:\n{log}")
            time.sleep(0.01)

    def push(self, name, tag, layer, config, architectures=None):
        """An image of one layer, given as a tar archive, to a registry with htpasswd or no sign-in, and no TLS.

        With `architectures` the tag names an index of one image for each, and without them one for amd64 alone.
        """

        def send(method, url, body=b"", kind="application/octet-stream"):
            response = urllib3.request(
                method, url, body=body, headers={"Authorization": basic(PUSH), "Content-Type": kind}
            )
            assert response.status in (201, 202), response.data
            return response.headers["Location"]

        def described(content, kind):
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": _digest(content), "size": len(content)}

        def blob(content, kind):
            send("PUT", f"{send('POST', f'{repository}/blobs/uploads/')}&digest={_digest(content)}", content)
            return described(content, kind)

        def manifest(reference, kind, **fields):
            media_type = f"application/vnd.oci.image.{kind}"
            content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
            send("PUT", f"{repository}/manifests/{reference or _digest(content)}", content, media_type)
            return described(content, kind)

        def image(architecture, reference=None):
            platform = {"architecture": architecture, "os": "linux"}
            about = {**platform, "config": config, "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]}}
            config_blob = blob(json.dumps(about).encode(), "config.v1+json")
            return {**manifest(reference, "manifest.v1+json", config=config_blob, layers=layers), "platform": platform}

        repository = f"http://{self.host}/v2/{name}"
        layers = [blob(gzip.compress(layer, 1), "layer.v1.tar+gzip")]
        if architectures:
            manifest(tag, "index.v1+json", manifests=[image(each) for each in architectures])
        else:
            image("amd64", tag)

    def requests(self):
        """The method and path of each request so far."""
        return [each for log in self._logs for each in re.findall(r'"([A-Z]+ /\S*) HTTP', log.read_text())]

    def _start(self):
        self.host = f"127.0.0.1:{_unused_port()}"
        authority = pki.Authority(self._folder, "registry-ca")
        self.ca_cert = authority.text
        self.certificate = authority.issue_files("registry", "registry", names=["127.0.0.1"])
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self._folder / "storage")}},
            "http": {"addr": self.host, "secret": "lab"},
        }
        if self._tls:
            config["http"]["tls"] = dict(zip(("certificate", "key"), map(str, self.certificate), strict=True))
        if self._auth == "htpasswd":
            config["auth"] = {"htpasswd": {"realm": "lab", "path": str(write(self._folder / "htpasswd", _HTPASSWD))}}
        if self._auth == "token":
            self.tokens = self._stack.enter_context(web_server(self._token, self._token_tls and self.certificate))
            where = {"realm": f"{self.tokens.url}/token", "rootcertbundle": str(authority.path)}
            config["auth"] = {"token": {"service": _SERVICE, "issuer": _ISSUER, **where}}
        write(self._folder / "config.yml", json.dumps(config))
        self.serve()

    def _token(self, request):
        """A token with the rights that were asked for, as far as the account has them."""
        query = parse_qs(urlsplit(request.path).query)
        if query.get("service") != [_SERVICE]:
            return 400, {}, b'{"details": "unknown service"}'
        users = {basic(account): account["username"] for account in (PULL, OTHER_PULL, PUSH)}
        if not (user := users.get(request.headers["Authorization"])):
            return 401, {}, b'{"details": "incorrect username or password"}'
        now, (certificate, key) = int(time.time()), (path.read_text() for path in self.certificate)
        rights = {"pull", "push"} if user == PUSH["username"] else {"pull"}
        access = [
            {"type": kind, "name": name, "actions": sorted(rights.intersection(actions.split(",")))}
            for kind, name, actions in (scope.split(":") for scope in query.get("scope", ()))
        ]
        claims = {"iss": _ISSUER, "aud": _SERVICE, "sub": user, "nbf": now, "exp": now + 300, "access": access}
        chain = ["".join(certificate.splitlines()[1:-1])]
        return 200, {}, json.dumps({"token": jwt.encode(claims, key, "ES256", {"x5c": chain})}).encode()


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
