#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: provider_profile
short_description: Describe a site or a cloud region
version_added: 0.2.0
description:
  - A profile is one site or one cloud region, with its zones. Devices, catalogs and cloud nodes belong to one.
  - The options for machines and their login are the defaults of its cloud nodes.
  - An option that is left out keeps its stored value, and an empty one clears it.
notes:
  - For AWS, the secret in O(credentials) has C(aws_access_key_id), C(aws_secret_access_key) and perhaps
    C(aws_session_token), in any case or as C(AccessKeyId), C(SecretAccessKey) and C(SessionToken). No other
    credentials are then tried. Nothing renews a stored session token, so each use of one warns.
  - For GCP, it has a service account's JSON key, under C(configs) or as its only key. Other kinds, such as workload
    identity federation, work only as application default credentials.
  - For Azure, it has C(configs) with the output of C(az ad sp create-for-rbac --json-auth). Or it has C(tenant_id),
    C(client_id), C(client_secret) and perhaps C(subscription_id), in any case and with or without C(AZURE_).
  - GCP and Azure are reached through E(https_proxy), and with E(REQUESTS_CA_BUNDLE), if those are set.
  - A zone that is in use cannot be removed.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
  - accelfleet.core._fleet.machine
  - accelfleet.core._fleet.login
options:
  name:
    description: The profile's name.
    type: str
    required: true
  platform:
    description: V(aws), V(gcp), V(azure), V(openstack) or V(baremetal). A new profile needs it.
    type: str
  region:
    description: The cloud's region, or any name for a site. A new profile needs it.
    type: str
  zones:
    description:
      - All its zones. A new profile needs them.
      - Each is a mapping of C(name), C(default), C(enabled), C(location_name), C(border_group) and C(type), in this
        spelling or SkyCluster's. Exactly one must be the default, and a disabled one offers nothing.
      - In a list of bare names, the first is the default.
      - On Azure, a zone is V(1), V(2), V(3), a name such as V(eastus-1), or V(default) for none. A numbered zone
        lists the sizes that your subscription may use there. Sizes and regions without zones appear only under
        V(default), which lists every size that is restricted neither in the region nor in all its zones.
      - On OpenStack, they are Nova's availability zones. V(default) lets Nova choose, unless it has one of that name.
    type: list
    elements: raw
  enabled:
    description: A disabled profile offers nothing, and the inventory leaves its devices out. A new one is enabled.
    type: bool
  region_alias:
    description: Another name for the region. It is only kept.
    type: str
  continent:
    description: Where the region is. It is only kept.
    type: str
  credentials:
    description: The stored secret with the cloud's credentials. By default its library looks in the usual places.
    type: str
  account:
    description:
      - AWS's named profile, Google's project, Azure's subscription, or the entry of C(clouds.yaml).
      - On AWS, beside O(credentials), it gives only settings. On GCP the default is the credentials' project. On
        Azure it is the secret's subscription, else E(AZURE_SUBSCRIPTION_ID).
    type: str
  endpoints:
    description:
      - URLs by service, for private endpoints and sovereign clouds.
      - AWS has C(ec2), C(pricing) and C(sts), and obeys E(AWS_ENDPOINT_URL). GCP has C(compute) and C(billing). Azure
        has C(management), C(login) and C(prices), which must be https; the JSON in the secret's C(configs) can supply
        the first two.
      - OpenStack has C(identity), C(compute), C(image) and C(network), in place of C(auth_url) and Keystone's catalog.
        A list of several pages still follows the links that the service gives, so those must be reachable.
    type: dict
  accelerators:
    description:
      - What OpenStack's PCI aliases, resource classes and device profiles stand for.
      - Each maps to C(kind) (V(gpu) by default), C(manufacturer), C(model), C(memory) and C(fraction), or to V(none).
      - The names are those in a flavor's C(pci_passthrough:alias), C(resources[group]:CLASS) and
        C(accel:device_profile), whatever their case, punctuation or C(CUSTOM_). A device that is asked for in two of
        these ways counts once.
      - A name that is left out gets the kind C(other). C(VGPU) and C(PGPU) are GPUs, and C(FPGA) an FPGA, of unknown
        model.
    type: dict
  discover:
    description:
      - Discover the catalog, unless it has been discovered for this region, these zones and this account, and no
        refresh was refused since. If that fails, nothing is stored.
      - M(accelfleet.core.provider_catalog) refreshes it.
    type: bool
    default: false
  state:
    description: With V(absent), remove the profile and its catalog. One that has devices cannot be removed.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Add a region of AWS, with its instance types, prices and images
  accelfleet.core.provider_profile:
    name: aws-east
    platform: aws
    region: us-east-1
    zones: [us-east-1a, us-east-1b]
    private_key_secret: cloud-ssh
    discover: true

- name: Add a site
  accelfleet.core.provider_profile:
    name: harbour
    platform: baremetal
    region: halifax
    zones:
      - {name: quay, default: true}
      - {name: yard, enabled: false}
"""

RETURN = r"""
profile:
  description:
    - The profile, or null once it is removed.
    - The fields are C(name), C(platform), C(region), C(region_alias), C(continent), C(enabled), C(zones),
      C(default_zone) and C(settings); the counts C(devices), C(images), C(instance_types), C(offerings) and
      C(unpriced); C(discovered), the time of the last discovery; and C(ready), with a C(reason) if it is false.
    - C(images_ready) and C(instance_types_ready) tell of each half of the catalog, and are null on bare metal.
      C(discovery_error) says why the discovery of M(accelfleet.core.fleet_apply) failed, or why the cloud refused a
      refresh, until one works. Meanwhile the counts include what was discovered earlier, and readiness does not.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._base.names import plain_name
from ..module_utils._input.option_specs import LOGIN, MACHINE, STATE
from ..module_utils._input.options import read_option
from ..module_utils._module import Outcome
from ..module_utils._providers.changes import Changes, commit
from ..module_utils._providers.profiles.edit import save_profile
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import profile_views
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    "platform": {"type": "str"},
    "region": {"type": "str"},
    "zones": {"type": "list", "elements": "raw"},
    "enabled": {"type": "bool"},
    "region_alias": {"type": "str"},
    "continent": {"type": "str"},
    "credentials": {"type": "str"},
    "account": {"type": "str"},
    "endpoints": {"type": "dict"},
    "accelerators": {"type": "dict"},
    "discover": {"type": "bool", "default": False},
    **MACHINE,
    **LOGIN,
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", plain_name)
    if options["state"] == "absent":
        commit(store, lambda _: Changes(profiles={name: None}))
        return Outcome({"profile": None})
    save_profile(store, name, options)
    snapshot = Snapshot(store)
    return Outcome({"profile": profile_views(snapshot, [snapshot.profile(name)])[0]})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
