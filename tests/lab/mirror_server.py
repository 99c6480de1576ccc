"""The mirror's HTTP server: mirror_server.py DIRECTORY PUBLIC_ADDRESS PRIVATE_ADDRESS."""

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


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    server_bind = TCPServer.server_bind  # HTTPServer's own looks up its name, and the lab has no DNS.


if __name__ == "__main__":
    directory, public, private = sys.argv[1:]
    for address, name in ((public, "public"), (private, "private")):
        server = Server((address, 80), partial(Handler, directory=Path(directory, name)))
        threading.Thread(target=server.serve_forever).start()
    Path(directory, "requests.log").touch()
