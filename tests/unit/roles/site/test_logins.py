"""What the real ssh makes of a command that was made fit for a job. `ssh -G` connects to nothing."""

import re
import shlex
import subprocess

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.awx_logins import checked, key_names
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.routes import Hop, Route, common_args
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.providers.devices.sites import HOST_KEY

FILE = "/tmp/a job/known_hosts"


def hops(words, known=(), file=FILE):
    """The settings of each hop, the destination first."""
    words = checked(words, key_names(words)[0], file, known)
    while True:
        lines = subprocess.run(["ssh", "-F", "none", "-G", *words], capture_output=True, text=True, check=True).stdout
        login = dict(line.split(" ", 1) for line in lines.splitlines())
        yield login
        if "proxycommand" not in login:
            return
        tokens = {"%": "%", "h": login["hostname"], "p": login["port"], "r": login["user"]}
        words = shlex.split(re.sub("%(.)", lambda found, tokens=tokens: tokens[found[1]], login["proxycommand"]))[1:]


def route(**gateway):
    way = Route(
        Hop("w1", "mill", "192.0.2.9", "u", key="/gone"), Hop("gw", "mill", "192.0.2.1", "g", **gateway), "/own"
    )
    return [*shlex.split(common_args(way)), "--", "192.0.2.9"]


def test_a_stored_key_is_the_only_one_and_an_unknown_host_is_learnt():
    worker, gateway = hops(["-o", "StrictHostKeyChecking=no", *route(key="/gone")], known={"gw.mill.accelfleet"})
    assert (worker["stricthostkeychecking"], gateway["stricthostkeychecking"]) == ("accept-new", "true")
    assert {(each["userknownhostsfile"], each["identitiesonly"]) for each in (worker, gateway)} == {
        (f"{FILE} /own", "no")
    }


def test_a_key_that_the_inventory_has_stays_in_force():
    assert key_names(route(host_key=HOST_KEY)) == ["w1.mill.accelfleet", None]
    _, gateway = hops(route(host_key=HOST_KEY))
    assert (gateway["userknownhostsfile"], gateway["stricthostkeychecking"]) == ("/dev/null", "true")


@pytest.mark.parametrize(
    "jump",
    [
        ["-J", "a@One,[2001:db8::1]:2222"],
        ["-oProxyJump a@one,ssh://[2001:db8::1]:2222"],
        ["-o", "ProxyCommand=ssh -q -l me -p2222 -o ProxyJump=a@one -W %h:%p 2001:db8::1"],
    ],
)
def test_each_hop_of_a_hand_written_jump_is_checked(jump):
    words = [*jump, "-l", "me", "--", "192.0.2.9"]
    found = list(hops(words))
    assert [each["hostkeyalias"] for each in found] == key_names(words) == ["192.0.2.9", "[2001:db8::1]:2222", "one"]
    assert [each["user"] for each in found] == ["me", "me", "a"]
    assert all(each["userknownhostsfile"].startswith(FILE) for each in found)


@settings(max_examples=15)
@given(st.text("ab %'$;*é", min_size=1, max_size=8))
def test_any_folder_reaches_every_hop_unchanged(name):
    file = f"/tmp/{name}/known"
    assert {each["userknownhostsfile"] for each in hops(route(), file=file)} == {f"{file} /own"}


@pytest.mark.parametrize("words", [["-Z"], ["-J", "a:b", "c"], ["-o", "ProxyCommand=ssh 'a", "c"], ["a b"]])
def test_arguments_that_ssh_would_refuse_are_explained(words):
    with pytest.raises(InvalidInput):
        key_names(words)
