"""`make demo-fleet`: run a cluster of simulated GPU nodes with the real playbooks, and write its report. No root."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.clouds.isolation import isolated
from tests.lab.browser import Browser, chromium
from tests.lab.control_plane import ControlPlane
from tests.lab.machine import LabError
from tests.lab.narration import ANSIBLE_OUTPUT, announce, ansible_talks, signs_of_life
from tests.lab.simulated_fleet import A30, A100, H100, L4, NOT_READY, SimulatedFleet

CLUSTER = "research"
PURPOSES = ("discovery", "projects", "secrets", "telemetry", "mig_read", "mig_write")
_SMALL, _MEDIUM, _LARGE = "1g.10gb", "2g.20gb", "3g.40gb"
# By tenant and project: cores, GiB of memory, and GPUs. An envelope has some cores and memory to spare.
GRANTS = {
    "language": {"llm-training": (48, 384, {H100: 8}), "llm-serving": (24, 192, {f"{A100}/{_LARGE}": 3, A100: 2})},
    "vision": {"detection": (32, 256, {f"{A100}/{_SMALL}": 8, f"{A100}/{_MEDIUM}": 2, L4: 2})},
    "teaching": {"notebooks": (24, 192, {f"{A100}/{_SMALL}": 6, f"{A30}/1g.6gb": 4})},
}
# Pods start in waves, with samples between. Each has a namespace, name, node, profile, count and load.
WAVES = (
    [
        ("llm-serving", "chat-0", "a100-2", _LARGE, 1, 62),
        ("llm-serving", "chat-1", "a100-2", _LARGE, 1, 48),
        ("detection", "camera-feeds", "a100-1", _SMALL, 5, 71),
        ("notebooks", "notebook-7", "a100-2", _SMALL, 1, 0),
    ],
    [
        ("llm-training", "pretrain-0", "h100-1", None, 3, 86),
        ("llm-serving", "embeddings", "a100-1", None, 2, 57),
        ("detection", "segmenter", "a100-2", _MEDIUM, 2, 80),
        ("notebooks", "course-lab", "a30-1", "1g.6gb", 3, 35),
    ],
    [
        ("llm-training", "finetune-0", "h100-2", None, 2, 79),
        ("detection", "transcode", "l4-1", None, 2, 66),
        ("notebooks", "notebook-alan", "a100-1", _SMALL, 3, 41),
        # Three H100 are free, but no node has three free cards.
        ("llm-training", "pretrain-1", None, None, 3, 0),
    ],
)
_SAMPLES = 3


class Ansible:
    """Runs with a home of its own, and so with a store and a master key of its own."""

    def __init__(self, home, output=None):
        self._home, self._output = home, output

    def playbook(self, name, **variables):
        command = [Path(sys.executable).with_name("ansible-playbook"), name, "-e", json.dumps(variables)]
        environment = isolated(self._home) | ANSIBLE_OUTPUT | {"ACCELFLEET_DISPLAY_RECAP": "false"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": subprocess.STDOUT}
        with ansible_talks():
            result = subprocess.run(command, env=environment, cwd=self._home, text=True, **streams)
        if result.returncode:
            raise LabError(f"The playbook {name} failed.\n{result.stdout or ''}")
        return result.stdout

    def modules(self, *calls):
        """Each call is a module's name and its options. Its result is registered under that name."""
        tasks = [{"name": _title(name, it), f"accelfleet.core.{name}": it, "register": name} for name, it in calls]
        play = {"name": "Demo", "hosts": "localhost", "gather_facts": False, "tasks": tasks}
        (self._home / "play.yml").write_text(json.dumps([play]))
        self.playbook("play.yml")


def _title(module, options):
    subjects = [options[key] for key in ("project", "tenant", "node", "name") if key in options]
    return " ".join([module, *subjects[:1]])


def register(ansible, plane):
    login = {name: f"{{{{ cluster_access.{name} }}}}" for name in ("api_url", "token", "ca_cert")}
    ansible.modules(
        ("fleet_store", {}),
        ("cluster_access", {"kubeconfig": str(plane.kubeconfig), "purposes": PURPOSES}),
        ("cluster", {"name": CLUSTER, **login, "allow_repartitioning": True}),
    )


