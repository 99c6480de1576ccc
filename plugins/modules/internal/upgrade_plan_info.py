from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_plan_info
short_description: Check that a cluster can be upgraded, and put its nodes in order
version_added: 0.4.0
description:
  - Fails with all that stands in the way.
options:
  hosts:
    description: The cluster's hosts in the play, each with its facts and its wishes for the drain.
    type: list
    elements: dict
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
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

RETURN = r"""
plan:
  description: The C(target), each host's part in C(steps), the C(batches), and whether it C(takes_snapshot).
  type: dict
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
from ...module_utils._roles.upgrade import plan as upgrade_plan
from ...module_utils._roles.upgrade.checks import Host
from ...module_utils._roles.upgrade.steps import read_cluster
from ...module_utils._roles.upgrade.summary import plan_lines

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "hosts": {"type": "list", "elements": "dict", "required": True},
    "servers": {"type": "dict", "required": True},
    "version": {"type": "str", "required": True},
    "release": {"type": "str", "required": True},
    "floating": {"type": "bool", "default": False},
    "pins": {"type": "list", "elements": "str", "default": []},
    "batch": {"type": "raw", "default": 1},
    "snapshot": {"type": "bool", "default": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    hosts = [Host(**host) for host in options["hosts"]]
    cluster = read_cluster(client_for(Path(options["kubeconfig"])), hosts, options["servers"])
    wishes = upgrade_plan.Wishes(**{each.name: options[each.name] for each in fields(upgrade_plan.Wishes)})
    plan = upgrade_plan.plan(cluster, wishes)
    architectures = sorted({str(step.architecture) for step in plan.steps.values() if step.needs_binary})
    return Outcome({"plan": asdict(plan), "architectures": architectures, "lines": plan_lines(plan)})


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
