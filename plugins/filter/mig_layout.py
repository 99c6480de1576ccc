from __future__ import annotations

DOCUMENTATION = r"""
name: mig_layout
short_description: Place MIG instances on a card
version_added: 0.3.0
description:
  - Finds slots for the instances, or checks those that are pinned. It needs no cluster.
  - A bad layout fails with its cause, which is V(overlap), V(start_slot), V(too_many_instances), V(compute), V(memory),
    V(media_engines), V(driver) or V(unknown_profile).
positional: product
options:
  _input:
    description:
      - Counts by profile, as a mapping or as text such as C(3g.40gb=1, 1g.10gb=4).
      - Or pinned instances, as a list of C(profile) and C(start).
      - It may have 256 entries. A profile may be in any letter case, and written as C(1g.10gb.me), C(mig-1g.10gb),
        C(nvidia.com/mig-1g.10gb) or C(MIG 1g.10gb).
    type: raw
    required: true
  product:
    description:
      - The card, by product label, marketing name or PCI device ID.
      - An id from the table of cards works too. A name that fits several cards, such as V(A100), is refused with the
        candidates. V(H100 SXM) is the 80GB card, but V(NVIDIA H100) alone is the driver's name for a 94GB one.
    type: str
    required: true
  driver:
    description: The driver's major or full version. Without it, no profile is held back for an old driver.
    type: str
  geometry:
    description: Your own cards, as for O(accelfleet.core.cluster#module:mig_geometry). They win over the built-in ones.
    type: list
    elements: dict
notes:
  - V(compute) and V(memory) mean more slices of that kind than the card has. V(too_many_instances) means more of one
    profile than it allows, which is one for a C(+me) profile.
  - V(media_engines) means two C(+me) profiles, or C(+me.all) beside anything but C(-me). Both rules are inferred.
  - V(driver) applies to the A30, A100 and A800. There C(+me) needs driver 470, and C(2g.12gb+me) and the 1g with double
    memory need 525. On the A100, 4g beside 3g needs 510.
"""

EXAMPLES = r"""
- name: Show where the instances go
  ansible.builtin.debug:
    msg: "{{ {'3g.40gb': 1, '1g.10gb': 4} | accelfleet.core.mig_layout('A100 80GB', driver='550.54.15') }}"
"""

RETURN = r"""
_value:
  description: The instances by start slot, each with C(profile), C(start) and C(size), the number of slots it fills.
  type: list
  elements: dict
"""

from collections.abc import Callable
from typing import Any

from ..plugin_utils._mig import explained, placements


def mig_layout(layout: Any, product: Any = None, driver: Any = None, geometry: Any = None) -> list[dict[str, Any]]:
    with explained():
        return placements(layout, product, driver, geometry)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"mig_layout": mig_layout}
