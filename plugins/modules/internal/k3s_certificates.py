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
  settle:
    description: Seconds that K3s must then stay in service.
    type: int
    default: 15
  defer:
    description: Leave those seconds to a later task of M(accelfleet.core.internal.k3s_service), with C(wait_only).
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
settling:
  description: Whether the start has yet to be waited for.
  type: bool
  returned: success
certificates:
  description: Each file's first certificate, by its path.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import certificates
from ...module_utils._node.k3s.startup import Patience

ARGUMENT_SPEC = {
    "role": {"type": "str", "choices": ["server", "agent"], "required": True},
    "data_dir": {"type": "path", "required": True},
    "renew": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 300},
    "settle": {"type": "int", "default": 15},
    "defer": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    patience = Patience(options["timeout"], options["settle"], options["defer"])
    settling = options["renew"] and certificates.renew(options["role"], options["data_dir"], patience, check_mode)
    values = {"certificates": certificates.read(Path(options["data_dir"])), "settling": settling}
    return Outcome(values, changed=options["renew"])


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
