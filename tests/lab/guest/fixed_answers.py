"""Answers GET from a JSON file of {path: [content type, body]}. Arguments: FILE ADDRESS PORT [TLS_PEM]"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = ANSWERS.get(self.path.partition("?")[0])
        content_type, body = found or ("text/plain", "404 page not found\n")
        self.send_response(200 if found else 404)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", len(body.encode()))
        self.end_headers()
        self.wfile.write(body.encode())


file, address, port, *pem = sys.argv[1:]
ANSWERS = json.loads(Path(file).read_text())
server = ThreadingHTTPServer((address, int(port)), Handler)
if pem:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pem)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
