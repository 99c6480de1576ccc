from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_chart_prepare
short_description: Get a cluster ready for one of NVIDIA's charts
description:
  - Makes the namespace and the MIG ConfigMap where they are missing, and clears a revision that a killed or failed
    run left.
  - It reads the release from the API, so a cluster that is up to date needs neither Helm nor the chart's
    repository.
options:
  name:
    description: The release.
    type: str
    required: true
  namespace:
    description: Its namespace.
    type: str
    required: true
  version:
    description: The chart's version.
    type: str
    required: true
  values:
    description: The chart's values.
    type: dict
    required: true
  keep_installed:
    description: Leave a deployed release alone, whatever its version and values.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
  - accelfleet.core._common.diff
  - accelfleet.core._common.api
"""

RETURN = r"""
install:
  description: Whether Helm must run.
  type: bool
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._gpu import charts
from ...module_utils._kube.kubeconfig.client import client_for
from ...module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "kubeconfig": {"type": "path", "required": True},
    "name": {"type": "str", "required": True},
    "namespace": {"type": "str", "required": True},
    "version": {"type": "str", "required": True},
    "values": {"type": "dict", "required": True},
    "keep_installed": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    release = charts.Release(options["name"], options["namespace"], options["version"], options["values"])
    client = client_for(Path(options["kubeconfig"]))
    install, differences = charts.prepare(client, release, options["keep_installed"], check_mode)
    return Outcome({"install": install}, changed=bool(differences), diff=differences)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
