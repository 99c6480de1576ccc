#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: provider_catalog_info
short_description: Search the catalogs for instance types and images
version_added: 0.2.0
description:
  - Lists what the enabled zones of one provider, or of all, offer. It reads the store, not the clouds.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
  - accelfleet.core._fleet.needs
options:
  provider:
    description: Only this profile.
    type: str
  query:
    description: A JMESPath expression over the list of instance types that fit. Its result takes that list's place.
    type: str
  limit:
    description: Only this many of the cheapest.
    type: int
"""

EXAMPLES = r"""
- name: Find the cheapest L4 anywhere
  accelfleet.core.provider_catalog_info:
    gpu_model: L4
    min_memory: 16Gi
    limit: 1
  register: cheapest

- name: Name the types with FPGAs
  accelfleet.core.provider_catalog_info:
    provider: aws-east
    query: "[?fpgas > `0`].name"
  register: with_fpgas
"""

RETURN = r"""
instance_types:
  description:
    - One entry for each type and zone, the cheapest first and those with no price last. What is not known is null.
    - The fields are C(provider), C(platform), C(region), C(name), C(zone), C(zone_id), C(vcpus), C(memory_mib),
      C(architecture) and C(generation); C(price), C(spot), C(spot_price), C(currency) and C(price_date);
      C(gpus) (cards, which may be a fraction), C(gpu_model), C(gpu_manufacturer), C(gpu_memory_mib) and C(fpgas).
    - C(burstable) is true for a type that includes only a part of each vCPU, and C(surplus_price) is what full load
      adds to its price. C(vgpu) is true for one whose GPU is an NVIDIA vGPU, which needs the cloud's GRID driver.
    - C(accelerators) lists them all, each with C(kind) (gpu, fpga, neuron or other), C(count), C(fraction),
      C(manufacturer), C(model), C(memory_mib) and C(resource), its name in Kubernetes.
  returned: success
  type: list
  elements: dict
images:
  description:
    - Each with C(provider), C(name_label), C(name), C(architecture), C(username), C(description) and C(zone), which is
      null for an image of all zones.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._input.option_specs import NEEDS
from ..module_utils._input.options import read_filter
from ..module_utils._module import Outcome
from ..module_utils._providers.catalog.query import search
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "provider": {"type": "str"},
    "query": {"type": "str"},
    "limit": {"type": "int"},
    **NEEDS,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    return Outcome(search(Snapshot(store), read_filter(options, "provider"), options))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
