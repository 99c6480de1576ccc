"""A fleet in a SQLite file and on a hub: writing it, and reading it as the inventories do, beside reading its files."""

import base64
import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from ansible_collections.accelfleet.core.plugins.module_utils._clusters.discovery import read_cluster
from ansible_collections.accelfleet.core.plugins.module_utils._clusters.fields import read_edit
from ansible_collections.accelfleet.core.plugins.module_utils._fleet.registration import save_cluster
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub import Hub
from ansible_collections.accelfleet.core.plugins.module_utils._store.backends.hub_setup import install
from ansible_collections.accelfleet.core.plugins.module_utils._store.opening import open_store

from tests.lab.control_plane import ControlPlane
from tests.unit.hardware.nodes import gpu_node

from .fleet import write_fleet
from .inventory import Cost, measure
from .processes import run_measured

MODULES = "ansible_collections.accelfleet.core.plugins.modules"
KEY = base64.b64encode(bytes(32)).decode()
CLUSTERS, NODES_EACH = 100, 100


def measure_store(folder: Path, devices: int, runs: int) -> dict[str, Cost]:
    """The fastest of `runs` fresh processes for each job. A hub is filled once, as that takes minutes."""
    from_files = write_fleet(folder, devices)
    file = {"store": str(folder / "fleet.db")}
    costs = {job: [] for job in ("first apply", "second apply", "from files", "from store")}
    for _ in range(runs):
        (folder / "fleet.db").unlink(missing_ok=True)
        costs["first apply"].append(apply(folder, file, devices))
        costs["second apply"].append(apply(folder, file, 0))
        cost, expected = measure(from_files, "auto")
        costs["from files"].append(cost)
        expected = without_key_places(expected)
        costs["from store"].append(read_devices(folder, file, expected))
    with ControlPlane(controllers="") as plane:
        install(Hub(plane.admin, "bench"), dry=False)
        hub = {"store": "kubernetes://bench", "store_kubeconfig": str(plane.kubeconfig)}
        costs["hub 1st apply"] = [apply(folder, hub, devices)]
        costs["hub 2nd apply"] = [apply(folder, hub, 0) for _ in range(runs)]
        costs["from hub"] = [read_devices(folder, hub, expected) for _ in range(runs)]
        if devices == CLUSTERS * NODES_EACH:
            show_clusters(folder, plane, {"SQLite": file, "hub": hub}, runs)
    return {job: fastest(measured) for job, measured in costs.items()}


def fastest(costs) -> Cost:
    return min(costs, key=lambda cost: cost.seconds)


def module(folder: Path, name: str, **options) -> tuple[Cost, dict]:
    (folder / "options.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    command = [sys.executable, "-m", f"{MODULES}.{name}", folder / "options.json"]
    cost, output = run_measured(command, {**os.environ, "ACCELFLEET_MASTER_KEY": KEY})
    return cost, json.loads(output)


def apply(folder: Path, store: dict, expected: int) -> Cost:
    cost, result = module(folder, "fleet_apply", src=[str(folder / "sites")], **store)
    if sum(name.startswith("device/") for name in result["created"] + result["updated"]) != expected:
        sys.exit(f"fleet_apply did not write {expected} devices to {store['store']}.")
    return cost


def read(folder: Path, plugin: str, store: dict) -> tuple[Cost, dict]:
    source = folder / f"stored.{plugin}.yml"
    source.write_text(json.dumps({"plugin": f"accelfleet.core.{plugin}", **store}))
    return measure(source, "auto")


def read_devices(folder: Path, store: dict, expected: dict) -> Cost:
    cost, contents = read(folder, "devices", store)
    if without_key_places(contents) != expected:
        sys.exit(f"{store['store']} and the files do not give the same hosts, groups and variables.")
    return cost


def show_clusters(folder: Path, plane: ControlPlane, stores: dict[str, dict], runs: int) -> None:
    """Beside the devices. One real cluster is read once, and stored under each name with an identity of its own."""
    plane.add_nodes(*(gpu_node(f"node-{number:03}") for number in range(NODES_EACH)))
    reading, edit = read_cluster(plane.admin, 60), read_edit({"api_url": plane.url, "token": "of-no-cluster"})

    def register(store: dict) -> float:
        started = time.monotonic()
        with open_store(store["store"], KEY, None, store.get("store_kubeconfig")) as opened:
            for name in (f"cluster-{number:03}" for number in range(CLUSTERS)):
                save_cluster(opened, name, edit, replace(reading, identity=replace(reading.identity, uid=name)))
        return time.monotonic() - started

    def repeated(job, found, expected: int) -> float:
        results = [job() for _ in range(runs)]
        if any(len(result[found]) != expected for _, result in results):
            sys.exit(f"There are not {expected} {found}.")
        return fastest(cost for cost, _ in results).seconds

    def figures(label: str, store: dict) -> dict[str, float]:
        return {
            "storing them": register(store),
            "cluster_info": repeated(lambda: module(folder, "cluster_info", **store), "clusters", CLUSTERS),
            "cluster_nodes": repeated(lambda: read(folder, "cluster_nodes", store), "hosts", CLUSTERS * NODES_EACH),
            "backup": module(folder, "fleet_store", copy_to=str(folder / f"{label}.db"), **store)[0].seconds,
        }

    for label, store in stores.items():
        said = ", ".join(f"{job} {seconds:.2f} s" for job, seconds in figures(label, store).items())
        print(f"{CLUSTERS} clusters of {NODES_EACH} nodes, {label}: {said}", flush=True)


def without_key_places(contents: dict) -> dict:
    """The one thing that must differ: whether a host names a file or the store."""
    contents["groups"]["all"]["vars"].pop("accelfleet_reads_store", None)
    for host in contents["hosts"].values():
        host.pop("accelfleet_store", None)
        for hop in filter(None, (host["accelfleet_ssh"]["target"], host["accelfleet_ssh"]["gateway"])):
            hop["secret"] = [hop["secret"]["name"], hop["secret"]["key"]]
    return contents
