"""awx_setup after the first day, and its refusals. It needs no lab, but each run takes a while."""

import base64
import shutil

from tests.fleet import REPOSITORY
from tests.unit.roles.awx.runs import GIT_URL, MASTER_KEY, kubeconfig, setup_fixture  # noqa: F401


def test_a_later_run_writes_only_what_differs_in_awx_or_in_its_variables(setup):
    awx = setup.awx
    setup.variables["lasting_paths"] = "/mnt/a"
    setup.run(autoscale_clusters=["prod", "edge"])
    awx.writes()
    assert (setup.run(autoscale_clusters=["prod", "edge"])[0], awx.writes()) == (0, [])

    steps, schedules = awx.named("workflow_job_template_nodes"), awx.named("schedules")
    steps["plan"]["links"]["always_nodes"] = [steps["apply"]["id"]]
    apply = awx.named("job_templates")["accelfleet repartition apply"]
    apply["ask_variables_on_launch"] = True
    schedules["accelfleet discover"]["enabled"] = False
    awx.add("schedules", name="nightly", unified_job_template=awx.named("job_templates")["accelfleet autoscale"]["id"])
    new_key = base64.b64encode(bytes(32)).decode()
    (setup.home / "master.key").write_text(new_key)
    setup.variables |= {"autoscale_clusters": "prod", "discovery_minutes": "10", "approval_hours": "2"}

    assert (setup.run("--check")[0], awx.writes()) == (6, [])
    assert setup.run()[0] == 6
    assert (steps["plan"]["links"]["always_nodes"], apply["ask_variables_on_launch"]) == ([], False)
    assert awx.named("credentials")["accelfleet store"]["inputs"]["master_key"] == new_key
    assert [each["timeout"] for each in awx.all("workflow_approval_templates")] == [7200]
    assert schedules.keys() ^ awx.named("schedules").keys() == {"accelfleet autoscale edge", "nightly"}
    discovery = schedules["accelfleet discover"]
    assert (discovery["rrule"].endswith("INTERVAL=10"), discovery["enabled"]) == (True, False)

    (setup.home / ".config/accelfleet/backup.key").unlink()
    assert setup.run()[0] == 0
    assert "No backup of the clusters or the hub is scheduled" in setup.run(lasting_paths=[])[1]
    assert "accelfleet backup" not in awx.named("schedules")


def test_a_credential_can_be_made_in_awx_and_is_then_left_alone(setup):
    awx = setup.awx
    setup.variables["store"] = ""
    assert "create it in AWX with the type of the same name" in setup.run(succeeds=False)[1]
    assert awx.all("job_templates") == []

    of_type = awx.named("credential_types")["accelfleet store"]["id"]
    inputs = {"store": "kubernetes://theirs", "master_key": MASTER_KEY}
    theirs = awx.add(
        "credentials", name="accelfleet store", organization=awx.organization, credential_type=of_type, inputs=inputs
    )
    setup.run()
    assert [write for write in awx.writes() if write.startswith("PATCH")] == []
    assert awx.linked(awx.named("job_templates")["accelfleet discover"], "credentials") == [theirs]


def test_a_project_that_cannot_be_used_is_explained_and_synced_again(setup, tmp_path):
    awx = setup.awx
    del awx.repositories[GIT_URL]
    assert "could not sync the project" in setup.run(succeeds=False)[1]

    older = awx.repositories[GIT_URL] = tmp_path / "older"
    shutil.copytree(REPOSITORY / "playbooks", older / "playbooks", ignore=shutil.ignore_patterns("upgrade.yml"))
    assert "has no playbooks/upgrade.yml." in setup.run(succeeds=False)[1]
    assert awx.all("job_templates") == []


def test_bad_input_is_refused_before_anything_is_written(setup):
    output = setup.refusal(image="", discovery_minutes=0)
    assert "awx_image is not set" in output and "awx_discovery_minutes is 0" in output

    output = setup.refusal(store="fleet.db", store_kubeconfig="nowhere", master_key_file="nowhere")
    assert all(words in output for words in ("is no hub", "cannot be read", "there is no master key"))

    setup.awx.add_credential("ssh 1", "ssh")
    setup.awx.add_credential("ssh 2", "ssh")
    output = setup.refusal(
        organization="Nobody", machine_credential="ssh 1", extra_credentials="ssh 2", project_credential="ssh 1"
    )
    assert all(words in output for words in ("names Nobody", "ssh 1, ssh 2 share theirs", "of another type"))

    setup.environment["CONTROLLER_OAUTH_TOKEN"] = "expired"
    assert "(HTTP 401). Check CONTROLLER_HOST" in setup.refusal()
