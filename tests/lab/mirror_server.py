"""The mirror's HTTP server: mirror_server.py DIRECTORY PUBLIC_ADDRESS PRIVATE_ADDRESS REGISTRY_PORT."""

import sys
import threading
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from urllib.parse import quote


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        root = Path(self.directory)
        with (root.parent / "requests.log").open("a") as log:
            log.write(self.path + "\n")
        # File times have a resolution of a second here, too coarse for a test that swaps a file.
        del self.headers["If-Modified-Since"]
        path = Path(self.translate_path(self.path))
        if path.parent != root / "k3s/channels" or not path.is_file():
            return super().send_head()
        self.send_response(HTTPStatus.FOUND)
        self.send_header("Location", f"http://{self.headers['Host']}/k3s/releases/tag/{quote(path.read_text())}")
        self.send_header("Content-Length", "0")
        self.end_headers()
        return None


class Registry(SimpleHTTPRequestHandler):
    """As much of one as a pull needs."""

    def send_head(self):
        with Path(self.directory).with_name("pulls.log").open("a") as log:
            log.write(self.path + "\n")
        return super().send_head()

    def guess_type(self, path):
        return "application/vnd.oci.image.manifest.v1+json" if "/manifests/" in path else "application/octet-stream"


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    server_bind = TCPServer.server_bind  # HTTPServer's own looks up its name, and the lab has no DNS.


if __name__ == "__main__":
    directory, public, private, registry_port = sys.argv[1:]
    services = {
        "public": ((public, 80), Handler),
        "private": ((private, 80), Handler),
        "registry": ((public, int(registry_port)), Registry),
    }
    for name, (address, handler) in services.items():
        server = Server(address, partial(handler, directory=Path(directory, name)))
        threading.Thread(target=server.serve_forever).start()
    Path(directory, "pulls.log").touch()
    Path(directory, "requests.log").touch()
