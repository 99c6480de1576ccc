"""`k3s server` and `k3s agent`."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

from . import faults, network, node
from .balancer import Balancer
from .children import Children
from .config import Config
from .etcd_client import EtcdError
from .join import try_join
from .journal import Fatal, Shutdown, klog, log
from .server import Cluster

# For tests, which READY does not tell.
PARTS_RUN = Path("/run/lab/k3s-parts-run")
AGENTS_DELAY = 5


def run(role, arguments, version):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    children = Children(version)
    try:
        _run(role, Config(role, arguments), children)
    except Shutdown as request:
        log("error", f"Shutdown request received: {json.dumps(str(request))}")
        _wind_down()
        children.at_stop.close()
        time.sleep(AGENTS_DELAY)
    except EtcdError as error:
        raise Fatal(str(error)) from None
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        children.stop()


def _run(role, config, children):
    log("info", f"Starting k3s{' agent' if role == 'agent' else ''} {children.version}")
    if config.is_on("cluster-reset"):
        Cluster(config, children).reset()
        log("info", "Shutdown request received")
        _wind_down()
        return
    if config.get("cluster-reset-restore-path"):
        raise Fatal("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
    node.require_memory_cgroup()
    PARTS_RUN.unlink(missing_ok=True)
    (_start_server if role == "server" else _start_agent)(config, children)
    PARTS_RUN.touch()
    children.wait_until(lambda: False, interval=1)


def _start_server(config, children):
    cluster = Cluster(config, children)
    cluster.start()
    _notify_ready("k3s", children)
    cluster.start_controllers()
    node.start(config, children, cluster.url, cluster.admit_own_node(), cluster.settings, cluster.mark_own_node)


def _start_agent(config, children):
    if not (token := config.secret("token")):
        raise Fatal("--token is required")
    if not (url := config.server_url()):
        raise Fatal("--server is required")
    address, balancer = config.node_ip(), Balancer(config, url, token)
    files, settings = children.wait_until(lambda: try_join(balancer.servers(), token, config.node_name, address), 2)
    network.require_same_families(settings, config.node_ips)
    balancer.start()
    children.in_background(balancer.follow_servers)
    node.start(config, children, balancer.url, files, settings)
    _notify_ready("k3s agent", children)


def _notify_ready(name, children):
    log("info", f"{name} is up and running")
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", address)
    if fault := faults.asked("after-ready"):
        children.kill_later(fault[0], float(fault[1]))


def _wind_down():
    """The last lines of a K3s are never its cause."""
    klog("I", "dynamic_cafile_content.go:175", '"Shutting down controller" name="client-ca-bundle"')
    klog("E", "reflector.go:205", '"Failed to watch" err="context canceled" type="*v1.Node"')
