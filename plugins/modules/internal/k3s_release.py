from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_release
short_description: Resolve a K3s version and download its binaries to the controller
description:
  - Each binary is checked against the release's checksum. Check mode downloads none.
options:
  version:
    description: A release or a channel.
    type: str
    required: true
  architectures:
    description: The builds that are needed.
    type: list
    elements: str
    choices: [amd64, arm64, armhf]
    required: true
  release_url:
    description: Where the releases are.
    type: str
    required: true
  channel_url:
    description: Where the channels are.
    type: str
    required: true
  cache:
    description: The folder that keeps downloads.
    type: path
    required: true
  run_directory:
    description: The run's private folder.
    type: path
    required: true
  bundle:
    description: A bundle's folder, to take the binaries from. A channel then means its newest release.
    type: path
    version_added: 0.4.0
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
version:
  description: The release.
  type: str
  returned: success
binaries:
  description: The path of each architecture's binary.
  type: dict
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._k3s import release
from ...module_utils._module import Outcome, run_module
from ...module_utils._roles.bundle.contents import Bundle

ARGUMENT_SPEC = {
    "version": {"type": "str", "required": True},
    "architectures": {"type": "list", "elements": "str", "choices": ["amd64", "arm64", "armhf"], "required": True},
    "release_url": {"type": "str", "required": True},
    "channel_url": {"type": "str", "required": True},
    "cache": {"type": "path", "required": True},
    "run_directory": {"type": "path", "required": True},
    "bundle": {"type": "path"},
}


def from_bundle(options: dict[str, Any]) -> Outcome:
    bundle = Bundle(Path(options["bundle"]), Path(options["run_directory"]))
    version, binaries = bundle.release(options["version"]), {}
    for name in options["architectures"]:
        build = bundle.build(version, name)
        # The images too, so that a damaged archive stops the run before any host has changed.
        bundle.verified(build["images"])
        binaries[name] = str(bundle.verified(build["binary"]))
    return Outcome({"version": version, "binaries": binaries})


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if options.get("bundle"):
        return from_bundle(options)
    cache = Path(options["cache"])
    version = release.resolve(options["version"], options["channel_url"], Path(options["run_directory"]))
    binaries = {name: str(release.cached_path(cache, version, name)) for name in options["architectures"]}
    downloaded = [
        not Path(path).exists() if check_mode else release.download(cache, version, name, options["release_url"])
        for name, path in binaries.items()
    ]
    return Outcome({"version": version, "binaries": binaries}, changed=any(downloaded))


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
