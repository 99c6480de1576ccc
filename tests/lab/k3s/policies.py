"""NetworkPolicies, enforced as kube-router does: by iptables on the pod's node, with a refusal and not silence."""

from functools import partial
from ipaddress import ip_network

from .iptables import Chains

_POLICIES, _PODS, _NAMESPACES = "/apis/networking.k8s.io/v1/networkpolicies", "/api/v1/pods", "/api/v1/namespaces"
_JUMPS = [("filter", "-I", hook, f"KUBE-ROUTER-{hook}") for hook in ("FORWARD", "INPUT")]
_ANSWERS = "-m conntrack --ctstate RELATED,ESTABLISHED -j RETURN"
# The key of a rule's peers, and iptables' options for the pod and the peer.
_DIRECTIONS = {"Ingress": ("from", "-d", "-s"), "Egress": ("to", "-s", "-d")}


class Controller:
    def __init__(self, api, node_name, in_background):
        self._api, self._node_name, self._in_background = api, node_name, in_background
        self._known = {_POLICIES: [], _PODS: [], _NAMESPACES: []}
        self._chains = Chains(_JUMPS)

    def start(self):
        self._in_background(self._follow_policies)

    def _follow_policies(self):
        """Pods are watched from the first policy on, which keeps a large lab cheap."""
        waiting = [_PODS, _NAMESPACES]
        for count, policies in enumerate(self._api.follow(_POLICIES)):
            self._known[_POLICIES] = policies
            while waiting and policies:
                # Listed first, or a restart would lift the rules for a moment.
                collection = waiting.pop()
                self._known[collection] = (self._api.call("GET", collection) or {}).get("items", [])
                self._in_background(partial(self._follow, collection))
            self._enforce()
            if not count:
                self._in_background(self._chains.keep)

    def _follow(self, collection):
        for objects in self._api.follow(collection):
            self._known[collection] = objects
            self._enforce()

    def _enforce(self):
        with self._chains.lock:
            self._chains.set({"filter": chains(self._node_name, *self._known.values())})


def chains(node_name, policies, pods, namespaces):
    pods = [pod for pod in pods if _has_own_address(pod)]
    found = {
        "KUBE-ROUTER-FORWARD": [_ANSWERS, "-j KUBE-NWPLCY-EGRESS", "-j KUBE-NWPLCY-INGRESS"],
        "KUBE-ROUTER-INPUT": [_ANSWERS, "-j KUBE-NWPLCY-EGRESS"],
    }
    for direction in _DIRECTIONS:
        found[f"KUBE-NWPLCY-{direction.upper()}"] = [
            rule
            for pod in pods
            if pod["spec"]["nodeName"] == node_name
            for rule in _rules_of(pod, direction, policies, pods, namespaces)
        ]
    return found


def _rules_of(pod, direction, policies, pods, namespaces):
    peers_key, own_end, other_end = _DIRECTIONS[direction]
    own, namespace = f"{own_end} {pod['status']['podIP']}", pod["metadata"]["namespace"]
    specs = [each["spec"] for each in policies if each["metadata"]["namespace"] == namespace]
    specs = [spec for spec in specs if direction in spec["policyTypes"] and _selects(spec.get("podSelector", {}), pod)]
    for rule in (rule for spec in specs for rule in spec.get(direction.lower(), [])):
        for peer in rule.get(peers_key) or [{"ipBlock": {"cidr": "0.0.0.0/0"}}]:
            for addresses, other in _peers(peer, namespace, pods, namespaces):
                for port in _ports(rule, pod if direction == "Ingress" else other):
                    yield f"{own} {other_end} {addresses} {port} -j RETURN"
    if specs:
        yield f"{own} -j REJECT"


def _peers(peer, namespace, pods, namespaces):
    """Addresses, each with its pod if it is one."""
    if block := peer.get("ipBlock"):
        ranges = [each for each in [ip_network(block["cidr"], strict=False)] if each.version == 4]
        for hole in (ip_network(each, strict=False) for each in block.get("except", [])):
            kept = [each for each in ranges if not each.subnet_of(hole)]
            ranges = [part for each in kept for part in (each.address_exclude(hole) if hole.overlaps(each) else [each])]
        return [(each, None) for each in ranges]
    names = [namespace]
    if "namespaceSelector" in peer:
        names = [each["metadata"]["name"] for each in namespaces if _selects(peer["namespaceSelector"], each)]
    chosen = (pod for pod in pods if pod["metadata"]["namespace"] in names)
    return [(pod["status"]["podIP"], pod) for pod in chosen if _selects(peer.get("podSelector", {}), pod)]


def _ports(rule, target):
    if not rule.get("ports"):
        yield ""
    containers = target["spec"]["containers"] if target else []
    named = {port.get("name"): port["containerPort"] for each in containers for port in each.get("ports", [])}
    for each in rule.get("ports", []):
        port = each.get("port", 0)
        if (first := named.get(port) if isinstance(port, str) else port) is not None:
            yield f"-p {each['protocol'].lower()} --dport {first}:{each.get('endPort', first or 65535)}"


def _selects(selector, thing):
    labels = thing["metadata"].get("labels", {})

    def holds(key, operator, values=()):
        present = key in labels if operator in ("Exists", "DoesNotExist") else labels.get(key) in values
        return present == (operator in ("In", "Exists"))

    expressions = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(holds(**each) for each in expressions)


def _has_own_address(pod):
    status = pod.get("status", {})
    return status.get("podIP") and status["phase"] in ("Pending", "Running") and not pod["spec"].get("hostNetwork")
