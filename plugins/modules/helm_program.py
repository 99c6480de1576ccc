from __future__ import annotations

DOCUMENTATION = r"""
module: helm_program
short_description: Find Helm 3 on the controller, or download it (internal)
description:
  - A download is checked against its published checksum.
options:
  version:
    description: The release to download.
    type: str
    required: true
  url:
    description: Where the archives are.
    type: str
    required: true
  cache:
    description: The folder that keeps downloads.
    type: path
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
path:
  description: The program.
  type: str
  returned: success
"""

from pathlib import Path
from typing import Any

from ..module_utils._clusters import helm
from ..module_utils._module import Outcome, run_module

ARGUMENT_SPEC = {
    "version": {"type": "str", "required": True},
    "url": {"type": "str", "required": True},
    "cache": {"type": "path", "required": True},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    if program := helm.installed_program():
        return Outcome({"path": program})
    cache, version = Path(options["cache"]), options["version"]
    path = helm.cached_program(cache, version)
    changed = not path.exists() if check_mode else helm.download_program(cache, version, options["url"])
    return Outcome({"path": str(path)}, changed=changed)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
