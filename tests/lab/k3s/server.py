"""A server: its datastore, what it shares with its peers, and the order in which it starts."""

import hashlib
import secrets
import shutil
import time
from pathlib import Path
from socketserver import BaseRequestHandler

from . import addons, bootstrap, certificates, critical, encryption, endpoints, faults, kine, kubernetes, network, pki
from .api import Api
from .etcd import Member
from .files import lasting_password, save
from .join import NODE_PASSWORD
from .journal import Fatal, Shutdown, log
from .nodes import Nodes, promote_learners
from .peer import SERVER_NAME, Peer, Refused, parse_token
from .relay import Listener
from .supervisor import Supervisor

KUBECONFIG = Path("/etc/rancher/k3s/k3s.yaml")
NVIDIA_RUNTIME_CLASS = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}


class Cluster:
    """`member` is None with SQLite, and `nodes` until the API server is ready."""

    def __init__(self, config, children):
        self.config, self._children = config, children
        self.directory = config.data_dir / "server"
        self.tls = self.directory / "tls"
        self.admin = self.tls / "client-admin.crt", self.tls / "client-admin.key"
        self.port = int(config.get("https-listen-port", "6443"))
        self.api_port = self.port + 1
        self.url, self.direct_url = (f"https://127.0.0.1:{port}" for port in (self.port, self.api_port))
        self.settings = critical.for_nodes(config)
        network.require_same_families(self.settings, config.node_ips)
        self.advertised = config.get("advertise-address") or config.get("node-external-ip") or config.node_ip()
        self._api_address = f"{self.advertised}:{self.port}"
        self.member, self.nodes = Member(config, children), None
        # What the server lets in, and what seals the shared files. A rotation changes only the second.
        self.passwords = self.seal = None
        self._token = config.secret("token")
        Listener("0.0.0.0", self.port, BaseRequestHandler).server_close()

    def start(self):
        """Return once the datastore and the API answer."""
        children = self._children
        self._start_datastore()
        if not self.passwords:
            self._bootstrap()
        Supervisor(self, *self.server_ca.issue_files("lab-supervisor", "k3s", None, [SERVER_NAME], renew=True)).start()
        if self.member:
            children.in_background(lambda: promote_learners(self.datastore))
        self.api = Api(self.direct_url, self.server_ca.path, *self.admin)
        kubernetes.start_api_server(self, children)
        children.wait_until(lambda: self.api.call("GET", "/readyz"))

    def start_controllers(self):
        children = self._children
        kubernetes.start_controllers(self, children)
        children.in_background(lambda: addons.deploy(self.api, self.settings, self.config.split("disable")))
        children.wait_until(lambda: self.api.ensure("/apis/node.k8s.io/v1/runtimeclasses", NVIDIA_RUNTIME_CLASS))
        self.nodes = Nodes(self.api, self.member)
        children.in_background(self.nodes.follow)
        children.in_background(lambda: endpoints.keep(self.api, self._api_address, self.nodes.server_addresses))
        if self.member:
            children.in_background(self.nodes.report_members)
            if self.member.reset_flag.exists():
                self.nodes.forget_password(self.config.node_name)
                self.member.reset_flag.unlink()

    def reset(self):
        if self.config.get("server"):
            raise Fatal(
                "cannot perform cluster-reset while server URL is set - "
                "remove server from configuration before resetting"
            )
        snapshot = self.config.get("cluster-reset-restore-path")
        if snapshot and not self._known_password():
            raise Fatal(f"{self.directory}/token does not exist, please pass --token to complete the restoration")
        self.member.reset(snapshot)
        if faults.asked("reset"):
            raise Shutdown("etcd exited: mvcc: database space exceeded")
        self.datastore = self.member.client
        if self.tls.exists():
            backup = shutil.copytree(self.tls, f"{self.tls}-{int(time.time())}", dirs_exist_ok=True)
            log("info", f"Cluster reset: backing up certificates directory to {backup}")
        self._bootstrap(force=True)
        log(
            "info",
            "Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. "
            "Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes",
        )

    def admit_own_node(self):
        """A server checks its own node's password against its disk, so a Secret that differs does not stop it."""
        name = self.config.node_name
        if self.nodes.claim_name(name, lasting_password(NODE_PASSWORD)) is False:
            log("warning", f"Deferred node password secret validation failed for node {name}: hash does not match")
        return self.node_files(name, self.config.node_ip())

    def mark_own_node(self):
        return self.nodes.mark_server(self.config.node_name, self._api_address) and encryption.annotate(self)

    def reload_api_server(self):
        """K3s's own reads a new key within seconds, and upstream's only once a minute."""
        self._children.restart("kube-apiserver")
        while not self.api.call("GET", "/readyz"):
            time.sleep(0.25)

    def node_files(self, name, address):
        issued = {
            "serving-kubelet": self.server_ca.issue(name, names=[name, address, "127.0.0.1"]),
            "client-kube-proxy": self.client_ca.issue("system:kube-proxy"),
            "client-k3s-controller": self.client_ca.issue("system:k3s-controller"),
            "client-kubelet": self.client_ca.issue(f"system:node:{name}", "system:nodes"),
        }
        files = {"server-ca.crt": self.server_ca.text, "client-ca.crt": self.client_ca.text}
        for stem, (certificate, key) in issued.items():
            files |= {f"{stem}.key": key, f"{stem}.crt": certificate}
        return files

    def _start_datastore(self):
        member, url = self.member, self.config.server_url()
        if not (member.initialised or self.config.is_on("cluster-init") or (url and self._token)):
            self.member, self.datastore = None, kine.start(self.config, self._children)
            return
        self.datastore = member.client
        member.heed_tombstone()
        if member.initialised:
            member.resume()
        elif url:
            member.join(self._bootstrap_from(url))
        else:
            member.found()

    def _bootstrap_from(self, url):
        if not self._token:
            raise Fatal("token is required to join a cluster")
        critical.compare(self.config, Peer(url, self.config.secret("agent-token") or self._token, "node"))
        peer = Peer(url, self._token, "server")
        try:
            files = peer.ask("/v1-k3s/server-bootstrap")
        except Refused as refusal:
            step = "failed to bootstrap cluster data" if refusal.status else "failed to validate token"
            raise Fatal(f"starting kubernetes: preparing server: {step}: {refusal}") from None
        bootstrap.reconcile(self.directory, files)
        self._settle(self._known_password())
        return peer

    def _bootstrap(self, force=False):
        password = self._known_password()
        if files := bootstrap.stored(self.datastore, password):
            bootstrap.reconcile(self.directory, files, force)
        self._settle(password or secrets.token_hex(16))
        if not files:
            bootstrap.store(self.datastore, self.passwords["server"], self.directory)

    def _known_password(self):
        file = self.directory / "token"
        return parse_token(self._token or (file.read_text().strip() if file.exists() else ""))[2]

    def _settle(self, password):
        """Write all that follows from the shared files and the configuration."""
        config = self.config
        self.passwords = {"server": password, "node": parse_token(config.secret("agent-token") or password)[2]}
        bootstrap.complete(self.directory, self.passwords)
        if config.is_on("secrets-encryption"):
            bootstrap.ensure_encryption_key(self.directory, config.get("secrets-encryption-provider", "aescbc"))
        self.server_ca, self.client_ca = (pki.Authority(self.tls, name) for name in ("server-ca", "client-ca"))
        self.seal = password
        self.write_tokens(self.passwords)
        names = [
            "127.0.0.1",
            "localhost",
            "kubernetes.default.svc",
            str(config.service_cidrs()[0][1]),
            config.node_name,
        ]
        certificates.renew(self.tls, [*names, config.node_ip(), self.advertised, *config.split("tls-san")])
        path, mode = Path(config.get("write-kubeconfig", KUBECONFIG)), config.get("write-kubeconfig-mode", "600")
        save(path, pki.kubeconfig(self.url, self.server_ca.path, *self.admin), int(mode, 8))

    def write_tokens(self, passwords):
        prefix = f"K10{hashlib.sha256(self.server_ca.text.encode()).hexdigest()}"
        token = save(self.directory / "token", f"{prefix}::server:{passwords['server']}\n")
        links = [self.directory / "node-token"]
        if self.config.secret("agent-token"):
            save(self.directory / "agent-token", f"{prefix}::node:{passwords['node']}\n")
        else:
            links.append(self.directory / "agent-token")
        for link in links:
            link.unlink(missing_ok=True)
            link.symlink_to(token)
