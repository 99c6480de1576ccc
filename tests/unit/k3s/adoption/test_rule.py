"""After adoption K3s runs with the settings, environment and unit that it had, or the run has refused and said why."""

import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from . import installs, judge
from .devices import SECRET, Device, network, planned, said

ASKED = [{}, {}, {"kubelet-arg": ["v=4"]}, {"pause-image": None}]


def running(device):
    found = judge.running(device.root, device.role, device.hostname)
    # The one line that adoption adds, which only writes a record.
    found.unit["Service", "ExecStartPre"] = [
        line for line in found.unit["Service", "ExecStartPre"] if "/run/accelfleet-k3s.sha256" not in line
    ]
    return found


def changed_keys(before, after):
    return {line.partition(":")[0] for line in {*before.splitlines()} ^ {*after.splitlines()} if line[:1] != "#"}


# Shrinking an installation takes minutes.
@settings(max_examples=60, phases=[Phase.generate])
@given(installs.clusters(), st.sampled_from(ASKED))
def test_adoption_changes_only_what_was_asked(cluster, asked):
    with tempfile.TemporaryDirectory() as top:
        devices, obstacles = {}, {}
        for install, tree in cluster:
            root, role = Path(top, install.role), install.role
            device = Device(root, role, install.network, f"Box-{role}", {"k3s_config": asked})
            devices[role] = device.write(tree).has_run(install.data, install.datastore)
            obstacles |= {role: install.obstacle} if install.obstacle else {}

        plan = planned(**devices)

        assert SECRET not in str(plan)
        if obstacles:
            assert obstacles.keys() <= plan.failures.keys()
            assert all(word in said(plan, name) for name, word in obstacles.items())
            return
        assert plan.failures == {}
        expected = {name: running(device) for name, device in devices.items()}
        for name, device in devices.items():
            before = expected[name].settings
            expected[name].settings = {key: value for key, value in (before | asked).items() if value is not None}
            foreseen = device.apply(plan, name, check_mode=True)
            assert running(device).settings == before

            assert device.apply(plan, name) == foreseen

            assert running(device) == expected[name]
            assert SECRET not in str(foreseen)
            shown = {key for key in changed_keys(*foreseen["config.yaml"]) if "token" not in key}
            assert shown == {key for key in asked if before.get(key) != asked[key]}
            assert {key for key in before if f"{key}: " not in foreseen["config.yaml"][0]} == set()
            assert changed_keys(*foreseen[f"{device.unit}.service"]) <= {
                line for text in foreseen[f"{device.unit}.service"] for line in text.split("\n") if "ExecStart" in line
            }
        _later_runs_and_nodes_change_nothing(Path(top), devices, expected)


def _later_runs_and_nodes_change_nothing(top, devices, expected):
    families = [any(mark in it["address"] for it in devices["server"].network["addresses"]) for mark in ".:"]
    new = Device(top / "new", "agent", network(3, *families), "new")

    plan = planned(**devices, new=new)

    assert plan.failures == {}
    assert [device.apply(plan, name) for name, device in devices.items()] == [{}, {}]
    assert [step for step in plan.steps if step.tasks == "k3s/backup"] == []
    new.apply(plan, "new")
    joined, server = running(new).settings, expected["server"].settings
    assert "enablelb" not in str([joined, plan.nodes["new"]])
    pods = server.get("cluster-cidr") or ["10.42.0.0/16" if families[0] else "fd00:42::/56"]
    assert [":" in address for address in joined["node-ip"]] == [":" in cidr for cidr in pods]
    assert joined["flannel-iface"] == ("eth1" if server.keys() & {"node-ip", "flannel-iface"} else "eth0")
