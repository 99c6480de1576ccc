"""What a run says when a host key has changed, or a gateway's own login is not the one that its workers jump by."""

import shlex
import subprocess

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh.routes import Hop, Route, common_args
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site import failures, logins

from tests.unit.providers.devices.sites import HOST_KEY

from .test_failures import JUMP_FAILED

GATE = Hop("gate", "harbour", "203.0.113.10", "ubuntu")
WORKER = Hop("w1", "harbour", "192.0.2.9", "ubuntu")
OWN = {"ansible_host": "203.0.113.10", "ansible_user": "ubuntu", "ansible_ssh_common_args": common_args(Route(GATE))}


def remedy(said, route):
    (finding,) = failures.unreachable(said, ssh_arguments=common_args(route))
    return finding.remedy


def test_the_remedy_for_a_changed_host_key_can_be_pasted(tmp_path):
    known = tmp_path / "100% known hosts"
    known.write_text(f"gate.harbour.accelfleet {HOST_KEY}\nw1.harbour.accelfleet {HOST_KEY}\n")
    command = remedy("Host key verification failed.", Route(GATE, None, str(known))).split("`")[1]
    subprocess.run(shlex.split(command), check=True, capture_output=True)
    assert known.read_text() == f"w1.harbour.accelfleet {HOST_KEY}\n"
    assert "`ssh-keygen -R gate.harbour.accelfleet`" in remedy("Host key verification failed.", Route(GATE))


def test_the_key_that_ssh_names_counts_and_one_from_the_inventory_is_mended_there():
    said = "Offending ED25519 key in /srv/known:3\r\nHost key for gate.harbour.accelfleet has changed and you have"
    assert "`ssh-keygen -R gate.harbour.accelfleet -f /srv/known`" in remedy(said, Route(WORKER, GATE))
    pinned = Hop("gate", "harbour", "203.0.113.10", "ubuntu", host_key=HOST_KEY)
    assert "the inventory has for gate.harbour.accelfleet" in remedy("Host key verification failed.", Route(pinned))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, None),
        ({"ansible_port": 22}, None),
        ({"ansible_host": "203.0.113.99"}, "203.0.113.10 where ansible_host is 203.0.113.99"),
        ({"ansible_ssh_port": 2222}, "22 where ansible_port is 2222"),
        ({"ansible_user": "ops"}, "ubuntu where ansible_user is ops"),
        ({"ansible_ssh_extra_args": "-J bastion.example"}, "no bastion where the gateway has one"),
    ],
)
def test_a_jump_that_is_not_the_gateways_own_login_is_noticed(changes, expected):
    assert logins.jump_difference(common_args(Route(WORKER, GATE)), (OWN | changes).get) == expected
    assert logins.jump_difference("-o ProxyCommand='ssh -W %h:%p mine'", (OWN | changes).get) is None


def test_such_a_jump_is_not_blamed_on_the_worker():
    (finding,) = failures.unreachable(JUMP_FAILED, "gate", True, "", "22 where ansible_port is 2222")
    assert finding.problem == "the jump through gate failed, which uses 22 where ansible_port is 2222"
