"""Stand-ins for the kubelets under `verify`'s pods, behind a ControlPlane. They serve logs and exec, and run nothing.

The probes' shell runs only on the lab's hosts. Here each probe is answered from the Services and policies that exist.
"""

import base64
import hashlib
import ssl
import threading
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qs, urlsplit

from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, NotFound

from tests.lab.k3s import pki

SYSTEM = "/api/v1/namespaces/kube-system"
POLICIES = "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies"
_LARGE = "".join(f"{number}\n" for number in range(1, 200_001)).encode()[: 1 << 20]
_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class ProbeKubelets:
    """`ends` has the exit status and log of a command that ends, by node and the command's first word.

    `cut_off` nodes reach no other, `ignoring` ones enforce no policy, and `unpullable` images never arrive.
    """

    def __init__(self, network):
        self.ends, self.cut_off, self.ignoring, self.unpullable = {}, set(), set(), set()
        self.started, self.execs = [], []
        self._network, self._api, self._ended = network, network.plane.admin, threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*pki.Authority(network.plane.folder, "kubelets").issue_files("kubelet", "kubelet"))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    def serve(self, node, address):
        self._network.listen(address, 10250, partial(self._answer, node), self._tls)

    def _run(self):
        while not self._ended.wait(0.05):
            for pod in self._api.items(f"{SYSTEM}/pods", labelSelector="accelfleet.io/verify"):
                if "containerStatuses" not in pod["status"]:
                    self.started.append(pod)
                    with suppress(NotFound, Conflict):
                        path = f"{SYSTEM}/pods/{pod['metadata']['name']}/status"
                        self._api.merge_patch(path, {"status": self._status(pod)})

    def _end_of(self, pod):
        program = pod["spec"]["containers"][0]["command"][0]
        usual = {"sh": None, "ls": (0, "null\nzero\n")}.get(program, (0, "Test PASSED\n"))
        return self.ends.get((pod["spec"]["nodeName"], program), usual)

    def _status(self, pod):
        image = pod["spec"]["containers"][0]["image"]
        if image in self.unpullable:
            phase, state = "Pending", {"waiting": {"reason": "ErrImagePull", "message": f"no {image}"}}
        elif end := self._end_of(pod):
            phase, state = "Failed" if end[0] else "Succeeded", {"terminated": {"exitCode": end[0]}}
        else:
            phase, state = "Running", {"running": {}}
        container = {"name": "main", "image": image, "imageID": "", "ready": False, "restartCount": 0, "state": state}
        return {"phase": phase, "podIP": self._network.new_address(), "containerStatuses": [container]}

    def _answer(self, node, path, headers):
        url = urlsplit(path)
        pod = self._api.get(f"{SYSTEM}/pods/{url.path.split('/')[3]}")
        if url.path.startswith("/containerLogs"):
            return 200, {}, (self._end_of(pod) or (0, f"{node}\n"))[1].encode()
        self.execs.append(node)
        words = parse_qs(url.query, keep_blank_values=True)["command"][4:]
        probes = zip(words[::3], words[1::3], strict=True)
        lines = [f"{number} {self._probe(node, kind, target)}\n" for number, (kind, target) in enumerate(probes)]
        messages = [b"\x01", *(b"\x01" + line.encode() for line in lines), b'\x03{"metadata":{},"status":"Success"}']
        digest = hashlib.sha1((headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode()).digest()
        upgrade = {
            "Upgrade": "websocket",
            "Connection": "Upgrade",
            "Sec-WebSocket-Accept": base64.b64encode(digest).decode(),
            "Sec-WebSocket-Protocol": headers["Sec-WebSocket-Protocol"],
        }
        return 101, upgrade, [bytes([0x82, len(message)]) + message for message in messages]

    def _probe(self, node, kind, target):
        services = list(self._api.items(f"{SYSTEM}/services"))
        if kind == "service":
            found = next(each for each in services if target.startswith(each["metadata"]["name"]))
            return f"0 Name: a Address: {found['spec']['clusterIP']}"
        if kind == "connect":
            return "0"
        address, _, port = target.partition(":")
        there = self._node_at(address, node, services)
        if there != node and self.cut_off & {node, there}:
            return "143 Terminated"
        if port != "8080" and there not in self.ignoring and list(self._api.items(POLICIES)):
            return "1 wget: can't connect to remote host: Connection refused"
        return f"0 {there}" if kind == "fetch" else f"0 1450 yes {len(_LARGE)} {hashlib.md5(_LARGE).hexdigest()} -"

    def _node_at(self, address, client, services):
        service = next((each["spec"] for each in services if each["spec"]["clusterIP"] == address), None)
        if not service:
            (pod,) = self._api.items(f"{SYSTEM}/pods", fieldSelector=f"status.podIP={address}")
            return pod["spec"]["nodeName"]
        selector = ",".join(f"{key}={value}" for key, value in service["selector"].items())
        behind = [pod["spec"]["nodeName"] for pod in self._api.items(f"{SYSTEM}/pods", labelSelector=selector)]
        (node,) = [each for each in behind if each == client or service["internalTrafficPolicy"] != "Local"]
        return node
