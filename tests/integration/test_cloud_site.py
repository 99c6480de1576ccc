"""Cloud nodes whose addresses are lab hosts: from requirements to Ready, with the key in the store."""

import json
import subprocess
import sys
import threading
import time

import pytest
import yaml

from tests.clouds import aws_data
from tests.fleet import REPOSITORY, task
from tests.integration.runs import DEADLINES, ENVIRONMENT, Run, get, ready_nodes
from tests.lab.by_hand import eventually
from tests.lab.lab import Host, Lab, Site

pytestmark = pytest.mark.lab

VPC = Site("vpc", "203.0.113.10", (Host("vm-a", "plain", "192.0.2.1"), Host("vm-b", "plain", "192.0.2.12")))
# The controller has a loopback of its own, so the fake runs there.
SERVE = """
import json, sys
from tests.clouds.aws import FakeAws
with FakeAws() as aws:
    aws.next_addresses("192.0.2.1", "203.0.113.10")
    aws.next_addresses("192.0.2.12")
    print(json.dumps(aws.environment()), flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def lab():
    with Lab([VPC]) as lab:
        yield lab


@pytest.fixture(scope="module")
def play(lab):
    """Runs tasks and then onboard in one playbook, as the docs show it."""
    source = lab.directory / "inventory/stored.devices.yml"
    source.write_text("plugin: accelfleet.core.devices\n")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with lab.controller_popen([sys.executable, "-c", SERVE], cwd=REPOSITORY, **pipes) as server:
        environment = json.loads(server.stdout.readline()) | ENVIRONMENT | {"AWS_EC2_METADATA_DISABLED": "true"}

        def play(*tasks):
            first = {"hosts": "localhost", "gather_facts": False, "tasks": [*tasks, {"meta": "refresh_inventory"}]}
            playbook = lab.directory / "cloud.yml"
            playbook.write_text(yaml.safe_dump([first, {"import_playbook": "accelfleet.core.onboard"}]))
            variables = DEADLINES | {"onboard_verify": False}
            command = ["ansible-playbook", playbook, "-i", source, "-e", json.dumps(variables), "-v"]
            result = lab.controller(command, env=environment, cwd=lab.directory, timeout=900)
            run = Run(result.returncode, result.stdout + result.stderr)
            print(run.output[-30_000:])
            assert run.status == 0
            assert lab.key_file(VPC).read_text().splitlines()[1] not in run.output
            return run

        yield play


def boot_late(lab):
    """The run's first login to the gateway is also its first try at vm-b, which takes 3 s to fail."""
    eventually(lambda: "Accepted" in lab.on("vm-a", "journalctl -u ssh -o cat").stdout, timeout=180)
    time.sleep(5)
    lab.power_on("vm-b")


def test_the_first_node_founds_a_cluster_and_the_cheapest_l4_joins_it_once_it_has_booted(lab, play):
    place = {"region": aws_data.REGION, "zones": list(aws_data.ZONES)}
    node = {"provider": "east", "cluster": "inference"}
    lab.power_off("vm-b")
    boot = threading.Thread(target=boot_late, args=[lab])
    boot.start()
    try:
        run = play(
            task("fleet_store"),
            task("fleet_secret", name="login", data={"privateKey": f"{{{{ lookup('file', '{lab.key_file(VPC)}') }}}}"}),
            task("provider_profile", name="east", platform="aws", **place, private_key_secret="login", discover=True),
            task("cloud_node", name="first", **node, min_vcpus=2, architecture="amd64", type="gateway"),
            task("cloud_node", name="l4", **node, gpu_model="L4", labels={"duty": "serve"}),
        )
    finally:
        boot.join()

    assert ready_nodes(lab, "vm-a") == {"first", "l4"}
    assert get(lab, "vm-a", "node", "l4")["metadata"]["labels"]["duty"] == "serve"
    assert "registered as inference" in run.summary and "status Connected" in run.summary
