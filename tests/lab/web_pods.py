"""A web server's pod on every node, to try the stand-in's pod network without the product."""

import json

from tests.lab.airgap_images import K3S_BUSYBOX
from tests.lab.by_hand import eventually

_LABELS = {"app": "web"}
SIZE = 2**20
SERVICE = "web.kube-public.svc.cluster.local"
_SERVE = f"mkdir -p /www && head -c {SIZE} /dev/urandom > /www/index.html && exec httpd -f -h /www"


class WebPods:
    def __init__(self, lab, server):
        self._lab, self._server = lab, server

    def kubectl(self, *words, **options):
        return self._lab.kubectl(self._server, "--namespace=kube-public", *words, **options)

    def apply(self, api_version, kind, spec):
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}
        self.kubectl("apply", "--validate=false", "--filename=-", input=json.dumps(body))

    def start(self):
        container = {"name": "main", "image": K3S_BUSYBOX, "command": ["sh", "-c", _SERVE]}
        spec = {"containers": [container], "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}
        template = {"metadata": {"labels": _LABELS}, "spec": spec}
        self.apply("apps/v1", "DaemonSet", {"selector": {"matchLabels": _LABELS}, "template": template})
        self.apply("v1", "Service", {"selector": _LABELS, "ports": [{"port": 80}], "internalTrafficPolicy": "Local"})
        return self

    def stop(self):
        self.kubectl("delete", "daemonset,service,networkpolicy", "--all")

    def run(self, node, script):
        """In that node's pod. Other nodes' names in braces become their pods' addresses."""
        pods = {
            pod["spec"]["nodeName"]: pod for pod in json.loads(self.kubectl("get", "pods", "-ojson").stdout)["items"]
        }
        addresses = {name: pod["status"].get("podIP") for name, pod in pods.items()}
        try:
            command = [pods[node]["metadata"]["name"], "--", "sh", "-c", script.format_map(addresses)]
        except KeyError as missing:
            return f"no pod on {missing}"
        result = self.kubectl("exec", *command, check=False)
        return (result.stdout + result.stderr).strip()

    def fetches(self, node, other):
        return self.run(node, f"timeout 2 wget -qO- http://{{{other}}}/ | wc -c") == str(SIZE)

    def assert_all_talk(self, *nodes, timeout=90):
        """From each pod: the large file of every pod, the Service by its name, and the API's port."""
        fetch = "timeout 3 wget -qO- http://$to/ | wc -c"
        targets = " ".join([*(f"{{{node}}}" for node in nodes), SERVICE])
        script = f"for to in {targets}; do {fetch}; done; timeout 3 nc kubernetes.default 443 -e true && echo API"
        wanted = [*[str(SIZE)] * (len(nodes) + 1), "API"]

        def talks(node):
            print(node, answer := self.run(node, script).split())
            return answer == wanted

        for node in nodes:
            eventually(lambda: talks(node), timeout)  # noqa: B023
