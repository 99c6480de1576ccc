# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: launch
short_description: How this collection's modules are started
description:
  - No task names it. C(meta/runtime.yml) makes it the action of the other modules.
  - On the controller's own Python, it starts a module from the collection's files. Elsewhere Ansible packs it as usual.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""

ARGUMENT_SPEC: dict[str, object] = {}
