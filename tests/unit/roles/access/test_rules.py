"""The request, the way to an API, and the keys on it."""

import subprocess
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._node import authorized_keys, forwards
from ansible_collections.accelfleet.core.plugins.module_utils._roles.access import papers, request, ways
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.providers.devices.sites import HOST_KEY, KEY, gateway, hosts_of, profile, worker

USUAL = {"name": "Alice", "state": "present", "role": "view", "project": None, "expires": None, "ssh_key": None}
API = "127.0.0.1:6443"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"name": None}, "access_name is not set"),
        ({"name": "a.view"}, "access_name: "),
        ({"role": None}, "Give either access_role"),
        ({"project": "vision"}, "Give either access_role"),
        ({"role": "edit"}, "access_role: "),
        ({"expires": 30}, "not from 10 minutes"),
        ({"expires": "2020-01-01"}, "has passed"),
        ({"expires": "1.1.2020"}, "'2020-01-01' has passed"),
        ({"expires": "June"}, "and no date"),
        ({"ssh_key": "ssh-ed25519"}, "quote the whole key"),
        ({"ssh_key": KEY}, "not one public SSH key"),
        ({"ssh_key": "/no/such.pub"}, "neither a public key nor a file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_request_is_refused(changes, said):
    (finding,) = request.read(**USUAL | changes).findings
    assert said in str(finding)
    assert "PRIVATE" not in str(finding)


def test_a_key_file_reads_the_same_from_windows(tmp_path):
    (tmp_path / "a.pub").write_text(f"{HOST_KEY} alice@pc\r\n", "utf-16")
    asked = request.read(**USUAL | {"ssh_key": str(tmp_path / "a.pub")}).request
    assert (asked.name, asked.ssh_key) == ("alice", HOST_KEY)


def hops(tmp_path, server, **settings):
    hosts = hosts_of(tmp_path, [profile(), gateway(settings=settings), worker()])
    return ways.hops_to(server, API, lambda host, name: hosts[host].get(name))


def test_each_host_forwards_to_the_next_alone(tmp_path):
    way = hops(tmp_path, "w1", relay="relay.example.org", **{"relay-port": "2201"})
    assert [(hop.address, hop.port, hop.target) for hop in way] == [
        ("relay.example.org", 22, "127.0.0.1:2201"),
        ("127.0.0.1", 2201, "192.0.2.11:22"),
        ("192.0.2.11", 22, API),
    ]


def test_ssh_understands_the_tunnel_behind_a_bastion(tmp_path):
    way = tuple(replace(hop, host_keys=[HOST_KEY]) for hop in hops(tmp_path, "w1", relay="me@b.example.org:2222"))
    entries = {"mill": papers.Entry("https://127.0.0.1:16443", "ca", "token", None, way)}
    assert papers.entries_in(papers.kubeconfig("alice", entries), "alice", "") == entries
    (tmp_path / "config").write_text(papers.ssh_config(entries).replace("~", str(tmp_path)))

    def understood(host):
        said = subprocess.run(
            ["ssh", "-G", "-F", tmp_path / "config", host], capture_output=True, text=True, check=True
        )
        return dict(line.split(" ", 1) for line in said.stdout.splitlines())

    server = understood("mill")
    assert server["localforward"] == "[127.0.0.1]:16443 [127.0.0.1]:6443"
    assert (server["user"], server["knownhostscommand"].endswith(HOST_KEY)) == ("accelfleet-access", True)
    assert understood(server["proxyjump"])["proxyjump"] == "b.example.org:2222"


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("ab"), st.sampled_from([API, "[::1]:6443", "gw.example:22"]))))
def test_a_key_that_two_names_share_reaches_just_what_they_hold(steps):
    text, held = "", set()
    for grants, name, target in steps:
        if grants:
            text, held = forwards.with_forward(text, name, HOST_KEY, target, 2e9), held | {(name, target)}
        else:
            text, held = forwards.without_forward(text, name, target), held - {(name, target)}
    lines = authorized_keys.lines_of(text)
    assert len(lines) == len({name for name, _ in held})
    for line in lines:
        allowed = {option for option in line.options.split(",") if option.startswith("permitopen")}
        assert allowed == {f'permitopen="{target}"' for _, target in held}
