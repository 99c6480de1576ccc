"""How a node gets its certificates. As in K3s, a refusal is retried for ever."""

import hashlib
import json
import re
import socket
import ssl
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from .files import lasting_password
from .journal import log
from .supervisor import SERVER_NAME

NODE_PASSWORD = Path("/etc/rancher/node/password")
NOT_READY = "Waiting to retrieve agent configuration; server is not ready"


class Refused(Exception):
    pass


def try_join(url, token, name, address):
    """The node's files by name, or None after logging why not."""
    try:
        return _join(url, token, name, address)
    except Refused as refusal:
        log("error", str(refusal))
    except (OSError, HTTPException) as error:
        log("error", f"Failed to validate connection to cluster at {url}: failed to get CA certs: {error}")
    return None


def _join(url, token, name, address):
    secure = re.fullmatch(r"K10(.*?)::(.*?):(.*)", token)
    expected_hash, user, password = secure.groups() if secure else ("", "node", token)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    _, authority = _request(url, tls, "GET", "/cacerts")
    actual_hash = hashlib.sha256(authority.encode()).hexdigest()
    if expected_hash not in ("", actual_hash):
        raise Refused(
            f"Failed to validate connection to cluster at {url}: "
            f"token CA hash does not match the Cluster CA certificate hash: {expected_hash} != {actual_hash}"
        )
    node = {"name": name, "address": address, "node_password": lasting_password(NODE_PASSWORD)}
    body = json.dumps({"user": user, "password": password, **node})
    status, answer = _request(url, ssl.create_default_context(cadata=authority), "POST", "/v1-k3s/join", body)
    if status == HTTPStatus.FORBIDDEN:
        raise Refused(
            f"{NOT_READY}: Node password rejected, duplicate hostname or contents of '{NODE_PASSWORD}' "
            "may not match server node-passwd entry"
        )
    if status != HTTPStatus.OK:
        raise Refused(f"{NOT_READY}: failed to retrieve configuration from server: {answer}")
    return json.loads(answer)


def _request(url, tls, method, path, body=None):
    target = urlsplit(url)
    connection = HTTPConnection(target.netloc)
    plain = socket.create_connection((target.hostname, target.port or 443), timeout=5)
    with tls.wrap_socket(plain, server_hostname=SERVER_NAME) as connection.sock:
        connection.request(method, path, body)
        response = connection.getresponse()
        return response.status, response.read().decode()
