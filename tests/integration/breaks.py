"""Ways to break a running lab site, each with what `verify` must say of it."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass

from tests.integration.runs import play

KUBECTL = "k3s kubectl"
STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}


@dataclass(frozen=True)
class Break:
    """`script` and `undo` run on the host, or with `on_server` there. NODE stands for the host's name."""

    script: str
    undo: str
    check: str
    cause: str
    on_server: bool = False


def _filter(name, hook, rule, check, cause):
    chain = f"add chain inet {name} only {{ type filter hook {hook} priority -250; }}"
    script = f"nft 'add table inet {name}; {chain}; add rule inet {name} only {rule}'"
    return Break(script, f"nft delete table inet {name}", check, cause)


def _swap(path, edit, check, cause):
    return Break(f"cp -p {path} /run/before && sed -i '{edit}' {path}", f"cp -p /run/before {path}", check, cause)


_ADDRESS = f"{KUBECTL} annotate node NODE --overwrite flannel.alpha.coreos.com/public-ip"
_OWN_ADDRESS = f"$({KUBECTL} get node NODE -o 'jsonpath={{.status.addresses[0].address}}')"
_DNS = f"{KUBECTL} -n kube-system scale deployment/coredns --replicas"
_DNS_GONE = f"{KUBECTL} -n kube-system delete pod -l k8s-app=kube-dns --force"
_DNS_BACK = f"{KUBECTL} -n kube-system wait --for=condition=Available --timeout=90s deployment/coredns"
_BRIDGES = "sysctl net.bridge.bridge-nf-call-iptables"

VXLAN_BLOCKED = _filter("vxlan_cut", "input", "udp dport 8472 drop", "pod_to_pod", "overlay_blocked")
SMALL_MTU = _filter("narrow", "input", "udp dport 8472 meta length > 1300 drop", "packet_size", "mtu")
NO_FORWARDING = _filter("stuck", "forward", "ip daddr 10.42.0.0/16 drop", "pod_to_pod", "forwarding")
NO_SERVICES = _filter("no_services", "prerouting", "ip daddr 10.43.0.0/16 drop", "service", "kube_proxy")
API_BLOCKED = _filter("api_cut", "forward", "tcp dport 6443 drop", "api", "api_unreachable")
KUBELET_BLOCKED = _filter(
    "kubelet_cut", "input", "tcp dport 10250 reject with tcp reset", "exec", "kubelet_unreachable"
)
WRONG_ADDRESS = Break(f"{_ADDRESS}=192.0.2.99", f"{_ADDRESS}={_OWN_ADDRESS}", "pod_to_pod", "flannel_address", True)
DNS_DOWN = Break(f"{_DNS}=0 && {_DNS_GONE}", f"{_DNS}=1 && sleep 1 && {_DNS_BACK}", "dns", "dns_down", True)
NO_BRIDGE_FILTER = Break(f"{_BRIDGES}=0", f"{_BRIDGES}=1", "service", "bridge_filter")
NO_DEFAULT_ROUTE = Break(
    "ip route show default > /run/route && ip route del default",
    "ip route add $(cat /run/route)",
    "host_to_service",
    "host_route",
)
CUDA_BROKEN = Break("touch /run/lab/cuda-broken", "rm /run/lab/cuda-broken", "cuda", "cuda_error")
DRIVER_UPDATED = _swap("/usr/lib/nvidia/module-version", "s/$/.1/", "cuda", "runtime")
GPUS_LEAK = _swap(
    "/etc/nvidia-container-runtime/config.toml", "/when-unprivileged/s/false/true/", "gpu_isolation", "gpu_leak"
)


@contextmanager
def broken(lab, server, breaks):
    """`breaks` are by host."""

    def run(field):
        for host, each in breaks.items():
            lab.on(server if each.on_server else host, getattr(each, field).replace("NODE", host))

    run("script")
    try:
        yield
    finally:
        run("undo")


def verify(lab, *arguments, **options):
    return play(lab, "verify", *arguments, env=STATS, **options)


def results(run):
    """verify_results, of a run with STATS in its environment."""
    return json.loads(re.search(r"^\s*RUN: (.*)", run.output, re.MULTILINE)[1]).get("verify_results", {})


def not_passed(run, passed=False):
    checks = ((host, check) for host, result in results(run).items() for check in result["checks"])
    return {(host, check["name"], check["cause"]) for host, check in checks if check["passed"] is passed}


def left(lab, server):
    kinds = "pods,services,networkpolicies,jobs"
    return lab.kubectl(server, "get", kinds, "-A", "-l", "accelfleet.io/verify", "-o=name").stdout.split()
