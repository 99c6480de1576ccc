"""A Grants file beside a task for each project, as whole playbook runs against a real API server."""

import sys
import tempfile
from pathlib import Path

import yaml

from tests.api.logins import login
from tests.fleet import Fleet, task
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import gpu_node

from .discovery import playbook
from .inventory import Cost
from .targets import verdict

PROJECTS, TENANTS, TIMES_FASTER = 200, 10, 20


def report(_runs: int) -> bool:
    ratios = []
    in_file, in_tasks = _measure(as_file=True), _measure(as_file=False)
    for job, one, many in zip(("first run", "second run"), in_file, in_tasks, strict=True):
        ratios.append(many.seconds / one.seconds)
        print(f"{job}: one task {one.seconds:.1f} s, {PROJECTS} tasks {many.seconds:.1f} s, {ratios[-1]:.1f} times")
    return verdict(
        f"{PROJECTS} projects in one task, at least {TIMES_FASTER} times faster", min(ratios) >= TIMES_FASTER
    )


def _measure(*, as_file: bool) -> list[Cost]:
    """Each side has a cluster of its own, with the pool and the envelopes in place."""
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary, ControlPlane() as plane:
        fleet = Fleet(folder := Path(temporary))
        plane.add_nodes(*(gpu_node(f"gpu-{number:02}") for number in range(PROJECTS // 8)))
        fleet.fleet_store()
        fleet.cluster(name="bench", **login(plane, "discovery", "projects"))
        tenants = {f"tenant-{number}": {"gpus": {"A100": PROJECTS // TENANTS}} for number in range(TENANTS)}
        grants = {
            "kind": "Grants",
            "cluster": "bench",
            "pool": {"selector": "nvidia.com/gpu.count"},
            "tenants": tenants,
        }
        fleet.fleet_apply(definition=grants)
        tasks = []
        for number in range(PROJECTS):
            tenant, project = f"tenant-{number % TENANTS}", f"project-{number}"
            options = {"gpus": {"A100": 1}, "members": [f"user-{number}"]}
            tenants[tenant].setdefault("projects", {})[project] = options
            tasks.append(task("project_quota", cluster="bench", tenant=tenant, project=project, **options))
        (source := folder / "grants.yml").write_text(yaml.safe_dump(grants))
        tasks = [task("fleet_apply", src=[str(source)])] if as_file else tasks
        (play := folder / "play.yml").write_text(
            yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        )
        (first, _), (second, output) = playbook(folder, play), playbook(folder, play)
        made = sum(1 for _ in plane.admin.items("/api/v1/resourcequotas", fieldSelector="metadata.name=accelfleet"))
        if made != PROJECTS or "changed=0" not in output:
            sys.exit(f"The runs made {made} quotas, or the second changed something:\n{output[-3000:]}")
        return [first, second]
