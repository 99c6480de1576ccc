from __future__ import annotations

DOCUMENTATION = r"""
name: mig_fits
short_description: Whether MIG instances fit on a card
version_added: 0.3.0
description:
  - It is false for a bad layout, whose cause P(accelfleet.core.mig_layout#filter) gives. It needs no cluster.
  - An unknown card, or input that cannot be read, is an error.
positional: product
options:
  _input:
    description:
      - Counts by profile, as a mapping or as text such as C(3g.40gb=1, 1g.10gb=4).
      - Or pinned instances, as a list of C(profile) and C(start).
    type: raw
    required: true
  product:
    description: The card, by product label, marketing name or PCI device ID.
    type: str
    required: true
  driver:
    description: The driver's major or full version. Without it, no profile is held back for an old driver.
    type: str
  geometry:
    description: Your own cards, as for O(accelfleet.core.cluster#module:mig_geometry). They win over the built-in ones.
    type: list
    elements: dict
"""

EXAMPLES = r"""
- name: Check a layout before anything is changed
  ansible.builtin.assert:
    that: "{'3g.40gb': 1, '1g.10gb': 4} is accelfleet.core.mig_fits('NVIDIA-A100-SXM4-80GB')"
"""

RETURN = r"""
_value:
  description: Whether the card can hold all the instances at once.
  type: bool
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._base.errors import InvalidLayout
from ..plugin_utils._mig import explained, placements


def mig_fits(layout: Any, product: Any = None, driver: Any = None, geometry: Any = None) -> bool:
    with explained():
        try:
            placements(layout, product, driver, geometry)
        except InvalidLayout:
            return False
        return True


class TestModule:
    def tests(self) -> dict[str, Callable[..., Any]]:
        return {"mig_fits": mig_fits}
