#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_apply
short_description: Put manifests, spreadsheets and grants into the store
version_added: 0.2.0
description:
  - Takes ProviderProfile, Image, InstanceType, DeviceNode and Secret documents in any order, and tables of
    devices, as CSV, TSV or Excel workbooks.
  - It also takes extended resource definitions in Ocean's JSON, as the body of a request or as the API's answer.
  - It takes ci-operator's C(cluster-profiles-config.yaml) and Boskos' resource file, bare or in its ConfigMap.
  - It takes Grants documents, which hold a cluster's pool, envelopes and quotas. Their end state is judged as a whole,
    and the projects' namespaces follow as with M(accelfleet.core.project_quota).
  - It checks them all, against each other and against the store, before it writes any. If it is killed, the next run
    finishes the work.
  - It then discovers the catalog of each AWS, GCP or Azure profile that has none for its region, zones and account.
    If that fails, the profile is stored and not ready, and a warning says why. Check mode contacts no cloud.
  - An OpenStack profile is discovered too if it names a stored secret or, where it lacks a catalog, O(discover=true).
  - An encrypted value is a fault, be it Ansible Vault's, SOPS' or another's. So is a YAML tag such as C(!env).
  - A document replaces its record. Only a profile's C(accelfleet.io/) settings stay if the document leaves them out,
    and a cluster profile's C(cluster_type) and C(image_format).
extends_documentation_fragment:
  - accelfleet.core._common
  - accelfleet.core._common.diff
  - accelfleet.core.store
