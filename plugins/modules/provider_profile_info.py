#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: provider_profile_info
short_description: List provider profiles, and whether each is ready
version_added: 0.2.0
description:
  - A cloud or OpenStack profile is ready when it has an image and an instance type in an enabled zone.
    A bare-metal one is ready when it has a device in one.
  - After a discovery has failed, as for a mistyped zone or a revoked key, what was discovered earlier is still counted
    and can be used, but does not make the profile or either half of its catalog ready.
notes:
  - A cloud profile's image must be able to boot one of its types, and the secret in its C(credentials), if any, must
    be stored.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core.store
options:
  name:
    description: Only this profile. The list is empty if there is none.
    type: str
  platform:
    description: Only profiles of this platform.
    type: str
  region:
    description: Only profiles in this region.
    type: str
"""

EXAMPLES = r"""
- name: List the profiles
  accelfleet.core.provider_profile_info:
  register: listed
"""

RETURN = r"""
profiles:
  description:
    - The profiles, by name.
    - The fields are C(name), C(platform), C(region), C(region_alias), C(continent), C(enabled), C(zones),
      C(default_zone) and C(settings); the counts C(devices), C(images), C(instance_types), C(offerings) and
      C(unpriced); C(discovered), the time of the last discovery; and C(ready), with a C(reason) if it is false.
    - C(images_ready) and C(instance_types_ready) tell of each half of the catalog, and are null on bare metal.
      C(discovery_error) says why the discovery of M(accelfleet.core.fleet_apply) failed, or why the cloud refused a
      refresh, until one works. Meanwhile the counts include what was discovered earlier, and readiness does not.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._input.options import matches
from ..module_utils._module import Outcome
from ..module_utils._providers.snapshot import Snapshot
from ..module_utils._providers.views import profile_views
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str"},
    "platform": {"type": "str"},
    "region": {"type": "str"},
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    snapshot = Snapshot(store)
    wanted = [
        profile
        for profile in snapshot.profiles.values()
        if matches(options, {"name": profile.name, "platform": profile.platform, "region": profile.region})
    ]
    return Outcome({"profiles": profile_views(snapshot, wanted)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
