"""What the real K3s brings, and the lab's does not: metrics-server, here idle."""

import json
import tempfile
from pathlib import Path

from tests.lab import metrics_server
from tests.lab.k3s import pki

_METRICS_PORT = 4443


def start(lab, site):
    objects = {"apiVersion": "v1", "kind": "List", "items": _start_metrics_server(lab, site.gateway)}
    lab.kubectl(site.gateway, "create", "--filename=-", input=json.dumps(objects))
    api = f"apiservice/{metrics_server.VERSION}.{metrics_server.GROUP}"
    lab.kubectl(site.gateway, "wait", "--for=condition=Available", "--timeout=90s", api)


def _start_metrics_server(lab, server):
    """It runs on the server, not in a pod, so the Service is a name for loopback."""
    name, paths = metrics_server.NAME, (metrics_server.API, f"{metrics_server.API}/pods")
    answers = {path: ("application/json", metrics_server.answer(path, dict)[2].decode()) for path in paths}
    with tempfile.TemporaryDirectory() as folder:
        pem = "".join(pki.Authority(Path(folder), name).issue(name, names=[name]))
    lab.on(server, f"cat > /run/{name}.pem", input=pem)
    _serve(lab, server, answers, "127.0.0.1", _METRICS_PORT, f"/run/{name}.pem")
    group, version = metrics_server.GROUP, metrics_server.VERSION
    spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {
        "insecureSkipTLSVerify": True,
        "service": {"namespace": "kube-system", "name": name, "port": _METRICS_PORT},
    }
    return [
        _object("v1", "Service", name, {"type": "ExternalName", "externalName": "localhost"}),
        _object("apiregistration.k8s.io/v1", "APIService", f"{version}.{group}", spec),
    ]


def _serve(lab, host, answers, address, port, *pem):
    file = f"/run/answers-{port}.json"
    lab.on(host, f"cat > {file}", input=json.dumps(answers))
    lab.on(host, ["systemd-run", "python3", "/opt/lab/guest/fixed_answers.py", file, address, port, *pem])


def _object(version, kind, name, spec, **metadata):
    metadata |= {"name": name, "namespace": "kube-system"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
