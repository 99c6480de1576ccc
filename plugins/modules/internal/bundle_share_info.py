from __future__ import annotations

DOCUMENTATION = r"""
module: bundle_share_info
short_description: Find and verify what one device takes from a bundle
version_added: 0.4.0
description:
  - Runs on the controller. Fails if the bundle lacks something for the device, or has a damaged file of it.
options:
  bundle:
    description: The bundle's folder.
    type: path
    required: true
  run_directory:
    description: The run's private folder.
    type: path
    required: true
  device:
    description: The device, as the rule C(bundle_device) describes it.
    type: dict
    required: true
  version:
    description: The release or channel of K3s that it is to run.
    type: str
  running:
    description: The release that it runs, which the bundle need not have.
    type: str
  images:
    description: Whether it takes the operators' images and the extra ones.
    type: bool
    default: true
  charts:
    description: The version of each accelerator's chart.
    type: dict
    default: {}
  packages:
    description: Whether it lacks any of NVIDIA's packages.
    type: bool
    default: false
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
archives:
  description: The C(name), C(path) and C(size) of each image archive.
  type: list
  returned: success
package_index:
  description: The path of the index of its packages, or null.
  type: str
  returned: success
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.bundle import shares
from ...module_utils._roles.bundle.contents import Bundle
from ...module_utils._roles.bundle.devices import Device

ARGUMENT_SPEC = {
    "bundle": {"type": "path", "required": True},
    "run_directory": {"type": "path", "required": True},
    "device": {"type": "dict", "required": True},
    "version": {"type": "str"},
    "running": {"type": "str"},
    "images": {"type": "bool", "default": True},
    "charts": {"type": "dict", "default": {}},
    "packages": {"type": "bool", "default": False},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    bundle, device = Bundle(Path(options["bundle"]), Path(options["run_directory"])), Device(**options["device"])
    version, own = options["version"], []
    if version and (version != options["running"] or device.architecture in bundle.manifest.k3s.get(version, ())):
        own.append(shares.k3s_archive(bundle, version, device.architecture))
    index = str(shares.package_index(bundle, device)) if options["packages"] else None
    shares.check_chart(bundle, device, options["charts"])
    others, warnings = shares.image_archives(bundle, device) if options["images"] else ([], [])
    return Outcome({"archives": [asdict(each) for each in own + others], "package_index": index}, warnings=warnings)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
