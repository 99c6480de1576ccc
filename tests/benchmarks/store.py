"""fleet_apply on a fleet's files, and the inventory from the store beside the inventory from those files."""

import base64
import json
import os
import sys
from pathlib import Path

from .fleet import write_fleet
from .inventory import Cost, measure
from .processes import run_measured

MODULE = "ansible_collections.accelfleet.core.plugins.modules.fleet_apply"


def measure_store(folder: Path, devices: int, runs: int) -> dict[str, Cost]:
    """The fastest of `runs` fresh processes for each job."""
    from_files = write_fleet(folder, devices)
    from_store = folder / "stored.devices.yml"
    from_store.write_text("plugin: accelfleet.core.devices\nstore: fleet.db\n")
    costs = {"first apply": [], "second apply": [], "from files": [], "from store": []}
    for _ in range(runs):
        (folder / "fleet.db").unlink(missing_ok=True)
        for job, expected in (("first apply", devices), ("second apply", 0)):
            cost, result = apply(folder)
            if sum(name.startswith("device/") for name in result["created"] + result["updated"]) != expected:
                sys.exit(f"The {job} did not write {expected} devices.")
            costs[job].append(cost)
        inventories = []
        for job, source in (("from files", from_files), ("from store", from_store)):
            cost, contents = measure(source, "auto")
            costs[job].append(cost)
            inventories.append(without_key_places(contents))
        if inventories[0] != inventories[1]:
            sys.exit("The store and the files do not give the same hosts, groups and variables.")
    return {job: min(measured, key=lambda cost: cost.seconds) for job, measured in costs.items()}


def apply(folder: Path) -> tuple[Cost, dict]:
    options = {"src": [str(folder / "sites")], "store": str(folder / "fleet.db")}
    environment = {**os.environ, "ACCELFLEET_MASTER_KEY": base64.b64encode(bytes(32)).decode()}
    (folder / "options.json").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    cost, output = run_measured([sys.executable, "-m", MODULE, folder / "options.json"], environment)
    return cost, json.loads(output)


def without_key_places(contents: dict) -> dict:
    """The one thing that must differ: whether a host names a file or the store."""
    for host in contents["hosts"].values():
        host.pop("accelfleet_store", None)
        for hop in filter(None, (host["accelfleet_ssh"]["target"], host["accelfleet_ssh"]["gateway"])):
            hop["secret"] = [hop["secret"]["name"], hop["secret"]["key"]]
    return contents