def run_fleet(ansible, fleet):
    """From a registered cluster to one that has tenants, workloads, a saved plan and a few samples."""
    here = {"cluster": CLUSTER}
    announce("Filling the pool, and carving two cards of a100-1")
    ansible.modules(("serving_pool", {**here, "selector": "!node-role.kubernetes.io/control-plane", "storage": "20Ti"}))
    cards = [{"index": 0, "slices": {_SMALL: 7}}, {"index": 1, "slices": {_LARGE: 1, _SMALL: 4}}]
    variables = {"cluster": CLUSTER, "node": "a100-1", "cards": cards}
    ansible.playbook("accelfleet.core.repartition", **{f"repartition_{key}": it for key, it in variables.items()})

    announce("Granting capacity to three tenants, and saving a plan for a100-3")
    planned = [{"index": 0, "slices": {_LARGE: 2}}, {"index": 1, "slices": {_MEDIUM: 3, _SMALL: 1}}]
    registry = {"address": "registry.example.com/research", "username": "puller", "password": "only-for-the-demo"}
    ansible.modules(
        *((name, here | options) for name, options in _grants()),
        ("image_registry", {**here, **registry, "test_connection": False}),
        ("mig_plan", {**here, "node": "a100-3", "cards": planned}),
        # As after any repartitioning. The saved plan waits for the next time.
        ("cluster", {"name": CLUSTER, "allow_repartitioning": False}),
    )

    fleet.start_measuring()
    for number, wave in enumerate(WAVES, 1):
        announce(f"Starting workloads, and recording what the exporters measure ({number} of {len(WAVES)})")
        if number == len(WAVES):
            announce(f"Silencing the exporter of {NOT_READY}, so that the report has a fault to find")
            fleet.exporters[NOT_READY].stop_answering()
        for pod in wave:
            fleet.start_pod(*pod)
        ansible.modules(*[("gpu_telemetry_record", {})] * _SAMPLES)


def _grants():
    def amounts(cores, memory, gpus, storage):
        return {"cpu": cores, "memory": f"{memory}Gi", "gpus": gpus, "storage": f"{storage}Ti"}

    for tenant, projects in GRANTS.items():
        cores, memory, gpus = zip(*projects.values(), strict=True)
        together = {flavor: count for each in gpus for flavor, count in each.items()}
        yield "tenant_envelope", {"tenant": tenant, **amounts(sum(cores) + 32, sum(memory) + 256, together, 5)}
        for project, quota in projects.items():
            yield "project_quota", {"tenant": tenant, "project": project, **amounts(*quota, 2)}


def take_picture(page, picture):
    if not (program := chromium()):
        raise LabError("The picture needs chromium on PATH.")
    with Browser(program) as browser:
        browser.open(page, 1360, 922)
        browser.screenshot(picture)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab.demo_fleet", description=__doc__)
    parser.add_argument("dest", nargs="?", type=Path, default=Path(__file__).parents[2] / "dist/demo-fleet")
    parser.add_argument("--picture", type=Path, help="also save the top of the page as this PNG, with Chromium")
    arguments = parser.parse_args()
    dest = arguments.dest.absolute()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    announce("Starting a Kubernetes control plane on loopback, with 12 simulated nodes. The first run downloads it")
    try:
        with (
            signs_of_life(),
            tempfile.TemporaryDirectory() as home,
            ControlPlane() as plane,
            SimulatedFleet(plane) as fleet,
        ):
            ansible = Ansible(Path(home))
            announce(f"Registering it as {CLUSTER}, in a store of the demo's own")
            register(ansible, plane)
            run_fleet(ansible, fleet)
            announce("ansible-playbook accelfleet.core.report")
            ansible.playbook("accelfleet.core.report", report_dest=str(dest))
        if arguments.picture:
            take_picture(dest / "report.html", arguments.picture)
    except LabError as error:
        return str(error)
    except KeyboardInterrupt:
        return 130
    print("Kubernetes and the playbooks were real. The nodes, their GPUs and their load were simulated, and are gone.")
    announce(f"Open {(dest / 'report.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
