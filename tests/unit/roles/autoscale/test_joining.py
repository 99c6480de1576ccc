"""The playbook's last two plays, for machines that cannot join. tests/soak has one that does."""

import json

import yaml

from tests.fleet import REPOSITORY, task
from tests.lab.control_plane import free_ports
from tests.unit.providers.devices.sites import ansible


def test_each_machine_that_did_not_join_is_named_with_its_reason(tmp_path):
    plan = {key: [] for key in ("scale_up", "scale_down", "unschedulable", "overdue", "lost")}
    begun = {key: [] for key in ("bought", "quotas", "unclaimed", "machines", "errors", "node_taints")}
    begun |= {"cluster": "k3s", "busy": False, "plan": plan, "removed": {}, "paused_seconds": 0}
    bought = {"autoscale_begun": {"outcome": begun | {"to_onboard": ["silent", "unlisted"]}}}
    before = [task("run_directory", "autoscale_run"), {"ansible.builtin.set_fact": bought}]
    *_, onboard, finish = yaml.safe_load((REPOSITORY / "playbooks/autoscale.yml").read_text())
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": before}, onboard, finish]
    (tmp_path / "play.yml").write_text(json.dumps(plays))
    closed = {"ansible_host": "127.0.0.1", "ansible_port": free_ports(1)[0]}
    groups = {"k3s_servers": {"hosts": {"gw": closed}}, "k3s_agents": {"hosts": {"silent": closed}}}
    (tmp_path / "hosts.json").write_text(json.dumps(groups))

    run = ansible("ansible-playbook", "--check", "-i", tmp_path / "hosts.json", tmp_path / "play.yml")

    assert run.returncode == 2, run.stdout + run.stderr
    assert "silent did not join: unreachable" in run.stdout, run.stdout + run.stderr
    assert "unlisted did not join: the inventory does not list it" in run.stdout
