# The action plugin of the same name does the work.
from __future__ import annotations

DOCUMENTATION = r"""
module: report_findings
short_description: Warn about findings, and fail on those that block
description:
  - The failure lists every blocking finding with its remedy, and has the first one's C(code).
options:
  findings:
    description: Each has a C(check), a C(problem) and a C(remedy), and may have C(blocking) and C(code).
    type: list
    elements: dict
    required: true
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.internal
"""
