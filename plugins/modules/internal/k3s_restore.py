from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_restore
short_description: Do one step of a restore on a node
version_added: 0.4.0
description:
  - Starts nothing. From V(stop) until V(replace) has ended, a server refuses to start.
options:
  step:
    description:
      - V(read) returns the record, V(stage) checks the copied binary and snapshot, and V(stop) stops K3s.
      - V(replace) puts the binary, files and data in place, V(configure) writes the config, and V(finish) the record.
      - V(pack) makes a masked archive of the data that restores have replaced, and V(forget) deletes it and O(folders).
    type: str
    choices: [read, stage, stop, replace, configure, finish, pack, forget]
    required: true
  role:
    description: The node's part in its cluster.
    type: str
    choices: [server, agent]
    default: server
  data_dir:
    description: K3s's data folder.
    type: path
    default: /var/lib/rancher/k3s
  record:
    description: This restore's C(attempt), C(backup) and C(founder).
    type: dict
  config:
    description: The settings that are not secret.
    type: dict
  kit:
    description: What the node needs of the backup besides the snapshot, as JSON in base64.
    type: str
  version:
    description: The release of the copied binary, if there is one.
    type: str
    default: ""
  snapshot_sha256:
    description: The snapshot's checksum, on the server that loads it.
    type: str
    default: ""
  pending:
    description: The agents that are not back yet.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds that loading the snapshot may take.
    type: int
    default: 300
  mask:
    description: The run's key, which hides the archive on its way.
    type: str
  reader:
    description: The ID of the user who fetches the archive.
    type: int
  folders:
    description: The names of the folders that the controller has sealed.
    type: list
    elements: str
    default: []
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
record:
  description: The server's note of its last restore, or nothing.
  type: dict
  returned: success
previous:
  description: The release whose binary an upgrade has kept, or null.
  type: str
  returned: from V(read)
replaced:
  description: The folders with the data that restores have replaced.
  type: list
  elements: str
  returned: success
archive:
  description: The archive's path on the device.
  type: str
  returned: from V(pack)
"""

import base64
import json
from pathlib import Path
from typing import Any, Callable

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import files, restore, snapshot

ARGUMENT_SPEC = {
    "step": {
        "type": "str",
        "choices": ["read", "stage", "stop", "replace", "configure", "finish", "pack", "forget"],
        "required": True,
    },
    "role": {"type": "str", "choices": ["server", "agent"], "default": "server"},
    "data_dir": {"type": "path", "default": "/var/lib/rancher/k3s"},
    "record": {"type": "dict"},
    "config": {"type": "dict"},
    "kit": {"type": "str", "no_log": True},
    "version": {"type": "str", "default": ""},
    "snapshot_sha256": {"type": "str", "default": ""},
    "pending": {"type": "list", "elements": "str", "default": []},
    "timeout": {"type": "int", "default": 300},
    "mask": {"type": "str", "no_log": True},
    "reader": {"type": "int"},
    "folders": {"type": "list", "elements": "str", "default": []},
}


def replace(node: restore.Node, options: dict[str, Any]) -> None:
    kit, config, swap = json.loads(base64.b64decode(options["kit"])), options["config"], bool(options["version"])
    if node.role == "agent":
        restore.renew_agent(node, config, kit["token"], swap)
    else:
        founds = bool(options["snapshot_sha256"])
        restore.replace_data(node, options["record"], config, kit, founds, swap, options["timeout"])
        files.add_links(check_mode=False)


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    node, record = restore.Node(Path("/"), options["role"], options["data_dir"]), options["record"]
    steps: dict[str, Callable[[], object]] = {
        "stage": lambda: restore.stage(node, options["version"], options["snapshot_sha256"], options["mask"]),
        "stop": lambda: restore.stop(node, record),
        "replace": lambda: replace(node, options),
        "configure": lambda: restore.configure(node, options["config"]),
        "finish": lambda: restore.finish(node, record, options["pending"]),
        "pack": lambda: snapshot.pack_folders(node.root, node.replaced(), options["reader"], options["mask"]),
        "forget": lambda: restore.forget(node, options["folders"]),
    }
    with restore.turn(node):
        if options["step"] in steps and not check_mode:
            steps[options["step"]]()
        values: dict[str, Any] = {"record": restore.read(node), "replaced": [*map(str, node.replaced())]}
    if options["step"] == "read":
        values["previous"] = restore.previous_release(node)
    if options["step"] == "pack":
        values["archive"] = str(snapshot.ARCHIVE)
    return Outcome(values, changed=options["step"] in steps)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
