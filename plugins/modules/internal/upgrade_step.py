from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_step
short_description: Do one of an upgrade's steps on the API
version_added: 0.4.0
description:
  - Each step leaves a note in the cluster, from which a later run can go on.
options:
  step:
    description:
      - V(begin) notes the target and the snapshot.
      - V(hold) holds and cordons a node, and notes how it was found. V(release) puts the cordon back as it was.
    type: str
    choices: [begin, hold, release]
    required: true
  node:
    description: The Node to hold or release.
    type: str
  version:
    description: The target. V(release) first waits until the node is Ready on it, with the accelerators that it had.
    type: str
  snapshot:
    description: The path of the snapshot from before the upgrade.
    type: str
  drain:
    description: Whether V(hold) also drains the node.
    type: bool
    default: false
  may_evict:
    description: The kinds of pods that the drain may evict although something is lost with them.
    type: list
    elements: str
    choices: [emptydir, bare_pods]
    default: []
  timeout:
    description: Seconds for the drain, or for the wait.
    type: int
    default: 600
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.api
"""

from pathlib import Path
from typing import Any

from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.upgrade import api
from ...module_utils._roles.upgrade.journal import Upgrade

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "step": {"type": "str", "choices": ["begin", "hold", "release"], "required": True},
    "node": {"type": "str"},
    "version": {"type": "str"},
    "snapshot": {"type": "str"},
    "drain": {"type": "bool", "default": False},
    "may_evict": {"type": "list", "elements": "str", "choices": ["emptydir", "bare_pods"], "default": []},
    "timeout": {"type": "int", "default": 600},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    client = client_for(Path(options["kubeconfig"]))
    step, node, version, seconds = (options[name] for name in ("step", "node", "version", "timeout"))
    if step == "begin":
        changed = api.begin(client, Upgrade(version, options["snapshot"]), dry=check_mode)
    elif step == "hold":
        changed = api.hold(client, node, seconds if options["drain"] else None, options["may_evict"], dry=check_mode)
    else:
        changed = api.release(client, node, version, seconds, dry=check_mode)
    return Outcome(changed=changed)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
