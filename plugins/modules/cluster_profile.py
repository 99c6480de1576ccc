#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_profile
short_description: Name the credentials and the type of lease that a job gets
version_added: 0.3.0
description:
  - A job names a profile, and the role C(profile_run) gives it the secret's files and a resource of the pool.
  - The pool and the secret may come later. The result says what the profile still lacks.
  - An option that is left out keeps its stored value, and an empty one goes back to its default.
notes:
  - Organisations and repositories match exactly, letter case included, and each organisation or tenant may be listed
    once. An empty list of C(repos) admits none.
  - A Konflux tenant must be listed, even in a profile with no other owners, and must run on one of its C(clusters) or
    C(cluster_groups).
  - C(openshift-priv) may use a profile from the mirror of an owning repository. A mirror is called C(ORG-REPO), or
    just C(REPO) for C(openshift), C(openshift-eng), C(openshift-assisted), C(operator-framework), C(redhat-cne) and
    C(ViaQ).
  - To be ready, the secret needs the key C(.awscred) for the cluster type V(aws), C(gce.json) for V(gcp),
    C(osServicePrincipal.json) for V(azure4), and C(clouds.yaml) for V(openstack), also if C(-) and more follows the
    type. Each resource in a set's pool must pick a member.
  - Profiles may share a pool or a secret. Removing a profile leaves the leases that are held.
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  name:
    description:
      - The profile's name.
      - Up to 63 characters, kept in lower case.
    type: str
    required: true
  cluster_type:
    description: The platform, which a job gets as E(CLUSTER_TYPE). It is the name for a new profile.
    type: str
  lease_type:
    description: The pool that a job leases from. It is C(NAME-quota-slice) for a new profile.
    type: str
  secret:
    description: The name of the secret with the job's files. It is C(cluster-secrets-NAME) for a new profile.
    type: str
  owners:
    description:
      - Who may use the profile. They replace the stored ones. With none, any job that names an organisation may.
      - Each has an C(org) and perhaps C(repos), or C(konflux) with a C(tenant), C(clusters) and C(cluster_groups).
      - V(acme) is short for that organisation, and V(acme/web) for one of its repositories.
      - This guards against mistakes, not against someone who can write the store.
    type: list
    elements: raw
  ip_pool_lease_type:
    description:
      - The start of the types of the address pools. A job adds C(-) and its leased region, if it lacks them.
      - A job asks that pool for 13 addresses without waiting, and gets 0 if it is missing or has fewer free. Only
        jobs on the branches C(main), C(master), and C(release-X.Y) or C(openshift-X.Y) from 4.16 ask.
      - In its first 15 minutes, a job on the controller can hand some back, once, by writing their number to
        C($SHARED_DIR/UNUSED_IP_COUNT).
    type: str
  set_members:
    description:
      - Makes this a set of those profiles. A set has no secret, since its lease picks a member's.
      - If the set has no O(owners), a job must be admitted by every member that has some.
      - If it has owners, they alone count. A job may not name a member directly, unless it is a Konflux tenant that
        owns the member, or an owner that the set's C(tests_exceptions) list. Sets do not nest, and a set's job takes
        one lease.
    type: list
    elements: str
  image_format:
    description: What a job gets as E(IMAGE_FORMAT).
    type: str
  state:
    description: With V(absent), remove the profile, unless it is in a set. Its pool and its secret stay.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Let one repository use an AWS account
  accelfleet.core.cluster_profile:
    name: aws-vision
    cluster_type: aws
    owners:
      - {org: acme, repos: [vision]}
"""

RETURN = r"""
profile:
  description: As M(accelfleet.core.cluster_profile_info) gives it, or null once it is removed.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._input.option_specs import STATE
from ..module_utils._leases.profiles.edit import edit_profile
from ..module_utils._leases.profiles.fields import read_profile_options
from ..module_utils._leases.profiles.views import Views
from ..module_utils._module import Outcome
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "name": {"type": "str", "required": True},
    **{name: {"type": "str"} for name in ("cluster_type", "lease_type", "ip_pool_lease_type", "image_format")},
    "secret": {"type": "str", "no_log": False},
    "owners": {"type": "list", "elements": "raw"},
    "set_members": {"type": "list", "elements": "str"},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    values = read_profile_options(options)
    edit_profile(store, values["name"], None if options["state"] == "absent" else values)
    views = Views(store)
    profile = views.profiles.get(values["name"])
    return Outcome({"profile": profile and views.of(profile)})


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
