"""The devices inventory beside Ansible's YAML inventory, with the same hosts, groups and variables."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from .fleet import write_fleet


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    mib: float


def compare(folder: Path, devices: int, runs: int) -> tuple[Cost, Cost]:
    """Our cost and the peer's: the fastest of `runs` fresh processes each, taking turns."""
    config = write_fleet(folder, devices)
    _, expected = measure(config, "auto")
    if len(expected["hosts"]) != devices:
        sys.exit(f"The devices inventory gave {len(expected['hosts'])} hosts, not {devices}.")
    peer = folder / "peer.yml"
    peer.write_text(yaml.dump(as_yaml_inventory(expected), Dumper=yaml.CSafeDumper, width=10_000))
    costs = {"auto": [], "yaml": []}
    for _ in range(runs):
        for source, plugin in ((config, "auto"), (peer, "yaml")):
            cost, contents = measure(source, plugin)
            if contents != expected:
                sys.exit(f"{source.name} does not hold the same hosts, groups and variables.")
            costs[plugin].append(cost)
    ours, theirs = (min(measured, key=lambda cost: cost.seconds) for measured in costs.values())
    return ours, theirs


def measure(source: Path, plugin: str) -> tuple[Cost, dict]:
    output = source.with_suffix(".json")
    # By default the auto plugin would parse the peer's file too, which would double its time.
    environment = {**os.environ, "ANSIBLE_INVENTORY_ENABLED": plugin}
    started = time.monotonic()
    command = [sys.executable, Path(__file__).with_name("load.py"), source, output]
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=True)
    result = json.loads(output.read_text())
    return Cost(result["loaded_at"] - started, result["cpu"], result["mib"]), result["contents"]


def as_yaml_inventory(contents: dict) -> dict:
    """Each host's variables are written once; its other groups only name it."""
    unwritten = dict(contents["hosts"])
    return {
        name: {"hosts": {host: unwritten.pop(host, None) for host in group["hosts"]}, "vars": group["vars"]}
        for name, group in contents["groups"].items()
        if group["hosts"]
    }
