#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: provider_catalog
short_description: Discover or enter a provider's instance types and images
version_added: 0.2.0
description:
  - A catalog is what discovery last found, with the entries made by hand laid over it. Those survive every refresh.
  - An entry changes only the fields that it sets, so C(name) and C(price) alone give a discovered type its price.
  - A failed or partial discovery leaves the catalog as it was. In check mode the cloud is read, and nothing is stored.
  - If a refresh is refused, as for a revoked key, the profile is not ready until one works. A cloud that cannot be
    reached leaves it ready.
notes:
  - Discovery lists each type in each enabled zone that offers it, which promises neither capacity nor quota. The
    images are Canonical's newest Ubuntu 22.04, 24.04 and 26.04 for amd64 and arm64.
  - Prices are list prices for an hour of Linux, on demand and spot, without disks, addresses, traffic or discounts. A
    price list that has never been readable, say for lack of a permission, gives a warning and null prices. A missing
    price is never 0.
  - AWS's T types, Google's shared-core types and Azure's B sizes are burstable. Google and Azure slow such a machine
    down. AWS charges for full load, at 0.05 USD for each vCPU (0.04 on T4g) less the size's baseline, and every limit
    on cost counts that. In China a dollar is reckoned as 8 yuan.
  - On AWS, GPUs are NVIDIA's and AMD's. Inferentia and Trainium are of the kind C(neuron), F2 is C(fpga), and Habana,
    Qualcomm and media cards are C(other). Accelerators are null for a type that AWS describes without its chips. Macs
    keep the architectures C(x86_64_mac) and C(arm64_mac), which no image matches.
  - AWS's prices come from the Pricing API in us-east-1, eu-central-1 or ap-south-1, and for China from cn-northwest-1
    in CNY. A call that is throttled or fails on the way is tried six times.
  - On GCP, deprecated types are left out. Only built-in GPUs (the A and G series) are listed, with model and memory
    from a table; C(g4-standard-6), C(-12) and C(-24) have 1/8, 1/4 and 1/2 of a card. TPUs are of the kind C(other),
    counted in chips.
  - A GCP price, in USD, is the sum of cores, memory, GPUs and bundled local SSD, or the one SKU that covers the
    machine. It is null if any part has none. C(spot) is true where there is a spot price, and otherwise null.
  - On Azure, constrained sizes count their available vCPUs, and NP sizes have FPGAs. A GPU's model, memory and
    fraction come from a table of families; an unknown family keeps its count and gets a warning. Prices are in USD,
    and China has none. The images are Hyper-V generation 2, which a size whose C(generation) is only C(V1) cannot
    boot.
  - On OpenStack, every enabled flavor that the project may use is listed in every zone. Its architecture is known only
    from an C(HW_ARCH_*) or C(HW_CPU_*) trait, or a capability.
  - An OpenStack image must be active, visible and no snapshot. C(os_distro) and C(os_version) say whether it is
    Ubuntu, or else a name that says no more than that (C(ubuntu-24.04-cuda) says more). Of one owner's builds of one
    name, the newest is taken. The user is C(os_admin_user), else C(ubuntu).
  - OpenStack's policies must allow C(os-availability-zone:list) and C(os-flavor-extra-specs:index) under Nova's
    C(os_compute_api:), and Glance's C(get_images). A read is tried six times in about half a minute. The caches,
    retries and API versions of C(clouds.yaml) have no effect.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  provider:
    description: The profile's name.
    type: str
    required: true
  discover:
    description: Read the instance types, prices and Ubuntu images from the cloud.
    type: bool
    default: false
  allow_partial:
    description: Store a discovery even if it lacks a price list, or all images, that the last one had.
    type: bool
    default: false
  images:
    description:
      - Images to add or edit. Each has C(name_label), such as V(ubuntu-24.04), and C(name), the cloud's own name or id.
      - Optional are C(zone) (by default all), C(architecture) (V(amd64)) and C(username).
    type: list
    elements: raw
  instance_types:
    description:
      - Types to add or edit, alone or in SkyCluster's groups of C(zone) and C(zoneOfferings).
      - Each has C(name), and any of C(zone) (by default all), C(vcpus), C(ram), C(architecture), C(price) for an hour,
        C(currency), C(burstable), C(spot) (C(price), C(enabled)), C(gpu) and C(fpga) (C(count), C(manufacturer),
        C(model), C(memory)).
      - On a discovered catalog, a new name needs C(vcpus), C(ram) or a card. A discovered type cannot be hidden.
    type: list
    elements: raw
  state:
    description: With V(absent), remove the hand-made entries named or, if none is named, the whole catalog.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Refresh a catalog
  accelfleet.core.provider_catalog:
    provider: aws-east
    discover: true

- name: Enter a private cloud's offer
  accelfleet.core.provider_catalog:
    provider: campus
    images:
      - {name_label: ubuntu-24.04, name: noble-server}
    instance_types:
      - {name: g1.large, vcpus: 8, ram: 32Gi, price: 0.4, gpu: {manufacturer: NVIDIA, model: T4, memory: 16Gi}}
"""

RETURN = r"""
counts:
  description:
    - How many C(images), C(instance_types) and C(offerings) (types by zone) the enabled zones have, how many types are
      C(unpriced), and when the catalog was C(discovered).
  returned: success
  type: dict
warnings:
  description: What is missing, such as prices.
  returned: when there are any
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._base.names import plain_name
from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.catalog.discovery import catalog_warnings
from ..module_utils._providers.profiles.edit import save_catalog
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import catalog_counts
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "provider": {"type": "str", "required": True},
    "discover": {"type": "bool", "default": False},
    "allow_partial": {"type": "bool", "default": False},
    "images": {"type": "list", "elements": "raw"},
    "instance_types": {"type": "list", "elements": "raw"},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    provider = read_option(options, "provider", plain_name)
    save_catalog(store, provider, options)
    snapshot = Snapshot(store)
    if provider not in snapshot.profiles:
        return Outcome({"counts": None})
    profile, catalog = snapshot.profile(provider), snapshot.catalog(provider)
    return Outcome({"counts": catalog_counts(profile, catalog)}, warnings=catalog_warnings(profile, catalog))


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
