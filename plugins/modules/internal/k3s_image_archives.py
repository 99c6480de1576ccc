from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_image_archives
short_description: Make room for a device's image archives, and say which it lacks
version_added: 0.4.0
description:
  - Removes the archives of ours that these replace. Others' archives stay.
  - Has K3s import each archive only once, on the releases where that is safe.
options:
  data_dir:
    description: K3s's data folder.
    type: path
    required: true
  archives:
    description: What M(accelfleet.core.internal.bundle_share_info) returned.
    type: list
    elements: dict
    required: true
  version:
    description: The release that the archives are for.
    type: str
    required: true
  running:
    description: The release that the device runs, whose archive stays.
    type: str
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

RETURN = r"""
missing:
  description: The C(src) and C(dest) of each archive that is to be copied.
  type: list
  returned: success
"""

from pathlib import Path
from typing import Any

from ...module_utils._base.files import write_text
from ...module_utils._module import Outcome, run_module
from ...module_utils._node.k3s import image_archives

ARGUMENT_SPEC = {
    "data_dir": {"type": "path", "required": True},
    "archives": {"type": "list", "elements": "dict", "required": True},
    "version": {"type": "str", "required": True},
    "running": {"type": "str"},
}


def act(options: dict[str, Any], check_mode: bool) -> Outcome:
    data_dir, archives = Path(options["data_dir"]), {archive["name"]: archive for archive in options["archives"]}
    sizes = {name: int(archive["size"]) for name, archive in archives.items()}
    missing = [
        {"src": archives[name]["path"], "dest": str(image_archives.folder(data_dir) / f"{image_archives.PREFIX}{name}")}
        for name in image_archives.missing(data_dir, sizes)
    ]
    old = image_archives.superseded(data_dir, sizes, options["running"])
    cache = image_archives.folder(data_dir) / image_archives.CACHE
    change = image_archives.cache_change(data_dir, options["version"], options["running"])
    if not check_mode:
        image_archives.make_folder(data_dir)
        for path in old:
            path.unlink()
        if change == "empty":
            write_text(cache, "", 0o600)
        elif change == "remove":
            cache.unlink()
    diff = [(str(path), "an image archive\n", "") for path in old]
    diff += [(each["dest"], "", f"a copy of {each['src']}\n") for each in missing]
    if change:
        diff.append((str(cache), "what K3s has imported\n" * (change == "remove"), "empty\n" * (change == "empty")))
    return Outcome({"missing": missing}, changed=bool(diff), diff=diff)


if __name__ == "__main__":
    run_module(ARGUMENT_SPEC, act)
