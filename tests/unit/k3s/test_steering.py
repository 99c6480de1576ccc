"""Which servers get the arguments that let pods be steered, and how those follow the release."""

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._k3s import config, steering
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import layout

from tests.unit.roles.onboard.clusters import Site

KEY, GATE = "kube-apiserver-arg", "feature-gates=MutatingAdmissionPolicy=true"


def on(minor, settings):
    return config.for_version(settings, f"v1.{minor}.1+k3s1", 2)


def test_each_upgrade_leaves_what_a_new_cluster_of_that_release_gets():
    running = new = steering.switched_on({KEY: ["v=2"]})
    for minor, api in {31: None, 32: "v1alpha1", 33: "v1alpha1", 34: "v1beta1", 35: "v1beta1", 36: None}.items():
        running = on(minor, running)
        assert running == on(minor, new) == on(minor, running) and running[KEY][0] == "v=2"
        assert [each for each in ("v1alpha1", "v1beta1") if each in str(running)] == [api] * bool(api)
        assert (GATE in running[KEY]) == bool(api)
    assert running == {KEY: ["v=2"]} and on(36, steering.switched_on({})) == {}


def test_a_users_own_arguments_are_left_as_they_are():
    theirs = {KEY: [GATE, "runtime-config=admissionregistration.k8s.io/v1alpha1=true"]}
    assert on(34, steering.switched_on(theirs)) == on(36, theirs) == theirs


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.add("gw", "eth0 8.8.4.10/20", "eth1 192.168.7.1/24")
    site.add("w1", "eth0 192.168.7.11/24")
    return site


def steers(site):
    return [name for name, host in site.plan().hosts.items() if steering.is_on(host.k3s.config)]


def test_a_new_clusters_server_steers_until_it_is_told_not_to(site):
    assert steers(site) == ["gw"]
    site.onboard()
    assert steers(site) == ["gw"]
    site.variables["gw"]["k3s_steer_pods"] = False
    assert steers(site) == []


@pytest.mark.parametrize("is_adopted", [False, True])
def test_a_running_cluster_is_changed_only_when_asked(site, is_adopted):
    site.onboard()
    state = site.facts["gw"]["k3s"]
    del state["config"][KEY]
    if is_adopted:
        state["adopted"], state["config"][layout.ADOPTED] = True, {}
    assert steers(site) == []
    site.variables["gw"]["k3s_steer_pods"] = True
    assert steers(site) == ["gw"]
