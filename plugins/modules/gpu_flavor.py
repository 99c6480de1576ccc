#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_flavor
short_description: Give a GPU flavor a short name and a price
version_added: 0.5.0
description:
  - Grants on every cluster can then use the name, also before a slice's profile, as in C(big/1g.10gb).
    They store the flavor itself, so changing or removing a name changes no grant.
  - M(accelfleet.core.gpu_usage_info) and the report work costs out from the price.
  - An option that is left out keeps its stored value, and an empty price clears it.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description: The short name.
    type: str
    required: true
  flavor:
    description:
      - A flavor that a discovered node has or autoscale may buy, or a slice of such a card. A part of its name will do
        where that can mean only one. A new name needs it.
    type: str
  hourly_price:
    description: What holding one device of the flavor costs for an hour. Only one of a flavor's names can have a price.
    type: str
  currency:
    description: The price's currency, in three letters. By default that of the other prices, or else V(USD).
    type: str
  state:
    description: With V(absent), remove the name and its price.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Name and price the large cards
  accelfleet.core.gpu_flavor:
    name: big
    flavor: NVIDIA-A100-SXM4-80GB
    hourly_price: 1.8
    currency: EUR
"""

RETURN = r"""
flavor:
  description: Null once it is removed. Else its C(name), C(flavor), C(hourly_price) and C(currency).
  returned: success
  type: dict
flavors:
  description: The same for every name in the store.
  returned: success
  type: list
  elements: dict
"""

from dataclasses import asdict
from typing import Any

from ..module_utils._fleet.flavor_names import edit_flavor
from ..module_utils._input.option_specs import STATE
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "flavor": {"type": "str"},
    "hourly_price": {"type": "str"},
    "currency": {"type": "str"},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name, named = edit_flavor(store, options)
    views = {each: {"name": each, **asdict(named[each])} for each in sorted(named)}
    return Outcome({"flavor": views.get(name), "flavors": list(views.values())})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
