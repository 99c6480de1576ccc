"""The module k3s_firewall on real ufw and firewalld, starting from the rule for each peer that 0.4.0 wrote."""

import json

import pytest
import yaml

from tests.integration.runs import Run
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

UFW, FIREWALLD = "bergen-gw", "bergen-1"
ADDRESSES = {UFW: "192.0.2.1", FIREWALLD: "192.0.2.2"}
SITE = Site("bergen", "203.0.113.10", tuple(Host(name, "plain", address) for name, address in ADDRESSES.items()))
OLD_SOURCES = [f"192.0.2.{last}/32" for last in range(4)] + ["2001:db8::5/128"]
OPENINGS = {
    "sources": ["192.0.2.0/30", "2001:db8::4/127"],
    "ports": ["10250/tcp"],
    "ranges": ["10.42.0.0/16"],
    "api_clients": ["198.51.100.7/32", "198.51.100.8/32"],
    "api_port": 6443,
}
OWNERS_RICH_RULE = 'rule family="ipv4" source address="198.51.100.9" port port="53" protocol="udp" accept'


def rich_rule(source, port=10250):
    family = "ipv6" if ":" in source else "ipv4"
    return f'rule priority="4242" family="{family}" source address="{source}" port port="{port}" protocol="tcp" accept'


@pytest.fixture(scope="module")
def lab():
    with Lab([SITE]) as lab:
        old = [f"ufw allow from {each} to any port 10250 proto tcp comment accelfleet" for each in OLD_SOURCES]
        owners = ["ufw deny 10250/tcp", "ufw deny from 198.51.100.8 to any port 6443 proto tcp"]
        lab.on(UFW, " && ".join(["ufw allow 22/tcp", *old, *owners, "ufw --force enable"]))
        added = " ".join(f"--add-rich-rule='{rule}'" for rule in (*map(rich_rule, OLD_SOURCES), OWNERS_RICH_RULE))
        lab.on(FIREWALLD, f"systemctl start firewalld && firewall-cmd {added} && firewall-cmd --permanent {added}")
        for host in ADDRESSES:
            lab.on(host, "systemd-run python3 -m http.server 10250")
        write_inventory(lab)
        yield lab


def write_inventory(lab):
    config = lab.directory / "ssh_config"
    config.write_text(
        f"IdentityFile {lab.key_file(SITE)}\nUserKnownHostsFile {lab.directory}/known_hosts\n"
        f"StrictHostKeyChecking accept-new\nUser ubuntu\nHost 192.0.2.*\nProxyJump {SITE.public_address}\n"
    )
    hosts = {UFW: {"ansible_host": SITE.public_address}, FIREWALLD: {"ansible_host": ADDRESSES[FIREWALLD]}}
    group = {"hosts": hosts, "vars": {"ansible_ssh_common_args": f"-F {config}"}}
    (lab.directory / "inventory/hosts.yml").write_text(yaml.safe_dump({"all": group}))


def converge(lab, *arguments, hosts="all", **changes):
    task = {"accelfleet.core.internal.k3s_firewall": {"openings": OPENINGS | changes}}
    playbook = lab.directory / "firewall.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": hosts, "gather_facts": False, "become": True, "tasks": [task]}]))
    done = lab.controller(["ansible-playbook", "-i", "inventory/hosts.yml", playbook, *arguments], cwd=lab.directory)
    print(done.stdout, done.stderr)
    return Run(done.returncode, done.stdout)


def rules(lab):
    return [
        lab.on(UFW, "ufw show added").stdout.splitlines()[1:],
        *(
            set(lab.on(FIREWALLD, f"firewall-cmd {view} --zone=public --list-rich-rules").stdout.splitlines())
            for view in ("", "--permanent")
        ),
    ]


def admits(lab, host):
    (other,) = ADDRESSES.keys() - {host}
    connect = f"import socket; socket.create_connection(({json.dumps(ADDRESSES[host])}, 10250), 2)"
    return lab.on(other, f"python3 -c '{connect}'", check=False).returncode == 0


def test_check_mode_shows_the_difference_and_changes_nothing(lab):
    before = rules(lab)
    run = converge(lab, "--check", "--diff")
    assert (run.changed, rules(lab)) == ({UFW, FIREWALLD}, before)
    assert "+allow from 192.0.2.0/30 to any port 10250 proto tcp" in run.output
    assert f"-{rich_rule('192.0.2.1/32')}" in run.output


def test_merged_rules_take_the_place_of_the_old_ones_and_the_owners_stay(lab):
    assert converge(lab).status == 0
    ufw, runtime, permanent = rules(lab)
    assert [line.replace(" comment 'accelfleet'", "") for line in ufw] == [
        "ufw allow 22/tcp",
        "ufw allow from 192.0.2.0/30 to any port 10250 proto tcp",
        "ufw deny 10250/tcp",
        "ufw deny from 198.51.100.8 to any port 6443 proto tcp",
        "ufw allow from 10.42.0.0/16",
        "ufw allow from 198.51.100.7 to any port 6443 proto tcp",
        "ufw allow from 2001:db8::4/127 to any port 10250 proto tcp",
    ]
    ours = {*map(rich_rule, OPENINGS["sources"]), *(rich_rule(each, 6443) for each in OPENINGS["api_clients"])}
    assert runtime == permanent == {*ours, OWNERS_RICH_RULE}
    assert lab.on(FIREWALLD, "firewall-cmd --permanent --zone=trusted --list-sources").stdout.split() == [
        "10.42.0.0/16"
    ]
    assert admits(lab, UFW) and admits(lab, FIREWALLD)

    again = converge(lab)
    assert (again.status, again.changed) == (0, set())


def test_a_source_that_left_is_shut_out(lab):
    assert converge(lab, sources=["192.0.2.3/32"]).status == 0
    assert not admits(lab, UFW) and not admits(lab, FIREWALLD)


def test_firewalld_takes_more_rules_than_fit_one_call(lab):
    sources = [f"198.51.100.{last}/32" for last in range(0, 220, 2)]
    assert converge(lab, hosts=FIREWALLD, sources=sources, api_clients=[]).status == 0
    assert rules(lab)[1:] == [{*map(rich_rule, sources), OWNERS_RICH_RULE}] * 2


def test_a_range_that_firewalld_has_in_another_zone_fails_the_task(lab):
    lab.on(FIREWALLD, "firewall-cmd --zone=home --add-source=10.43.0.0/16")
    run = converge(lab, hosts=FIREWALLD, ranges=["10.43.0.0/16", "10.45.0.0/16"], sources=[])
    assert run.failed == {FIREWALLD} and "10.43.0.0/16" in run.output
