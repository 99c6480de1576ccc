"""What K3s's servers put into a cluster: rights for its agents, CoreDNS, and local-path's settings."""

import time

BUSYBOX = "rancher/mirrored-library-busybox:1.37.0"
COREDNS = "rancher/mirrored-coredns-coredns:1.8.4"
# The program is too large to copy into each archive and container, so the image takes it from its host.
COREDNS_FOLDER = "/opt/lab/coredns"
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_SYSTEM = "namespaces/kube-system"
_DNS_LABELS = {"k8s-app": "kube-dns"}
_COREFILE = """\
.:53 {{
    errors
    ready
    kubernetes {domain} in-addr.arpa ip6.arpa {{
      pods insecure
      fallthrough in-addr.arpa ip6.arpa
    }}
    cache 30
    forward . /etc/resolv.conf
}}
"""
_HELPER_POD = f"""\
apiVersion: v1
kind: Pod
metadata:
  name: helper-pod
spec:
  containers:
  - name: helper-pod
    image: "{BUSYBOX}"
    imagePullPolicy: IfNotPresent"""


def deploy(api, settings, disabled):
    """Make what is missing, and delete what is disabled."""
    helper = {"metadata": {"name": "local-path-config"}, "data": {"helperPod.yaml": _HELPER_POD}}
    addons = {
        "rolebindings": _of_every_cluster(),
        "local-storage": [(f"/api/v1/{_SYSTEM}/configmaps", helper)],
        "coredns": _coredns(settings),
    }
    for name, objects in addons.items():
        for collection, body in objects:
            if name in disabled:
                api.call("DELETE", f"{collection}/{body['metadata']['name']}")
            while name not in disabled and not api.ensure(collection, body):
                time.sleep(0.5)


def _of_every_cluster():
    reads = {"": ["nodes", "namespaces", "pods"], "networking.k8s.io": ["networkpolicies"]}
    return _reader("system:k3s-controller", {"kind": "User", "name": "system:k3s-controller"}, reads)


def _coredns(settings):
    metadata = {"name": "coredns"}
    reads = {"": ["endpoints", "services", "pods", "namespaces"], "discovery.k8s.io": ["endpointslices"]}
    corefile = {"Corefile": _COREFILE.format(domain=settings["cluster-domain"])}
    ports = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "dns-tcp", "port": 53, "protocol": "TCP"}]
    service = {"selector": _DNS_LABELS, "clusterIP": settings["cluster-dns"][0], "ports": ports}
    deployment = {
        "selector": {"matchLabels": _DNS_LABELS},
        "template": {"metadata": {"labels": _DNS_LABELS}, "spec": _coredns_pod()},
    }
    return [
        (f"/api/v1/{_SYSTEM}/serviceaccounts", {"metadata": metadata}),
        *_reader("system:coredns", {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}, reads),
        (f"/api/v1/{_SYSTEM}/configmaps", {"metadata": metadata, "data": corefile}),
        (f"/api/v1/{_SYSTEM}/services", {"metadata": {"name": "kube-dns", "labels": _DNS_LABELS}, "spec": service}),
        (f"/apis/apps/v1/{_SYSTEM}/deployments", {"metadata": {**metadata, "labels": _DNS_LABELS}, "spec": deployment}),
    ]


def _coredns_pod():
    container = {
        "name": "coredns",
        "image": COREDNS,
        "args": ["-conf", "/etc/coredns/Corefile"],
        "resources": {"requests": {"cpu": "100m", "memory": "70Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "periodSeconds": 2},
        "volumeMounts": [
            {"name": "config-volume", "mountPath": "/etc/coredns", "readOnly": True},
            {"name": "program", "mountPath": COREDNS_FOLDER, "readOnly": True},
        ],
    }
    return {
        "priorityClassName": "system-cluster-critical",
        "serviceAccountName": "coredns",
        "dnsPolicy": "Default",
        "tolerations": [
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
            {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"},
        ],
        "containers": [container],
        "volumes": [
            {"name": "config-volume", "configMap": {"name": "coredns"}},
            {"name": "program", "hostPath": {"path": COREDNS_FOLDER}},
        ],
    }


def _reader(name, subject, reads):
    verbs = ["get", "list", "watch"]
    rules = [{"apiGroups": [group], "resources": resources, "verbs": verbs} for group, resources in reads.items()]
    binding = {"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [subject]}
    return [
        (f"{_RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules}),
        (f"{_RBAC}/clusterrolebindings", binding),
    ]