options:
  src:
    description:
      - Files and folders. Folders are searched as by the P(accelfleet.core.devices#inventory) inventory.
      - A relative path starts at the playbook's folder.
    type: list
    elements: path
  definition:
    description: Documents, as a mapping, a list or YAML text. A Secret is refused here, since Ansible may log options.
    type: raw
  discover:
    description:
      - Left out, catalogs are discovered where keys are at hand, in the profile's stored secret or in the cloud's
        usual variables and files. No metadata address is asked, and no login program is run.
      - With V(true), the cloud's library may also use a login, such as SSO or C(az login), or this machine's role.
      - With V(false), no cloud is contacted.
    type: bool
    version_added: 0.5.0
  name:
    description: The name of the one profile that has none of its own.
    type: str
  prefix_with_site:
    description: Name each device C(SITE-NAME), as the P(accelfleet.core.devices#inventory) inventory can.
    type: bool
    default: false
    version_added: 0.5.0
  prune:
    description:
      - Also remove the devices and the catalog entries made by hand that the documents lack, from the profiles that
        they name.
      - If the documents hold a cluster profile, remove the other cluster profiles and Konflux groups. If they hold a
        pool, remove the other pools, but for those made from devices.
      - Remove the tenants, projects and pool nodes that a cluster's Grants lack.
      - Other provider profiles, secrets, cloud nodes, discovered entries and extended resource definitions are never
        pruned. Nothing is pruned while a file, a sheet or a row that may hold devices is not understood.
    type: bool
    default: false
  state:
    description: With V(absent), remove what the documents describe.
    type: str
    choices: [present, absent]
    default: present
notes:
  - Documents of other kinds are passed over with a warning. An Image or InstanceType replaces the entries that it
    held before. Secrets need the master key. With no profile among the files, a spreadsheet's new sites become
    bare-metal profiles, and later zones are added with M(accelfleet.core.provider_profile).
  - A profile's settings are annotations, such as C(accelfleet.io/credentials), or C(accelfleet.io/subnets) with a
    JSON list.
  - Without a stored secret, the keys at hand for AWS are E(AWS_ACCESS_KEY_ID) and E(AWS_SECRET_ACCESS_KEY), or those
    in C(~/.aws) for the profile's C(account), E(AWS_PROFILE) or C(default). For GCP they are a service account's key
    in E(GOOGLE_APPLICATION_CREDENTIALS) or the application default credentials. For Azure they are
    E(AZURE_TENANT_ID), E(AZURE_CLIENT_ID) and E(AZURE_CLIENT_SECRET).
  - It takes O(discover=true) to discover a catalog that is complete by hand, or one whose C(endpoints) would send the
    keys to another machine. Up to 8 regions are read at once, after all else is
    written.
  - A discovery that failed, or could not read a price list, is tried again by each later run, and by
    C(refresh_catalogs). What was discovered earlier can still be used, but after a failure only entries by hand can
    make the profile ready.
  - ci-operator's file may also be the older bare list, whose items are named by C(profile). The defaults of
    M(accelfleet.core.cluster_profile) apply, and C(config_map) only gives a warning. A set with no owners opens its
    members to any organisation, until M(accelfleet.core.cluster_profile) gives it owners or other members.
  - Its C(konflux.cluster_groups) are stored by name, for all profiles. A group that is named but not defined gives a
    warning, and admits no cluster.
  - Its C(cluster_profile_sets_config.tests_exceptions) are nested by C(ORG/REPO), branch and variant, each with a
    list of tests, and go with the sets of the same task. Each is a Python regular expression for the whole text.
    Syntax that only Go knows is refused, and matching fails after a second of processor time.
  - In Boskos' file, C(state) is V(free) or V(dirty), and counts only for new resources. A repeated type has its names
    merged; if its states differ, the new ones start dirty. C(lifespan), C(config) and C(needs) only give a warning. A
    pool that is held or waited for cannot be removed.
  - One task takes up to 5,000 cluster profiles and 5,000 pools. A list of names in a profile may have 2,000 entries,
    and a file 1,000 exceptions.
  - A cluster's Grants may be spread over several documents, with the pool and each tenant and project in only one. With
    several clusters, all are checked before the first is changed.
  - O(prune) leaves the pool alone if no document has C(pool), and the tenants if none has C(tenants). An empty mapping
    there removes all tenants. No tenant is pruned while one of the files is empty or not understood, and a cluster with
    no document is not touched.
  - It takes up to 1,000 of Ocean's definitions at once. Ocean's C(name) is the resource, and also names the definition,
    unless several have that resource and the id does. A document with a stored definition's id means that one, and
    needs no C(name). M(accelfleet.core.fleet_export) writes a name that differs from the resource as
    C(accelfleet.io/name).
"""

EXAMPLES = r"""
- name: Store a site
  accelfleet.core.fleet_apply:
    src: [harbour/]
    prune: true

- name: Store a bare profile
  accelfleet.core.fleet_apply:
    name: campus
    definition:
      platform: openstack
      region: main
      zones: [{name: default, defaultZone: true}]
"""

RETURN = r"""
created:
  description: The records that were created, each as C(kind/name).
  returned: success
  type: list
  elements: str
updated:
  description: The records that were updated, each as C(kind/name).
  returned: success
  type: list
  elements: str
deleted:
  description: The records that were deleted, each as C(kind/name).
  returned: success
  type: list
  elements: str
grants:
  description:
    - For each C(cluster) with a Grants document, its C(changes) as lines of text, and C(pods), C(holds) and
      C(steers) as M(accelfleet.core.project_quota) returns them.
    - A line reads like C(tenant vision is changed), followed by each amount before and after. It suits a pull request.
  returned: success
  type: list
  elements: dict
  version_added: 0.5.0
catalogs:
  description:
    - For each cloud's profile whose catalog was due, its C(name), whether it is now C(ready), and else the C(reason).
    - C(outcome) is V(discovered), V(failed), V(no_credentials) or, in check mode, V(would_discover).
  returned: success
  type: list
  elements: dict
  version_added: 0.5.0
faults:
  description: The first 100 faults, each with its file and place.
  returned: when the documents have faults
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._base.names import plain_name
from ..module_utils._capacity.records import LEDGER
from ..module_utils._input.option_specs import STATE
from ..module_utils._input.options import read_option
from ..module_utils._manifests.apply import apply
from ..module_utils._module import Outcome
from ..module_utils._providers.catalog.applying import WOULD_DISCOVER
from ..module_utils._store.audit import by_action
from ..module_utils._store.store import Store
from ..module_utils._store_module import STORE_OPTIONS, run_with_store

ARGUMENT_SPEC = {
    "src": {"type": "list", "elements": "path"},
    "definition": {"type": "raw"},
    "discover": {"type": "bool"},
    "name": {"type": "str"},
    "prefix_with_site": {"type": "bool", "default": False},
    "prune": {"type": "bool", "default": False},
    **STATE,
    **STORE_OPTIONS,
}


def act(store: Store, options: dict[str, Any]) -> Outcome:
    name = read_option(options, "name", plain_name) if options.get("name") else None
    how = {"absent": options["state"] == "absent", "prune": options["prune"], "prefix": options["prefix_with_site"]}
    done = apply(
        store, options.get("src", []), options.get("definition"), name, discover=options.get("discover"), **how
    )
    values = {**by_action(store.events), "grants": [each.view for each in done.grants], "catalogs": done.catalogs}
    diff = [difference for each in done.grants for difference in each.differences]
    changed = any(each.changed for each in done.grants) or WOULD_DISCOVER in {each["outcome"] for each in done.catalogs}
    return Outcome(values, changed, diff, kinds_in_diff=[LEDGER.name])


def main() -> None:
    run_with_store(ARGUMENT_SPEC, act)


if __name__ == "__main__":
    main()
