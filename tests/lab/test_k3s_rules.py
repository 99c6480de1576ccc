"""The K3s stand-in's rules that need no hosts."""

import pytest

from tests.lab.k3s import config, flags, network, policies
from tests.lab.k3s.journal import Fatal

V4, DUAL = ("10.42.0.0/16", "10.43.0.0/16"), ("10.42.0.0/16,2001:db8:42::/56", "10.43.0.0/16,2001:db8:43::/112")


def test_only_the_variables_that_k3s_binds_to_flags_are_read(monkeypatch, tmp_path):
    monkeypatch.setenv("K3S_CONFIG_FILE", str(tmp_path / "config.yaml"))
    for name in ("K3S_KUBECONFIG_NAME", "K3S_RESOLV_CONF", "K3S_CLUSTER_CIDR", "K3S_DISABLE", "K3S_FLANNEL_BACKEND"):
        monkeypatch.setenv(name, "set")
    read = config.Config("server", [])
    assert {key for key in flags.SERVER if read.get(key) == "set"} == {"write-kubeconfig-name", "resolv-conf"}
    assert len(flags.VARIABLES) == 28 and set(flags.VARIABLES) <= flags.SERVER


@pytest.mark.parametrize(
    ("ranges", "addresses", "refusal"),
    [
        (DUAL, ["192.0.2.1"], "node-ip"),
        (V4, ["2001:db8::1"], "node-ip"),
        ((DUAL[0], V4[1]), ["192.0.2.1", "2001:db8::1"], "service-cidr"),
    ],
    ids=["one-address", "other-family", "one-service-range"],
)
def test_mixed_families_are_refused(ranges, addresses, refusal):
    with pytest.raises(Fatal, match=f"and {refusal}: .* must share the same IP version"):
        network.require_same_families(dict(zip(("cluster-cidr", "service-cidr"), ranges, strict=True)), addresses)


def test_a_policy_admits_what_it_names_and_refuses_the_rest():
    def pod(namespace, node, address):
        spec = {"nodeName": node, "containers": [{"ports": [{"name": "web", "containerPort": 8080}]}]}
        return {"metadata": {"namespace": namespace}, "spec": spec, "status": {"phase": "Running", "podIP": address}}

    pods = [pod("a", "here", "10.42.0.2"), pod("a", "there", "10.42.1.2"), pod("b", "here", "10.42.0.3")]
    namespaces = [{"metadata": {"name": name, "labels": {"team": name}}} for name in "ab"]
    others = {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}]}}
    spec = {
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [{"from": [others], "ports": [{"protocol": "TCP", "port": "web"}]}],
        "egress": [{"to": [{"ipBlock": {"cidr": "192.0.2.0/24", "except": ["192.0.2.128/25"]}}]}],
    }
    chains = policies.chains("here", [{"metadata": {"namespace": "a"}, "spec": spec}], pods, namespaces)
    assert [" ".join(rule.split()) for rule in chains["KUBE-NWPLCY-INGRESS"] + chains["KUBE-NWPLCY-EGRESS"]] == [
        "-d 10.42.0.2 -s 10.42.0.3 -p tcp --dport 8080:8080 -j RETURN",
        "-d 10.42.0.2 -j REJECT",
        "-s 10.42.0.2 -d 192.0.2.0/25 -j RETURN",
        "-s 10.42.0.2 -j REJECT",
    ]
