"""`k3s server` and `k3s agent`."""

import os
import signal
import socket
import sys

from . import node
from .children import Children
from .config import Config
from .journal import Fatal, log
from .server import Cluster


def run(role, arguments, version):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    children = Children()
    try:
        config = Config(role, arguments)
        log("info", f"Starting k3s{' agent' if role == 'agent' else ''} {version}")
        node.require_memory_cgroup()
        (_start_server if role == "server" else _start_agent)(config, children)
        log("info", "k3s is up and running")
        _notify_ready()
        children.wait_until(lambda: False, interval=1)
    except Fatal as error:
        log("fatal", str(error))
        sys.exit(1)
    finally:
        children.stop()


def _start_server(config, children):
    cluster = Cluster(config)
    cluster.start(children)
    node.start(config, children, cluster.url, cluster.token("server"))
    children.wait_until(cluster.mark_own_node)


def _start_agent(config, children):
    if not (token := config.secret("token")):
        raise Fatal("--token is required")
    if not (url := config.get("server") or os.environ.get("K3S_URL")):
        raise Fatal("--server is required")
    if not url.startswith("https://"):
        raise Fatal(f"only https:// URLs are supported, invalid scheme: {url}")
    node.start(config, children, url, token)


def _notify_ready():
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", address)
