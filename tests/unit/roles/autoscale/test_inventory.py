"""What an inventory would give a machine that autoscale has yet to buy."""

import yaml
from ansible_collections.accelfleet.core.plugins.module_utils._input.locations import Place
from ansible_collections.accelfleet.core.plugins.module_utils._providers.profiles.model import Profile, Zone
from ansible_collections.accelfleet.core.plugins.module_utils._roles.autoscale.inventory import new_hosts

from tests.fleet import task

GROUP_VARS = {
    "all": {"k3s_node_taints": ["all=a:NoSchedule"], "k3s_config": {"node-label": ["a=b"], "token": "{{ unknown }}"}},
    "k3s_agents": {"k3s_node_labels": {"cluster": "{{ k3s_cluster }}", "at": "{{ accelfleet_device.zone }}"}},
    "zone_b": {"k3s_node_taints": "{{ team }}=b:noexecute", "team": "vision"},
    "gateways": {"k3s_node_taints": ["gateway=true:NoSchedule"]},
    "site_west": {"k3s_node_taints": ["{{ ansible_facts.architecture }}=true:NoSchedule"]},
}


def test_group_variables_count_also_of_groups_that_have_no_host_yet(fleet, tmp_path):
    (tmp_path / "site/group_vars").mkdir(parents=True)
    (tmp_path / "site/hosts.ini").write_text("[gateways]\ngw\n[k3s_agents]\nw1\n")
    for group, variables in GROUP_VARS.items():
        (tmp_path / f"site/group_vars/{group}.yml").write_text(yaml.safe_dump(variables))
    east, west = (Profile(Place(""), name, "aws", "r", (Zone("a"), Zone("b"))) for name in ("east", "west"))
    tasks = [
        task("new_host_info", "east", hosts=new_hosts(east, "prod")),
        task("new_host_info", "west", fails=True, hosts=new_hosts(west, "prod")),
        {"ansible.builtin.debug": {"var": "groups.all"}, "register": "after"},
    ]

    results, _ = fleet.play(tasks, "-i", tmp_path / "site/hosts.ini")

    assert results["east"]["hosts"] == {
        "a": {"labels": {"a": "b", "cluster": "prod", "at": "a"}, "taints": ["all=a:NoSchedule"]},
        "b": {"labels": {"a": "b", "cluster": "prod", "at": "b"}, "taints": ["vision=b:NoExecute"]},
    }
    assert "known only of a machine that exists" in results["west"]["msg"]
    assert sorted(results["after"]["groups.all"]) == ["gw", "w1"]
