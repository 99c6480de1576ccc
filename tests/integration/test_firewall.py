"""The module k3s_firewall on real ufw and firewalld, starting from the rule for each peer that 0.4.0 wrote.

And the way back from a change that locks us out.
"""

import json
import re

import pytest
import yaml

from tests.integration.runs import Run
from tests.lab.by_hand import eventually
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
    group = {"hosts": hosts, "vars": {"ansible_ssh_common_args": f"-F {config}", "ansible_pipelining": True}}
    (lab.directory / "inventory/hosts.yml").write_text(yaml.safe_dump({"all": group}))


def converge(lab, *arguments, hosts="all", **changes):
    return run_module(lab, hosts, "k3s_firewall", {"openings": OPENINGS | changes}, *arguments)


def run_module(lab, hosts, name, options, *arguments):
    task = {f"accelfleet.core.internal.{name}": options}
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


def left_behind(lab, host):
    return lab.on(host, "find /etc/systemd /usr/local /var/lib /run -maxdepth 3 -name '*accelfleet*'").stdout


def lets_us_in(lab, host):
    login = ["ssh", "-F", lab.directory / "ssh_config", "-o", "ConnectTimeout=3", ADDRESSES[host], "true"]
    return lab.controller(login).returncode == 0


def cut_off(lab, name, options, seconds):
    """Without sharing, and quick to give a silent connection up."""
    variables = {"site_undo_seconds": seconds, "ansible_ssh_args": "-o ServerAliveInterval=1", "ansible_ssh_timeout": 3}
    run = run_module(lab, FIREWALLD, name, options, "-e", json.dumps(variables))
    # The module's answer may still get out, and then it is the fresh login that fails.
    assert run.failed == {FIREWALLD} and re.search("connection was lost during|fresh login failed after", run.output)


def test_a_change_that_shuts_out_only_new_logins_is_undone_at_once(lab):
    ours = "allow from 203.0.113.0/24 to any port 22 proto tcp comment accelfleet"
    lab.on(UFW, f"ufw {ours} && ufw delete allow 22/tcp")
    before = rules(lab)

    run = converge(lab, "-e", "ansible_ssh_timeout=2", hosts=UFW)

    assert run.failed == {UFW} and "so the change was undone, and logins work again" in run.output
    assert rules(lab) == before and not left_behind(lab, UFW)
    lab.on(UFW, "ufw allow 22/tcp")


def test_a_change_that_cuts_the_connection_is_undone_by_the_devices_timer(lab):
    before = rules(lab)
    own_rules = {"ports": ["22/tcp"], "interfaces": ["lo"], "sources": [], "api_clients": []}
    own_rules |= {"api_port": 6443, "data_dir": "/var/lib/rancher/k3s"}

    cut_off(lab, "k3s_firewall", {"openings": OPENINGS | {"api_clients": []}, "port_filter": own_rules}, 10)

    eventually(lambda: not left_behind(lab, FIREWALLD), 40)
    assert "Undoing a change" in lab.on(FIREWALLD, "journalctl --unit='accelfleet-way-back-*'").stdout
    assert lets_us_in(lab, FIREWALLD) and rules(lab) == before


def test_a_source_that_left_is_shut_out(lab):
    assert converge(lab, sources=["192.0.2.3/32"]).status == 0
    assert not admits(lab, UFW) and not admits(lab, FIREWALLD)


def test_a_range_that_firewalld_has_in_another_zone_fails_the_task(lab):
    lab.on(FIREWALLD, "firewall-cmd --zone=home --add-source=10.43.0.0/16")
    run = converge(lab, hosts=FIREWALLD, ranges=["10.43.0.0/16", "10.45.0.0/16"], sources=[])
    assert run.failed == {FIREWALLD} and "10.43.0.0/16" in run.output
    assert "10.45.0.0/16" not in lab.on(FIREWALLD, "firewall-cmd --zone=trusted --list-sources").stdout


def test_firewalld_takes_more_rules_than_fit_one_call(lab):
    sources = [f"198.51.100.{last}/32" for last in range(0, 220, 2)]
    assert converge(lab, hosts=FIREWALLD, sources=sources, api_clients=[]).status == 0
    assert rules(lab)[1:] == [{*map(rich_rule, sources), OWNERS_RICH_RULE}] * 2


def test_a_route_that_cuts_us_off_does_not_outlast_a_reboot_that_comes_before_the_timer(lab):
    before = lab.on(FIREWALLD, "ip route").stdout
    astray = {"to": f"{ADDRESSES[UFW]}/32", "via": "192.0.2.254", "interface": "eth0"}
    cut_off(lab, "node_network", {"settings": {"routes": [astray]}}, 600)
    assert not lets_us_in(lab, FIREWALLD)

    lab.power_off(FIREWALLD)
    lab.power_on(FIREWALLD)

    eventually(lambda: not left_behind(lab, FIREWALLD), 30)
    assert lets_us_in(lab, FIREWALLD) and lab.on(FIREWALLD, "ip route").stdout == before
