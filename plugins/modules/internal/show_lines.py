# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: show_lines
short_description: Print lines as they are
description:
  - M(ansible.builtin.debug) quotes and wraps its text, so a command in it cannot be copied.
options:
  lines:
    description: What to print.
    type: list
    elements: str
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""
