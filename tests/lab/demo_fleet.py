"""`make demo-fleet`: run a cluster of simulated GPU nodes with the real playbooks, and write its report. No root."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._telemetry.hours.records import month_start

from tests.clouds.isolation import isolated
from tests.lab.browser import Browser, chromium
from tests.lab.control_plane import ControlPlane
from tests.lab.machine import LabError
from tests.lab.narration import ANSIBLE_OUTPUT, announce, ansible_talks, signs_of_life
from tests.lab.simulated_fleet import A30, A100, H100, L4, NOT_READY, SimulatedFleet

CLUSTER = "research"
PURPOSES = ("discovery", "projects", "secrets", "telemetry", "mig_read", "mig_write")
_SMALL, _MEDIUM, _LARGE = "1g.10gb", "2g.20gb", "3g.40gb"
GRANTS = Path(__file__).with_name("demo_grants.yml")
# The short names that the grants use, and made-up prices for an hour.
FLAVORS = {"H100": (H100, 3.2), "A100": (A100, 1.75), "A30": (A30, 0.8), "L4": (L4, 0.5)}
# It runs before its namespace is a project, on a model that the project is then not granted.
VIOLATION = ("notebooks", "old-experiment", "t4-1", None, 1, 45)
# Pods start in waves, with samples between. Each has a namespace, name, node, profile, count and load.
# Those of the first have run since the beginning of last month, so that there is a month to bill.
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
        ("llm-serving", "batch-scoring", "a100-2", None, 1, 92, "accelfleet-borrowed"),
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

    fleet.start_pod(*VIOLATION)
    announce(f"Pricing the cards, applying {GRANTS.name} for three tenants, and saving a plan for a100-3")
    planned = [{"index": 0, "slices": {_LARGE: 2}}, {"index": 1, "slices": {_MEDIUM: 3, _SMALL: 1}}]
    registry = {"address": "registry.example.com/research", "username": "puller", "password": "only-for-the-demo"}
    ansible.modules(
        *(
            ("gpu_flavor", {"name": name, "flavor": flavor, "hourly_price": price, "currency": "EUR"})
            for name, (flavor, price) in FLAVORS.items()
        ),
        ("fleet_apply", {"src": [str(GRANTS)]}),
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
            fleet.start_pod(*pod, since=month_start(time.time(), -1) if number == 1 else None)
        ansible.modules(*[("gpu_telemetry_record", {})] * _SAMPLES)


def story(report):
    """The loan, the violation and last month's cost, as the report has them."""
    for row in report["pool_use"]:
        if row["project"] and row["flavor"] and row["borrowed"]:
            yield "A loan: {project} is granted {granted} x {flavor}, and borrows {borrowed}.".format(**row)
    for row in report["violations"]:
        yield f"A violation: {row['project']}/{row['pod']} {row['reason']}."
    month = min(row["month"] for row in report["usage"])
    yield f"The cost of {month}:"
    for row in report["usage"]:
        if row["month"] == month and row["cost"]:
            hours, cost = f"{row['held_hours']:6.1f} card hours", f"{row['cost']:8,.2f} {row['currency']}"
            yield f"  {row['project']:<13}{row['flavor']:<31}{hours} {cost}"


def take_picture(page, picture):
    if not (program := chromium()):
        raise LabError("The picture needs chromium on PATH.")
    with Browser(program) as browser:
        browser.open(page, 1360, 1022)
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
            ControlPlane(steers=True) as plane,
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
    print(*story(json.loads((dest / "report.json").read_text())), sep="\n")
    print("Kubernetes and the playbooks were real. The nodes, their GPUs, load and past were simulated, and are gone.")
    announce(f"Open {(dest / 'report.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
