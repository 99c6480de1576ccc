"""What the network role writes on a device, and what it says of a tunnel that does not work."""

import json
import socket
import subprocess

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict
from ansible_collections.accelfleet.core.plugins.module_utils._node.facts import network
from ansible_collections.accelfleet.core.plugins.module_utils._node.network import layout, wireguard, wireguard_check
from ansible_collections.accelfleet.core.plugins.module_utils._node.network.firewalld import rule_changes

ADMIT = {"interface": "eth0", "source": "10.44.0.0/16", "port": "10250", "protocol": "tcp"}
FORWARD = {"interface": "eth1", "site": ["192.168.7.0/24"], "tunnel": "10.44.0.0/16", "uplinks": ["wan0"]}
PEER = {"public_key": "one", "allowed": ["10.44.0.2/32"]}


def test_the_tunnel_is_spared_from_nat_before_the_site_is_translated():
    assert layout.chains({"forward": FORWARD}, ufw=False)["POSTROUTING"] == [
        "-s 192.168.7.0/24 -d 10.44.0.0/16 -j ACCEPT",
        "-s 10.44.0.0/16 -d 192.168.7.0/24 -j ACCEPT",
        "-s 10.44.0.0/16 -d 10.44.0.0/16 -j ACCEPT",
        "-s 192.168.7.0/24 ! -d 192.168.7.0/24 -o wan0 -j MASQUERADE",
    ]


def test_a_node_gets_iptables_rules_only_under_ufw():
    assert layout.chains({"admit": [ADMIT]}, ufw=False) == {}
    assert layout.chains({"admit": [ADMIT]}, ufw=True) == {
        "INPUT": ["-i eth0 -s 10.44.0.0/16 -p tcp --dport 10250 -j ACCEPT"]
    }


def test_the_script_is_valid_shell_whatever_an_interface_is_called():
    settings = {
        "tunnel": {"address": "10.44.0.2/16", "port": None, "mtu": 1380},
        "forward": FORWARD,
        "routes": [{"to": "default", "via": "192.168.7.1", "interface": "it's"}],
    }
    script = layout.render_script(settings, {"gw": {**PEER, "endpoint": "[2001:db8::1]:53"}}, ufw=False)

    assert subprocess.run(["sh", "-n"], input=script, text=True).returncode == 0
    assert "peer one endpoint '[2001:db8::1]:53'" in script


def test_peers_are_merged_and_two_cannot_share_a_key_or_an_address():
    other = {"public_key": "two", "allowed": ["10.44.0.3/32"]}
    assert wireguard.merged_peers({"a": PEER, "gone": other}, {"b": other}, ["gone"]) == {"a": PEER, "b": other}
    for rival in ({**other, "public_key": "one"}, {**PEER, "public_key": "two"}):
        with pytest.raises(Conflict, match="b and a both claim"):
            wireguard.merged_peers({"a": PEER}, {"b": rival}, [])


def test_firewalld_loses_only_our_rules():
    ours = 'rule priority="4243" family="ipv4" source address="10.44.0.0/16" port port="10250" protocol="tcp" accept'
    zones = {"public": {"interfaces": [], "rules": [ours, ours.replace("4243", "4242")]}}
    firewalld = {"default_zone": "public", "runtime": zones, "permanent": {}}

    assert rule_changes({"admit": [ADMIT]}, firewalld) == [["--permanent", "--zone=public", f"--add-rich-rule={ours}"]]
    assert rule_changes({}, firewalld) == [["--zone=public", f"--remove-rich-rule={ours}"]]


@pytest.mark.parametrize("stored", ["", "{", "[1]", "null"])
def test_a_damaged_record_reads_as_an_empty_one(tmp_path, stored):
    for name, text in ((layout.SCRIPT, ""), (layout.STATE, stored)):
        (tmp_path / name[1:]).parent.mkdir(parents=True)
        (tmp_path / name[1:]).write_text(text)

    described = network.describe(tmp_path, lambda *argv: "never\t0" if argv[0] == "wg" else "")
    assert described["managed"] == {"settings": {}, "peers": {}, "public_key": None, "heard": {}, "running": []}


@pytest.mark.parametrize(
    ("shook_hands", "resolves", "said"),
    [
        (True, True, "the tunnel to gw is up, but srv does not answer at 192.168.7.2:6443"),
        (False, False, "the name gw.example.org of the gateway gw does not resolve"),
        (False, True, "Let UDP port 51830 out of this worker's security group"),
    ],
)
def test_a_failure_says_where_the_way_ends(shook_hands, resolves, said):
    api = {"name": "srv", "address": "192.168.7.2", "port": 6443}

    assert said in str(wireguard_check.explain("gw", "gw.example.org:51830", api, shook_hands, resolves))


def test_the_tunnel_opens_connections_only_to_what_is_reachable():
    forward = {**FORWARD, "uplinks": [], "reachable": ["192.168.7.11/32"], "beyond": []}
    rules = layout.chains({"forward": forward}, ufw=False)["FORWARD"]
    assert [rule for rule in rules if rule.startswith("-i accelfleet0")] == [
        "-i accelfleet0 -d 192.168.7.11/32 -j ACCEPT",
        "-i accelfleet0 -d 192.168.7.0/24 -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT",
        "-i accelfleet0 -o accelfleet0 -j ACCEPT",
        "-i accelfleet0 -m conntrack ! --ctstate DNAT,ESTABLISHED,RELATED -j DROP",
    ]


def test_a_gateway_tells_which_of_its_nodes_still_run(tmp_path, monkeypatch):
    state = {"settings": {"nodes": {"up": "127.0.0.1", "gone": "127.0.0.2"}}, "peers": {"l4": PEER}}
    for name, text in ((layout.SCRIPT, ""), (layout.STATE, json.dumps(state))):
        (tmp_path / name[1:]).parent.mkdir(parents=True)
        (tmp_path / name[1:]).write_text(text)
    with socket.create_server(("127.0.0.1", 0)) as kubelet:
        monkeypatch.setattr(network, "_KUBELET_PORT", kubelet.getsockname()[1])
        assert network.describe(tmp_path, lambda *argv: "")["managed"]["running"] == ["up"]
