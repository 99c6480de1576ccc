"""A real etcd, API server, controller manager and scheduler on loopback. It needs no root, and has no kubelets."""

import json
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import urllib3
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import steering
from ansible_collections.accelfleet.core.plugins.module_utils._kube.direct import Endpoint, connected

from tests.lab import tools
from tests.lab.k3s import pki
from tests.lab.k3s.files import save

# The garbage collector deletes an object whose owner reference is made up.
CONTROLLERS = (
    "resourcequota,serviceaccount,clusterrole-aggregation,namespace,"
    "disruption,replicaset,statefulset,job,ttl-after-finished,garbagecollector"
)
# What makes pods goes before the pods do.
_WORKLOADS = {
    "/apis/apps/v1": ("deployments", "daemonsets", "replicasets", "statefulsets"),
    "/apis/batch/v1": ("jobs",),
    "/apis/policy/v1": ("poddisruptionbudgets",),
    "/api/v1": ("pods",),
}


class ControlPlane:
    """`admin` is a client with every right, `kubeconfig` the same as a file, `admin_files` its certificate and key.

    With `steers` it has the arguments that onboard gives a new cluster. With `old` it is the minor before.
    """

    def __init__(self, controllers=CONTROLLERS, steers=False, old=False):
        self._controllers, self._steers, self._old = controllers, steers, old
        self._processes, self._options = {}, {}

    def __enter__(self):
        with ExitStack() as self._stack:
            self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="control-plane-")))
            self._start()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def client(self, token):
        """A client that logs in with the token. It lasts as long as the control plane."""
        return self._stack.enter_context(connected(Endpoint(self.url, self.ca_cert, token=token), 20))

    def add_nodes(self, *nodes):
        for node in nodes:
            self.admin.create("/api/v1/nodes", node)

    def remove_nodes(self):
        self.admin.delete("/api/v1/nodes")

    def remove_workloads(self):
        """Every pod at once, and whatever makes or guards pods."""
        assert not poll(self._sweep_workloads, lambda found: not found, 20, 0.02), "Pods keep coming back."

    def _sweep_workloads(self):
        found = [
            f"{group}/namespaces/{namespace}/{kind}"
            for group, kinds in _WORKLOADS.items()
            for kind in kinds
            for namespace in {each["metadata"]["namespace"] for each in self.admin.items(f"{group}/{kind}")}
        ]
        for collection in found:
            self.admin.delete(collection, gracePeriodSeconds=0, propagationPolicy="Background")
        return found

    def compact(self, version):
        """Has etcd forget all before that version, as the API server does every five minutes."""
        url = f"{self._options['etcd']['listen_client_urls']}/v3/kv/compaction"
        assert urllib3.request("POST", url, json={"revision": version, "physical": True}).status == 200

    def kill_api_server(self):
        self._processes["kube-apiserver"].kill()
        self._processes["kube-apiserver"].wait()

    def restart_api_server(self, wait=True):
        """After kill_api_server: on the same port, with the same etcd."""
        self._launch("kube-apiserver", self._processes["kube-apiserver"].args)
        if wait:
            self._await("/readyz")

    def upgrade_api_server(self):
        """From the old minor."""
        self.kill_api_server()
        self._old = False
        self._run("kube-apiserver", **self._options["kube-apiserver"])
        self._await("/readyz")

    def _start(self):
        etcd, peer, self.port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.pod_socket = self.folder / "pods.socket"
        authority = pki.Authority(self.folder, "ca")
        self.ca_cert = authority.text
        serving = authority.issue_files("serving", "kube-apiserver", names=["127.0.0.1", "localhost"])
        admin = authority.issue_files("admin", "admin", "system:masters")
        self.admin_files = admin
        signing_key = save(self.folder / "service.key", pki.new_key()[1])
        self.kubeconfig = save(self.folder / "kubeconfig", pki.kubeconfig(self.url, authority.path, *admin))
        self._run(
            "etcd",
            data_dir=self.folder / "etcd",
            listen_client_urls=f"http://127.0.0.1:{etcd}",
            advertise_client_urls=f"http://127.0.0.1:{etcd}",
            listen_peer_urls=f"http://127.0.0.1:{peer}",
            unsafe_no_fsync="true",
            experimental_watch_progress_notify_interval="500ms",
        )
        self._run(
            "kube-apiserver",
            etcd_servers=f"http://127.0.0.1:{etcd}",
            bind_address="127.0.0.1",
            secure_port=self.port,
            # Only written down: nothing listens or connects there.
            advertise_address="192.0.2.1",
            endpoint_reconciler_type="none",
            tls_cert_file=serving[0],
            tls_private_key_file=serving[1],
            client_ca_file=authority.path,
            authorization_mode="Node,RBAC",
            allow_privileged="true",
            service_cluster_ip_range="10.43.0.0/16",
            service_account_issuer="https://kubernetes.default.svc",
            service_account_key_file=signing_key,
            service_account_signing_key_file=signing_key,
            # Else every new node would be tainted as not ready, with no controller to take that back.
            disable_admission_plugins="TaintNodesByCondition",
            egress_selector_config_file=save(self.folder / "egress.json", json.dumps(_egress(self.pod_socket))),
        )
        login = Endpoint(self.url, self.ca_cert, client_pem="".join(path.read_text() for path in admin))
        self.admin = self._stack.enter_context(connected(login, 60))
        self._await("/readyz")
        self._await("/api/v1/namespaces/kube-system")
        if self._controllers:
            options = {"kubeconfig": self.kubeconfig, "secure_port": 0, "leader_elect": "false"}
            self._run("kube-controller-manager", controllers=self._controllers, **options)
            self._run("kube-scheduler", **options)
            self._await("/api/v1/namespaces/default/serviceaccounts/default")

    def _run(self, program, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        self._options[program], old = options, self._old and program != "etcd"
        if self._steers and program == "kube-apiserver":
            minor = int((tools.OLD_KUBERNETES_VERSION if old else tools.KUBERNETES_VERSION).split(".")[1])
            flags += [f"--{each}" for each in steering.for_minor(steering.switched_on({}), minor)["kube-apiserver-arg"]]
        # It ends with this process, however that ends.
        self._launch(
            program, ["setpriv", "--pdeathsig=KILL", _old_binary(program) if old else tools.binary(program), *flags]
        )

    def _launch(self, program, command):
        log = self._stack.enter_context((self.folder / f"{program}.log").open("a"))
        process = self._stack.enter_context(subprocess.Popen(command, env={}, stdout=log, stderr=log))
        self._stack.callback(process.kill)
        self._processes[program] = process

    def _await(self, path):
        def answers():
            try:
                return self.admin.text(path)
            except FleetError:
                return None

        logs = self.folder.glob("*.log")
        assert poll(answers, bool, 120, 0.2), "\n".join(log.read_text()[-2000:] for log in logs)


def _old_binary(program):
    tools.provide_release(number := f"v{tools.OLD_KUBERNETES_VERSION}")
    return tools.binary(program).with_name("releases") / number / program


def _egress(pod_socket):
    """The API server reaches pods and nodes by HTTP CONNECT on that socket, so no address of theirs is ever dialled."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(pod_socket)}}}
    return {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]
