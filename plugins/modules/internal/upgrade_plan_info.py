from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_plan_info
short_description: Check that a cluster can be upgraded, and put its nodes in order
version_added: 0.4.0
description:
  - Fails with all that stands in the way.
options:
  hosts:
    description: The cluster's hosts in the play, each with its facts and its settings for the drain.
    type: list
    elements: dict
    required: true
  leader:
    description: The host that works for the cluster.
    type: str
    required: true
  servers:
    description: For each server in the inventory, its C(k3s) facts, or null if it gave no answer.
    type: dict
    required: true
  version:
    description: The release or channel that was asked for.
    type: str
    required: true
  release:
    description: The release that O(version) stands for.
    type: str
    required: true
  floating:
    description: Refuse a new minor, since nobody has chosen it.
    type: bool
    default: false
  pins:
    description: What the inventory says in place of O(version).
    type: list
    elements: str
    default: []
  batch:
    description: How many agents go at once, as a number or a percentage.
    type: raw
    default: 1
  snapshot:
    description: Whether a snapshot is wanted.
    type: bool
    default: true
  verify:
    description: Whether the run ends with C(verify).
    type: bool
    default: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

RETURN = r"""
cluster:
  description: The notes on the cluster, which are its target C(version), C(batches), C(snapshot) and C(remarks).
  type: dict
  returned: success
hosts:
  description: The notes on each host that is due, which are its C(plan).
  type: dict
  returned: success
steps:
  description: The steps for the rollout.
  type: list
  elements: dict
  returned: success
architectures:
  description: The builds that are needed.
  type: list
  elements: str
  returned: success
lines:
  description: The plan in words.
  type: list
  elements: str
  returned: success
"""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.upgrade import steps
from ...module_utils._roles.upgrade.api import read_cluster
from ...module_utils._roles.upgrade.checks import Host
from ...module_utils._roles.upgrade.plan import UpgradeSpec, plan
from ...module_utils._roles.upgrade.summary import ClusterNotes, plan_lines

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "hosts": {"type": "list", "elements": "dict", "required": True},
    "leader": {"type": "str", "required": True},
    "servers": {"type": "dict", "required": True},
    "version": {"type": "str", "required": True},
    "release": {"type": "str", "required": True},
    "floating": {"type": "bool", "default": False},
    "pins": {"type": "list", "elements": "str", "default": []},
    "batch": {"type": "raw", "default": 1},
    "snapshot": {"type": "bool", "default": True},
    "verify": {"type": "bool", "default": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    hosts = {host["name"]: Host(**host) for host in options["hosts"]}
    cluster = read_cluster(client_for(Path(options["kubeconfig"])), [*hosts.values()], options["servers"])
    made = plan(cluster, UpgradeSpec(**{each.name: options[each.name] for each in fields(UpgradeSpec)}))
    unverified = any(node.is_unverified for host in hosts.values() if (node := cluster.nodes.get(host.node)))
    return Outcome(
        {
            "cluster": ClusterNotes(
                version=made.target,
                batches=made.batches,
                snapshot=made.snapshot,
                remarks=made.notes,
                to_verify=options["verify"] and (unverified or bool(made.nodes)),
            ),
            "hosts": {host: {"plan": asdict(node)} for host, node in made.nodes.items()},
            "steps": [asdict(step) for step in steps.upgrade(made, list(hosts), options["leader"], check_mode)],
            "architectures": sorted({str(node.architecture) for node in made.nodes.values() if node.needs_binary}),
            "lines": plan_lines(made),
        }
    )


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
