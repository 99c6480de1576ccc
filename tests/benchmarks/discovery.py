"""Discovery beside kubernetes.core.k8s_info, as whole playbook runs against a real API server."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.api.logins import login
from tests.clouds.isolation import isolated
from tests.fleet import Fleet
from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import gpu_node, mig_mixed_node, mig_single_node, node

from .inventory import Cost
from .processes import run_measured

KINDS = (gpu_node, node, gpu_node, mig_mixed_node, mig_single_node)


def measure_discovery(folder: Path, sizes: tuple[int, ...], runs: int) -> Iterator[tuple[int, Cost, Cost]]:
    """For each size, ours and the peer's: the fastest of `runs` each, taking turns."""
    with ControlPlane(controllers="") as plane:
        fleet, access, added = Fleet(folder), login(plane, "discovery"), 0
        fleet.fleet_store()
        fleet.cluster(name="bench", **access)
        (folder / "ca.crt").write_text(plane.ca_cert)
        listing = {"kind": "Node", "host": plane.url, "api_key": access["token"], "ca_cert": str(folder / "ca.crt")}
        peer = folder / "peer.yml"
        for size in sizes:
            with ThreadPoolExecutor(4) as threads:
                nodes = (KINDS[n % len(KINDS)](f"node-{n:04}", images=50) for n in range(added, size))
                list(threads.map(plane.add_nodes, nodes))
            added = size
            task = {
                "kubernetes.core.k8s_info": listing,
                "register": "it",
                "failed_when": f"it.resources | length != {size}",
            }
            peer.write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
            ours, theirs = [], []
            for run in range(runs):
                # One node differs, so that every run has to store them all.
                plane.admin.merge_patch("/api/v1/nodes/node-0000", {"metadata": {"labels": {"run": f"{size}-{run}"}}})
                cost, output = playbook(folder, "accelfleet.core.discover")
                if f" {size} nodes" not in output or "changed=1" not in output:
                    sys.exit(f"Discovery did not store {size} nodes:\n{output}")
                ours.append(cost)
                theirs.append(playbook(folder, peer)[0])
            yield size, *(min(costs, key=lambda cost: cost.seconds) for costs in (ours, theirs))


def playbook(home: Path, name: str | Path) -> tuple[Cost, str]:
    return run_measured([Path(sys.executable).with_name("ansible-playbook"), name], isolated(home))
