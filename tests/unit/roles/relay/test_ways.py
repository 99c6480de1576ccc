"""The ways to a site through a relay, with real sshds on loopback as the relay, the gateway and a worker."""

import os
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import Conflict, InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._node.relay import admissions
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh import awx_logins
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.routes import Hop, Route, common_args
from ansible_collections.accelfleet.core.plugins.module_utils._roles.relay import detours, silence
from ansible_collections.accelfleet.core.plugins.module_utils._roles.removal.links import unlinking

from tests.lab.control_plane import free_ports
from tests.lab.sshd import Sshd, new_key
from tests.unit.providers.devices.sites import HOST_KEY

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="sshd needs root")
SWALLOWED = "Connection closed by UNKNOWN port 65535"
RELAY, GATEWAY = Hop("relay", "", "relay.example.org", "ops"), Hop("gw", "van", "192.0.2.1", "ops")
VAN = detours.Gateway("gw", "192.0.2.1:22", "relay", 2201, common_args(Route(GATEWAY, None, None, RELAY, 2201)), "ops")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("50% off")
    key = new_key(folder / "key")
    with ExitStack() as stack:
        names = ("relay", "gw", "w1")
        servers = {name: stack.enter_context(Sshd(tmp_path_factory.mktemp(name), key)) for name in names}
        relay, gateway, worker = (
            Hop(name, "" if name == "relay" else "van", it.address, "root", it.port, key=str(folder / "key"))
            for name, it in servers.items()
        )
        yield SimpleNamespace(servers=servers.values(), route=Route(worker, gateway, str(folder / "known"), relay))


def logins(site, arguments):
    """How many each of the relay, the gateway and the worker has seen."""
    before, target = [each.logins for each in site.servers], site.route.target
    key = f'IdentityFile="{target.key.replace("%", "%%")}"'
    login = ["-o", key, "-p", str(target.port), f"root@{target.address}", "true"]
    subprocess.run(["ssh", "-F", "/dev/null", *shlex.split(arguments), *login], check=True)
    return [each.logins - count for each, count in zip(site.servers, before, strict=True)]


@needs_root
def test_a_worker_is_reached_through_the_relay_and_the_gateway(site):
    dialled_in = replace(site.route, gateway=replace(site.route.gateway, port=1), relay_port=site.route.gateway.port)
    assert logins(site, common_args(site.route)) == logins(site, common_args(dialled_in)) == [1, 1, 1]
    assert logins(site, detours.rerouted(common_args(site.route), detours.DIRECT, True)) == [0, 1, 1]
    names = awx_logins.key_names(shlex.split(common_args(site.route)))
    assert names == ["w1.van.accelfleet", "gw.van.accelfleet", site.route.relay.alias]
    checked = awx_logins.checked(shlex.split(common_args(site.route)), names[0], site.route.known_hosts_file, names)
    assert logins(site, shlex.join(checked)) == [1, 1, 1]


@needs_root
def test_a_move_goes_through_the_earlier_relay(site):
    old, gateway = site.route.relay, site.route.gateway
    moved = replace(site.route, relay=replace(old, port=1), relay_port=2201)
    own = common_args(replace(moved, target=gateway, gateway=None))
    asked = replace(VAN, ssh_arguments=own, via=f"root@{old.address}:{old.port}", via_port=str(gateway.port))
    assert logins(site, detours.rerouted(common_args(moved), detours.choose([asked], {})["gw"].proxy, True)) == [
        1,
        1,
        1,
    ]


@needs_root
@pytest.mark.parametrize(
    ("of_relay", "dials", "said"),
    [
        ({}, True, "it has not dialled in"),
        ({}, False, "its relay 127.0.0.1 gets no answer from it"),
        ({"user": "nobody"}, True, "the login was refused"),
        ({"host_key": HOST_KEY}, True, "a host key is not the known one"),
        ({"port": 1}, True, "its relay 127.0.0.1 cannot be reached: ssh: connect to host"),
    ],
)
def test_the_cause_of_a_silence_is_named(site, of_relay, dials, said):
    (closed,) = free_ports(1)
    relay = replace(site.route.relay, **of_relay)
    route = Route(site.route.gateway, None, site.route.known_hosts_file, relay, closed if dials else None)
    assert said in silence.explain(SWALLOWED, common_args(route), "127.0.0.1", closed).problem


def answer(*listening, settled=True, port=2201):
    keys = admissions.with_gateway("", "gw", HOST_KEY, port, settled)
    return {"relay": keys + "".join(f"0: 0100007F:{each:04X} 00000000:0000 0A\n" for each in listening)}


@pytest.mark.parametrize(
    ("answers", "way"),
    [
        ({}, None),
        (answer(2201), None),
        (answer(), None),
        (answer(settled=False), "directly"),
        ({"relay": "0: 0100007F:0899 00000000:0000 0A"}, "directly"),
        (answer(2200, port=2200), "at its earlier port 2200"),
        ({"relay": admissions.with_gateway(answer()["relay"], "gw", HOST_KEY, 2202, False)}, None),
    ],
    ids=["not asked", "linked", "down", "half set up", "another's port", "another port", "down after a failed move"],
)
def test_only_a_gateway_that_has_never_dialled_in_is_dialled(answers, way):
    chosen = detours.choose([VAN], answers)
    assert chosen["gw"].words.startswith(way) if way else chosen == {}


def test_identical_sites_are_never_dialled_together():
    twins = [VAN, replace(VAN, name="twin", port=2202)]
    assert detours.choose(twins, {"relay": ""}) == {}
    with pytest.raises(InvalidInput, match="Use --limit"):
        detours.choose([replace(each, via="direct") for each in twins], {})


def test_the_earlier_port_stays_until_the_new_one_has_worked():
    moving = admissions.with_gateway(answer()["relay"], "gw", HOST_KEY, 2202, settle=False)
    assert admissions.admitted(moving) == {"gw": admissions.Admission(HOST_KEY, [2201, 2202], "moving")}
    with pytest.raises(Conflict, match="the port 2201 for gw"):
        admissions.with_gateway(moving, "twin", HOST_KEY, 2201, settle=False)
    assert admissions.with_gateway(moving, "gw", HOST_KEY, 2202, settle=True) == answer(port=2202)["relay"]
    assert admissions.without_gateway(moving, "gw") == ""


def test_a_reset_keeps_the_link_while_a_device_behind_it_is_left():
    def notes(*reset, keep=False):
        cluster = {"hosts": [{"name": name, "notes": {}, "failure": None} for name in reset]}
        return unlinking([cluster], [{"host": "w1", "gateway": "gw"}], {"relay": ["gw"]}, keep)["gw"]

    assert notes("gw", "w1") == {"unlink": True}
    assert "the way to w1" in notes("gw")["link"]
    assert "unlink" not in notes("gw", "w1", keep=True)
