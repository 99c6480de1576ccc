"""What waits for a running cluster's wave and window, and what its new nodes get meanwhile."""

from dataclasses import replace

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._roles.k3s import files
from ansible_collections.accelfleet.core.plugins.module_utils._roles.onboard.keeping import keep
from ansible_collections.accelfleet.core.plugins.module_utils._roles.site.state import RunState

from .clusters import ROLES, Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    site.add("gw", "eth0 8.8.4.10/20", "eth1 192.168.7.1/24", k3s_close_ports=False)
    site.add("w1", "eth0 192.168.7.11/24", k3s_close_ports=False)
    site.onboard()
    monkeypatch.setattr(files, "are_current", lambda _, __, own, *rest: own.facts["k3s"]["joined"])
    return site


def planner(site):
    return replace(site.planner(), roles=(*ROLES, "onboard"))


def waits(site):
    plan = planner(site).plan()
    assert not plan.failures
    return any(step.changes for step in plan.steps)


def route_workers(site):
    site.variables["gw"]["network_route_workers"] = True
    settings = site.plan().notes["network"]["gateway_settings"]
    applied = {"settings": settings, "peers": {}, "public_key": None, "heard": {}, "running": []}
    site.facts["gw"]["network"]["managed"] = applied


def test_a_first_tunnel_is_a_new_nodes_and_does_not_wait(site):
    site.add("cloud", "eth0 172.31.0.5/20", network_tunnel=True, network_tunnel_mtu=1300)
    assert not waits(site)


def test_a_new_way_out_waits_until_the_gateway_has_it(site):
    site.variables["gw"]["network_route_workers"] = True
    assert waits(site)
    route_workers(site)
    assert not waits(site)


@pytest.mark.parametrize("change", [{"network_route_workers": False}, {"network_tunnel_mtu": 1300}], ids=str)
def test_a_changed_option_waits(site, change):
    route_workers(site)
    site.variables["gw"] |= change
    assert waits(site)


def test_the_new_worker_of_a_site_that_is_left_joins_without_the_change(site, tmp_path):
    route_workers(site)
    site.add("cloud", "eth0 172.31.0.5/20", network_tunnel=True, network_tunnel_mtu=1300)
    state, planning = RunState(str(tmp_path / "run")), planner(site)
    state.clusters["site"] = planning.cluster
    for name, host in planning.hosts.items():
        state.places[name] = host.place
    keep(state, planning, planning.plan())

    state.fallbacks["site"](state)

    assert ["cloud"] in [step.hosts for step in state.steps["site"] if step.tasks == "k3s/agent"]
    assert not any(step.changes for step in state.steps["site"])
    assert state.notes("site")["network"]["gateway_settings"]["tunnel"]["mtu"] == 1380
    assert state.table("plans")["cloud"].network.settings["tunnel"]["mtu"] == 1380
