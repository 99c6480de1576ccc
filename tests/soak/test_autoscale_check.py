"""The whole playbook in check mode, on the real API server and the fake AWS. It needs no lab."""

import subprocess
import sys
from pathlib import Path

from tests.api.logins import login
from tests.api.scheduler_judge import PODS
from tests.clouds.aws_fixtures import aws_fixture  # noqa: F401
from tests.clouds.isolation import isolated
from tests.lab.control_plane import ControlPlane
from tests.unit.fleet.test_cloud_nodes import east  # noqa: F401
from tests.unit.scaling.pods import pod


def test_the_playbook_plans_with_its_inventorys_taints_and_lists_the_machines(fleet, east, tmp_path):  # noqa: F811
    (tmp_path / "site/group_vars").mkdir(parents=True)
    (source := tmp_path / "site/stored.devices.yml").write_text("plugin: accelfleet.core.devices\n")
    (tmp_path / "site/group_vars/k3s_agents.yml").write_text("k3s_node_taints: [team=a:NoSchedule]\n")
    fleet.cloud_node(name="first", provider="east", cluster="prod", instance_type="m5.large", type="gateway")
    with ControlPlane() as plane:
        fleet.cluster(name="prod", **login(plane, "discovery", "autoscale", "drain"))
        plane.admin.create(PODS, pod("stranger", "1", owner=None))
        plane.admin.create(PODS, pod("member", "2", owner=None, tolerations=[{"key": "team", "operator": "Exists"}]))
        plane.admin.create(PODS, pod("other", "2", owner=None, tolerations=[{"key": "team", "operator": "Exists"}]))
        command = [Path(sys.executable).with_name("ansible-playbook"), "accelfleet.core.autoscale", "-i", source]
        options = ["--check", "-e", "autoscale_max_hourly_cost=1"]
        run = subprocess.run(
            [*command, *options], env=isolated(fleet.folder), stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    assert run.returncode == 0, run.stdout + run.stderr
    assert "would buy 1 x m5.large" in run.stdout and len(east.instances()) == 1
    assert "nothing for default/stranger: It does not tolerate team=a:NoSchedule" in run.stdout
    assert "first stays: It has no Node yet. (m5.large, at 0.096 USD an hour)" in run.stdout
