"""Our drop rules, and our reading of others' rules, held against real nft, iptables and packets."""

import os
import shlex
from itertools import product
from pathlib import Path

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import exposure, foreign_rules
from ansible_collections.accelfleet.core.plugins.module_utils._k3s.config import SERVER_DEFAULTS
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import rulesets
from ansible_collections.accelfleet.core.plugins.module_utils._node.firewall import port_filter

from tests.lab.namespaces import NODE, Namespaces

from .packet_rules import LAST_REJECT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

SITE, ADMINS = ["192.0.2.11", "2001:db8:1::11", "10.42.1.5", "10.44.0.9"], ["198.51.100.7", "2001:db8:2::7"]
STRANGERS = ["203.0.113.7", "192.168.0.7", "2001:db8:3::7"]
CLOSED = ["6443/tcp", "10250/tcp", "8472/udp", "2379/tcp", "2380/tcp", "5001/tcp", "4241/tcp"]
OTHERS = ["22/tcp", "443/tcp", "8472/tcp", "6443/udp", "51820/udp"]
PROBES = list(product([*SITE, *ADMINS, *STRANGERS], [*CLOSED, *OTHERS]))
EXPECTED = {
    (source, port)
    for source, port in PROBES
    if source in SITE or port in OTHERS or (source in ADMINS and port == "6443/tcp")
}


@pytest.fixture
def node(tmp_path):
    with Namespaces(tmp_path, [*SITE, *ADMINS, *STRANGERS]) as node:
        yield node


def install(node, site=("192.0.2.0/24", "192.0.2.11", "2001:db8:1::/64", "10.44.0.0/16")):
    ports = exposure.closed_ports("server", ["6443/tcp", "51820/udp", "4240-4245/tcp"])
    server = {**SERVER_DEFAULTS, "flannel-backend": "none"}
    script = port_filter.render_script(exposure.port_filter(ports, {}, server, site, ADMINS))
    node.sh(f"printf %s {shlex.quote(script)} > {port_filter.SCRIPT}; chmod +x {port_filter.SCRIPT}")


@pytest.mark.parametrize(
    "programs",
    [
        "true",
        "rm /usr/sbin/iptables /usr/sbin/ip6tables",
        "rm /usr/sbin/nft",
        "ln -sf /bin/false /usr/sbin/nft; for each in iptables ip6tables; do"
        " update-alternatives --set $each /usr/sbin/$each-legacy; done",
        "mkdir -p /var/lib/rancher/k3s/data/current/bin/aux;"
        " mv /usr/sbin/nft /var/lib/rancher/k3s/data/current/bin/aux; rm /usr/sbin/iptables",
    ],
    ids=["both", "nft", "iptables", "legacy iptables and a kernel without nftables", "K3s's own"],
)
def test_strangers_are_dropped_at_k3ss_ports_and_nowhere_else(node, programs):
    node.sh(programs)
    install(node, site=["203.0.113.0/24"])
    assert not node.sh("accelfleet-firewall check", check=False)
    node.sh("accelfleet-firewall mend")
    install(node)
    node.sh("accelfleet-firewall load; accelfleet-firewall mend")

    assert node.sh("accelfleet-firewall check") == "loaded"
    assert node.arriving(PROBES) == EXPECTED
    node.sh("accelfleet-firewall unload; accelfleet-firewall unload")
    assert node.arriving(PROBES) == {*PROBES} and not node.sh("accelfleet-firewall check", check=False)


def test_the_node_reaches_itself_and_rules_come_back_after_a_flush_and_leave_the_owners(node):
    node.sh("iptables -A INPUT -p tcp --dport 6443 -j ACCEPT")
    before = node.sh("nft --stateless list ruleset")
    install(node, site=[])
    node.sh("accelfleet-firewall load; nft flush table inet accelfleet; accelfleet-firewall mend")
    own = list(product(NODE.values(), CLOSED))
    assert node.arriving(own, from_itself=True) == {*own} and not node.arriving([(STRANGERS[0], "6443/tcp")])
    node.sh("accelfleet-firewall unload")
    assert node.sh("nft --stateless list ruleset") == before


