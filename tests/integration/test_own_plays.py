"""The roles in other plays than ours. No run here gets to a host."""

import json
import re

from tests.integration.test_without_devices import ansible

HOSTS = "[k3s_servers]\ngw\n[k3s_agents]\nbox\n"


def play(folder, *plays):
    (folder / "hosts.ini").write_text(HOSTS)
    (folder / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, **each} for each in plays]))
    return ansible(folder, "ansible-playbook", "play.yml", "-i", "hosts.ini", "-e", "ansible_ssh_retries=0")


def under(condition, role):
    return {"roles": [{"role": f"accelfleet.core.{role}", "when": condition}]}


def check_conditions(folder, role):
    result = play(folder, under("false", role), under("inventory_hostname != 'gw'", role))
    (failure,) = re.findall(r"(?m)^fatal: .*", result.stdout)
    assert "[box]" in failure and "skips the play's first host, gw" in failure


def test_a_role_can_be_skipped_for_all_hosts_and_says_that_it_cannot_for_the_first_alone(tmp_path):
    check_conditions(tmp_path, "verify")


def test_only_an_empty_answer_means_the_default(tmp_path):
    answers = {"repair_max_nodes": 0, "report_dest": " ", "bundle_dest": "{{ 'here' }}", "onboard_purposes": None}
    meant = [0, "~/accelfleet-report", "here", ["projects", "mig_read"]]
    that = f"query('accelfleet.core.internal.answer', *{[*answers]}) == {meant}"
    result = play(tmp_path, {"hosts": "gw", "vars": answers, "tasks": [{"ansible.builtin.assert": {"that": that}}]})
    assert result.returncode == 0, result.stdout


def test_an_agent_is_asked_before_its_reboot_only_if_it_must_return_fit(tmp_path):
    given = {
        "site_reboot_allowed": True,
        "site_reboot_reason": "why",
        "site_must_return_fit": "{{ group_names == ['k3s_agents'] }}",
    }
    given["_site_facts"] = {"k3s": {"datastore": None, "data_dir": "/nowhere"}}
    reboot = {"ansible.builtin.import_role": {"name": "accelfleet.core.site", "tasks_from": "reboot"}, "vars": given}
    asked = play(tmp_path, {"tasks": [reboot]}).stdout.partition("See that a reboot is safe")[2].partition("TASK")[0]
    assert "skipping: [gw]" in asked and "fatal: [box]: UNREACHABLE" in asked
