"""A cluster's GPU hosts are planned together, from what the cluster runs."""

import pytest

from .clusters import Site

SURVEY = "nvidia_toolkit/survey"
PLUGIN = {
    **{"title": "the device plugin kube-system/theirs", "namespace": "kube-system", "kinds": ["discrete"]},
    **dict.fromkeys(("is_operator", "has_our_name", "runs_driver", "runs_toolkit", "uses_dra"), False),
    "nodes": ["gpu-1"],
}


@pytest.fixture
def site(tmp_path):
    """Its two workers have a driver and a runtime of their owner's."""
    site = Site(tmp_path)
    site.add("gw", "eth0 192.0.2.1/24")
    for number in (1, 2):
        facts = site.add(f"gpu-{number}", f"eth0 192.0.2.1{number}/24")
        facts["gpus"] = [{"address": "0000:17:00.0", "device_id": "20b2", "driver": "nvidia", "vgpu": False}]
        facts["nvidia"] |= {"driver_loaded": "580.1", "driver_installed": "580.1", "runtime": True}
    site.onboard()
    return site


def answer(site, *foreign):
    site.notes["gpu-1"] = {"nvidia": {"software": {"ours": [], "foreign": [*foreign], "nfd": None, "sharers": []}}}


def test_one_host_asks_for_all_and_only_where_something_would_change(site):
    assert site.questions()[SURVEY].steps[0].details["of"] == {"gpu-1": {"cluster": True, "repositories": {}}}
    for name in ("gpu-1", "gpu-2"):
        site.variables[name]["nvidia_toolkit_isolation"] = False
        site.facts[name]["nvidia"]["runtime_switches"] = {"accept-nvidia-visible-devices-as-volume-mounts": "true"}
        site.facts[name]["k3s"] |= {"nvidia_config": True, "default_runtime": "nvidia"}
    assert SURVEY not in site.questions()


@pytest.mark.parametrize(("foreign", "due"), [([], True), ([PLUGIN], False)], ids=["ours", "theirs"])
def test_the_answer_counts_for_every_host(site, foreign, due):
    answer(site, *foreign)
    plan = site.plan()
    assert (plan.hosts["gpu-2"].toolkit.due, plan.nodes["gpu-2"]["gpu_cards"]) == (due, 1)


def test_a_take_over_that_cannot_work_is_refused_before_any_host_changes(site):
    answer(site, PLUGIN)
    site.variables["gw"]["gpu_operator_take_over"] = True
    assert site.plan().failures.keys() == {"gpu-1", "gpu-2"}
    assert "It runs on gpu-1" in str(*site.findings("gpu-2", "gpus"))


def test_hosts_are_left_alone_while_the_cluster_cannot_be_asked(site):
    site.notes["gpu-1"] = {"nvidia": {"software": None, "failure": "timed out"}}
    plan = site.plan()
    assert (plan.failures, plan.hosts["gpu-2"].toolkit.due, plan.nodes["gpu-2"]["gpu_kind"]) == ({}, False, None)
    assert "timed out" in str(*site.findings("gpu-2", "gpus"))


def test_no_host_is_isolated_from_a_plugin_that_names_cards_by_the_variable(site):
    answer(site)
    for name in ("gw", "gpu-1"):
        site.variables[name]["nvidia_toolkit_isolation"] = False
    plan = site.plan()
    assert (plan.failures.keys(), plan.notes["gpu_settings"]["isolates"]) == ({"gpu-2"}, False)
