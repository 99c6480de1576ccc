"""A node's part of the cluster's network: kube-proxy, flannel and the policy controller."""

from ipaddress import ip_address, ip_network

from . import containerd, kernel, pki, policies
from .api import Api
from .children import KUBERNETES
from .files import save
from .flannel import Flannel
from .journal import Fatal, klog, log

_SAME_VERSION = "must share the same IP version (IPv4, IPv6 or dual-stack)"


def require_same_families(settings, node_ips):
    pods, services = (settings[key].split(",") for key in ("cluster-cidr", "service-cidr"))
    of_pods, of_services = ([ip_network(each).version for each in ranges] for ranges in (pods, services))
    if of_pods != of_services:
        raise Fatal(f"cluster-cidr: [{' '.join(pods)}] and service-cidr: [{' '.join(services)}], {_SAME_VERSION}")
    if not set(of_pods) <= {ip_address(each).version for each in node_ips}:
        raise Fatal(f"cluster-cidr: [{' '.join(pods)}] and node-ip: [{' '.join(node_ips)}], {_SAME_VERSION}")
    if of_pods[0] == 6 or ip_address(node_ips[0]).version == 6:
        raise Fatal("the lab's stand-in cannot run a cluster whose first family is IPv6")


def start(config, children, url, settings, kubelets_api, node):
    """Return whether policies are to be enforced here."""
    has_flannel, has_proxy = settings["flannel-backend"] != "none", not settings["disable-kube-proxy"]
    kernel.configure(bridge_filter=has_flannel or has_proxy)
    if error := kernel.iptables_error():
        # The real ones stay up, and say so for ever.
        klog("E", "proxier.go:805", f'"Failed to ensure chain jumps" err="error checking rule: {error}"')
    elif has_proxy:
        start_kube_proxy(config, children, url, settings)
    if has_flannel:
        log("info", f"Starting flannel with backend {settings['flannel-backend']}")
        flannel = Flannel(node, settings["cluster-cidr"].split(",")[0], config.get("flannel-iface"))
        patch = {"metadata": {"annotations": flannel.annotations()}}
        children.wait_until(lambda: kubelets_api.call("PATCH", f"/api/v1/nodes/{config.node_name}", patch))
        if not error:
            children.in_background(flannel.masquerade().keep)
        children.in_background(lambda: flannel.follow(_controllers_api(config, url)))
        flannel.write_subnet_file()
        containerd.configure_network(config, flannel.subnet, flannel.mtu)
    if settings["disable-network-policy"]:
        return False
    if error or kernel.lacks("ip_set", "xt_set"):
        log("warning", "Skipping network policy controller start, ipset save failed: Kernel error received")
        return False
    return True


def start_kube_proxy(config, children, url, settings, program=KUBERNETES / "kube-proxy"):
    directory = config.data_dir / "agent"
    options = {
        "kubeconfig": save(directory / "kubeproxy.kubeconfig", pki.kubeconfig(url, *login(config, "kube-proxy"))),
        "hostname-override": config.node_name,
        "cluster-cidr": settings["cluster-cidr"],
        "proxy-mode": "iptables",
        "healthz-bind-address": "127.0.0.1",
        # With these it leaves conntrack's settings alone, some of which are the whole machine's.
        "conntrack-max-per-core": 0,
        "conntrack-tcp-timeout-established": "0s",
        "conntrack-tcp-timeout-close-wait": "0s",
        "oom-score-adj": 0,
    }
    children.start(program, options, config.list("kube-proxy-arg"))


def start_policy_controller(config, children, url):
    log("info", "Starting network policy controller")
    policies.Controller(_controllers_api(config, url), config.node_name, children.in_background).start()


def login(config, user):
    """The authority, the certificate and the key."""
    return [config.data_dir / "agent" / name for name in ("server-ca.crt", f"client-{user}.crt", f"client-{user}.key")]


def _controllers_api(config, url):
    return Api(url, *login(config, "k3s-controller"))