NFT = """
table inet filter {
    set lan { type ipv4_addr; flags interval; elements = { 192.0.2.0/28, 198.51.100.1-198.51.100.9 } }
    chain site { tcp dport 2379 return; tcp dport { 2000-2999, 6443 } counter accept; udp dport != 53 drop; }
    chain input {
        type filter hook input priority 0; policy drop;
        ct state vmap { established: accept, related: accept, invalid: drop }
        iif lo accept
        meta l4proto { icmp, ipv6-icmp } accept
        ip saddr @lan jump site
        ip6 saddr 2001:db8:1::/64 th dport 8472 accept
        iifname "eth*" tcp dport vmap { 22: accept, 443: drop }
        log prefix "dropped"
    }
    chain forward { type filter hook forward priority 0; policy drop; }
}
"""
OWNERS = {
    "a last reject": f"printf %s {shlex.quote(LAST_REJECT)} | iptables-restore",
    "a policy, in the legacy back end": "update-alternatives --set iptables /usr/sbin/iptables-legacy;"
    " iptables -P INPUT DROP; iptables -N SITE; iptables -A INPUT ! -s 203.0.113.0/24 -i eth+ -g SITE;"
    " iptables -A SITE -p tcp -m multiport --dports 22,2379:2380 -j ACCEPT",
    "IPv6": "ip6tables -A INPUT -p tcp ! --dport 22 -j DROP",
    "nftables": f"printf %s {shlex.quote(NFT)} > /rules; nft -f /rules",
}


def read(node):
    def ask(*argv):
        return node.sh(shlex.join(argv), check=False)

    root = node.root.with_name("seen")
    (root / "proc/net").mkdir(parents=True, exist_ok=True)
    Path(root, "proc/net/ip_tables_names").write_text(node.sh("cat /proc/net/ip_tables_names", check=False))
    return rulesets.describe(root, ask, {"ufw": None, "firewalld": None})


def flow(source, port):
    return foreign_rules.Flow("input", source, source, NODE[6 if ":" in source else 4], port, "eth0")


@pytest.mark.parametrize("rules", OWNERS.values(), ids=OWNERS)
def test_what_the_owners_rules_refuse_is_foreseen_and_the_remedy_lets_it_in(node, rules):
    node.sh(rules)
    (found,) = read(node)
    refusals = list(foreign_rules.refusals(found, [flow(*probe) for probe in PROBES]))
    assert refusals and all(each.certain for each in refusals)
    assert {*PROBES} - {(each.flow.source, each.flow.port) for each in refusals} == node.arriving(PROBES)

    needed = list(product(SITE[:2], CLOSED[:3]))
    pods = foreign_rules.Flow("forward", "10.42.0.0/16", "10.42.0.2", "10.42.1.2", "80/tcp", "cni0", "flannel.1", True)
    flows = [*(flow(*probe) for probe in needed), pods]
    (finding,) = foreign_rules.check([found], flows, may_block=True)
    node.sh(finding.remedy.split("`")[1])
    assert finding.blocking and node.arriving(needed) == {*needed}
    assert foreign_rules.check(read(node), flows, may_block=True) == []


def test_our_own_rules_and_dockers_are_nobodys_obstacle_and_a_rule_that_is_not_understood_only_warns(node):
    install(node)
    node.sh("accelfleet-firewall load; iptables -P FORWARD DROP")
    flows = [flow(SITE[0], "6443/tcp"), foreign_rules.Flow("forward", "", SITE[2], SITE[2], "80/tcp", whole=True)]
    assert foreign_rules.check(read(node), flows, may_block=True) == []
    node.sh("iptables -A INPUT -m mark --mark 7 -j ACCEPT; iptables -P INPUT DROP")
    (finding,) = foreign_rules.check(read(node), flows, may_block=True)
    assert not finding.blocking and "may turn away 6443/tcp from 192.0.2.11: the policy of the chain INPUT" in str(
        finding
    )
