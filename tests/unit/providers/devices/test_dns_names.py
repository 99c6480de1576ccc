"""A gateway that has a DNS name and no fixed address."""

from ipaddress import ip_address

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import plan
from ansible_collections.accelfleet.core.plugins.module_utils._providers.ssh import routes, values
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.k3s.test_plan import request
from tests.unit.node.trees import facts_of

from .sites import gateway, hosts_of, only_fault, profile, secret, worker

NAME = "mill.dyn.example.org"


def test_it_is_dialled_and_jumped_through_by_name(tmp_path):
    hosts = hosts_of(tmp_path, [profile(), secret(), gateway(publicIp="Mill.Dyn.Example.org.", key="login"), worker()])
    assert (hosts["gw"]["ansible_host"], hosts["gw"]["k3s_node_ip"]) == (NAME, "192.0.2.1")
    assert hosts["w1"]["ansible_ssh_common_args"].endswith(f" {NAME}'")
    assert routes.route_from_data(hosts["w1"]["accelfleet_ssh"]).gateway.address == NAME
    assert "is not a device's IP address. Put" in only_fault(tmp_path, [profile(), gateway(ip=NAME)])


@pytest.mark.parametrize(
    "text",
    [
        *("x.y.z.w", "xxx.xxx.xxx.xxx", "203.0.113.300", "203.0.113.xx", "203.0.113.5O", "203.0.113", "tbd", "n.a."),
        *("-oProxyCommand.org", "a..org", "a.org:22", "https://a.org", "a b.org", "\N{KELVIN SIGN}.org", "a.org\n"),
        f"{'a' * 64}.org",
    ],
)
def test_a_slip_or_a_placeholder_is_no_name(text):
    with pytest.raises(InvalidInput, match="is not a device's IP address or DNS name"):
        values.host(text)


@given(st.text("ab1x.-:%$ ", max_size=12))
def test_what_is_taken_is_one_plain_word_for_ssh(text):
    try:
        taken = values.host(text)
    except InvalidInput:
        return
    assert not taken.startswith("-")
    assert set(taken) <= set("ab01x.-:")
    assert values.host(taken) == taken


def test_k3s_gets_the_name_in_its_certificate_and_addresses_elsewhere(tmp_path):
    asked = request(
        ssh_address=NAME,
        api_address=NAME,
        node_ip="192.168.7.1",
        device={"provider": "mill", "public_ip": NAME},
        api_allowed_cidrs=["198.51.100.0/24"],
        proxy="http://192.168.7.9:3128",
    )
    made = plan.plan_node(asked, facts_of(tmp_path), None)
    assert not any(finding.blocking for finding in made.findings)
    assert (made.config["tls-san"], made.api_url) == ([NAME], f"https://{NAME}:6443")
    assert ip_address(made.config["advertise-address"]).is_private
    rest = [{**made.config, "tls-san": None}, made.node, made.site_cidrs, plan.secret_texts(asked, made.site_cidrs)]
    assert NAME not in repr(rest)
