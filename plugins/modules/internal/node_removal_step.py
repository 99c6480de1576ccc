#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_removal_step
short_description: Take one step in removing nodes from a cluster
version_added: 0.4.0
description:
  - In check mode every step only checks.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core._common.internal
  - accelfleet.core.store
  - accelfleet.core._fleet.host_store
options:
  step:
    description:
      - V(begin) checks everything, then holds the nodes and takes them out of the serving pool.
      - V(drain) and V(delete) work on O(nodes).
      - V(finish) discovers the cluster again.
    type: str
    choices: [begin, drain, delete, finish]
    required: true
  kubeconfig:
    description: The run's kubeconfig, in its private folder.
    type: path
    required: true
  cluster:
    description: The cluster's name in the inventory.
    type: str
    default: ""
  targets:
    description: By Node, its host in the inventory or none.
    type: dict
    required: true
  servers:
    description: By Node, whether each server of the inventory is healthy.
    type: dict
    default: {}
  reached:
    description: The hosts of O(targets) that have answered.
    type: list
    elements: str
    default: []
  nodes:
    description: The Nodes that go now.
    type: list
    elements: str
    default: []
  override_reason:
    description: Why granted capacity may be taken.
    type: str
    default: ""
  force:
    description: Go on although pods or local volumes would be lost.
    type: bool
    default: false
  drain_timeout:
    description: The seconds that each node's drain may take.
    type: int
    default: 600
"""

RETURN = r"""
plan:
  description: The C(waves) in which the nodes go, the Nodes that were C(found), and what the summary needs.
  returned: from V(begin)
  type: dict
member_first:
  description: Whether the Node must be deleted before its K3s is stopped, for etcd to keep its quorum.
  returned: from V(drain)
  type: bool
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome
from ...module_utils._resources.sync import without_discoveries
from ...module_utils._roles.removal import cluster
from ...module_utils._store.store import Store
from ...module_utils._store_module import HOST_STORE_OPTIONS, STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "step": {"type": "str", "choices": ["begin", "drain", "delete", "finish"], "required": True},
    "kubeconfig": {"type": "path", "required": True},
    "cluster": {"type": "str", "default": ""},
    "targets": {"type": "dict", "required": True},
    "servers": {"type": "dict", "default": {}},
    "reached": {"type": "list", "elements": "str", "default": []},
    "nodes": {"type": "list", "elements": "str", "default": []},
    "override_reason": {"type": "str", "default": ""},
    "force": {"type": "bool", "default": False},
    "drain_timeout": {"type": "int", "default": 600},
    **HOST_STORE_OPTIONS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    client, step = client_for(Path(options["kubeconfig"])), options["step"]
    reached = {node for node, host in options["targets"].items() if host in options["reached"]}
    given = {name: options[name] for name in ("targets", "servers", "override_reason", "force", "cluster")}
    removal = cluster.Removal(**given, reached=reached)
    if step == "begin" or store.check_mode:
        plan = cluster.check(store, client, removal)
        cluster.begin(store, client, removal)
        differences = [(f"Node/{name}", "present\n", "") for name in plan.found]
        return Outcome({"plan": asdict(plan)}, bool(plan.found), differences)
    if step == "drain":
        return Outcome({"member_first": cluster.drain(client, removal, options["nodes"], options["drain_timeout"])})
    if step == "delete":
        return Outcome(changed=cluster.delete(client, options["nodes"]))
    cluster.finish(store, client, removal)
    without_discoveries(store)
    return Outcome()


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
