"""The objects that the stand-ins and their tests create."""

import uuid

from tests.lab.gpu_stack.config_file import KEY
from tests.lab.gpu_stack.labels import DEPLOY

MANAGER = "nvidia-mig-manager"
STATIC_MAP = "default-mig-parted-config"
ACCOUNT = "gpu-operator"
NFD_MASTER = {"app.kubernetes.io/name": "node-feature-discovery", "role": "master"}
# Each DaemonSet of a GPUCluster: its deploy label, and its pods' `app`.
DRA_OPERANDS = {
    "nvidia-dra-driver-kubelet-plugin": ("dra-driver", "nvidia-dra-driver-kubelet-plugin"),
    "nvidia-dra-validator": ("dra-validator", "nvidia-operator-validator"),
    "nvidia-dcgm-exporter-dra": ("dcgm-exporter-dra", "nvidia-dcgm-exporter-dra"),
}


def gpu_pod(name, namespace, resource, count=1, node=None, owner=None, labels=None, **spec):
    """`resource` may be None, and `spec` holds further fields. `owner` is a stored object, or just a kind."""
    limits = {resource: str(count)} if resource else {}
    if isinstance(owner, str):
        # The garbage collector cannot look up a version that is not served, so it spares the pod.
        version = "batch/v1beta1" if owner == "Job" else "apps/v1beta2"
        owner = {"apiVersion": version, "kind": owner, "metadata": {"name": name, "uid": str(uuid.uuid4())}}
    owners = [reference(owner)] if owner else []
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}, "ownerReferences": owners},
        "spec": {"containers": [container], **({"nodeName": node} if node else {}), **spec},
    }


def reference(owner):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **identity}


def named(version, kind, name, **body):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **body}


def config_map(name, text):
    return named("v1", "ConfigMap", name, data={KEY: text})


def definition(kind, plural, version, **spec_fields):
    schema = {"openAPIV3Schema": _open(spec=_open(**spec_fields))}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    spec = {"group": "nvidia.com", "names": {"kind": kind, "plural": plural}, "scope": "Cluster", "versions": [served]}
    return named("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.nvidia.com", spec=spec)


def policy_definition():
    config = _open(name={"type": "string"}, default={"type": "string", "enum": ["all-disabled", ""]})
    mig = _open(strategy={"type": "string", "enum": ["none", "single", "mixed"]})
    return definition("ClusterPolicy", "clusterpolicies", "v1", mig=mig, migManager=_open(config=config))


def daemon_set(name, operand, app, volumes=(), **container):
    container = {"name": name, "image": "none", "securityContext": {"privileged": True}, **container}
    pod = {
        "nodeSelector": {DEPLOY + operand: "true"},
        "serviceAccountName": ACCOUNT,
        "priorityClassName": "system-node-critical",
        "containers": [container],
        "volumes": list(volumes),
    }
    spec = {"selector": {"matchLabels": {"app": app}}, "template": {"metadata": {"labels": {"app": app}}, "spec": pod}}
    return named("apps/v1", "DaemonSet", name, spec=spec)


def manager_daemon_set(map_name, env):
    """Without a `map_name` the manager generates its file, and the static map is mounted only to fall back on."""
    source = {"name": map_name or STATIC_MAP}
    file = {"name": "CONFIG_FILE", "value": f"/mig-parted-config/{KEY}"}
    if not map_name:
        source["items"] = [{"key": KEY, "path": "config-default.yaml"}]
        file = {"name": "DEFAULT_CONFIG_FILE", "value": "/mig-parted-config/config-default.yaml"}
    volumes = [
        {"name": f"{MANAGER}-entrypoint", "configMap": {"name": f"{MANAGER}-entrypoint"}},
        {"name": "host-root", "hostPath": {"path": "/"}},
        {"name": "gpu-clients", "configMap": {"name": "default-gpu-clients"}},
        {"name": "mig-parted-config", "configMap": source},
    ]
    mounts = [{"name": "mig-parted-config", "mountPath": "/mig-parted-config"}]
    return daemon_set(MANAGER, "mig-manager", MANAGER, volumes, env=[file, *env], volumeMounts=mounts)


def nfd_master(chart_values):
    """A ReplicaSet, since no controller of Deployments runs here."""
    usual = [{"key": "node-role.kubernetes.io/control-plane", "operator": "Equal", "value": "", "effect": "NoSchedule"}]
    pod = {
        "serviceAccountName": ACCOUNT,
        "tolerations": chart_values.get("tolerations", usual),
        "containers": [{"name": "master", "image": "none"}],
    }
    spec = {"selector": {"matchLabels": NFD_MASTER}, "template": {"metadata": {"labels": NFD_MASTER}, "spec": pod}}
    return named("apps/v1", "ReplicaSet", "node-feature-discovery-master", spec=spec)


def daemon_pod(owner, node):
    template = owner["spec"]["template"]
    metadata = {"generateName": f"{owner['metadata']['name']}-", "ownerReferences": [reference(owner)]}
    return {"metadata": template["metadata"] | metadata, "spec": template["spec"] | {"nodeName": node}}


def resource_slice(node, product, layout):
    found = [
        {"type": "mig", "profile": profile} if profile else {"type": "gpu"}
        for counts in layout
        for profile, count in ({None: 1} if counts is None else counts).items()
        for _ in range(count)
    ]
    attributes = [each | {"productName": product.replace("-", " ")} for each in found]
    devices = [
        {"name": f"gpu-{index}", "attributes": {key: {"string": value} for key, value in each.items()}}
        for index, each in enumerate(attributes)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": "gpu.nvidia.com", "nodeName": node, "pool": pool, "devices": devices}
    return named("resource.k8s.io/v1", "ResourceSlice", f"{node}-gpu.nvidia.com", spec=spec)


def _open(**properties):
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}
