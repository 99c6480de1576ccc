"""A stand-in for metrics-server, behind a real APIService on a PodNetwork. Like the real one, it has no pages."""

import json
import re
import ssl
from contextlib import ExitStack, contextmanager

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import FleetError
from ansible_collections.accelfleet.core.plugins.module_utils._base.polling import poll

from tests.lab.k3s import pki

GROUP, VERSION, NAME = "metrics.k8s.io", "v1beta1", "metrics-server"
API = f"/apis/{GROUP}/{VERSION}"
_PODS = re.compile(rf"{API}(?:/namespaces/([^/]+))?/pods")


@contextmanager
def metrics_server(network, describe):
    """`describe()` gives {(namespace, pod): [each container's usage]}, or None while it is out of order."""
    admin = network.plane.admin
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pki.Authority(network.plane.folder, f"{NAME}-ca").issue_files(NAME, NAME, names=[NAME]))
    with ExitStack() as stack:

        def add(collection, name=NAME, labels=None, **fields):
            made = admin.create(collection, {"metadata": {"name": name, "labels": labels}, **fields})
            stack.callback(admin.delete, f"{collection}/{name}")
            return made

        ports = [{"name": "https", "port": 443}]
        service = add("/api/v1/namespaces/kube-system/services", spec={"ports": ports})
        network.listen(service["spec"]["clusterIP"], 443, lambda path, _: answer(path, describe), tls)
        add(
            "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices",
            labels={"kubernetes.io/service-name": NAME},
            addressType="IPv4",
            ports=ports,
            endpoints=[{"addresses": [network.new_address()], "conditions": {"ready": True}}],
        )
        spec = {"group": GROUP, "version": VERSION, "groupPriorityMinimum": 100, "versionPriority": 100}
        spec |= {"insecureSkipTLSVerify": True, "service": {"namespace": "kube-system", "name": NAME}}
        add("/apis/apiregistration.k8s.io/v1/apiservices", f"{VERSION}.{GROUP}", spec=spec)
        assert poll(lambda: _is_served(admin), bool, 30, 0.05)
        yield


def _is_served(admin):
    try:
        return admin.get(API)
    except FleetError:
        return None


def answer(path, describe):
    path, version = path.partition("?")[0], f"{GROUP}/{VERSION}"
    if path == API:
        pods = {"name": "pods", "singularName": "", "namespaced": True, "kind": "PodMetrics", "verbs": ["get", "list"]}
        body = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": [pods]}
    elif not (asked := _PODS.fullmatch(path)):
        return 404, {}, b"404 page not found\n"
    elif (usage := describe()) is None:
        return 503, {}, b"service unavailable\n"
    else:
        items = [
            {"metadata": {"namespace": namespace, "name": pod}, "containers": [{"usage": each} for each in containers]}
            for (namespace, pod), containers in usage.items()
            if asked[1] in (None, namespace)
        ]
        body = {"kind": "PodMetricsList", "apiVersion": version, "metadata": {}, "items": items}
    return 200, {"Content-Type": "application/json"}, json.dumps(body).encode()
