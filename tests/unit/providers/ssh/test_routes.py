"""The SSH arguments, as ssh itself understands them. `ssh -G` connects to nothing."""

import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.devices.model import SecretKey
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.routes import (
    Hop,
    Route,
    common_args,
    control_path,
    route_as_data,
    route_from_data,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.providers.devices.sites import HOST_KEY, gateway, hosts_of, only_fault, profile

GATEWAY = Hop("gw", "mill", "203.0.113.1", "ops", 2222)
WORKER = Hop("w1", "mill", "192.0.2.11", "nvidia")
needs_ssh = pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")


def understood(arguments):
    output = subprocess.run(f"ssh -G -F /dev/null {arguments}", shell=True, capture_output=True, text=True, check=True)
    return dict(line.split(" ", 1) for line in output.stdout.splitlines())


def both_logins(route):
    target = understood(f"{common_args(route)} {route.target.address}")
    # ssh fills in these tokens, and hands the line to a shell.
    jump = "%".join(
        part.replace("%h", route.target.address).replace("%p", "22") for part in target["proxycommand"].split("%%")
    )
    return target, understood(jump.removeprefix("ssh "))


@needs_ssh
def test_the_gateway_is_checked_like_the_worker():
    target, jump = both_logins(Route(WORKER, GATEWAY))
    assert (target["hostkeyalias"], jump["hostkeyalias"]) == ("w1.mill.accelfleet", "gw.mill.accelfleet")
    assert target["stricthostkeychecking"] == jump["stricthostkeychecking"] == "accept-new"
    assert [jump[name] for name in ("hostname", "user", "port", "batchmode")] == ["203.0.113.1", "ops", "2222", "yes"]


@needs_ssh
def test_a_pinned_key_is_the_only_one_known():
    route = Route(replace(WORKER, host_key=HOST_KEY), replace(GATEWAY, host_key=HOST_KEY), "/known")
    for login in both_logins(route):
        assert login["stricthostkeychecking"] == "true"
        assert login["userknownhostsfile"] == login["globalknownhostsfile"] == "/dev/null"
        assert login["knownhostscommand"] == f"/bin/echo {login['hostkeyalias']} {HOST_KEY}"


@needs_ssh
@settings(max_examples=30)
@given(st.text(" %h'$`;#&*(é", max_size=12))
def test_any_allowed_path_arrives_whole(name):
    path = f"/keys/{name}/file"
    target, jump = both_logins(Route(WORKER, replace(GATEWAY, key=path), path))
    assert target["userknownhostsfile"] == jump["userknownhostsfile"] == path
    # ssh expands this one only when it connects.
    assert jump["identityfile"] == path.replace("%", "%%")
    assert len(shlex.split(common_args(Route(WORKER, None, path)))) == 8


def test_no_two_routes_share_a_control_socket():
    changes = [{"site": "dock"}, {"device": "x"}, {"address": "192.0.2.9"}, {"port": 23}, {"host_key": HOST_KEY}]
    routes = [Route(WORKER), Route(WORKER, GATEWAY)]
    routes += [Route(replace(WORKER, **change), GATEWAY) for change in changes]
    routes += [Route(WORKER, replace(GATEWAY, **change)) for change in changes]
    paths = {control_path(route) % {"directory": "d"} for route in routes}
    assert len(paths) == len(routes)
    assert all(path.startswith("d/") and path.endswith("-%r") and len(path) < 25 for path in paths)


def test_a_route_survives_being_a_variable():
    route = Route(replace(WORKER, key="/id", host_key=HOST_KEY), replace(GATEWAY, key=SecretKey("a", "b", "/c")), "/k")
    assert route_from_data(route_as_data(route)) == route


@pytest.mark.parametrize("line", [f"{HOST_KEY} root@gw; reboot", f"[192.0.2.1]:22 {HOST_KEY}\n"])
def test_only_type_and_body_of_a_host_key_are_kept(tmp_path, line):
    hosts = hosts_of(tmp_path, [profile(), gateway(settings={"host-key": line})])
    arguments = shlex.split(hosts["gw"]["ansible_ssh_common_args"])
    assert f"KnownHostsCommand=/bin/echo gw.mill.accelfleet {HOST_KEY}" in arguments


@pytest.mark.parametrize(
    ("path", "expected"), [("gone/known", "does not exist"), (".", "is a folder"), ('a"b', "cannot be passed to ssh")]
)
def test_an_unusable_known_hosts_file_is_a_fault(tmp_path, path, expected):
    assert expected in only_fault(tmp_path, [profile(), gateway()], known_hosts_file=path)
