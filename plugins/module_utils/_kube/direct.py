"""A client for an address and a login, reached directly, through a proxy or through SSH."""

from __future__ import annotations

import random
import re
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
from urllib3.connection import HTTPSConnection

from .._base.awx import changed_host_key
from .._base.errors import InvalidInput, Refused, Unreachable
from .._base.text import decoded
from .client import Client

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
# What sshd says when it may forward, and the port is closed.
NOTHING_LISTENS = "connect failed: Connection refused"
_CONNECTIONS = 32
# Each costs a login, and sshd drops some once ten are under way, whichever cluster they are for.
_SSH_CONNECTIONS = 4
# A relay or bastion that many sites share does so whenever they are all dialled. Each try may wait twice as long.
_TURNED_AWAY = re.compile("kex_exchange_identification|Exceeded MaxStartups")
_NO_WAY_ON = re.compile("open failed|forwarding failed|timed out|refused|denied|No route|Could not resolve|[Hh]ost key")
_LOGIN_TRIES, _FIRST_PAUSE_SECONDS = 6, 0.5
# ssh keeps the first value that it gets for an option, so these go before the user's.
_SSH_OPTIONS = ("-S", "none", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ClearAllForwardings=yes")


@dataclass(frozen=True)
class Endpoint:
    """`client_pem` is a certificate with its key. Without `ca_cert`, the system's roots are trusted.

    `token_file` is read for each request, since the kubelet replaces a pod's token long before it expires.
    `authorization` gives that header in place of a token. `impersonate` has the `as` fields of a kubeconfig's user.
    """

    url: str
    ca_cert: str | None = None
    validate_certs: bool = True
    tls_server_name: str | None = None
    token: str | None = field(default=None, repr=False)
    client_pem: str | None = field(default=None, repr=False)
    proxy: str | None = field(default=None, repr=False)
    token_file: str | None = None
    authorization: Callable[[], str] | None = None
    impersonate: Mapping[str, Any] | None = None


@contextmanager
def connected(endpoint: Endpoint, timeout: float, ssh: Sequence[str] = ()) -> Iterator[Client]:
    """`ssh` is a command that logs in to a host from which the URL can be reached."""
    headers_for(endpoint)  # A token that is missing says more than the connection's failure would.
    connections = _SSH_CONNECTIONS if ssh else _CONNECTIONS
    with ExitStack() as stack:
        pool = pool_for(endpoint, connections)
        if ssh:
            pool.pool_classes_by_scheme = {"https": _pool_through(ssh, stack)}
        stack.callback(pool.clear)
        yield Client(endpoint.url, pool, partial(headers_for, endpoint), timeout, connections)


def pool_for(endpoint: Endpoint, connections: int = _CONNECTIONS) -> urllib3.PoolManager:
    try:
        context = tls_for(endpoint)
    except ssl.SSLError as error:
        raise InvalidInput(
            f"The CA or the client certificate cannot be used ({error.reason}). Give it again."
        ) from None
    options: dict[str, Any] = {"ssl_context": context, "server_hostname": endpoint.tls_server_name}
    options["maxsize"] = connections
    if not endpoint.validate_certs:
        options |= {"cert_reqs": ssl.CERT_NONE, "assert_hostname": False}
        urllib3.disable_warnings()
    return _through_proxy(endpoint.proxy, options) if endpoint.proxy else urllib3.PoolManager(**options)


def headers_for(endpoint: Endpoint) -> urllib3.HTTPHeaderDict:
    headers, acting = urllib3.HTTPHeaderDict(), endpoint.impersonate or {}
    if authorization := _authorization(endpoint):
        headers["Authorization"] = authorization
    named = {
        "User": [acting["as"]] if "as" in acting else [],
        "Uid": [acting["as-uid"]] if "as-uid" in acting else [],
        "Group": acting.get("as-groups", []),
        **{f"Extra-{quote(key, safe='')}": values for key, values in acting.get("as-user-extra", {}).items()},
    }
    for name, values in named.items():
        for value in values:
            # The server reads UTF-8, and http.client writes Latin-1.
            headers.add(f"Impersonate-{name}", value.encode().decode("latin-1"))
    return headers


def tls_for(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not endpoint.validate_certs:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif endpoint.ca_cert:
        # ssl takes only ASCII, and a bundle's comments may hold more.
        context.load_verify_locations(cadata=endpoint.ca_cert.encode("ascii", "ignore").decode())
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        context.load_default_certs()
    if endpoint.client_pem:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(endpoint.client_pem)
            file.flush()
            context.load_cert_chain(file.name, password="")
    return context


def _authorization(endpoint: Endpoint) -> str | None:
    if endpoint.authorization:
        return endpoint.authorization()
    try:
        token = decoded(Path(endpoint.token_file).read_bytes()).strip() if endpoint.token_file else endpoint.token
    except OSError as error:
        raise Refused(
            f"The login for {endpoint.url} is a pod's service account, and {endpoint.token_file} cannot be read "
            f"({error.strerror}). Run this in a pod of that cluster, or give cluster a token."
        ) from None
    return token and f"Bearer {token}"


def _through_proxy(proxy: str, options: dict[str, Any]) -> urllib3.PoolManager:
    try:
        url = urlsplit(proxy)
        usable = url.scheme in PROXY_SCHEMES and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput("The proxy's URL must be like http://proxy.example:3128 or socks5://proxy.example:1080.")
    user, password = url.username and unquote(url.username), url.username and unquote(url.password or "")
    # Without the login, which urllib3 would not keep out of its messages.
    address = url.netloc.rpartition("@")[2]
    if url.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # As with kubectl, it is the proxy that looks the server's name up.
        return SOCKSProxyManager(f"socks5h://{address}", user, password, **options)
    login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}" if user else None)
    return urllib3.ProxyManager(f"{url.scheme}://{address}", proxy_headers=login, **options)


def _pool_through(ssh: Sequence[str], stack: ExitStack) -> type[urllib3.HTTPSConnectionPool]:
    """Each connection is the input and output of `ssh -W`: no port is opened, and ssh ends when we do."""

    class Connection(HTTPSConnection):
        def _new_conn(self) -> socket.socket:
            ours, theirs = socket.socketpair()
            self._errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
            command = [ssh[0], *_SSH_OPTIONS, "-W", f"[{self.host}]:{self.port}", *ssh[1:]]
            with theirs:
                self._ssh = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=self._errors
                )
            stack.enter_context(self._ssh)
            stack.callback(self._ssh.terminate)
            ours.settimeout(self.timeout if isinstance(self.timeout, int | float) else None)
            return ours

        def connect(self, tried: int = 0) -> None:
            try:
                super().connect()
            except ssl.SSLCertVerificationError:
                raise
            except OSError as error:
                self._errors.seek(0)
                text = " ".join(self._errors.read().split())
                if tried + 1 < _LOGIN_TRIES and _TURNED_AWAY.search(text) and not _NO_WAY_ON.search(text):
                    time.sleep(random.uniform(0.5, 1) * _FIRST_PAUSE_SECONDS * 2**tried)
                    return self.connect(tried + 1)
                failed = f"ssh could not reach {self.host}:{self.port} through {ssh[-1]}"
                if refusal := changed_host_key(text):
                    # Unlike an outage, it does not pass by itself, so a scheduled job has to fail for it.
                    raise Refused(f"{failed}: {refusal}") from None
                raise Unreachable(f"{failed}: {text[-500:] or error}") from None

    class Pool(urllib3.HTTPSConnectionPool):
        ConnectionCls = Connection

    return Pool
