from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_certificates
short_description: Read a node's K3s certificates, or renew them
version_added: 0.4.0
description:
  - A renewal restarts K3s, and is refused if that would cost etcd its quorum. It leaves the authorities alone.
options:
  role:
    description: The node's part in its cluster.
    type: str
    choices: [server, agent]
    required: true
  data_dir:
    description: K3s's data folder.
    type: path
    required: true
  renew:
    description: Whether to renew them first.
    type: bool
    default: false
  timeout:
    description: Seconds to wait for K3s to be ready.
    type: int
    default: 300
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
certificates:
  description: Each file's first certificate, by its path.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import certificates

ARGUMENT_SPEC = {
    "role": {"type": "str", "choices": ["server", "agent"], "required": True},
    "data_dir": {"type": "path", "required": True},
    "renew": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 300},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options["renew"]:
        certificates.renew(options["role"], options["data_dir"], options["timeout"], check_mode)
    return Outcome({"certificates": certificates.read(Path(options["data_dir"]))}, changed=options["renew"])


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
