"""The control plane: upstream etcd, API server, controller manager and scheduler."""

import hashlib
from ipaddress import ip_network
from pathlib import Path

from . import pki
from .api import Api
from .children import KUBERNETES
from .files import lasting_password, save
from .journal import Fatal
from .supervisor import Supervisor

KUBECONFIG = Path("/etc/rancher/k3s/k3s.yaml")
ETCD_URL = "http://127.0.0.1:2399"
ETCD_PEER_URL = "http://127.0.0.1:2400"
NVIDIA_RUNTIME_CLASS = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}


class Cluster:
    def __init__(self, config):
        if config.get("server"):
            raise Fatal("the lab's stand-in runs one server per cluster, and cannot join another")
        self.config = config
        self.ready = False
        self.directory = config.data_dir / "server"
        self.port = int(config.get("https-listen-port", "6443"))
        self.api_port = self.port + 1
        self.url = f"https://127.0.0.1:{self.port}"
        self.cluster_cidr = _network(config, "cluster-cidr", "10.42.0.0/16")
        self.service_cidr = _network(config, "service-cidr", "10.43.0.0/16")
        self.server_ca = pki.Authority(self.directory / "tls", "server-ca")
        self.client_ca = pki.Authority(self.directory / "tls", "client-ca")
        self._admin = self.client_ca.issue_files("client-admin", "system:admin", "system:masters")
        self._direct_url = f"https://127.0.0.1:{self.api_port}"
        self.api = Api(self._direct_url, self.server_ca.path, *self._admin)
        self.passwords = self._settle_passwords()

    def start(self, children):
        Supervisor(self).start()
        self._write_tokens()
        self._write_kubeconfig()
        signing_key = self.directory / "tls/service.key"
        if not signing_key.exists():
            save(signing_key, pki.new_key()[1])
        self._start_etcd(children)
        self._start_api_server(children, signing_key)
        children.wait_until(lambda: self.api.call("GET", "/readyz"))
        self._start_controllers(children, signing_key)
        children.wait_until(lambda: self.api.ensure("/apis/node.k8s.io/v1/runtimeclasses", NVIDIA_RUNTIME_CLASS))
        self.ready = True

    def token(self, user):
        return f"K10{hashlib.sha256(self.server_ca.text.encode()).hexdigest()}::{user}:{self.passwords[user]}"

    def node_files(self, name, address):
        client = self.client_ca.issue(f"system:node:{name}", "system:nodes")
        serving = self.server_ca.issue(name, names=[name, address, "127.0.0.1"])
        return {
            "server-ca.crt": self.server_ca.text,
            "client-ca.crt": self.client_ca.text,
            "serving-kubelet.crt": serving[0],
            "serving-kubelet.key": serving[1],
            "client-kubelet.key": client[1],
            "client-kubelet.crt": client[0],
        }

    def mark_own_node(self):
        labels = {"node-role.kubernetes.io/control-plane": "true"}
        return self.api.call("PATCH", f"/api/v1/nodes/{self.config.node_name}", {"metadata": {"labels": labels}})

    def _settle_passwords(self):
        stored = self.directory / "cred/server-password"
        configured = _password_in(self.config.secret("token"))
        if configured and not stored.exists():
            save(stored, configured)
        password = lasting_password(stored)
        if configured and configured != password:
            raise Fatal("bootstrap data already found and encrypted with different token")
        return {"server": password, "node": _password_in(self.config.secret("agent-token")) or password}

    def _write_tokens(self):
        token = save(self.directory / "token", self.token("server") + "\n")
        links = [self.directory / "node-token"]
        if self.passwords["node"] == self.passwords["server"]:
            links.append(self.directory / "agent-token")
        else:
            save(self.directory / "agent-token", self.token("node") + "\n")
        for link in links:
            link.unlink(missing_ok=True)
            link.symlink_to(token)

    def _write_kubeconfig(self):
        path = Path(self.config.get("write-kubeconfig", KUBECONFIG))
        mode = self.config.get("write-kubeconfig-mode", "600")
        save(path, pki.kubeconfig(self.url, self.server_ca.path, *self._admin), int(mode, 8))

    def _start_etcd(self, children):
        options = {
            "data-dir": self.directory / "db/etcd",
            "listen-client-urls": ETCD_URL,
            "advertise-client-urls": ETCD_URL,
            "listen-peer-urls": ETCD_PEER_URL,
            "logger": "zap",
            "log-level": "error",
            "unsafe-no-fsync": "true",
            # Without it, a watch that names no resourceVersion times out on etcd 3.4.
            "experimental-watch-progress-notify-interval": "500ms",
        }
        children.start(KUBERNETES / "etcd", options)

    def _start_api_server(self, children, signing_key):
        config, node_ip = self.config, self.config.node_ip()
        advertised = config.get("advertise-address") or config.get("node-external-ip") or node_ip
        names = ["127.0.0.1", "localhost", "kubernetes.default.svc", str(self.service_cidr[1]), config.node_name]
        names += [node_ip, advertised, *config.split("tls-san")]
        certificate, key = self.server_ca.issue_files("serving-kube-apiserver", "k3s", names=names, renew=True)
        options = {
            "etcd-servers": ETCD_URL,
            "bind-address": "127.0.0.1",
            "secure-port": self.api_port,
            "advertise-address": advertised,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "client-ca-file": self.client_ca.path,
            "anonymous-auth": "false",
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "allow-privileged": "true",
            "service-cluster-ip-range": self.service_cidr,
            "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
            "service-account-key-file": signing_key,
            "service-account-signing-key-file": signing_key,
            "kubelet-preferred-address-types": "InternalIP",
            "kubelet-certificate-authority": self.server_ca.path,
            "kubelet-client-certificate": self._admin[0],
            "kubelet-client-key": self._admin[1],
        }
        children.start(KUBERNETES / "kube-apiserver", options, config.list("kube-apiserver-arg"))

    def _start_controllers(self, children, signing_key):
        kubeconfig = pki.kubeconfig(self._direct_url, self.server_ca.path, *self._admin)
        common = {
            "kubeconfig": save(self.directory / "cred/admin.kubeconfig", kubeconfig),
            "secure-port": 0,
            "leader-elect": "false",
        }
        manager = {
            "root-ca-file": self.server_ca.path,
            "service-account-private-key-file": signing_key,
            "allocate-node-cidrs": "true",
            "cluster-cidr": self.cluster_cidr,
            "flex-volume-plugin-dir": self.directory / "volume-plugins",
            # A Ready node keeps its not-ready taint until the next look, which is otherwise 5 s away.
            "node-monitor-period": "1s",
            "kube-api-qps": 200,
            "kube-api-burst": 400,
        }
        children.start(KUBERNETES / "kube-controller-manager", common | manager)
        children.start(KUBERNETES / "kube-scheduler", common)


def _password_in(token):
    return token.split(":", 3)[-1] if token and token.startswith("K10") else token


def _network(config, key, default):
    try:
        return ip_network((config.split(key) or [default])[0], strict=False)
    except ValueError as error:
        raise Fatal(f"invalid {key}: {error}") from None
